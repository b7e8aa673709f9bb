"""A site's working files: bin codes, which later jobs reuse, and tables and matrices too large for memory."""

import mmap
import os
import tempfile
import weakref
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from protocol.arrays import Codes, Scalar
from protocol.errors import ColonnadeError
from protocol.host import storage

_IN_MEMORY = 256 << 20  # Bytes.
_ZEROS_AT_ONCE = 8 << 20
_FILES_KEPT = 2
_ENTRY = np.dtype([("checksum", "<u4"), ("bins", "<u2"), ("mostly_numbers", "<u2")])


def matrix(folder: Path | None, dtype: type[Scalar], *shape: int) -> NDArray[Scalar]:
    """Return an uninitialised array. A large one is mapped to an unnamed file, so the system can page it out."""
    if (size := int(np.prod(shape)) * np.dtype(dtype).itemsize) <= _IN_MEMORY:
        return np.empty(shape, dtype)
    try:
        with tempfile.TemporaryFile(dir=_made(folder)) as file:
            _allocate(file, size)
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
    except OSError:
        raise _disk_full_error(size) from None


def _allocate(file: IO[bytes], size: int) -> None:
    """Reserve the disk space now, so that a full disk raises an error rather than crashing a later write."""
    if hasattr(os, "posix_fallocate"):  # macOS lacks it.
        os.posix_fallocate(file.fileno(), 0, size)
        return
    zeros = memoryview(bytes(min(size, _ZEROS_AT_ONCE)))
    for start in range(0, size, _ZEROS_AT_ONCE):
        file.write(zeros[: size - start])
    file.flush()


def table(folder: Path | None, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """Write the batches to an unnamed file, one at a time, and return a table that is mapped to it."""
    try:
        with tempfile.TemporaryFile(dir=_made(folder)) as file:
            with pa.ipc.new_stream(file, schema) as stream:
                for batch in batches:
                    stream.write(batch)
            file.flush()
            return pa.ipc.open_stream(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)).read_all()
    except OSError:
        raise ColonnadeError("there is no room for a working copy of the table; check the disk") from None


class OpenFile:
    """Keeps a file open for as long as a job or a simulation holds a reference to this object."""

    def __init__(self, file: IO[bytes]) -> None:
        self.fileno = file.fileno
        weakref.finalize(self, file.close)


class BinFile:
    """A file of bin codes. Each column has a slot of one byte for each row, and a header describes the slots.

    The file is never synced. A slot is used only if its checksum matches, so a crash costs only the time to bin again.
    """

    def __init__(self, file: OpenFile, slots: int, rows: int) -> None:
        self._file, self._rows, self._start = file, rows, slots * _ENTRY.itemsize
        try:
            stored = os.pread(self._file.fileno(), self._start, 0)
        except OSError:
            raise _disk_full_error(slots * rows) from None
        self._entries = np.frombuffer(bytearray(stored.ljust(self._start, b"\0")), _ENTRY)
        self._verified: set[int] = set()
        self.codes: Codes = np.empty((0, rows), np.uint8)
        """The bin codes, shaped (slots, rows)."""
        self.reserve(slots)

    def reserve(self, slots: int) -> None:
        """Grow the file to this many slots. The added ones have no header entry, so they last for this job only."""
        if slots > len(self.codes):
            os.truncate(self._file.fileno(), size := self._start + slots * self._rows)
            mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ)
            self.codes = np.frombuffer(mapped, np.uint8, offset=self._start).reshape(slots, self._rows)
            self._entries = np.append(self._entries, np.zeros(slots - len(self._entries), _ENTRY))

    def has(self, slot: int) -> bool:
        entry = self._entries[slot]
        if slot not in self._verified and entry["bins"] and entry["checksum"] == _checksum(self.codes[slot], entry):
            self._verified.add(slot)
        return slot in self._verified

    def about(self, slots: list[int]) -> tuple[list[int], list[int]]:
        """Return each slot's number of bins, and whether its column is text that is mostly numbers."""
        return self._entries["bins"][slots].tolist(), self._entries["mostly_numbers"][slots].tolist()

    def put(self, slot: int, codes: Codes, mostly_numbers: bool) -> None:
        entry = self._entries[slot]
        entry["bins"], entry["mostly_numbers"] = int(codes.max()) + 1, mostly_numbers
        entry["checksum"] = _checksum(codes, entry)
        try:
            written = os.pwrite(self._file.fileno(), codes.data, self._start + slot * self._rows)
            if (place := slot * _ENTRY.itemsize) < self._start:
                os.pwrite(self._file.fileno(), entry.tobytes(), place)
        except OSError:
            written = 0
        if written < self._rows:
            raise _disk_full_error(self.codes.size)
        self._verified.add(slot)


def _checksum(codes: Codes, entry: np.void) -> int:
    return zlib.crc32(codes.data, zlib.crc32(entry.tobytes()[4:]))


def for_bins(name: str, folder: Path | None = None, kept: dict[str, Any] | None = None) -> OpenFile:
    """Open the file for a site's bins. `name` must change whenever anything that decides the bins does.

    Without a folder, the file is unnamed, so that it cannot outlast the process. A later job then finds it in `kept`.
    """
    try:
        if folder:
            return OpenFile(_named(folder, name))
        kept = {} if kept is None else kept
        owner = name, os.getpid()  # Forked processes would write their own variants over each other's.
        if kept.get("bins", [None])[0] != owner:
            kept["bins"] = owner, OpenFile(tempfile.TemporaryFile())  # noqa: SIM115
    except OSError:
        raise ColonnadeError("it cannot create its working files; its operator should check the disk") from None
    file: OpenFile = kept["bins"][1]
    return file


def _named(folder: Path, name: str) -> IO[bytes]:
    _made(folder)
    file = open(folder / f"bins-{name}", "r+b", opener=lambda path, flags: storage.private(path, flags | os.O_CREAT))  # noqa: SIM115
    os.utime(file.fileno())
    others = (each for each in folder.glob("bins-*") if each.name != f"bins-{name}")
    for old in sorted(others, key=lambda each: -each.stat().st_mtime)[_FILES_KEPT - 1 :]:
        old.unlink()
    return file


def _made(folder: Path | None) -> Path | None:
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _disk_full_error(size: int) -> ColonnadeError:
    return ColonnadeError(f"it cannot write {size / 1e6:,.0f} MB of working files; its operator should check the disk")
