"""When two records are one call, and what is kept of them."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ingest.formats.blocks import HAS_USAGE, REPORTS_READS, REPORTS_WRITES, STATES_CHARGE
from ingest.formats.tokens import METERS, Flag
from ingest.usage.calls import MODEL, PROVIDER, Call

STREAM_WINDOW = timedelta(minutes=1)
REUSED_ID = Flag.REUSED_ID.value
USAGE_FIELDS = (*METERS, "charge", "status")
OPTIONAL_FIELDS = (
    *("tenant", "session", "cache_key", "request_hash", "prefix", "prefix_tokens", "prefix_scope", "segments"),
    *("miss_reason", "ttft_ms", "latency_ms", "quality"),
)


def key_of(*texts: str) -> int:
    """A 64-bit hash. That of a provider and id only finds candidates: `same_call` compares the ids themselves."""
    return xxh3_64_intdigest("\0".join(texts).encode()) - 2**63


def same_call(record: Call, known: Sequence[Call]) -> Call | None:
    """Which of the known calls a record repeats. Equal prompt size is the strongest sign, then nearness in time."""
    size = record.tokens.prompt
    matches = [
        call
        for call in known
        if (call.request_id, call.labels[PROVIDER]) == (record.request_id, record.labels[PROVIDER])
        and (
            call.tokens.prompt == size
            or not call.flags & record.flags & HAS_USAGE
            or (call.labels[MODEL] == record.labels[MODEL] and abs(call.timestamp - record.timestamp) <= STREAM_WINDOW)
        )
    ]
    return min(
        matches, key=lambda call: (call.tokens.prompt != size, abs(call.timestamp - record.timestamp)), default=None
    )


def merged(known: Call, repeat: Call) -> Call:
    """The known call with the fuller usage of the two, and with its gaps filled. Its time never moves."""
    call = replace(known)
    labels = [have or offered for have, offered in zip(known.labels, repeat.labels, strict=True)]
    if _fullness(repeat) > _fullness(known):
        for field in USAGE_FIELDS:
            setattr(call, field, getattr(repeat, field))
        call.flags = repeat.flags | known.flags & REUSED_ID
        if not known.flags & HAS_USAGE or repeat.output > known.output:
            labels[MODEL] = repeat.labels[MODEL]  # The start of a stream can name a model that did not answer.
    for field in OPTIONAL_FIELDS:
        if getattr(call, field) is None:
            setattr(call, field, getattr(repeat, field))
    call.labels = tuple(labels)
    return call


def _fullness(call: Call) -> tuple[int, ...]:
    """Larger output wins. On a tie the more detailed record does, so that the order of arrival does not matter."""
    detail = call.flags & (STATES_CHARGE | REPORTS_WRITES | REPORTS_READS)
    long_writes = call.write_1h + call.write_12h
    return call.flags & HAS_USAGE, call.output, detail, long_writes, call.web_searches, call.cache_read, call.input
