"""Finds the first or last events of some series without reading through their neighbours'.

Events are indexed by time alone. The rollups say on which days, and in which minutes, each series had any.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from django.conf import settings
from psycopg.sql import SQL, Composable, Composed

from ingest import calendar
from ingest.db import array_text, compose, fetch, planner_settings
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import ALL_COLUMNS, IN_INDEX_ORDER, EventQuery, Order
from ingest.usage.selection import Selection
from ingest.usage.series_sets import among_series

# The rollups know nothing of these spans of time.
PENDING = """
    SELECT tstzrange(earliest, latest + '1 microsecond') FROM usage_pendingbatch
    UNION ALL SELECT '(,)' FROM rollups_rollupstate WHERE time_zone <> {zone}
"""
# It loops over days, their hours, the spans of each hour that may have events, and those events. Each loop runs in
# order and stops at the limit. OFFSET 0 keeps that shape. Unknown minutes become -1, which has every bit set.
GUIDED = """
    WITH pending AS MATERIALIZED (
        SELECT coalesce(range_agg(span), tstzmultirange()) FROM ({pending}) pending (span) WHERE {with_pending}
    ), dropped AS MATERIALIZED (
        SELECT coalesce(range_agg(tstzrange(start, "end")), tstzmultirange()) FROM usage_frozenmonth
        WHERE dropped_at IS NOT NULL
    )
    SELECT event.* FROM (
        SELECT opens, greatest(opens, {start}) AS first, closes AS last
        FROM unnest({opens}::timestamptz[], {closes}::timestamptz[]) day (opens, closes)
        WHERE NOT opens <@ (TABLE dropped) AND (tstzrange(opens, closes) && (TABLE pending) OR EXISTS (
            SELECT FROM (SELECT *, card_id AS price FROM rollups_daysum) sums WHERE start = opens AND {sums} OFFSET 0
        )) OFFSET 0
    ) day,
    LATERAL (
        SELECT hour, tstzrange(greatest(hour, first), least(hour + '1 hour', last)) AS within
        FROM generate_series(date_bin('1 hour', first, 'epoch'), last, '1 hour') hour WHERE first < last
        ORDER BY hour {direction}
    ) hour,
    LATERAL (
        SELECT array_agg(series_id) AS series, bit_or(coalesce(minutes, -1)) AS minutes
        FROM (SELECT *, applied_rate_id AS price FROM rollups_hoursum) sums
        WHERE start = greatest(hour, opens) AND {sums} HAVING count(*) > 0 OR within && (TABLE pending)
    ) sums,
    LATERAL (
        SELECT lower(span) AS starts, upper(span) AS ends FROM unnest(multirange(within) * ((TABLE pending) + (
            SELECT coalesce(range_agg(tstzrange(at, at + '1 minute')), tstzmultirange())
            FROM generate_series(0, 59) minute, LATERAL (SELECT hour + minute * interval '1 minute' AS at) at
            WHERE minutes >> minute & 1 = 1
        ))) span ORDER BY span {direction}
    ) span,
    LATERAL ({events}) event
    LIMIT {limit}
"""
IN_THE_SPAN = '"timestamp" >= starts AND "timestamp" < ends AND {of_series}'
# The first and last event of each run of 30 days that begins with one. The index leaps over the time between the runs.
SPANS_WITH_EVENTS = """
    WITH RECURSIVE run (first) AS (
        SELECT min("timestamp") FROM usage_event WHERE "timestamp" >= {start}
        UNION ALL
        SELECT (SELECT min("timestamp") FROM usage_event WHERE "timestamp" >= first + '30 days')
        FROM run WHERE first < {end}
    )
    SELECT first, (SELECT max("timestamp") FROM usage_event WHERE "timestamp" < least(first + '30 days', {end}))
    FROM run WHERE first < {end}
"""


@dataclass(frozen=True)
class GuidedQuery(EventQuery):
    """Its selection must have a start and an end.

    `sums` narrows the rollup rows to those worth following. It may use their `price`, which is a card or an applied
    rate, and `opens`, the start of their day. Without `with_pending`, events that wait for the rollups may be left out.
    """

    sums: Composable = field(default_factory=lambda: SQL("true"))
    with_pending: bool = True
    series_ids: Sequence[int] | None = None  # The selected series, if the caller has them already.

    def sql(self, columns: str = ALL_COLUMNS, order: Order = "", limit: int | None = None) -> Composed:
        if not order or limit is None:
            raise ValueError("Give an order and a limit.")
        start, end = self.selection.start, self.selection.end
        ids = self.selection.series_ids() if self.series_ids is None else np.array(self.series_ids, int)
        is_backwards = order == "newest first"
        days = sorted(_days_to_search(start, end), reverse=is_backwards)
        events = EventQuery(Selection(FULL_ACCESS, start, end, with_response_cache_hits=True), self.conditions)
        events = events.where(
            IN_THE_SPAN, of_series=among_series(ids) if self.with_pending else SQL("series_id = ANY(series)")
        )
        return compose(
            GUIDED,
            pending=compose(PENDING, zone=settings.TIME_ZONE),
            with_pending=self.with_pending,
            start=start,
            opens=array_text(days),
            closes=array_text(min(calendar.following(day, "day"), end) for day in days),
            sums=compose("{own} AND requests > 0 AND ({sums})", own=among_series(ids, by_index=True), sums=self.sums),
            direction=SQL("DESC" if is_backwards else ""),
            events=events.sql(columns, order, limit),
            limit=limit,
        )


def _days_to_search(start: datetime, end: datetime) -> set[datetime]:
    """One event with a wrong clock can stretch a range over decades. The events are asked, as the rollups may lag."""
    if end - start <= calendar.LONG_SPAN:
        return set(calendar.periods(start, end, "day"))
    with planner_settings(**IN_INDEX_ORDER):
        return calendar.days_touched(fetch(compose(SPANS_WITH_EVENTS, start=start, end=end)))
