"""From the JSON text of an event to a `UsageEvent`. An unknown field or a bad measurement does not cost the event."""

from functools import lru_cache
from typing import Any

import msgspec
from xxhash import xxh32_hexdigest

from ingest import limits
from ingest.formats.faults import fault_of
from ingest.formats.tokens import FormatError
from ingest.usage.bodies import JsonText, without_lone_surrogates
from ingest.usage.schema import Segments, UsageEvent

FIELDS = frozenset(UsageEvent.__struct_fields__)
# A bad value in one of these costs the event that value, and not its tokens.
MEASUREMENTS = {
    field.name: msgspec.json.Decoder(field.type, strict=False).decode
    for field in msgspec.structs.fields(UsageEvent)
    if field.name in ("ttft_ms", "latency_ms", "quality", "chain", "tenant_name")
}
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
LONGEST_CACHED_SEGMENTS = 1024  # Bytes.

_decode = msgspec.json.Decoder(UsageEvent).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_segments = msgspec.json.Decoder(Segments | None).decode


class BadEvent(Exception):
    """A fault, with the id and app of its event as far as they can be read."""

    def __init__(self, fault: FormatError, event_id: str | None = None, app: str | None = None) -> None:
        self.field, self.reason, self.id, self.app = fault.field, fault.reason, event_id, app


def parse(given: JsonText | dict[str, Any], unknown_fields: set[str]) -> tuple[UsageEvent, tuple[str, ...]]:
    """The event, and the names of the measurements that it had to leave out. Adds to `unknown_fields`."""
    fields: dict[str, Any] = {}
    try:
        text = msgspec.json.encode(given) if isinstance(given, dict) else given
        try:
            return _decode(text), ()
        except UNREADABLE:
            fields = _decode_fields(without_lone_surrogates(text))
        unknown_fields |= fields.keys() - FIELDS
        bad_values = _drop_bad_measurements(fields)
        return _decode(msgspec.json.encode({name: fields[name] for name in fields if name in FIELDS})), bad_values
    except UNREADABLE as error:
        raise BadEvent(_fault(error), _label_in(fields, "id"), _label_in(fields, "app")) from None


def _drop_bad_measurements(fields: dict[str, Any]) -> tuple[str, ...]:
    dropped = []
    for name in MEASUREMENTS.keys() & fields.keys():
        try:
            fields[name] = MEASUREMENTS[name](fields[name])
        except msgspec.DecodeError:
            del fields[name]
            dropped.append(name)
    return tuple(dropped)


def _label_in(fields: dict[str, msgspec.Raw], name: str) -> str | None:
    try:
        return msgspec.json.decode(fields[name], type=str)[: limits.LABEL_LENGTH]
    except (KeyError, *UNREADABLE):
        return None


def _fault(error: Exception, shape: Any = UsageEvent) -> FormatError:
    match error:
        case msgspec.ValidationError():
            return fault_of(error, shape)
        case UnicodeError():
            return FormatError("", "The text is not valid Unicode in UTF-8")
        case RecursionError():
            return FormatError("", "JSON is nested too deeply")
    return FormatError("", str(error))


def refuse_nul(texts: dict[str, str]) -> None:
    """By field. PostgreSQL cannot store NUL in text."""
    for field, text in texts.items():
        if "\0" in text:
            raise FormatError(field, "The text holds NUL or half of a surrogate pair")


def parse_segments(text: bytes) -> dict[str, str] | None:
    """The events of one prompt version mostly have the same segments, and share the result. Do not change it."""
    return _cached_segments(text) if len(text) <= LONGEST_CACHED_SEGMENTS else _segments(text)


def _segments(text: bytes) -> dict[str, str] | None:
    try:
        sent = _decode_segments(without_lone_surrogates(text)) or {}
    except UNREADABLE as error:
        fault = _fault(error, dict)
        raise FormatError(f"segments{fault.field}", fault.reason) from None
    # Segments are only compared, so 32 bits are enough, and whole hashes would fill the table.
    short = {name: xxh32_hexdigest(digest.encode()) if len(digest) > 8 else digest for name, digest in sent.items()}
    refuse_nul({"segments": "".join([*short, *short.values()])})
    return short or None


_cached_segments = lru_cache(maxsize=2048)(_segments)
