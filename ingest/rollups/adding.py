"""The SQL that adds rows of events to the rollups.

Each statement starts from `source`: a query for the measured columns of some events, and a `sign` that is -1 for
those to take back out.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from psycopg import Cursor

from ingest.formats.tokens import METERS, Flag
from ingest.rollups import calendar, histograms
from ingest.rollups.histograms import MEASURES
from ingest.rollups.levels import CARRY_SUMS, CARRY_TIMINGS, SUM_COLUMNS, SUMMARY_KEYS, upsert_sums
from ingest.rollups.models import UNPRICED
from ingest.rollups.signals import Change
from ingest.rollups.tariffs import meter_bits
from ingest.usage.models.events import MEASURED_COLUMNS, Status

# The flags by which sums are kept apart. One more marks a stated charge whose savings no rate card can give.
KIND_FLAGS = Flag.HAS_USAGE | Flag.REPORTS_READS | Flag.REPORTS_WRITES | Flag.STATES_CHARGE
SAVINGS_UNKNOWN = 1 << 14

WRITES = "write_5m + write_30m + write_1h + write_12h"
SIGNED_SUMS = {
    "requests": "sum(sign)",
    "hits": "sum(sign * (cache_read > 0)::int)",
    "cold_writes": f"sum(sign * (cache_read = 0 AND {WRITES} > 0)::int)",
    "errors": f"sum(sign * (status = {Status.ERROR})::int)",
    "estimated": "sum(sign * is_estimated::int)",
    "scored": "sum(sign * (quality IS NOT NULL)::int)",
    "quality_ppm": "sum(sign * coalesce(quality::float8 * 1e6, 0)::int)",
    **{meter: f"sum(sign * {meter})" for meter in METERS},
    "charge": "sum(sign * charge)",
}
NAMED_SUMS = ", ".join(f"{total} AS {name}" for name, total in SIGNED_SUMS.items())
METERS_USED = " | ".join(f"(({meter} > 0)::int * {meter_bits([meter])})" for meter in METERS)

# OFFSET 0 keeps PostgreSQL from working a column out again at each place that uses it.
DATED = """
    SELECT *, greatest(date_bin('1 hour', "timestamp", 'epoch'), day) AS hour FROM (
        SELECT *, (%(days)b::timestamptz[])[width_bucket("timestamp", %(days)b::timestamptz[])] AS day
        FROM ({source}) source OFFSET 0
    ) source
"""
PRICED = f"""
    SELECT event.*, card, CASE WHEN card = {UNPRICED} THEN card ELSE tariff.id END AS tariff_id,
        card <> {UNPRICED} AND (used & assumed <> 0 OR flags & {Flag.MEDIA_TOKENS} <> 0) AS is_estimated,
        flags & {KIND_FLAGS} | CASE WHEN card = {UNPRICED} AND charge > 0 AND cache_read + {WRITES} > 0
            THEN {SAVINGS_UNKNOWN} ELSE 0 END AS kind
    FROM (
        SELECT *, {METERS_USED} AS used, input + cache_read + {WRITES} AS size FROM ({DATED}) event OFFSET 0
    ) event
    JOIN usage_series series ON series.id = series_id
    LEFT JOIN (SELECT * FROM rollups_tariff WHERE day = ANY(%(days)b::timestamptz[])) tariff
        ON (tariff.day, tariff.product_key) = (event.day, series.product_key)
        AND "timestamp" >= starts AND "timestamp" < ends AND size >= min_tokens AND size < max_tokens
        AND used & missing = 0 AND flags & {Flag.HAS_USAGE} <> 0
        AND charge IS DISTINCT FROM 0,  -- A free request saves nothing, so it needs no rates.
    LATERAL (SELECT coalesce(card_id, {UNPRICED}) AS card) card
