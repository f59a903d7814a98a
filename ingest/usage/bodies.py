"""From an HTTP body to the JSON text of each event in it."""

import gzip
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from io import BytesIO
from itertools import islice

import msgspec
from rest_framework.exceptions import ParseError, UnsupportedMediaType
from rest_framework.request import Request

from ingest import limits
from ingest.api import TooLarge

JsonText = bytes | msgspec.Raw

BACKSLASH = ord("\\")  # Bytes are searched for a number much faster than for other bytes.
ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_whole = msgspec.json.Decoder(msgspec.Raw).decode


def read_body(request: Request) -> bytes:
    """The decompressed body, or an API error that names the limit it is past."""
    if (declared := request.META.get("CONTENT_LENGTH", "")).isdecimal():
        _check_size(int(declared))
    body: bytes = request.read()

    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedMediaType(encoding, "Content-Encoding must be gzip or absent.")
    if encoding != "identity" or body.startswith(b"\x1f\x8b"):
        try:
            body = gzip.GzipFile(fileobj=BytesIO(body)).read(limits.BODY_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ParseError("The body is not a complete gzip stream.") from error
        _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise TooLarge(f"The body is over {limits.BODY_BYTES // limits.MIB} MiB, the limit before and after gzip.")


def check_json_values(body: bytes) -> None:
    if len(body) > limits.BODY_VALUES and sum(map(body.count, b",\n\r")) > limits.BODY_VALUES:
        raise TooLarge(f"The body holds over {limits.BODY_VALUES:,} JSON values. Send smaller batches.")


def split_events(body: bytes) -> Sequence[JsonText]:
    """Split one event, a JSON array or NDJSON without decoding the events, so that each can fail on its own."""
    body = without_lone_surrogates(body.removeprefix(BOM_UTF8).strip())
    check_json_values(body)
    events = _split_array(body) if body.startswith(b"[") else _split_lines(body)
    if not events:
        raise ParseError("The body holds no events.")
    if len(events) > limits.BATCH_EVENTS:
        raise TooLarge(f"The batch has over {limits.BATCH_EVENTS:,} events. Send smaller batches.")
    return events


def _split_array(body: bytes) -> Sequence[JsonText]:
    try:
        return _split(body)
    except msgspec.DecodeError as error:
        raise ParseError(str(error)) from error
    except RecursionError as error:
        raise ParseError("JSON is nested too deeply.") from error


def _split_lines(body: bytes) -> Sequence[JsonText]:
    try:
        return [_whole(body)]
    except (msgspec.DecodeError, RecursionError):
        lines = map(bytes.strip, BytesIO(body.replace(b"\r", b"\n")))
        return list(islice(filter(None, lines), limits.BATCH_EVENTS + 1))


def without_lone_surrogates(text: JsonText) -> bytes:
    """Turn half a character into NUL: harmless in text that is discarded, and rejected in any field that is kept."""
    text = bytes(text)
    return ESCAPES.sub(lambda escape: rb"\u0000" if escape[1] else escape[0], text) if BACKSLASH in text else text
