"""Which slices there are, and which of them are stale."""

from collections.abc import Iterable
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
from django.conf import settings
from django.db.models import Count, Q, Sum
from django.utils import timezone

from dashboard.customers.models import Slice
from dashboard.customers.summing import ROLLED_UP
from dashboard.diagnosis.events import all_events
from ingest import calendar
from ingest.changes.log import hourly_spans, take_unread
from ingest.changes.models import Consumer
from ingest.db import compose, fetch
from ingest.rollups.models import DaySum
from ingest.usage.models import FrozenMonth

MOST_EVENTS = 200_000  # A slice is summed whole, so this bounds both memory and the cost of one late event.
RECENT = timedelta(days=1)  # Such days are cut into hours, which keeps live traffic and "the last 24 hours" quick.


def mark_changed_slices() -> None:
    """Turn the change log into stale slices. With no slices yet, as after an upgrade, every stored day gets one."""
    spans = hourly_spans(take_unread(Consumer.CUSTOMERS))
    days = {calendar.day_of(moment) for span in spans for moment in span}
    if Slice.objects.exclude(time_zone=settings.TIME_ZONE).exists():
        Slice.objects.all().delete()
        Slice.merged.all().delete()
    if not Slice.objects.exists():
        days |= set(map(calendar.day_of, DaySum.objects.values_list("start", flat=True).distinct()))
    if not days:
        return
    _add_days(days - set(Slice.objects.filter(day__in=days).values_list("day", flat=True)))

    earliest, latest = np.array([[moment.timestamp() for moment in span] for span in spans]).reshape(-1, 2).T
    current = Slice.objects.filter(day__in=days, is_stale=False).values_list("pk", "starts", "ends")
    touched = [pk for pk, start, end in current if np.any((latest >= start.timestamp()) & (earliest < end.timestamp()))]
    Slice.objects.filter(pk__in=touched).update(is_stale=True)


def cut_to_size(slice_: Slice) -> None:
    """What is cut off becomes a stale slice. The events of one instant stay together."""
    # It counts the events that are summed, as `join_an_old_day` does, or the two would undo each other for ever.
    times = all_events(slice_.starts, slice_.ends).where(ROLLED_UP).sql('"timestamp"', "oldest first")
    # It is cut well below the limit, so that a few late events do not cut it again.
    cuts = "SELECT ({times} OFFSET {kept} LIMIT 1) WHERE EXISTS ({times} OFFSET {most})"
    for (last,) in fetch(compose(cuts, times=times, kept=MOST_EVENTS * 9 // 10, most=MOST_EVENTS)):
        if (cut := last + calendar.INSTANT) < slice_.ends:
            Slice.objects.create(day=slice_.day, time_zone=slice_.time_zone, starts=cut, ends=slice_.ends)
            slice_.ends = cut


def join_an_old_day() -> Slice | None:
    """Replace the hours of a day that is no longer recent by one stale slice, which has far fewer rows."""
    old = Slice.objects.filter(day__lt=_first_recent_day())
    for month in FrozenMonth.objects.all():
        old = old.exclude(starts__gte=month.start, starts__lt=month.end)
    days = old.values("day").annotate(slices=Count("pk"), stale=Count("pk", Q(is_stale=True)), events=Sum("requests"))
    if day := days.filter(slices__gt=1, stale=0, events__lte=MOST_EVENTS).values_list("day", flat=True)[:1]:
        Slice.objects.filter(day=day[0]).delete()
        return _add_days(day)[0]
    return None


def _add_days(days: Iterable[date]) -> list[Slice]:
    slices = []
    for day in days:
        start, end = calendar.midnight(day), calendar.midnight(day + timedelta(1))
        hours = calendar.periods(start, end, "hour") if day >= _first_recent_day() else []
        for starts, ends in pairwise([start, *(hour for hour in hours if hour > start), end]):
            slices.append(Slice(day=day, time_zone=settings.TIME_ZONE, starts=starts, ends=ends))
    return Slice.objects.bulk_create(slices)


def _first_recent_day() -> date:
    return calendar.day_of(timezone.now() - RECENT)
