"""The rule that changed values are changed rows: a deployed site notices an edit to a column it has answered about.

A version of a column is known by a digest of its values on the shared rows. A file of that name holds 16 bits of a
hash of each cell, which is enough to count the rows in which two versions differ. Cells are hashed as
float32, so that saving a table with another precision does not pass for a change to most of its rows.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

from protocol.aggregates import ids
from protocol.arrays import Floats, Indices
from protocol.host import storage
from site_agent.reading.cells import Column, Text
from site_agent.reading.words import folded

_GLANCE = 1024  # Rows, which tell most columns apart.


@dataclass(frozen=True)
class Versions:
    folder: Path

    def add(self, column: Column, positions: Indices) -> str:
        """Keep the hashes of a column's cells at these positions, and return the version's digest."""
        values = ids.uniform("cell", folded(column.names))[column.codes] if isinstance(column, Text) else column
        cells = np.empty(len(positions), np.uint16)
        digest = f"{_hash_cells(np.ascontiguousarray(values), positions, cells):016x}"
        if self._cells(digest) is None:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            # It is not synced. After a crash the checksum fails, and a change then waits for the operator.
            with open(self.folder / digest, "wb", opener=storage.private) as file:
                file.writelines([zlib.crc32(cells.data).to_bytes(4), cells.data])
        return digest

    def differing(self, first: str, second: str) -> NDArray[np.bool_] | None:
        """The rows that differ, of which one in 65,536 is missed. None if a file is lost or damaged."""
        left, right = self._cells(first), self._cells(second)
        return None if left is None or right is None or len(left) != len(right) else left != right

    def near(self, digests: Iterable[str], others: Iterable[str], rows: int) -> dict[str, list[str]]:
        """For each version, those of `others` that differ from it in fewer than so many rows."""

        def heads(names: Iterable[str]) -> dict[str, NDArray[np.uint16]]:
            return {name: cells[:_GLANCE].copy() for name in names if (cells := self._cells(name)) is not None}

        def is_near(first: str, second: str) -> bool:
            differing = self.differing(first, second)
            return first != second and differing is not None and differing.sum() < rows

        if not (rivals := heads(others)):
            return {}
        names, stacked = np.array([*rivals]), np.stack([*rivals.values()])
        possible = {name: names[(stacked != head).sum(axis=1) < rows] for name, head in heads(digests).items()}
        return {name: [other for other in each.tolist() if is_near(name, other)] for name, each in possible.items()}

    def forget(self, digests: Iterable[str]) -> None:
        for digest in digests:
            (self.folder / digest).unlink(missing_ok=True)

    def _cells(self, digest: str) -> NDArray[np.uint16] | None:
        try:
            data = (self.folder / digest).read_bytes()
        except FileNotFoundError:
            return None
        whole = len(data) > 4 and zlib.crc32(memoryview(data)[4:]).to_bytes(4) == data[:4]
        return np.frombuffer(data, np.uint16, offset=4) if whole else None


@numba.njit(inline="always")
def _hash(value: float, row: int) -> np.uint64:
    """SplitMix64's finaliser. It is one to one, so a change to any single cell changes a sum of such hashes."""
    word = np.float64(value).view(np.uint64) + np.uint64(row + 1) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


_VECTOR = "Array({}, 1, 'C', readonly=True)"


@numba.njit(
    [f"uint64({_VECTOR.format(real)}, {_VECTOR.format('intp')}, uint16[::1])" for real in ("float32", "float64")],
    nogil=True,
    cache=True,
)
def _hash_cells(values: Floats, positions: Indices, cells: NDArray[np.uint16]) -> np.uint64:
    """Fill in `cells`, and return a digest of the exact values."""
    total = np.uint64(0)
    for row in range(len(positions)):
        value = values[positions[row]]
        value = value + 0.0 if value == value else np.inf  # All missing values are alike, and so are 0 and −0.
        cells[row] = _hash(np.float32(value), row) >> np.uint64(48)
        total += _hash(value, row)
    return total
