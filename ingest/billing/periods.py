"""The providers' own days and months."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)


def days_between(start: date, end: date) -> Iterator[date]:
    return (start + DAY * offset for offset in range((end - start).days))


def month_of(day: date) -> tuple[date, date]:
    """The first day of its month, and of the next."""
    first = day.replace(day=1)
    return first, (first + 31 * DAY).replace(day=1)


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone)


def zone_named(name: str) -> tzinfo:
    """The reverse of `str(zone)`, for named zones and for offsets such as UTC+08:00."""
    if name.startswith(("UTC+", "UTC-")):
        return time.fromisoformat(f"00:00{name[3:]}").tzinfo or ZoneInfo("UTC")
    return ZoneInfo(name)
