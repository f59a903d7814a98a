"""Measures an upload before any of it is parsed. Unpacking and counting is some forty times as quick as reading."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from isal import isal_zlib

from ingest import limits
from ingest.limits import MIB
from ingest.tables.errors import TooLarge
from ingest.tables.files import damage_reported, members

CHUNK_BYTES = MIB // 4  # It stays in the processor's cache between unpacking and counting.


class Size(NamedTuple):
    bytes: int  # Unpacked.
    rows: int  # Blank ones too, and each line of a cell that has several.


def check_size(file: IO[bytes], most: Size | None = None, advice: str = "Split it.") -> Size:
    """The size of all that the file holds. Reading stops as soon as that is past `most`."""
    most = most or Size(limits.UNPACKED_BYTES, limits.TABLE_ROWS)
    size = rows = 0
    with damage_reported():
        for stream, count_rows in _streams(file):
            for chunk in iter(partial(_hurried(stream).read, CHUNK_BYTES), b""):
                size, rows = size + len(chunk), rows + count_rows(chunk)
                if size > most.bytes:
                    raise TooLarge(f"The file unpacks to more than {most.bytes // MIB:,} MiB. {advice}")
                if rows > most.rows:
                    raise TooLarge(f"The file has more than {most.rows:,} rows. {advice}")
    return Size(size, rows)


def _streams(file: IO[bytes]) -> Iterator[tuple[IO[bytes], Callable[[bytes], int]]]:
    for member in members(file):
        if member.is_workbook:
            archive = zipfile.ZipFile(member.open())
            yield from ((archive.open(entry), _count_sheet_rows) for entry in archive.filelist)
        else:
            yield member.open(), _count_lines


def _hurried(stream: Any) -> IO[bytes]:
    """zipfile takes no other inflater by argument. Its checksum is left to the reading that follows."""
    if isinstance(stream, zipfile.ZipExtFile) and getattr(stream, "_decompressor", None):
        vars(stream).update(_decompressor=isal_zlib.decompressobj(-isal_zlib.MAX_WBITS), _expected_crc=None)
    return stream


def _count_lines(chunk: bytes) -> int:
    import numpy  # Slow to import, and three times as quick as bytes.count.

    octets = numpy.frombuffer(chunk, numpy.uint8)
    return max((int(numpy.count_nonzero(octets == end)) for end in b"\n\r" if end in chunk), default=0)


def _count_sheet_rows(chunk: bytes) -> int:
    return chunk.count(b"<row")
