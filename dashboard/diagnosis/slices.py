"""Which slices there are, and which of them are stale."""

from datetime import date, datetime, timedelta

import numpy as np
from django.db import transaction
from django.db.models import Exists, Min, OuterRef, QuerySet

from dashboard.diagnosis.events import all_events
from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.storage.results import delete_all_results
from ingest.calendar import day_of, midnight
from ingest.changes.log import hourly_spans, take_unread
from ingest.changes.models import Consumer
from ingest.db import compose, fetch
from ingest.usage.models import FrozenMonth

# A slice is analysed whole, so its size bounds both memory and the cost of one late event. It is cut well below
# its limit, so that a few late events do not cut it again.
MOST_EVENTS, EVENTS_AFTER_CUT = 48_000, 40_000


def mark_changed_slices() -> None:
    """Turn the change log into stale slices. Series are analysed together, so one span covers each hour's changes."""
    if not (spans := hourly_spans(take_unread(Consumer.DIAGNOSIS))):
        return
    days = {day_of(moment) for span in spans for moment in span}
    days |= _start_over_if_zone_changed(min(days))
    new_days = days - set(Slice.objects.filter(day__in=days).values_list("day", flat=True))
    Slice.objects.bulk_create(
        Slice(day=day, starts=midnight(day), ends=midnight(day + timedelta(1))) for day in new_days
    )

    earliest, latest = np.array([(first.timestamp(), last.timestamp()) for first, last in spans]).T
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
    delete_all_results()
    Slice.objects.all().delete()
    return days


def frozen_slices() -> QuerySet[Slice]:
    """Those whose events retention has dropped, or is about to."""
    return Slice.objects.filter(
        Exists(FrozenMonth.objects.filter(start__lt=OuterRef("ends"), end__gt=OuterRef("starts")))
    )


def place_to_cut(slice_: Slice) -> datetime | None:
    """Where a slice that is too large should end."""
    events = all_events(slice_.starts, slice_.ends)
    times = events.sql('"timestamp"', "oldest first", MOST_EVENTS + 1)
    if not fetch(compose("SELECT * FROM ({times}) event OFFSET {most}", times=times, most=MOST_EVENTS)):
        return None
    # Events of one instant stay together.
    after_the_last_kept = events.where(
        '"timestamp" > (SELECT * FROM ({times}) event OFFSET {kept} LIMIT 1)', times=times, kept=EVENTS_AFTER_CUT
    )
    return next((at for (at,) in after_the_last_kept.rows('"timestamp"', "oldest first", 1)), None)


@transaction.atomic
def cut(slice_: Slice, at: datetime) -> None:
    Slice.objects.create(day=slice_.day, starts=at, ends=slice_.ends)
    slice_.ends = at
    slice_.save(update_fields=["ends"])
