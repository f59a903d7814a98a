"""Adds events to the rollups, or subtracts them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from psycopg.sql import SQL, Composable, Composed

from ingest.changes import log as change_log
from ingest.changes.models import ChangeKind
from ingest.db import array_text, binary_cursor, compose, fetch
from ingest.formats.tokens import METERS
from ingest.rollups import histograms
from ingest.rollups.applied_rates import AppliedRateWriter
from ingest.rollups.histograms import MEASURES
from ingest.rollups.levels import (
    CARRY_SUMS,
    CARRY_TIMINGS,
    SUM_COLUMNS,
    SUMMARY_KEYS,
    SUMS,
    months_of,
    upsert_sums,
)
from ingest.rollups.pricing import with_day_and_hour, with_rate_card
from ingest.rollups.transactions import rollup_lock
from ingest.usage.event_query import MEDIA_COUNTS, WRITTEN_TOKENS
from ingest.usage.models.events import MEASURED_COLUMNS, Status

# What one event adds to each sum.
EVENT_COUNTS = {
    "requests": "1",
    "hits": "(cache_read > 0)::int",
    "cold_writes": f"(cache_read = 0 AND {WRITTEN_TOKENS} > 0)::int",
    "errors": f"(status = {Status.ERROR})::int",
    "estimated": "is_estimated::int",
    "scored": "(quality IS NOT NULL)::int",
    "quality_ppm": "coalesce(quality::float8 * 1e6, 0)::int",
    **{meter: meter for meter in METERS},
    **MEDIA_COUNTS,
    "charge": "charge",
}
NAMED_SUMS = ", ".join(f"sum(sign * {count}) AS {name}" for name, count in EVENT_COUNTS.items())
HOUR_ROWS = f"SELECT hour, series_id, applied_rate_id, kind, {SUM_COLUMNS}, minutes FROM hourly ORDER BY 1, 2"
MINUTES = """bit_or(1::bigint << date_part('minute', "timestamp" - 'epoch')::int) AS minutes"""
HOURLY_SUMS = f"""
    SELECT summed.*, NULL::int AS old_card, {SUMMARY_KEYS} FROM (
        SELECT hour, day, series_id, applied_rate_id, card AS new_card, kind, {NAMED_SUMS}, {MINUTES}
        FROM ({{events}}) event GROUP BY 1, 2, 3, 4, 5, 6
    ) summed JOIN usage_series series ON series.id = series_id
"""
ADD_SUMS = f"""
    WITH hourly AS ({{hourly}}),
    {CARRY_SUMS}
    {upsert_sums("rollups_hoursum", "series_id, applied_rate_id", HOUR_ROWS, (*SUMS, "minutes"))}
"""
ENTRIES = ", ".join(f"coalesce(string_agg({histograms.entry_sql(name)}, ''), '') AS {name}" for name in MEASURES)
HOURLY_TIMINGS = f"""
    SELECT timed.*, {SUMMARY_KEYS} FROM (
        SELECT hour, day, series_id, {ENTRIES}
        FROM ({{events}}) event WHERE coalesce({", ".join(MEASURES)}) IS NOT NULL GROUP BY 1, 2, 3
    ) timed JOIN usage_series series ON series.id = series_id
"""
ADD_TIMINGS = f"""
    WITH hourly AS ({{hourly}}),
    {CARRY_TIMINGS}
    SELECT * FROM timings WHERE greatest(length(ttft_ms), length(latency_ms)) > CASE level
        WHEN 'summaryday' THEN {histograms.COMPACT_DAYS_ABOVE_BYTES} ELSE {histograms.COMPACT_ABOVE_BYTES} END
"""
REPLACE_TIMINGS = """
    UPDATE rollups_{level}timing SET ttft_ms = compacted.ttft_ms, latency_ms = compacted.latency_ms
    FROM unnest(%(rows)b::text[]::tid[], %(ttft)b::bytea[], %(latency)b::bytea[]) compacted (row, ttft_ms, latency_ms)
    WHERE ctid = ANY(%(rows)b::text[]::tid[]) AND ctid = row
"""
WITH_RETRACTIONS = f"""
    {{added}} UNION ALL SELECT -1, {MEASURED_COLUMNS} FROM usage_retraction WHERE id = ANY({{retractions}}::bigint[])
"""
PRODUCT_DAYS = "SELECT DISTINCT product_key, day FROM ({events}) event JOIN usage_series ON id = series_id"
# They come back as text, since they only go into other statements.
CHANGED_HOURS = """
    SELECT array_agg(series_id)::text, array_agg(earliest)::text, array_agg(latest)::text, array_agg(requests)::text
    FROM (
        SELECT series_id, min("timestamp") AS earliest, max("timestamp") AS latest, sum(sign) AS requests
        FROM ({events}) event GROUP BY series_id, hour
    ) hours
