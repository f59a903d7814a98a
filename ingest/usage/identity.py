"""What is kept of two records of one call. `namesakes` decides when they are one."""

from datetime import datetime, timedelta
from functools import reduce
from operator import and_
from typing import NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ingest.chains.storage import more_detailed
from ingest.formats import withheld
from ingest.formats.blocks import (
    ASSUMED_TTL,
    HAS_USAGE,
    INCOMPLETE,
    REPORTS_READS,
    REPORTS_WRITES,
    STATES_CHARGE,
    SUMMED_CALLS,
    UNREAD_COUNTS,
)
from ingest.formats.media import merge_media
from ingest.formats.names import billed_tier
from ingest.formats.tokens import METERS, PLACEHOLDER_OUTPUT, Flag, Leftovers
from ingest.usage import tags
from ingest.usage.models import Labels, Route
from ingest.usage.models.series import product_of
from ingest.usage.rows import ERASED, MODEL, PROMPT, REGION, TAGS, TIER, VERSION, EventRow
from ingest.usage.withheld import region_weight

STREAM_WINDOW = timedelta(minutes=1)
REUSED_ID, STATES_TIER = Flag.REUSED_ID.value, Flag.STATES_TIER.value
INFERRED_VERSION = Flag.INFERRED_VERSION.value
INFERRED_LABELS = {PROMPT: Flag.INFERRED_PROMPT.value, VERSION: INFERRED_VERSION}
PROMPT_METERS = tuple(meter for meter in METERS if meter not in ("output", "web_searches"))
OPTIONAL_FIELDS = (
    *("tenant", "session", "cache_key", "request_hash", "prefix", "prefix_tokens", "prefix_scope", "segments"),
    *("miss_reason", "ttft_ms", "latency_ms", "quality"),
)


class RecordId(NamedTuple):
    key: int
    timestamp: datetime


def key_of(*texts: str) -> int:
    """A 64-bit hash. That of a provider and id only finds candidates: `namesakes` compares the ids themselves."""
    return xxh3_64_intdigest("\0".join(texts).encode()) - 2**63


def by_different_routes(one: EventRow, other: EventRow) -> bool:
    return not (one.routes or Route.EVENTS) & (other.routes or Route.EVENTS)


def labels_known_to(record: EventRow, call: EventRow) -> Labels:
    """The call's labels, as this record would have them. A retry may predate a correction, or already follow it."""
    if not call.corrected:
        return call.labels
    choices = zip(record.labels, call.labelling.under({}).labels, call.labels, strict=True)
    return tuple(sent if own == sent else corrected for own, sent, corrected in choices)


def brings_usage(repeat: EventRow, known: EventRow) -> bool:
    return bool(repeat.flags & ~known.flags & HAS_USAGE)


def merged(known: EventRow, repeat: EventRow) -> EventRow:
    """The known call with the fuller usage of the two, and with its gaps filled. Corrections and erasure hold."""
    if layers := repeat.labelling.layers | known.labelling.layers:
        return merged(known.under({}), repeat.under({})).under(layers)
    call = replace(known)
    first, second = (repeat, known) if brings_usage(repeat, known) else (known, repeat)
    call.routes = first.routes
    labels = [have or offered for have, offered in zip(first.labels, second.labels, strict=True)]
    labels[TAGS] = tags.joined(first.labels[TAGS], second.labels[TAGS])
    asked, served = sorted((second, first), key=_knowledge_of_tier)
    labels[TIER] = billed_tier(asked.labels[TIER], served.labels[TIER])
    later = max(known, repeat, key=lambda record: (_progress(record), _detail(record)))
    # For one prompt size, the record with more output may still come from a route that knows less about the cache.
    detailed = max(later, known, repeat, key=_detail) if known.tokens.prompt == repeat.tokens.prompt else later
    for field in PROMPT_METERS:
        setattr(call, field, getattr(detailed, field))
    call.output, call.web_searches = later.output, max(known.web_searches, repeat.web_searches)
    call.charge = detailed.charge if later.charge is None else later.charge
    call.flags = detailed.flags | known.flags & REUSED_ID | later.flags & STATES_CHARGE | served.flags & STATES_TIER
    call.leftovers = _leftovers(known, repeat, later, detailed)
    call.flags = call.flags | UNREAD_COUNTS if call.leftovers else call.flags & ~UNREAD_COUNTS
    if known.media or repeat.media:
        merge_media(call, (known, repeat))
    for label, inferred in INFERRED_LABELS.items():  # A stated label beats an inferred one.
        source = min(first, second, key=lambda record: (not record.labels[label], record.flags & inferred))
        labels[label], call.flags = source.labels[label], call.flags & ~inferred | source.flags & inferred

    if _progress(known) == _progress(repeat):
        call.status = known.status or repeat.status
    elif later is repeat:
        call.status = repeat.status
        labels[MODEL] = repeat.labels[MODEL]  # The start of a stream can name a model that did not answer.
    if brings_usage(repeat, known):
        call.timestamp = min(known.timestamp, repeat.timestamp)  # A score can arrive before the call that it is for.
    if _progress(repeat) > _progress(known) and repeat.is_dated and repeat.timestamp != call.timestamp:
        call.snapshot_at = repeat.timestamp
    for field in OPTIONAL_FIELDS:
        if getattr(call, field) is None:
            setattr(call, field, getattr(repeat, field))
    if first.labels[REGION] != second.labels[REGION]:
        labels[REGION] = _region(first, second) or labels[REGION]
    call.labels, call.chain = tuple(labels), more_detailed(known.chain, repeat.chain)
    if known.withheld or repeat.withheld:
        call.withheld = _still_withheld((known, repeat), detailed) or None
        call.flag_open_facts()
    if (known.flags | repeat.flags) & ERASED:
        call.forget_tenant()
    return call