"""
HOUR_ROWS = f"SELECT hour, series_id, tariff_id, kind, {SUM_COLUMNS} FROM hourly ORDER BY 1, 2"
ADD_SUMS = f"""
    WITH hourly AS (
        SELECT summed.*, NULL::int AS old_card, {SUMMARY_KEYS} FROM (
            SELECT hour, day, series_id, tariff_id, card AS new_card, kind, {NAMED_SUMS}
            FROM ({PRICED}) event GROUP BY 1, 2, 3, 4, 5, 6
        ) summed JOIN usage_series series ON series.id = series_id
    ),
    {CARRY_SUMS}
    {upsert_sums("rollups_hoursum", "series_id, tariff_id", HOUR_ROWS)}
"""
ENTRIES = ", ".join(f"coalesce(string_agg({histograms.entry_sql(name)}, ''), '') AS {name}" for name in MEASURES)
ADD_TIMINGS = f"""
    WITH hourly AS (
        SELECT timed.*, {SUMMARY_KEYS} FROM (
            SELECT hour, day, series_id, {ENTRIES}
            FROM ({DATED}) event WHERE coalesce({", ".join(MEASURES)}) IS NOT NULL GROUP BY 1, 2, 3
        ) timed JOIN usage_series series ON series.id = series_id
    ),
    {CARRY_TIMINGS}
    SELECT * FROM timings WHERE greatest(length(ttft_ms), length(latency_ms)) > {histograms.COMPACT_ABOVE_BYTES}
"""
REPLACE_TIMINGS = """
    UPDATE rollups_{level}timing SET ttft_ms = compacted.ttft_ms, latency_ms = compacted.latency_ms
    FROM unnest(%(rows)b::text[]::tid[], %(ttft)b::bytea[], %(latency)b::bytea[]) compacted (row, ttft_ms, latency_ms)
    WHERE ctid = ANY(%(rows)b::text[]::tid[]) AND ctid = row
"""
CHANGES = f"""
    WITH changed AS (
        SELECT series_id, earliest, latest, product_key, day, app FROM (
            SELECT series_id, day, min("timestamp") AS earliest, max("timestamp") AS latest
            FROM ({DATED}) event GROUP BY series_id, day, hour
        ) changed JOIN usage_series series ON series.id = series_id
    ),
    noted AS (
        INSERT INTO rollups_lastcall AS old (app, at) SELECT app, max(latest) FROM changed GROUP BY app
        ON CONFLICT (app) DO UPDATE SET at = excluded.at WHERE excluded.at > old.at
    )
    SELECT series_id, earliest, latest, product_key, day FROM changed
"""


def recorded(condition: str) -> str:
    """Every state of an event that intake has written: the current ones, and former ones not yet taken back out."""
    tables = ("usage_event", "usage_retraction")
    return " UNION ALL ".join(
        f"SELECT 1 AS sign, {MEASURED_COLUMNS} FROM {table} WHERE {condition}" for table in tables
    )


class Adder:
    """Runs the statements above for one source, whose events all fall in the given days."""

    def __init__(self, cursor: Cursor[Any], source: str, days: Iterable[datetime], **parameters: Any) -> None:
        self.cursor, self.source = cursor, source
        ordered = sorted(days)
        months = sorted({calendar.floor(day, "month") for day in ordered})
        self.parameters = {"days": ordered, "months": months, **parameters}

    def note_changes(self) -> tuple[list[Change], set[tuple[int, datetime]]]:
        """Note each app's last call. Returns what the source touches: series' buckets, and each (product key, day)."""
        rows = self._run(CHANGES).fetchall()
        return [Change._make(row[:3]) for row in rows], {row[3:] for row in rows}

    def add_sums(self) -> None:
        self._run(ADD_SUMS)

    def add_timings(self) -> None:
        grown = defaultdict(list)
        for level, row, *measures in self._run(ADD_TIMINGS).fetchall():
            grown[level].append((row, *map(histograms.compacted, measures)))
        for level, compacted in grown.items():
            rows, ttft, latency = map(list, zip(*compacted, strict=True))
            self.cursor.execute(REPLACE_TIMINGS.format(level=level), {"rows": rows, "ttft": ttft, "latency": latency})

    def _run(self, statement: str) -> Cursor[Any]:
        return self.cursor.execute(statement.replace("{source}", self.source), self.parameters)
