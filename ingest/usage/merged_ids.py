"""The ids of records that became part of another route's event. Retries, searches and bills may still use them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from psycopg import Cursor

from ingest.db import look_up
from ingest.usage.rows import EventRow

MERGES = "SELECT key, request_id, event_key, event_request_id FROM usage_mergedid WHERE key = ANY(%t::bigint[])"
# An event that is merged away may itself hold earlier records, whose ids then follow it.
NOTE_MERGE = """
    WITH earlier AS (
        UPDATE usage_mergedid SET event_key = %(to)s, event_request_id = %(to_id)s WHERE event_key = %(key)s
    )
    INSERT INTO usage_mergedid (key, request_id, "timestamp", event_key, event_request_id)
    VALUES (%(key)s, %(id)s, %(at)s, %(to)s, %(to_id)s)
"""


def note_merges(cursor: Cursor[Any], pairs: Sequence[tuple[EventRow, EventRow]]) -> None:
    """Note that the second event of each pair is now part of the first."""
    merges = [
        {"key": other.key, "id": other.request_id, "at": other.timestamp, "to": kept.key, "to_id": kept.request_id}
        for kept, other in pairs
    ]
    cursor.executemany(NOTE_MERGE, merges)


def follow_merges(records: Sequence[EventRow], keys: Collection[int]) -> dict[int, datetime]:
    """Give a record whose id was merged into another event that event's id. Returns those records' keys and times."""
    merges = {row[:2]: row[2:] for row in look_up(MERGES, keys)}
    moved = {}
    for record in records if merges else ():
        if target := merges.get((record.key, record.request_id)):
            record.key, record.request_id = target
            moved[record.key] = record.timestamp
    return moved
