"""Reads a file of feature names."""

import csv
from pathlib import Path

from protocol.errors import ColonnadeError
from protocol.host.settings import read_small
from site_agent.reading.columnar import is_columnar
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from site_agent.reading.unpacking import decode
from site_agent.reading.workbooks import WORKBOOK_SUFFIXES


def read_names(file: Path) -> list[str]:
    """Read the `feature` column of a table, or else a plain list of names.

    In a plain list, names are separated by line breaks or commas, and a line that starts with # is a comment.
    """
    plain = not is_columnar(file) and file.suffix.lower() not in WORKBOOK_SUFFIXES
    lines = decode(read_small(file, str(file)), str(file)).splitlines() if plain else []
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    try:
        rows = csv.reader((line.replace("\t", ",").rstrip(";") for line in lines), skipinitialspace=True)
        names = [cell.strip() for row in rows for cell in row]
    except csv.Error:
        raise ColonnadeError(f"{file} is not a list of names; put one on each line") from None
    if not plain or any("feature" in map(str.strip, name.casefold().split(";")) for name in names):
        table = open_table(file, "feature", "name the features there", ParseOptions())
        names = table.text(table.find("feature") or "").to_pylist()
    return [name for name in names if name]
