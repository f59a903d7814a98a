"""Which encoding a file's text is in."""

import re
import warnings
from typing import IO

import chardet

from ingest.limits import MIB
from ingest.tables.errors import Ambiguous, TableError

SAMPLE_BYTES = MIB // 4
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
WINDOWS = ["cp1252", "gb18030"]  # What spreadsheets write on Western and Chinese systems.
WORD = re.compile(rb"[@-\xff]+")
LEAST_CONFIDENCE = 0.001  # One short word, rightly read, scores about 0.01.


def encoding_of(file: IO[bytes]) -> str:
    sample = file.read(SAMPLE_BYTES) + file.readline(MIB)  # To the end of a line, so no character is cut.
    encoding = chardet.detect(sample, max_bytes=2 * MIB, include_encodings=UNICODE + WINDOWS)["encoding"]
    if encoding is None:
        raise TableError("The file is not text. Save it as CSV UTF-8 or XLSX.")
    if encoding.lower() in UNICODE:
        return encoding.replace("ascii", "utf-8")  # Accents may come after the sample.
    return _windows_encoding(sample)


def _windows_encoding(sample: bytes) -> str:
    possible = [name for name in WINDOWS if sample.decode(name, "ignore").encode(name) == sample]
    if len(possible) == 1:
        return possible[0]
    # A table's digits and English headings drown out its few other words, so chardet is shown those alone.
    words = b" ".join(word for word in dict.fromkeys(WORD.findall(sample)) if not word.isascii()) + b"\n"
    with warnings.catch_warnings(action="ignore"):  # That it has no encoding to fall back on, which is meant.
        guess = chardet.detect(words, include_encodings=WINDOWS, no_match_encoding="ascii")
    if not guess["encoding"] or guess["confidence"] < LEAST_CONFIDENCE:
        raise Ambiguous("The file's encoding is unclear: it may be Windows-1252 or GBK. Save it as CSV UTF-8.")
    return guess["encoding"]
