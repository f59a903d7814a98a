"""Which encoding a file's text is in."""

import re
from typing import IO

import chardet

from ingest.limits import MIB
from ingest.tables.errors import Ambiguous, TableError

SAMPLE_BYTES = MIB // 4
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
WINDOWS = ["cp1252", "gb18030"]  # What spreadsheets write on Western and Chinese systems.
WORD = re.compile(rb"[@-\xff]+")
CLEAR_LEAD = 2  # Times the other's confidence.


def encoding_of(file: IO[bytes]) -> str:
    sample = file.read(SAMPLE_BYTES) + file.readline(MIB)  # To the end of a line, so no character is cut.
    encoding = chardet.detect(sample, max_bytes=2 * MIB, include_encodings=UNICODE + WINDOWS)["encoding"]
    if encoding is None:
        raise TableError("The file is not text. Save it as CSV UTF-8 or XLSX.")
    if encoding.lower() in UNICODE:
        return encoding.replace("ascii", "utf-8")  # Accents may come after the sample.
    # A table's digits and English headings drown out its few other words, so chardet is shown those alone.
    words = b" ".join(word for word in dict.fromkeys(WORD.findall(sample)) if not word.isascii()) + b"\n"
    best, *others = chardet.detect_all(words, include_encodings=WINDOWS, ignore_threshold=True)
    if not best["encoding"] or any(best["confidence"] <= CLEAR_LEAD * other["confidence"] for other in others):
        raise Ambiguous("The file's encoding is unclear: it may be Windows-1252 or GBK. Save it as CSV UTF-8.")
    return best["encoding"]