"""
HOURS = """
    SELECT * FROM unnest({series}::int[], {earliest}::timestamptz[], {latest}::timestamptz[], {requests}::bigint[])
        hours (series_id, earliest, latest, requests)
"""
NOTE_LAST_CALLS = """
    WITH changed AS (
        SELECT earliest, latest, product_key, app FROM ({hours}) hours JOIN usage_series ON id = series_id
    ),
    noted AS (
        INSERT INTO rollups_lastcall AS old (app, at) SELECT app, max(latest) FROM changed GROUP BY app
        ON CONFLICT (app) DO UPDATE SET at = excluded.at WHERE excluded.at > old.at
    )
    SELECT product_key, width_bucket(earliest, {days}::timestamptz[]), count(*) FROM changed GROUP BY 1, 2
"""


def recorded(condition: str, **values: object) -> Composed:
    """Every version of an event that intake has written: the current one, and any not yet subtracted."""
    tables = ("usage_event", "usage_retraction")
    selects = (f"SELECT 1 AS sign, {MEASURED_COLUMNS} FROM {table} WHERE {condition}" for table in tables)
    return compose(" UNION ALL ".join(selects), **values)


def added_and_retracted(batches: Iterable[int], retractions: Iterable[int]) -> Composed:
    """What these batches wrote, and these retractions with a sign of -1."""
    added = recorded("batch = ANY({batches}::bigint[])", batches=list(batches))
    return compose(WITH_RETRACTIONS, added=added, retractions=array_text(retractions))


class EventBatch:
    """Events that are added in one step.

    `rows` selects their measured columns, and a `sign` that is -1 for those to take back out. `days` holds the
    midnight of every day on which one of them falls.
    """

    def __init__(self, rows: Composable, days: Iterable[datetime]) -> None:
        self.rows, self.days = rows, sorted(days)

    @cached_property
    def _changed_hours(self) -> Composed:
        query = compose(CHANGED_HOURS, events=with_day_and_hour(self.rows, self.days))
        [(series, earliest, latest, requests)] = fetch(query)
        return compose(HOURS, series=series, earliest=earliest, latest=latest, requests=requests)

    def log(self) -> None:
        change_log.record(ChangeKind.USAGE, self._changed_hours)

    def note_last_calls(self) -> dict[tuple[int, datetime], int]:
        """Note each app's last call. Returns how many series' hours changed, for each product key and day."""
        rows = fetch(compose(NOTE_LAST_CALLS, hours=self._changed_hours, days=self.days))
        return {(product_key, self.days[position - 1]): hours for product_key, position, hours in rows}

    def apply_rates(self) -> None:
        """Make sure that these events can be priced before the rollups have seen them."""
        if needed := fetch(compose(PRODUCT_DAYS, events=with_day_and_hour(self.rows, self.days))):
            with rollup_lock():
                AppliedRateWriter().ensure(set(needed))

    @cached_property
    def _hourly_sums(self) -> Composable:
        return compose(HOURLY_SUMS, events=with_rate_card(self.rows, self.days))

    @cached_property
    def _hourly_timings(self) -> Composable:
        return compose(HOURLY_TIMINGS, events=with_day_and_hour(self.rows, self.days))

    def sum_in_advance(self) -> None:
        """Read the events now, which locks no row of the rollups. The transaction must end with `drop_advance_sums`."""
        fetch(compose("CREATE TEMPORARY TABLE new_sums AS {rows}", rows=self._hourly_sums))
        fetch(compose("CREATE TEMPORARY TABLE new_timings AS {rows}", rows=self._hourly_timings))
        self._hourly_sums, self._hourly_timings = SQL("TABLE new_sums"), SQL("TABLE new_timings")

    def drop_advance_sums(self) -> None:
        fetch(SQL("DROP TABLE pg_temp.new_sums, pg_temp.new_timings"))

    def add_sums(self) -> None:
        fetch(compose(ADD_SUMS, hourly=self._hourly_sums, months=months_of(self.days)))

    def add_timings(self) -> None:
        statement = compose(ADD_TIMINGS, hourly=self._hourly_timings, months=months_of(self.days))
        grown = defaultdict(list)
        for level, *row in fetch(statement):
            grown[level].append(row)
        for level, rows in grown.items():
            store_compacted(level, rows)


def store_compacted(level: str, rows: Iterable[Sequence[Any]]) -> None:
    """Takes the `ctid` and the histograms of rows that this transaction has locked."""
    compacted = ((ctid, *map(histograms.compacted, measures)) for ctid, *measures in rows)
    ctids, ttft, latency = map(list, zip(*compacted, strict=True))
    with binary_cursor() as cursor:
        cursor.execute(REPLACE_TIMINGS.format(level=level), {"rows": ctids, "ttft": ttft, "latency": latency})
