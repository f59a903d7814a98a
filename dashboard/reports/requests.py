"""The events behind a figure, each with its price and arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import Exact

from dashboard.reports.query import QueryError, UsageQuery
from ingest.formats.tokens import Flag
from ingest.prices.book import PriceBook
from ingest.rollups import calendar
from ingest.rollups.models import UNPRICED, DaySum, HourSum
from ingest.usage.identity import key_of
from ingest.usage.models import Event, KnownId, Series
from ingest.usage.models.events import Status
from ingest.usage.quotes import Quote, quote

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _has(column: str, flag: Flag, present: bool = True) -> Q:
    return Q(Exact(F(column).bitand(flag.value), flag.value if present else 0))


@dataclass(frozen=True)
class Subset:
    label: str
    sums: Q  # Finds the rollup rows that count such requests.
    events: Q
    hour_sums: Q | None = None  # Where hourly rows are found otherwise.


WROTE = Q(write_5m__gt=0) | Q(write_30m__gt=0) | Q(write_1h__gt=0) | Q(write_12h__gt=0)
SUBSETS = {
    "hits": Subset("Cache hits", Q(hits__gt=0), Q(cache_read__gt=0)),
    "cold_writes": Subset("Cold writes", Q(cold_writes__gt=0), Q(cache_read=0) & WROTE),
    "errors": Subset("Errors", Q(errors__gt=0), Q(status=Status.ERROR)),
    "missing_usage": Subset("Missing usage", _has("kind", Flag.HAS_USAGE, False), _has("flags", Flag.HAS_USAGE, False)),
    "unpriced": Subset(
        "Unpriced",
        Q(card_id=UNPRICED, charge=None) & _has("kind", Flag.HAS_USAGE),
        Q(charge=None) & _has("flags", Flag.HAS_USAGE),
        Q(tariff_id=UNPRICED, charge=None) & _has("kind", Flag.HAS_USAGE),
    ),
    "estimated": Subset("Estimated", Q(estimated__gt=0), _has("flags", Flag.HAS_USAGE)),
}


@dataclass(frozen=True)
class PricedRequest:
    event: Event
    quote: Quote

    @property
    def position(self) -> str:
        """Names the request in a URL, and is the `before` of the page that follows it."""
        return f"{(self.event.timestamp - EPOCH) // calendar.INSTANT}_{self.event.key}"


def list_requests(query: UsageQuery, only: str = "", before: str = "", count: int = 50) -> list[PricedRequest]:
    """The newest requests of a query, or of one of its SUBSETS. The rollups say which hours are worth reading."""
    if only and only not in SUBSETS:
        raise QueryError("only", f"Choose from {', '.join(SUBSETS)}.")
    subset = SUBSETS.get(only, Subset("", Q(), Q()))
    start, end = query.selection.bounds
    events = Event.objects.filter(subset.events).order_by("-timestamp", "-key")
    if before:
        timestamp, key = _parse_position(before)
        events, end = events.exclude(timestamp=timestamp, key__gte=key), min(end, timestamp + calendar.INSTANT)

    book, found = PriceBook.load(), []
    for opens, series in _buckets(query, subset, start, end):
        closes = min(end, calendar.rounded_outward(opens, opens + calendar.INSTANT)[1])
        within = events.filter(timestamp__gte=opens, timestamp__lt=closes, series__in=series)
        for event in _in_slices(within, count):
            event.series = series[event.series_id]
            request = PricedRequest(event, quote(event, event.series.product, book))
            if {"unpriced": request.quote.cost is None, "estimated": request.quote.estimated}.get(only, True):
                found.append(request)
            if len(found) == count:
                return found
    return found


def get_request(position: str) -> PricedRequest | None:
    timestamp, key = _parse_position(position)
    return next(iter(_priced(Event.objects.filter(timestamp=timestamp, key=key))), None)


def find_requests(request_id: str) -> list[PricedRequest]:
    """The calls with this id, on any provider."""
    if "\0" in request_id:
        return []
    keys = [key_of(provider, request_id) for provider in Series.objects.values_list("provider", flat=True).distinct()]
    places = _has("flags", Flag.REUSED_ID)
    for known in KnownId.objects.filter(key__in=keys):
        places |= Q(timestamp=known.timestamp, key=known.key)
    return _priced(Event.objects.filter(places, request_id=request_id).order_by("-timestamp")[:100])


def _priced(events: QuerySet[Event]) -> list[PricedRequest]:
    book = PriceBook.load()
    return [PricedRequest(event, quote(event, event.series.product, book)) for event in events]


def _buckets(
    query: UsageQuery, subset: Subset, start: datetime, end: datetime
) -> Iterator[tuple[datetime, dict[int, Series]]]:
    """Each bucket that has such requests, newest first, with the series that they are in."""
    wanted = Q(requests__gt=0, series__in=query.selection.series())
    days = DaySum.objects.filter(wanted, subset.sums, start__gte=calendar.floor(start, "day")).order_by("-start")
    while end > start and (day := days.filter(start__lt=end).values_list("start", flat=True).first()):
        hours = HourSum.objects.filter(wanted, subset.hour_sums or subset.sums, start__gte=max(day, start)).order_by(
            "-start"
        )
        while hour := hours.filter(start__lt=end).values_list("start", flat=True).first():
            yield hour, Series.objects.filter(pk__in=hours.filter(start=hour).values("series")).in_bulk()
            end = hour
        end = day


def _in_slices(events: QuerySet[Event], size: int) -> Iterator[Event]:
    remaining = events
    while page := list(remaining[:size]):
        yield from page
        last = page[-1]
        if len(page) < size:
            return
        remaining = events.filter(timestamp__lte=last.timestamp).exclude(timestamp=last.timestamp, key__gte=last.key)


def _parse_position(position: str) -> tuple[datetime, int]:
    try:
        microseconds, key = map(int, position.split("_"))
        return EPOCH + timedelta(microseconds=microseconds), key
    except (ValueError, OverflowError):
        raise QueryError("before", "This is not the position of a request.") from None
