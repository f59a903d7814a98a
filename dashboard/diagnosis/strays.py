"""A sender with a wrong clock scatters its events over thousands of days, and each day is a slice to work through.

While very many slices wait, the nearly empty ones are *strays*. A job takes only a few of those in a round, so that it
does not keep a core from everyone else for minutes.
"""

from datetime import timedelta
from math import ceil
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.storage.memories import MEMORY
from ingest.calendar import day_of
from ingest.rollups.levels import SUMMARY_NUMBERS
from ingest.rollups.models import LastCall, SummaryDaySum
from ingest.usage.models.series import BY_MODEL

LONG_BACKLOG = 400  # Slices. A year of history that was imported on purpose stays under it.
FEW_EVENTS = 100
# The pages open on the last month, and say that it is pending until the days that it builds on are analysed too.
RECENT = timedelta(days=31) + MEMORY
LIVE = timedelta(minutes=1)
SHARE_BESIDE_TRAFFIC = 1 / 8


def in_this_round(most: int) -> int:
    """Fewer while calls are arriving, since nobody is waiting for strays."""
    has_traffic = LastCall.objects.filter(at__range=(timezone.now() - LIVE, timezone.now() + LIVE)).exists()
    return ceil(most * SHARE_BESIDE_TRAFFIC) if has_traffic else most


def is_long_backlog(stale: QuerySet[Any]) -> bool:
    return stale.order_by()[LONG_BACKLOG:].exists()


def without_strays(stale: QuerySet[Slice]) -> QuerySet[Slice]:
    """A slice's size is unknown until it is analysed, so it goes by its day's."""
    days = SummaryDaySum.objects.filter(summary=SUMMARY_NUMBERS[BY_MODEL]).values("start")
    busy = days.annotate(total=Sum("requests")).filter(total__gte=FEW_EVENTS).values_list("start", flat=True)
    return stale.filter(Q(day__in=list(map(day_of, busy))) | Q(ends__gt=timezone.now() - RECENT))
