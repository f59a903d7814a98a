"""Reads the change log for finance: which months' drafts are outdated, and how many requests came late."""

from datetime import date, datetime, timedelta

from django.db import transaction

from dashboard.finance.models import Arrivals
from dashboard.finance.months import MONTH, month_of
from ingest import calendar
from ingest.changes.log import Entries, take_unread, unread
from ingest.changes.models import ChangeKind, Consumer
from ingest.db import compose, fetch, sql_of

EVERY_MONTH = date.min  # The draft whose version counts changes to bills.
REACH = timedelta(days=3)  # A provider's month, and the days it is compared with, overlap the neighbouring months.
GRACE = timedelta(hours=1)  # For calls that were under way at midnight.

SPANS = "SELECT min(earliest), max(earliest) FROM ({entries}) entry GROUP BY date_bin('1 day', earliest, 'epoch')"
BY_DAY = """
    SELECT width_bucket(earliest, {days}), kind, logged_at, time_zone,
        coalesce(sum(requests) FILTER (WHERE response_cache_result <> 'hit'), 0)
    FROM ({entries}) entry LEFT JOIN usage_series series ON series.id = series_id
    GROUP BY 1, 2, 3, 4 ORDER BY min(entry.id)
"""
RAISE_VERSIONS = """
    INSERT INTO finance_draft AS draft (month, version, built_from, content) SELECT unnest({months}::date[]), 1, '', ''
    ON CONFLICT (month) DO UPDATE SET version = draft.version + 1
"""


def catch_up() -> None:
    """A periodic task calls this, and so does whatever is about to read a draft or the late arrivals."""
    if not unread(Consumer.FINANCE).exists():
        return
    with transaction.atomic():
        entries = take_unread(Consumer.FINANCE)
        outdated = {EVERY_MONTH} if entries.filter(kind=ChangeKind.BILLS).exists() else set()
        arrivals = Arrivals.objects.in_bulk()
        touched = set()
        for day, kind, logged_at, time_zone, requests in _by_day(entries.exclude(kind=ChangeKind.BILLS)):
            outdated |= {month_of(day - REACH), month_of(day + REACH)}
            if kind == ChangeKind.CORRECTION:  # The rollups log the same requests, which did not arrive late.
                requests = -requests
            if kind in (ChangeKind.USAGE, ChangeKind.CORRECTION):
                touched.add(month := month_of(day))
                _note_arrival(arrivals.setdefault(month, Arrivals(month=month)), logged_at, time_zone, requests)
        Arrivals.objects.bulk_create(
            [arrivals[month] for month in touched],
            update_conflicts=True,
            unique_fields=["month"],
            update_fields=["late", "time_zone", "last_late_at"],
        )
        fetch(compose(RAISE_VERSIONS, months=sorted(outdated)))


def _by_day(entries: Entries) -> list[tuple[datetime, int, datetime, str, int]]:
    if not (days := sorted(calendar.days_touched(fetch(compose(SPANS, entries=sql_of(entries)))))):
        return []
    rows = fetch(compose(BY_DAY, entries=sql_of(entries), days=days))
    return [(days[position - 1], kind, at, zone, requests) for position, kind, at, zone, requests in rows]


def _note_arrival(noted: Arrivals, at: datetime, time_zone: str, requests: int) -> None:
    if at < calendar.midnight(noted.month + MONTH) + GRACE:
        noted.time_zone = time_zone
    else:
        noted.late, noted.last_late_at = noted.late + requests, at
