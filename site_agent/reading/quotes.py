"""Converts backslash-escaped quotes in a CSV file to the standard doubled ones."""

import re

from site_agent.reading.unpacking import Bytes


def with_doubled_quotes(data: Bytes, begin: int, separator: str) -> Bytes:
    """Spark writes a quote inside a cell as \\" rather than "". Convert a file that is valid only that way."""
    if data.find(b"\\", begin) < 0 or data.find(b'\\"', begin) < 0:
        return data
    escaped, doubled, ends = rb'"(?:[^"\\]++|\\.)*+"', rb'"(?:[^"]++|"")*+"', separator.encode() + b"\r\n"

    def well_formed(quoted: bytes) -> bool:
        cell = rb'(?:%b|[^"%b]*+)' % (quoted, ends)
        return bool(re.compile(rb"(?:%b[%b])*+%b" % (cell, ends, cell), re.DOTALL).fullmatch(data, begin))

    def normalised(cell: re.Match[bytes]) -> bytes:
        return b'"%b"' % b"\\".join(part.replace(b'\\"', b'""') for part in cell[0][1:-1].split(b"\\\\"))

    if not well_formed(escaped) or well_formed(doubled):
        return data
    return data[:begin] + re.sub(escaped, normalised, data[begin:], flags=re.DOTALL)
