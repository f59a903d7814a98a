"""Buckets of one minute. They are not stored: they are summed from the events by the SQL that makes the rollups."""

from psycopg.sql import Composed

from ingest import calendar, limits
from ingest.db import compose, fetch
from ingest.rollups.adding import ENTRIES, NAMED_SUMS
from ingest.rollups.histograms import MEASURES
from ingest.rollups.pricing import with_rate_card
from ingest.usage.event_query import EventQuery
from ingest.usage.models import FrozenMonth
from ingest.usage.models.events import MEASURED_COLUMNS
from ingest.usage.selection import Selection

START_AND_SERIES = """date_bin('1 minute', "timestamp", 'epoch') AS start, series_id"""
SUMS = f"SELECT {START_AND_SERIES}, card AS card_id, kind, {NAMED_SUMS} FROM ({{events}}) event GROUP BY 1, 2, 3, 4"
TIMINGS = f"""
    SELECT {START_AND_SERIES}, 1 AS sign, {ENTRIES} FROM ({{events}}) event
    WHERE coalesce({", ".join(MEASURES)}) IS NOT NULL GROUP BY 1, 2
"""


class MinutesUnavailable(ValueError):
    pass


def sum_rows(selection: Selection) -> Composed:
    days = calendar.periods(*selection.bounds, "day")
    return compose(SUMS, events=with_rate_card(_events(selection), days))


def timing_rows(selection: Selection) -> Composed:
    return compose(TIMINGS, events=_events(selection))


def check_minutes(selection: Selection, most: int | None = None) -> None:
    """Refuse a selection whose events are gone, or are too many to sum while someone waits."""
    most, (start, end) = most or limits.MINUTE_REQUESTS, selection.bounds
    if month := FrozenMonth.objects.filter(start__lt=end, end__gt=start).first():
        raise MinutesUnavailable(f"{month} is past the retention period, so only its hours are kept.")
    events = EventQuery(selection.rounded()).sql("1", limit=most + 1)
    if fetch(compose("SELECT count(*) FROM ({events}) event", events=events))[0][0] > most:
        raise MinutesUnavailable(f"Rows by minute cover at most {most:,} requests. Shorten the range, or add a filter.")


def _events(selection: Selection) -> Composed:
    return EventQuery(selection.rounded()).sql(f"1 AS sign, {MEASURED_COLUMNS}")
