"""Events that reach a month after it has ended. They are counted as its growth, since no event keeps its arrival."""

from bisect import bisect
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.dispatch import receiver
from django.utils import timezone

from dashboard.finance.models import Arrivals
from dashboard.finance.months import MONTH, month_of
from ingest.rollups import calendar
from ingest.rollups.selection import Selection
from ingest.rollups.signals import Change, rollups_changed
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import total_of

GRACE = timedelta(hours=1)  # For calls that were under way at midnight.


@receiver(rollups_changed)
def note_arrivals(changes: list[Change], repriced: bool, **signal: Any) -> None:
    if repriced or not changes:
        return
    now, moments = timezone.now(), [change.earliest for change in changes]
    starts = list(calendar.periods(min(moments), max(moments) + calendar.INSTANT, "month"))
    for position in sorted({bisect(starts, moment) for moment in moments}):
        month = month_of(starts[position - 1])
        whole = Selection(calendar.midnight(month), calendar.midnight(month + MONTH))
        if now < whole.end + GRACE:
            noted = {"on_time": total_of(read_sums(whole).values()).requests, "time_zone": settings.TIME_ZONE}
        else:
            noted = {"last_late_at": now}
        Arrivals.objects.bulk_create(
            [Arrivals(month=month, **noted)], update_conflicts=True, unique_fields=["month"], update_fields=list(noted)
        )


def late_arrivals(month: date, requests: int) -> str:
    """A sentence for the statement of a month that has this many requests now, if any event came late."""
    noted = Arrivals.objects.filter(month=month).first()
    if not (noted and noted.last_late_at):
        return ""
    if noted.time_zone not in ("", settings.TIME_ZONE):
        return f"Late arrivals cannot be counted, since the month ended on {noted.time_zone} days."
    last = f"{timezone.localtime(noted.last_late_at):%Y-%m-%d at %H:%M}"
    if (late := requests - noted.on_time) <= 0:
        return f"Late events added no requests, but updated some, most recently on {last}."
    return (
        f"{late:,} of {requests:,} request{'s' * (requests != 1)} came in over an hour after the month ended. "
        f"Late events last changed the figures on {last}."
    )
