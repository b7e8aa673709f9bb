"""Small files, and the values that a site reads from them."""

from pathlib import Path

import numpy as np

from site_agent.reading.cells import Text
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table


def opened(content, name="t.csv", **parsing):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_table(Path(name), "id", "add it", ParseOptions(**parsing))


def values(table, name):
    [column] = table.read([table.find(name)])
    if isinstance(column, Text):
        return column.names.take(column.codes).to_pylist()
    return [None if np.isnan(value) else value for value in column]


def column(*cells, **parsing):
    rows = "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
    return values(opened("id;x\n" + rows, **parsing), "x")


def at(path, **parsing):
    return open_table(Path(path), "id", "", ParseOptions(**parsing))
