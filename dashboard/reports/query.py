"""Parses and holds a usage query: the range, filters and grouping of a page, an API call or an export."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import cast, get_args

from dateutil.relativedelta import relativedelta
from django.conf import settings
from django.http import QueryDict
from django.utils import dateparse, timezone
from rest_framework.exceptions import ValidationError

from ingest import calendar, limits
from ingest.calendar import Interval
from ingest.formats.names import provider_name, tier_name, ttl_name
from ingest.rollups.freshness import stored_range
from ingest.usage import tags
from ingest.usage.access import Access
from ingest.usage.dimensions import TITLES, is_dimension
from ingest.usage.selection import Selection

PERIODS = {
    "24h": "Last 24 hours",
    "today": "Today",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "month": "This month",
    "last_month": "Last month",
    "all": "All time",
}
PARAMETERS = ("from", "to", "period", "group_by", "interval", "currency", *TITLES)
SPELLINGS = {"provider": provider_name, "service_tier": tier_name, "cache_ttl": ttl_name}


class QueryError(ValidationError):
    """A parameter that cannot be understood. The API answers 400, and a page shows `message`."""

    def __init__(self, parameter: str, reason: str) -> None:
        super().__init__({parameter: [reason]})
        self.message = f"{parameter}: {reason}"


@dataclass(frozen=True)
class UsageQuery:
    access: Access
    start: datetime
    end: datetime
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The empty string selects "not sent".
    group_by: tuple[str, ...] = ()
    interval: Interval | None = None
    currency: str = field(default_factory=lambda: settings.REPORTING_CURRENCY)
    period: str | None = None  # The name of the range, where it has one.
    by_minute: bool = False  # The range is rounded to minutes and not hours, also for totals without an interval.

    @classmethod
    def from_params(
        cls, access: Access, params: QueryDict, default_period: str = "30d", with_minutes: bool = False
    ) -> "UsageQuery":
        """Parameters other than PARAMETERS and tags are left to the caller. Only sums can be had by minute."""
        intervals = [name for name in get_args(Interval) if with_minutes or name != "minute"]
        interval = choice("interval", given, intervals) if (given := params.get("interval")) else None
        by_minute = interval == "minute"
        period, start, end = _range(params, "24h" if by_minute else default_period)
        if by_minute and end - start > limits.MINUTE_RANGE + calendar.HOUR:
            raise QueryError("interval", f"Rows by minute cover at most {limits.MINUTE_RANGE.days} days.")
        if interval == "hour" and end - start > limits.HOURLY_RANGE + calendar.HOUR:
            raise QueryError("interval", f"Hourly rows cover at most {limits.HOURLY_RANGE.days} days.")
        group_by = tuple(dimension_named("group_by", name) for name in listed(params, "group_by"))
        currency = (params.get("currency") or settings.REPORTING_CURRENCY).upper()
        if not (len(currency) == 3 and currency.isascii() and currency.isalpha()):
            raise QueryError("currency", "Give a three-letter code, such as USD.")
        tagged = [dimension_named(name[:100], name) for name in params if name.startswith(tags.PREFIX)]
        if len({*tagged, *group_by} - TITLES.keys()) > limits.TAGS:
            raise QueryError("tags", f"Filter and group by at most {limits.TAGS} tags.")
        filters = {name: _values(name, params.getlist(name)) for name in (*TITLES, *tagged) if name in params}
        return cls(access, start, end, filters, group_by, cast(Interval | None, interval), currency, period, by_minute)

    @cached_property
    def selection(self) -> Selection:
        return Selection(
            self.access, self.start, self.end, self.filters, precision="minute" if self.by_minute else "hour"
        )

    @property
    def natural_interval(self) -> Interval:
        """The interval that gives a readable chart of this range."""
        days = (self.end - self.start).days
        return "hour" if days <= 2 else "day" if days <= 190 else "month"

    def previous_period(self) -> "UsageQuery":
        """The same question about the whole months, days or hours just before."""
        first, last = calendar.day_of(self.start), calendar.day_of(self.end)
        if (calendar.midnight(first), calendar.midnight(last)) != (self.start, self.end):
            start, end = self.start - (self.end - self.start), self.start
        elif first.day == last.day == 1:
            start, end = calendar.midnight(first - relativedelta(last, first)), self.start
        else:
            start, end = calendar.midnight(first - (last - first)), self.start
        return replace(self, start=start, end=end, period=None)


def _range(params: QueryDict, default_period: str) -> tuple[str | None, datetime, datetime]:
    if not (params.get("from") or params.get("to")):
        period = choice("period", params.get("period") or default_period, tuple(PERIODS))
        return period, *_named_range(period)
    first, last = stored_range()
    start = _instant("from", given) if (given := params.get("from")) else None
    end = _instant("to", given) if (given := params.get("to")) else None
    if start and end and start >= end:
        raise QueryError("to", "The end is exclusive, so it must be after the start.")
    return None, start or min(first, cast(datetime, end)), end or max(last, cast(datetime, start))


def _named_range(period: str) -> tuple[datetime, datetime]:
    now = timezone.now()
    today, tomorrow = calendar.day_of(now), calendar.following(now, "day")
    match period:
        case "24h":
            end = calendar.following(now, "hour")
            return end - timedelta(hours=24), end
        case "today":
            return calendar.midnight(today), tomorrow
        case "month":
            return calendar.floor(now, "month"), tomorrow
        case "last_month":
            end = calendar.floor(now, "month")
            return calendar.floor(end - calendar.INSTANT, "month"), end
        case "all":
            return stored_range()
    return calendar.midnight(today - timedelta(days=int(period.removesuffix("d")) - 1)), tomorrow


def _instant(parameter: str, text: str) -> datetime:
    given: date | datetime | None
    try:
        # An offset's unescaped plus sign arrives as a space.
        given = dateparse.parse_date(text) or dateparse.parse_datetime(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text))
    except ValueError:
        given = None
    if given is None:
        raise QueryError(parameter, "Give a date such as 2026-12-01, or an instant such as 2026-12-01T09:30:00Z.")
    if not limits.QUERY_YEARS[0] <= given.year <= limits.QUERY_YEARS[1]:
        raise QueryError(parameter, "The year must be from {} to {}.".format(*limits.QUERY_YEARS))
    if not isinstance(given, datetime):
        return calendar.midnight(given)
    return (given if given.tzinfo else timezone.make_aware(given, timezone.get_default_timezone())).astimezone(UTC)


def listed(params: QueryDict, parameter: str) -> list[str]:
    """The distinct names in a parameter that may be repeated, or hold several with commas."""
    names = (name.strip() for value in params.getlist(parameter) for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


def dimension_named(parameter: str, name: str) -> str:
    if not is_dimension(name):
        raise QueryError(parameter, f"Choose from {', '.join(TITLES)}, or a tag such as tag.feature.")
    return name


def choice(parameter: str, given: str, choices: Sequence[str]) -> str:
    if given not in choices:
        raise QueryError(parameter, f"Choose from {', '.join(choices)}.")
    return given


def _values(dimension: str, given: list[str]) -> tuple[str, ...]:
    if any("\0" in value for value in given):
        raise QueryError(dimension, "A label cannot hold NUL.")
    return tuple(map(SPELLINGS.get(dimension, str), given))
