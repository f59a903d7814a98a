"""Which slices there are, and which of them are stale."""

from datetime import date, timedelta

import numpy as np
from django.db.models import Exists, Min, OuterRef, QuerySet

from dashboard.diagnosis.models import Block, Slice, StaleSpan
from ingest.rollups.calendar import day_of, midnight
from ingest.rollups.signals import Change
from ingest.usage.models import Event, FrozenMonth

# A slice is analysed whole, so its size bounds both memory and the cost of one late event. It is cut well below
# its limit, so that a few late events do not cut it again.
MOST_EVENTS, EVENTS_AFTER_CUT = 48_000, 40_000


def note_changes(changes: list[Change], **kwargs: object) -> None:
    """Receives `rollups_changed`. Series are analysed together, so one span covers all the changes of an hour."""
    spans: dict[float, StaleSpan] = {}
    for _, earliest, latest in changes:
        span = spans.get(hour := earliest.timestamp() // 3_600)
        if span is None:
            spans[hour] = StaleSpan(earliest=earliest, latest=latest)
        else:
            span.earliest, span.latest = min(span.earliest, earliest), max(span.latest, latest)
    StaleSpan.objects.bulk_create(spans.values())


def mark_changed_slices() -> None:
    """Turn the notes into stale slices. A note goes before its events are read, so no later change is lost."""
    notes = list(StaleSpan.objects.values_list("pk", "earliest", "latest"))
    if not notes:
        return
    StaleSpan.objects.filter(pk__in=[pk for pk, _, _ in notes]).delete()
    days = {day_of(moment) for _, *span in notes for moment in span}
    days |= _start_over_if_zone_changed(min(days))
    new_days = days - set(Slice.objects.filter(day__in=days).values_list("day", flat=True))
    Slice.objects.bulk_create(
        Slice(day=day, starts=midnight(day), ends=midnight(day + timedelta(1))) for day in new_days
    )

    earliest, latest = np.array([(first.timestamp(), last.timestamp()) for _, first, last in notes]).T
    current = Slice.objects.filter(day__in=days, is_stale=False).values_list("pk", "starts", "ends")
    touched = [
        pk for pk, starts, ends in current if np.any((latest >= starts.timestamp()) & (earliest < ends.timestamp()))
    ]
    Slice.objects.filter(pk__in=touched).update(is_stale=True)


def _start_over_if_zone_changed(since: date) -> set[date]:
    """Returns the days that have to be cut again."""
    starts = Slice.objects.filter(day__gte=since - timedelta(1)).values_list("day").annotate(Min("starts")).order_by()
    if all(start == midnight(day) for day, start in starts):
        return set()
    days = {day_of(edge) for span in Slice.objects.values_list("starts", "ends") for edge in span}
    Slice.objects.all().delete()
    Block.objects.all().delete()
    return days


def frozen_slices() -> QuerySet[Slice]:
    """Those whose events retention has dropped, or is about to."""
    return Slice.objects.filter(
        Exists(FrozenMonth.objects.filter(start__lt=OuterRef("ends"), end__gt=OuterRef("starts")))
    )


def cut_to_size(slice_: Slice) -> None:
    events = Event.objects.filter(timestamp__gte=slice_.starts, timestamp__lt=slice_.ends)
    times = events.order_by("timestamp").values_list("timestamp", flat=True)
    if not times[MOST_EVENTS : MOST_EVENTS + 1]:
        return
    # Events of one instant stay together.
    if cut := times.filter(timestamp__gt=times[EVENTS_AFTER_CUT]).first():
        Slice.objects.create(day=slice_.day, starts=cut, ends=slice_.ends)
        slice_.ends = cut
