"""One step of a correction: the next events in order of time, and what every change to them has in common."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.dispatch import Signal
from psycopg.sql import SQL, Composable

from ingest import calendar
from ingest.chains.models import StoredChain
from ingest.changes import log as change_log
from ingest.changes.models import ChangeKind
from ingest.db import compose, fetch, planner_settings
from ingest.locks import lock
from ingest.rollups.adding import EventBatch, added_and_retracted
from ingest.rollups.levels import months_of
from ingest.rollups.transactions import LOCK as ROLLUPS_LOCK
from ingest.rollups.transactions import fixed_plan
from ingest.usage.identity import REUSED_ID, key_of
from ingest.usage.models import Correction, PendingBatch

EVENTS_PER_STEP = 20_000  # Under a second, which is how long the rollups and a retry of one of them may have to wait.

# Sent with `events`, an EventBatch of all that a step took out and put in, inside the step's transaction.
events_corrected = Signal()

# The positions come back as text, since they only go into other statements.
NEXT = f"""
    SELECT count(*), min("timestamp"), max("timestamp"), (array_agg(key))[count(*)],
        array_agg("timestamp")::text, array_agg(key)::text,
        array_agg(ARRAY[coalesce(corrected -> 'sent' ->> 'provider', provider), request_id])
            FILTER (WHERE flags & {REUSED_ID} > 0)
    FROM (
        SELECT *, CASE WHEN flags & {REUSED_ID} > 0 THEN (SELECT provider FROM usage_series WHERE id = series_id) END
            AS provider
        FROM ({{events}}) event WHERE {{after}} ORDER BY "timestamp", key LIMIT {{most}}
    ) event
"""
AFTER = '"timestamp" >= {at} AND ("timestamp", key) > ({at}, {key})'
POSITIONS = "unnest({times}::timestamptz[], {keys}::bigint[]) position (at, event_key)"
# The range keeps the join from reading the whole table, whichever plan PostgreSQL picks.
AT_POSITION = """
    event."timestamp" = at AND event.key = event_key AND event."timestamp" BETWEEN {earliest} AND {latest}
"""
OF_THE_STEP = f"correction_id = {{number}} AND {AT_POSITION}"  # Among deleted events.
IS_REUSED = f"flags & {REUSED_ID} = {REUSED_ID}"
CHANGED_MONTHS = """
    SELECT series_id, min("timestamp"), max("timestamp"), sum(sign) FROM ({events}) event
    GROUP BY series_id, width_bucket("timestamp", {months})
"""
LOCK_IDS = """
    SELECT count(*) FROM (
        SELECT FROM usage_knownid WHERE key = ANY(ARRAY(SELECT event_key FROM {positions}) || {reused}::bigint[])
        ORDER BY key FOR UPDATE
    ) locked
"""


class Changed(NamedTuple):
    events: int
    retractions: list[int]


@dataclass
class Step:
    correction: Correction
    size: int
    earliest: datetime
    latest: datetime
    positions: Composable  # A table of `at` and `event_key`.
    reused_ids: dict[int, str]  # Ids that several calls share, by the key under which intake knows them.
    batch: int = 0  # For the rows that the step writes.

    @classmethod
    def next_of(cls, correction: Correction, events: Composable) -> "Step":
        """The first of these events that the correction has not reached. It moves the correction past them."""
        after = correction.reached_at and compose(AFTER, at=correction.reached_at, key=correction.reached_key)
        with planner_settings(enable_sort="off", jit="off"):
            query = compose(NEXT, events=events, after=after or SQL("true"), most=EVENTS_PER_STEP)
            [(size, earliest, latest, last_key, times, keys, reused)] = fetch(query)
        correction.reached_at, correction.reached_key = latest, last_key
        reused_ids = {key_of(provider, request_id): request_id for provider, request_id in reused or ()}
        return cls(correction, size, earliest, latest, compose(POSITIONS, times=times, keys=keys), reused_ids)

    @property
    def is_last(self) -> bool:
        return self.size < EVENTS_PER_STEP

    def fetch(self, statement: str, **values: Any) -> list[tuple[Any, ...]]:
        """Run a statement that may name the step's fields, and its correction's `number`."""
        return fetch(compose(statement, **vars(self), number=self.correction.pk, **values))

    def lock_ids(self) -> None:
        """Wait for any retry of these calls that intake is comparing, and hold up the next."""
        self.fetch(LOCK_IDS, reused=list(self.reused_ids))

    def run(self, change: Callable[["Step"], Changed]) -> int:
        """Change events as intake does, with retractions and a pending batch. Returns how many changed."""
        if not self.size:
            return 0
        # Linking changes events that have chains, without locking their ids. Other steps run beside the rollups.
        if StoredChain.objects.filter(timestamp__range=(self.earliest, self.latest)).exists():
            lock(ROLLUPS_LOCK)
        self.batch = PendingBatch.objects.create(earliest=self.earliest, latest=self.latest, events=self.size).pk
        # Giving up sooner than PostgreSQL looks for deadlocks means that it is never intake that fails.
        with planner_settings(enable_seqscan="off", enable_mergejoin="off", jit="off", lock_timeout="500ms"):
            changed = change(self)
        days = calendar.periods(self.earliest, self.latest + calendar.INSTANT, "day")
        events = EventBatch(added_and_retracted([self.batch], changed.retractions), days)
        with fixed_plan():
            events_corrected.send(sender=None, events=events)  # It may lock the rollups, so it comes before the log.
            changes = compose(CHANGED_MONTHS, events=events.rows, months=months_of(events.days))
            change_log.record(ChangeKind.CORRECTION, changes)
        return changed.events
