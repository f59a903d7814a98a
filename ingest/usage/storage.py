"""Writes a batch of calls, each exactly once, with a note for the rollups in the same transaction."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
from django.db import connection, transaction
from msgspec.structs import astuple
from psycopg import Cursor

from ingest.chains.storage import delete_chains, write_chains
from ingest.db import QuickJsonb, array_text, binary_cursor, planner_settings
from ingest.formats.blocks import HAS_USAGE
from ingest.usage.bound_keys import Boundaries
from ingest.usage.identity import (
    REUSED_ID,
    RecordId,
    brings_usage,
    has_equal_counts,
    labels_known_to,
    merged,
    merged_across_routes,
)
from ingest.usage.known_calls import ONE_LASTING_PLAN, first_calls, namesakes_of
from ingest.usage.merged_ids import follow_merges, note_merges
from ingest.usage.models import Event, FrozenMonth, Route
from ingest.usage.models.events import MEASURED_COLUMNS
from ingest.usage.partitions import ensure_partitions
from ingest.usage.rows import APP, COLUMN_LIST, COLUMNS, ERASED, EventRow, Sender
from ingest.usage.series import assign_series

CLAIM_IDS = "SELECT usage_claim_ids(%t::bigint[], %t::timestamptz[])"  # Defined in the migration.
RETRACT = f"""
    WITH replaced AS (DELETE FROM usage_event WHERE "timestamp" = %b AND key = %b::bigint RETURNING *)
    INSERT INTO usage_retraction ({MEASURED_COLUMNS}) SELECT {MEASURED_COLUMNS} FROM replaced
"""
MOVE_ID = 'UPDATE usage_knownid SET "timestamp" = %b WHERE key = %b::bigint'
NOTE_BATCH = "INSERT INTO usage_pendingbatch (earliest, latest, events, series_id) VALUES (%b, %b, %b, %b) RETURNING id"
NOTE_IMPORT = """
    UPDATE usage_usageimport SET stored = stored + %b, earliest = least(earliest, %b), latest = greatest(latest, %b)
    WHERE id = %b
"""
# Notes and writes a lone call in one round trip, where COPY would take three. The condition must give a row.
WRITE_ONE_IF = f"""
    WITH call AS (SELECT * FROM json_populate_record(NULL::usage_event, %t::json)), allowed AS ({{condition}}),
    batch AS (
        INSERT INTO usage_pendingbatch (earliest, latest, events, series_id)
        SELECT "timestamp", "timestamp", 1, series_id FROM call WHERE EXISTS (TABLE allowed) RETURNING id
    )
    INSERT INTO usage_event ({COLUMN_LIST}) SELECT {COLUMN_LIST.replace('"batch"', "batch.id")} FROM call, batch
"""
WRITE_ONE = WRITE_ONE_IF.format(condition="SELECT")
CLAIM_AND_WRITE_ONE = WRITE_ONE_IF.format(
    condition='INSERT INTO usage_knownid (key, "timestamp") SELECT key, "timestamp" FROM call '
    "ON CONFLICT DO NOTHING RETURNING key"
)


@dataclass
class Outcome:
    accepted: int = 0
    updated: int = 0
    duplicates: int = 0
    reused_ids: Counter[str] = field(default_factory=Counter)  # By app.
    folded: Counter[tuple[str, str]] = field(default_factory=Counter)  # By app and label.


def store(calls: Sequence[EventRow], sender: Sender) -> Outcome:
    if sender.route != Route.EVENTS:
        for call in calls:
            call.routes, call.import_id = sender.route.value, sender.import_id
    # Partitions and series are committed first: other batches need them, whatever becomes of this one.
    ensure_partitions({call.timestamp.date() for call in calls})
    outcome = Outcome(folded=assign_series(calls, sender))
    if len(calls) == 1 and not (calls[0].chain or sender.import_id) and _write_one(CLAIM_AND_WRITE_ONE, calls[0]):
        outcome.accepted = 1
        return outcome

    first_times = {call.key: call.timestamp for call in reversed(calls)}
    with planner_settings(**ONE_LASTING_PLAN), binary_cursor() as cursor:
        taken = _claim(cursor, first_times)
        repeated = set(taken)
        if len(first_times) < len(calls):
            repeated |= {key for key, count in Counter(call.key for call in calls).items() if count > 1}
        rows = [call for call in calls if call.key not in repeated] if repeated else list(calls)
        outcome.accepted = len(rows) - sum(map(attrgetter("is_side_call"), rows))
        if repeated:
            rows += _settle(cursor, [call for call in calls if call.key in repeated], taken, sender, outcome)
        if len(rows) == 1 and not rows[0].chain:
            _write_one(WRITE_ONE, rows[0])
        elif rows:
            _write(cursor, rows)
        if sender.import_id and outcome.accepted:
            times = [call.timestamp for call in rows if call.import_id == sender.import_id]
            cursor.execute(NOTE_IMPORT, (outcome.accepted, min(times), max(times), sender.import_id))
    return outcome


def merge_stored(pairs: Sequence[tuple[RecordId, RecordId]]) -> int | None:
    """Make each pair of events one, under the first one's id. Returns the batch that holds the merged events."""
    times = {key: timestamp for pair in pairs for key, timestamp in pair}
    with transaction.atomic(), binary_cursor() as cursor:
        stored = {call.key: call for call in first_calls(cursor, _claim(cursor, times))}
        found = [
            (stored[kept.key], stored[other.key]) for kept, other in pairs if kept.key in stored and other.key in stored
        ]
        # A repeat may have changed one of them since they were paired.
        found = [(a, b) for a, b in found if has_equal_counts(a, b) or not a.flags & b.flags & HAS_USAGE]
        if not found:
            return None
        cursor.executemany(RETRACT, [(call.timestamp, call.key) for pair in found for call in pair])
        note_merges(cursor, found)
        delete_chains(cursor, [(other.timestamp, other.key) for _, other in found])
        rows = [merged_across_routes(kept, other) for kept, other in found]
        assign_series(rows)
        return _write(cursor, rows)