def _knowledge_of_tier(call: EventRow) -> tuple[int, int, bool]:
    """Where the tool withholds the tier, the label is only what the app usually asks for."""
    is_withheld = (call.withheld or 0) & (withheld.SERVICE_TIER | withheld.FAST_MODE)
    return call.flags & STATES_TIER, call.flags & HAS_USAGE, not is_withheld


def _region(first: EventRow, second: EventRow) -> str:
    """The label that says more about the price. A repeat by the same route cannot change one that settled it."""
    own, other = (region_weight(product_of(record.labels)) for record in (first, second))
    return (second if other > own and (not own or by_different_routes(first, second)) else first).labels[REGION]


def _still_withheld(records: tuple[EventRow, ...], detailed: EventRow) -> int:
    """What no record with usage reports."""
    by_all = reduce(and_, (record.withheld or 0 for record in records if record.flags & HAS_USAGE))
    return by_all | (detailed.withheld or 0) & withheld.COUNTS


def _leftovers(known: EventRow, repeat: EventRow, later: EventRow, detailed: EventRow) -> Leftovers | None:
    """A route that drops a count does not make it go away. Only a record that was outdone loses its leftovers."""
    for record in (detailed, known, repeat):
        is_outdone = _progress(record) < _progress(later) or record.input > detailed.input
        if record.leftovers and (record is detailed or record is later or not is_outdone):
            return record.leftovers
    return None


def has_equal_counts(one: EventRow, other: EventRow) -> bool:
    """Routes differ in how they split a prompt into cached and uncached tokens, but not in its size."""
    return (one.tokens.prompt, one.output) == (other.tokens.prompt, other.output)


def merged_across_routes(kept: EventRow, other: EventRow) -> EventRow:
    """Two routes' records of one call, under the id of `kept`. An app's own labels beat those that a tool inferred."""
    first, second = sorted((kept, other), key=lambda record: not (record.routes or Route.EVENTS) & Route.EVENTS)
    routes = (kept.routes or Route.EVENTS) | (other.routes or Route.EVENTS)
    return replace(
        merged(first, second), key=kept.key, request_id=kept.request_id, timestamp=kept.timestamp, routes=int(routes)
    )


def _progress(call: EventRow) -> tuple[int, float, int]:
    """How much of the answer a record has seen. A guess at the output loses to any count beyond its placeholder."""
    seen = call.leftovers.get(PLACEHOLDER_OUTPUT, call.output) if call.leftovers else call.output
    return call.flags & HAS_USAGE, seen, call.output


def _detail(call: EventRow) -> tuple[int, ...]:
    """How much a record knows about its prompt. A route that loses a cache count tends to send it as zero."""
    reported = call.flags & (STATES_CHARGE | REPORTS_WRITES | REPORTS_READS)
    cached, long_writes = call.tokens.prompt - call.input, call.write_1h + call.write_12h
    doubts = call.flags & (ASSUMED_TTL | SUMMED_CALLS) | (INCOMPLETE if (call.withheld or 0) & withheld.COUNTS else 0)
    return call.flags & HAS_USAGE, cached, -doubts, long_writes, reported, call.cache_read, call.input
