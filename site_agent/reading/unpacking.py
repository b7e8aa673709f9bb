"""Decompresses a text file, and converts it to UTF-8."""

import lzma
import mmap
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from protocol.errors import ColonnadeError

MAX_BYTES = 4 << 30
"""The size limit for text that must be decompressed or converted from another encoding."""
HELD_BYTES = 5 << 28
"""The most text that is held in memory. Longer text is streamed."""
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".zst", ".xz", ".zip")

_UNSEEN_BYTES = 128 << 20  # The most that is decompressed into memory before the full size is known.
_BLOCK = 8 << 20
# With any more candidates, chardet takes some ordinary Windows-1252 files for one of them.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")

Bytes = bytes | mmap.mmap


def read_text(path: Path, title: str, encoding: str | None) -> Bytes:
    """Return a file's text in UTF-8. A final line break is added, unless the text is too large to hold in memory."""
    data = _decompressed(path, title) if path.suffix.lower() in COMPRESSED_SUFFIXES else _contents(path)
    if data[:4] in (b"PK\3\4", b"PAR1") or data[:2] == b"\x1f\x8b":
        raise ColonnadeError(f"{title} holds Parquet, a spreadsheet or an archive, and not text; unpack or rename it")
    if not _is_utf8(data) or (encoding and data.find(b"\0") >= 0):
        _check_size(len(data), title)
        data = decode(data[:], title, encoding).encode()
    if data.find(b"\0") >= 0:
        raise ColonnadeError(f"{title} holds NUL bytes, so it is damaged or not text; save it as CSV in UTF-8")
    return data if data[-1:] in (b"\n", b"\r") or len(data) > HELD_BYTES else data[:] + b"\n"


def _contents(path: Path) -> Bytes:
    """Return a file's bytes. A large file is read into huge pages, which is faster.

    Only a file that is too large to hold is memory-mapped, since the process crashes if a mapped file shrinks.
    """
    if (size := path.stat().st_size) < _UNSEEN_BYTES:
        return path.read_bytes()
    with path.open("rb") as file:
        if size > HELD_BYTES:
            return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with suppress(OSError, AttributeError):  # Only Linux has huge pages.
            memory.madvise(mmap.MADV_HUGEPAGE)
        file.readinto(memory)
    return memory


def decode(data: bytes, title: str, encoding: str | None = None) -> str:
    import chardet

    words = data.translate(None, b"0123456789")  # A table is mostly numbers, which would drown its few words.
    encoding = encoding or chardet.detect(words, max_bytes=len(data) + 1, include_encodings=_DETECTED)["encoding"]
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise ColonnadeError(
            f"{title} is not valid text in UTF-8 or in {encoding}; name its encoding with "
            'encoding = "..." in the policy (--encoding in split and inspect), or save it as UTF-8'
        ) from None


def _is_utf8(data: Bytes) -> bool:
    """Whether the data can go to the parser without decoding, which takes as long as parsing for a large file."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)])), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _decompressed(path: Path, title: str) -> bytes:
    """Decompress a file. A small one can expand enormously, so large contents are measured before they are kept."""
    with _opened(path, title) as stream:
        start = stream.read(_UNSEEN_BYTES)
        if (size := len(start)) < _UNSEEN_BYTES:
            return start
        if b"\n" not in start and b"\r" not in start:
            raise ColonnadeError(f"{title} unpacks to a line above the limit of {_UNSEEN_BYTES >> 20} MiB; check it")
        while block := stream.read(_BLOCK):
            _check_size(size := size + len(block), title)
    with _opened(path, title) as stream:
        return stream.read(size)


@contextmanager
def _opened(path: Path, title: str) -> Iterator[IO[bytes]]:
    suffix = path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                files = [f for f in archive.infolist() if not (f.is_dir() or Path(f.filename).name.startswith("."))]
                if len(files) != 1:
                    raise ColonnadeError(f"{title} holds {len(files)} files; zip the table alone")
                _check_size(files[0].file_size, title)
                if files[0].flag_bits & 1:
                    raise encrypted(title)
                with archive.open(files[0]) as stream:
                    yield stream
        else:
            codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(suffix)
            with pa.input_stream(path, codec) if codec else lzma.open(path) as stream:
                yield stream
    except NotImplementedError:
        raise ColonnadeError(f"{title} is compressed by a method that Python cannot read; unpack it first") from None
    except (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError) as error:
        raise OSError from error


def encrypted(title: str) -> ColonnadeError:
    return ColonnadeError(f"{title} is encrypted or has a password; save a copy without that protection")


def _check_size(size: int, title: str) -> None:
    if size > MAX_BYTES:
        raise ColonnadeError(f"{title} is above the limit of {MAX_BYTES >> 30} GiB; save it as Parquet or plain UTF-8")
