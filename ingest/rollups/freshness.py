"""What the rollups cover, whether they are behind the events, and by how long."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.models import F, Min, Sum
from django.utils import timezone

from ingest import calendar
from ingest.prices.models import PriceChange
from ingest.usage.models import Correction, PendingBatch

BUSY_BACKLOG = 20_000
EVENTS_PER_POST = 30  # A POST itself takes as much processor time as this many events in a batch.

IS_PENDING = """
    SELECT EXISTS (SELECT FROM usage_pendingbatch WHERE earliest < %(end)s AND latest >= %(start)s)
        OR EXISTS (SELECT FROM usage_retraction WHERE "timestamp" < %(end)s AND "timestamp" >= %(start)s)
        OR EXISTS (SELECT FROM prices_pricechange WHERE applied_at IS NULL AND coalesce(effective_from < %(end)s, true))
        OR EXISTS (
            SELECT FROM usage_correction WHERE state IN ('running', 'undoing') AND start < %(end)s AND "end" > %(start)s
        )
        OR EXISTS (SELECT FROM rollups_rollupstate WHERE time_zone <> %(zone)s)
"""
STORED_RANGE = """
    SELECT least(%(now)s, (SELECT min(start) FROM rollups_daysum), (SELECT min(earliest) FROM usage_pendingbatch)),
        greatest(%(now)s, (SELECT max(start) FROM rollups_daysum), (SELECT max(latest) FROM usage_pendingbatch))
"""


def is_pending(start: datetime, end: datetime) -> bool:
    """Whether the rollups are behind. Call it before reading the sums, since a job may finish in between."""
    with connection.cursor() as cursor:
        cursor.execute(IS_PENDING, {"start": start, "end": end, "zone": settings.TIME_ZONE})
        return cursor.fetchone()[0]


def lag() -> timedelta:
    """How long the oldest stored event or price change has waited for the rollups."""
    waiting = (
        PendingBatch.objects.aggregate(since=Min("stored_at"))["since"],
        PriceChange.objects.filter(applied_at=None).aggregate(since=Min("created_at"))["since"],
    )
    return max((timezone.now() - since for since in waiting if since), default=timedelta())


def intake_is_busy() -> bool:
    """Whether so many events wait for the rollups, or for a correction, that other jobs should give way."""
    waiting = PendingBatch.objects.aggregate(events=Sum(F("events") + EVENTS_PER_POST, default=0))["events"]
    return waiting > BUSY_BACKLOG or Correction.objects.waiting().filter(requests__gt=BUSY_BACKLOG).exists()


def stored_range() -> tuple[datetime, datetime]:
    """Whole days that cover today and every stored event, rolled up or not."""
    with connection.cursor() as cursor:
        cursor.execute(STORED_RANGE, {"now": timezone.now()})
        first, last = cursor.fetchone()
    return calendar.floor(first, "day"), calendar.following(last, "day")