def _claim(cursor: Cursor[Any], times: Mapping[int, datetime]) -> set[int]:
    """Note the keys that are new. Returns the others, which stay locked until the transaction ends."""
    cursor.execute(CLAIM_IDS, [array_text(times), array_text(times.values())], prepare=True)
    return {key for (key,) in cursor}


def _write_one(statement: str, call: EventRow) -> bool:
    # As text, PostgreSQL refuses a number too small for single precision.
    call.ttft_ms, call.latency_ms, call.quality = (
        n and round(n, 30) for n in (call.ttft_ms, call.latency_ms, call.quality)
    )
    with binary_cursor() as cursor:
        return cursor.execute(statement, [msgspec.json.encode(call).decode()], prepare=True).rowcount == 1


def _settle(
    cursor: Cursor[Any], records: list[EventRow], taken: set[int], sender: Sender, outcome: Outcome
) -> list[EventRow]:
    """Apply the identity rule to records whose id is not new. Returns the rows to write."""
    if merged_into := follow_merges(records, taken):
        taken = taken | _claim(cursor, merged_into)
    known, boundaries = namesakes_of(cursor, records, taken), Boundaries(sender)
    frozen = FrozenMonth.objects.all()  # Read only once a record repeats a call.
    to_write: dict[int, EventRow] = {}
    replaced: list[tuple[datetime, int]] = []
    for record in records:
        namesakes, counts = known[record.key], not record.is_side_call
        match = namesakes.find(record, boundaries.keep_apart)
        if match and match.flags & ERASED:
            record.forget_tenant()  # With its name, which is stored apart.
        if match is None:
            if namesakes.calls or record.key in taken:
                record.key, record.flags = secrets.randbits(63), record.flags | REUSED_ID
                outcome.reused_ids[record.labels[APP]] += 1
            namesakes.put(record)
            to_write[record.key] = record
            outcome.accepted += counts
        elif (
            (sender.forbidden_label(labels_known_to(record, match)) and not brings_usage(record, match))
            or any(match.timestamp in month for month in frozen)
            or (update := merged(match, record)) == match
        ):
            outcome.duplicates += counts
        else:
            if match.key not in to_write:
                replaced.append((match.timestamp, match.key))
            if update.timestamp != match.timestamp:
                cursor.execute(MOVE_ID, (update.timestamp, update.key))
                delete_chains(cursor, [(match.timestamp, match.key)])
            namesakes.put(update)
            to_write[match.key] = update
            outcome.updated += counts

    if replaced:
        cursor.executemany(RETRACT, replaced)
    assign_series(list(to_write.values()), sender)
    return list(to_write.values())


def _write(cursor: Cursor[Any], rows: list[EventRow]) -> int:
    """Returns the number of the new batch."""
    times = [call.timestamp for call in rows]
    [(batch,)] = cursor.execute(NOTE_BATCH, (min(times), max(times), len(rows), rows[0].series_id), prepare=True)
    cursor.adapters.register_dumper(None, QuickJsonb)
    with cursor.copy(f"COPY usage_event ({COLUMN_LIST}) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(_column_types())
        write_row, width = copy.write_row, len(COLUMNS)
        for call in rows:
            call.batch = batch
            write_row(astuple(call)[:width])
    write_chains(cursor, [(call.timestamp, call.key, call.chain) for call in rows if call.chain])
    return batch


@cache
def _column_types() -> list[str]:
    types = {column.column: column.db_type(connection) for column in Event._meta.concrete_fields}
    return [str(types[column]).partition("(")[0] for column in COLUMNS]
