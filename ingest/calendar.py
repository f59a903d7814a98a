"""Periods in the reporting time zone. SQL is given their edges, and never converts zones itself."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from dateutil.relativedelta import relativedelta
from django.utils.timezone import get_default_timezone

Interval = Literal["minute", "hour", "day", "week", "month"]
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
INSTANT = timedelta(microseconds=1)
LONG_SPAN = timedelta(days=400)  # Beyond this, it is worth asking which days have events before listing them.


def day_of(moment: datetime) -> date:
    return moment.astimezone(get_default_timezone()).date()


def midnight(day: date) -> datetime:
    """The first instant of a day, in UTC so that subtraction gives real durations."""
    return datetime.combine(day, time.min, get_default_timezone()).astimezone(UTC)


def floor(moment: datetime, interval: Interval) -> datetime:
    if interval == "minute":
        return moment.astimezone(UTC).replace(second=0, microsecond=0)
    if interval == "hour":
        return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    day = day_of(moment)
    if interval == "week":  # From Monday, as in ISO 8601.
        return midnight(day - timedelta(days=day.weekday()))
    return midnight(day if interval == "day" else day.replace(day=1))


def following(moment: datetime, interval: Interval) -> datetime:
    """The start of the period after the one that holds the moment."""
    if interval in ("minute", "hour"):
        return floor(moment, interval) + (MINUTE if interval == "minute" else HOUR)
    if interval == "week":
        return midnight(day_of(floor(moment, "week")) + timedelta(weeks=1))
    return midnight(day_of(moment) + (timedelta(days=1) if interval == "day" else relativedelta(months=1, day=1)))


def ceiling(moment: datetime, interval: Interval) -> datetime:
    return following(moment - INSTANT, interval)


def periods(start: datetime, end: datetime, interval: Interval) -> Iterator[datetime]:
    """The start of every period that the range touches."""
    period = floor(start, interval)
    while period < end:
        yield period
        period = following(period, interval)


def days_touched(spans: Iterable[tuple[datetime, datetime]]) -> set[datetime]:
    """The start of every day from each span's first moment to its last."""
    return {day for first, last in spans for day in periods(first, last + INSTANT, "day")}


def rounded_outward(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    """The range in whole buckets. A bucket is a UTC hour, also cut at the reporting zone's midnight."""
    return max(floor(start, "hour"), floor(start, "day")), min(ceiling(end, "hour"), ceiling(end, "day"))
