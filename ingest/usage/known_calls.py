"""Reads the stored calls that records may repeat. An id's first call is found by its key, later ones by an index."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from psycopg import Cursor

from ingest.chains.storage import PackedChain
from ingest.formats.blocks import HAS_USAGE
from ingest.iterables import grouped_by
from ingest.usage.event_query import PROMPT_TOKENS
from ingest.usage.identity import REUSED_ID, STREAM_WINDOW
from ingest.usage.models import LABELS
from ingest.usage.namesakes import FEW_CALLS, NEAREST, RETRY_WINDOW, Namesakes, show_a_constant_id
from ingest.usage.rows import COLUMN_LIST, EventRow

WITH_LABELS_AND_CHAIN = f"""
    SELECT {COLUMN_LIST}, (SELECT ARRAY[{", ".join(LABELS)}] FROM usage_series WHERE id = series_id), detail, chain
    FROM ({{events}}) event
    LEFT JOIN LATERAL (
        SELECT detail, chain FROM chains_storedchain WHERE "timestamp" = event."timestamp" AND key = event.key LIMIT 1
    ) stored ON true
"""
FIRST_CALLS = """
    SELECT event.* FROM usage_knownid known, LATERAL (
        SELECT * FROM usage_event WHERE "timestamp" = known."timestamp" AND key = known.key LIMIT 1
    ) event
    WHERE known.key = ANY(%(keys)b::bigint[])
"""
# Planning these reads takes several times as long as running them for one record, and longer with each partition. So
# they are prepared. The plan must stay quick when a table that was small has grown.
ONE_LASTING_PLAN = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "jit": "off"}
REUSED = f"FROM usage_event WHERE flags & {REUSED_ID} = {REUSED_ID}"
LATER_CALLS = f"SELECT * {REUSED} AND request_id = wanted.id"
# Looking for an id's later calls searches every partition. Few ids are ever reused, so this rules out most at once.
PERHAPS_REUSED = f"""
    SELECT id FROM unnest(%b::text[]) id
    WHERE id BETWEEN (SELECT min(request_id) {REUSED}) AND (SELECT max(request_id) {REUSED})
"""
MANY_IDS = 200  # With fewer, planning that query takes longer than it saves.
A_FEW_CALLS = f"""
    {FIRST_CALLS} UNION ALL
    SELECT event.* FROM unnest(%(ids)b::text[]) wanted (id), LATERAL ({LATER_CALLS} LIMIT {FEW_CALLS}) event
"""
NEAR_CALLS = f"""
    SELECT event.* FROM (SELECT %(id)b::text AS id) wanted,
        unnest(%(sizes)b::int[], %(starts)b::timestamptz[], %(ends)b::timestamptz[]) span (size, starts, ends),
        LATERAL ({LATER_CALLS} AND {PROMPT_TOKENS} = size AND "timestamp" BETWEEN starts AND ends OFFSET 0) event
    UNION ALL
    SELECT event.* FROM unnest(%(moments)b::timestamptz[]) moment, LATERAL (
        SELECT * FROM (SELECT * FROM usage_event WHERE "timestamp" = moment OFFSET 0) at_once
        WHERE request_id = %(id)b AND flags & {REUSED_ID} = {REUSED_ID} LIMIT {NEAREST}
    ) event
"""


def first_calls(cursor: Cursor[Any], keys: Iterable[int]) -> list[EventRow]:
    return _read(cursor, FIRST_CALLS, keys=list(keys))


def namesakes_of(cursor: Cursor[Any], records: Sequence[EventRow], taken: Collection[int]) -> Mapping[int, Namesakes]:
    """For each record's key. `taken` has the keys that were stored before."""
    by_key = grouped_by(lambda record: record.key, records)
    ids = list({record.request_id for record in records if record.key in taken})
    if len(ids) >= MANY_IDS:
        ids = [found for (found,) in cursor.execute(PERHAPS_REUSED, [ids])]
    stored = _read(cursor, A_FEW_CALLS, keys=list(taken), ids=ids) if taken else []
    first = {call.key: call for call in stored if not call.flags & REUSED_ID}
    later = grouped_by(lambda call: call.request_id, (call for call in stored if call.flags & REUSED_ID))
    found = {}
    for key, own in by_key.items():
        calls = later[own[0].request_id]
        if is_constant := len(calls) == FEW_CALLS:
            calls = calls + _near_calls(cursor, own)
        found[key] = Namesakes([first[key], *calls] if key in first else calls, is_constant or show_a_constant_id(own))
    return found


def _near_calls(cursor: Cursor[Any], records: Sequence[EventRow]) -> list[EventRow]:
    """Of a constant id's many calls, those near these records that have the same prompt size or no usage."""
    spans = []
    for size, alike in (grouped_by(lambda it: it.tokens.prompt, records) | {0: list(records)}).items():
        start = min(it.timestamp - (STREAM_WINDOW if it.is_dated else RETRY_WINDOW) for it in alike)
        spans.append((size, start, max(it.timestamp for it in alike) + STREAM_WINDOW))
    sizes, starts, ends = map(list, zip(*spans, strict=True))
    moments = list({record.timestamp for record in records if not record.flags & HAS_USAGE})
    return _read(cursor, NEAR_CALLS, id=records[0].request_id, sizes=sizes, starts=starts, ends=ends, moments=moments)


def _read(cursor: Cursor[Any], events: str, **values: object) -> list[EventRow]:
    rows = cursor.execute(WITH_LABELS_AND_CHAIN.format(events=events), values, prepare=True)
    return [
        EventRow(*columns, labels=tuple(labels), chain=chain and PackedChain(detail, chain))  # type: ignore[misc]
        for *columns, labels, detail, chain in rows
    ]
