"""Unpacks an upload into its member files, each of which can be read from the start any number of times."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import chardet

from ingest import limits
from ingest.limits import MIB
from ingest.tables.errors import TableError, TooLarge

SAMPLE_BYTES = MIB // 4
# What spreadsheets write on Western and Chinese systems.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030"]
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
OTHER_FORMATS = {b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file", b"PAR1": "a Parquet file", b"%PDF": "a PDF"}


class _Cursor(io.RawIOBase):
    """A reading position of its own in a shared file, so that looking ahead does not disturb a reader."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.file.seek(self.position)
        self.file.seek(offset, whence)
        self.position = self.file.tell()
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.file.seek(self.position)
        data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class _LimitedGzip(gzip.GzipFile):
    """Gzip does not declare its size, so it is measured while it is read."""

    def __init__(self, open_packed: Callable[[], Any], parts: int = 1) -> None:
        super().__init__(fileobj=open_packed(), mode="rb")
        self.limit = limits.UNPACKED_BYTES // parts

    def read1(self, size: int = -1) -> bytes:
        _check_size(self.tell(), self.limit)
        return super().read1(size)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The file unpacks to more than {limit // MIB:,} MiB. Split it into shorter periods.")


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError) as error:
        raise TableError(f"The archive is damaged or incomplete ({error}). Download it again.") from error
    except UnicodeError as error:
        raise TableError("The file is not text in one encoding. Save it as CSV UTF-8.") from error


@dataclass(frozen=True)
class Member:
    name: str  # Empty unless it came out of a ZIP.
    open: Callable[[], Any]
    is_workbook: bool = False

    def lines(self, longest: int = MIB) -> Iterator[str]:
        """The decoded lines with their ends. A longer line comes in pieces, so memory stays bounded."""
        with damage_reported():
            file = self.open()
            sample = file.read(SAMPLE_BYTES) + file.readline(MIB)  # To the end of a line, so no character is cut.
            encoding = chardet.detect(sample, max_bytes=2 * MIB, include_encodings=ENCODINGS)["encoding"]
            if encoding is None:
                raise TableError("The file is not text. Save it as CSV UTF-8 or XLSX.")
            # ASCII is a part of UTF-8, and accents may come after the sample.
            text = io.TextIOWrapper(self.open(), encoding.replace("ascii", "utf-8"), newline="")
            yield from iter(partial(text.readline, longest), "")

    @property
    def is_json(self) -> bool:
        first = "" if self.is_workbook else next((line for line in self.lines(100) if line.strip()), "")
        return first.lstrip().startswith(("{", "["))


def members(file: IO[bytes]) -> list[Member]:
    """The file itself, or what it holds if it is gzip or ZIP. The content decides, not the name. It must seek."""

    def reopen() -> io.BufferedReader:
        return io.BufferedReader(_Cursor(file), MIB // 16)

    magic = reopen().read(4)
    if not magic:
        raise TableError("The file is empty.")
    if magic in OTHER_FORMATS:
        raise TableError(f"This is {OTHER_FORMATS[magic]}. Export or save it as CSV or XLSX.")
    if magic.startswith(GZIP):
        return [Member("", partial(_LimitedGzip, reopen))]
    if magic != ZIP:
        return [Member("", reopen)]
    with damage_reported():
        archive = zipfile.ZipFile(reopen())
    is_workbook = "xl/workbook.xml" in archive.namelist()
    _check_size(
        sum(entry.file_size for entry in archive.filelist),
        limits.WORKBOOK_BYTES if is_workbook else limits.UNPACKED_BYTES,
    )
    return [Member("", reopen, is_workbook=True)] if is_workbook else _zip_members(archive)


def _zip_members(archive: zipfile.ZipFile) -> list[Member]:
    # macOS adds a hidden twin of every file.
    entries = [entry for entry in archive.filelist if entry.file_size and PurePosixPath(entry.filename).name[0] != "."]
    if not 0 < len(entries) <= limits.ZIP_MEMBERS:
        raise TableError(f"The ZIP holds {len(entries):,} files. It must hold 1 to {limits.ZIP_MEMBERS}.")
    if any(entry.flag_bits & 1 for entry in entries):
        raise TableError("The ZIP has a password. Unpack it and upload its files.")
    gzipped = [entry for entry in entries if entry.filename.lower().endswith(".gz")]  # The parts of an AWS report.

    def open_entry(entry: zipfile.ZipInfo) -> Any:
        return _LimitedGzip(partial(archive.open, entry), len(gzipped)) if entry in gzipped else archive.open(entry)

    return [Member(entry.filename, partial(open_entry, entry)) for entry in entries]
