"""The events behind a figure, each with its price and arithmetic."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from django.db import DEFAULT_DB_ALIAS
from django.db.models import F, Q, QuerySet, prefetch_related_objects
from django.db.models.lookups import Exact

from dashboard.reports.query import QueryError, UsageQuery
from ingest.db import binary_cursor
from ingest.formats.blocks import HAS_USAGE
from ingest.prices.book import PriceBook
from ingest.prices.models import RateCard
from ingest.rollups import calendar
from ingest.rollups.adding import WRITES
from ingest.rollups.models import UNPRICED
from ingest.rollups.totals import MissingRate
from ingest.usage.identity import REUSED_ID, key_of
from ingest.usage.models import Event, FrozenMonth, KnownId, Series
from ingest.usage.models.events import Status
from ingest.usage.quotes import CHARGE_CURRENCY, Quote, quote

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SMALLEST_KEY = -(2**63)
FIELDS = [field.attname for field in Event._meta.concrete_fields]

# The rollups say which days, hours and series are worth reading. Each loop runs newest first and stops at the limit.
# OFFSET 0 keeps that shape, and IS TRUE has the series hashed once rather than joined in each loop.
NEWEST = """
    WITH selected AS MATERIALIZED ({series})
    SELECT {columns} FROM (
        SELECT * FROM unnest(%s::timestamptz[], %s::timestamptz[]) AS day (opens, closes) WHERE EXISTS (
            SELECT FROM rollups_daysum WHERE start = opens AND {day_sums} OFFSET 0
        ) OFFSET 0
    ) day,
    LATERAL (
        SELECT start, array_agg(series_id) AS series FROM rollups_hoursum
        WHERE start >= greatest(opens, %s) AND start < closes AND {hour_sums}
        GROUP BY start ORDER BY start DESC
    ) hour,
    LATERAL (
        SELECT * FROM usage_event
        WHERE "timestamp" >= start AND "timestamp" < least(closes, date_bin('1 hour', start, 'epoch') + '1 hour')
            AND NOT ("timestamp" = %s AND key >= %s) AND {events} AND series_id = ANY(series)
        ORDER BY "timestamp" DESC, key DESC LIMIT {count}
    ) event
    LIMIT {count}
"""
SELECTED = "requests > 0 AND (series_id IN (TABLE selected)) IS TRUE"


@dataclass(frozen=True)
class Subset:
    label: str
    sums: str  # SQL that finds the rollup rows which count such requests. {price} is their card or tariff.
    events: str  # SQL that finds the events. Where it finds too many, `list_requests` sifts them by their price.


SUBSETS = {
    "hits": Subset("Cache hits", "hits > 0", "cache_read > 0"),
    "cold_writes": Subset("Cold writes", "cold_writes > 0", f"cache_read = 0 AND {WRITES} > 0"),
    "errors": Subset("Errors", "errors > 0", f"status = {Status.ERROR}"),
    "missing_usage": Subset("Missing usage", f"kind & {HAS_USAGE} = 0", f"flags & {HAS_USAGE} = 0"),
    "unpriced": Subset(
        "Unpriced",
        f"{{price}} = {UNPRICED} AND charge IS NULL AND kind & {HAS_USAGE} <> 0",
        f"charge IS NULL AND flags & {HAS_USAGE} <> 0",
    ),
    "estimated": Subset("Estimated", "estimated > 0", f"flags & {HAS_USAGE} <> 0"),
}
EVERY_REQUEST = Subset("", "true", "true")


@dataclass(frozen=True)
class PricedRequest:
    event: Event
    quote: Quote

    @property
    def position(self) -> str:
        """Names the request in a URL, and is the `before` of the page that follows it."""
        return f"{(self.event.timestamp - EPOCH) // calendar.INSTANT}_{self.event.key}"


def subset_named(only: str) -> Subset:
    if only and only not in SUBSETS:
        raise QueryError("only", f"Choose from {', '.join(SUBSETS)}.")
    return SUBSETS.get(only, EVERY_REQUEST)


def list_requests(
    query: UsageQuery, only: str = "", before: str = "", count: int = 50, missing_rates: Set[MissingRate] = frozenset()
) -> list[PricedRequest]:
    """The newest requests of a query, or of one of its SUBSETS. Those that need `missing_rates` are unpriced too."""
    subset, book = subset_named(only), PriceBook.load()
    if only == "unpriced" and missing_rates:
        subset = _or_unconverted(subset, missing_rates)

    def is_wanted(request: PricedRequest) -> bool:
        if only == "unpriced":
            needed = (request.quote.currency, calendar.day_of(request.event.timestamp))
            return request.quote.cost is None or needed in missing_rates
        return only != "estimated" or request.quote.estimated

    events = _newest(query, subset, before, count)
    priced = (PricedRequest(event, quote(event, event.series.product, book)) for event in events)
    return list(islice(filter(is_wanted, priced), count))


def get_request(position: str) -> PricedRequest | None:
    timestamp, key = _parse_position(position)
    return next(iter(_priced(Event.objects.filter(timestamp=timestamp, key=key))), None)


def find_requests(request_id: str) -> list[PricedRequest]:
    """The calls with this id, on any provider."""
    if "\0" in request_id:
        return []
    keys = [key_of(provider, request_id) for provider in Series.objects.values_list("provider", flat=True).distinct()]
    places = Q(Exact(F("flags").bitand(REUSED_ID), REUSED_ID))
    for known in KnownId.objects.filter(key__in=keys):
        places |= Q(timestamp=known.timestamp, key=known.key)
    return _priced(Event.objects.filter(places, request_id=request_id).order_by("-timestamp")[:100])


def _or_unconverted(unpriced: Subset, missing: Set[MissingRate]) -> Subset:
    """Adds the series that had money in those currencies on those days. `opens` is the day that NEWEST is reading."""
    currencies = {rate.currency for rate in missing}
    cards = list(RateCard.objects.filter(currency__in=currencies).values_list("pk", flat=True))
    days = ", ".join(f"'{calendar.midnight(day).isoformat()}'" for day in {rate.day for rate in missing})
    foreign = f"card_id = ANY(ARRAY{cards}::int[]) OR charge IS NOT NULL AND {CHARGE_CURRENCY in currencies}"
    found = f"SELECT series_id, start FROM rollups_daysum WHERE start IN ({days}) AND ({foreign})"
    return Subset(unpriced.label, f"({unpriced.sums} OR (series_id, opens) IN ({found}))", f"flags & {HAS_USAGE} <> 0")


def _priced(events: QuerySet[Event]) -> list[PricedRequest]:
    book = PriceBook.load()
    return [PricedRequest(event, quote(event, event.series.product, book)) for event in events]


def _newest(query: UsageQuery, subset: Subset, before: str, count: int) -> Iterator[Event]:
    """The events before a position, in falling order of (timestamp, key), read `count` at a time."""
    start, end = query.selection.bounds
    position = min(_parse_position(before), (end, SMALLEST_KEY)) if before else (end, SMALLEST_KEY)
    dropped = set(FrozenMonth.objects.exclude(dropped_at=None).values_list("start", flat=True))
    days = [day for day in calendar.periods(start, end, "day") if calendar.floor(day, "month") not in dropped][::-1]
    series, parameters = query.selection.series().values("pk").query.sql_with_params()
    sql = NEWEST.format(
        series=series,
        columns=", ".join(f'event."{name}"' for name in FIELDS),
        day_sums=f"{subset.sums.format(price='card_id')} AND {SELECTED}",
        hour_sums=f"{subset.sums.format(price='tariff_id')} AND {SELECTED}",
        events=subset.events,
        count=count,
    )
    while opens := [day for day in days if day <= position[0]]:
        closes = [min(calendar.following(day, "day"), position[0] + calendar.INSTANT) for day in opens]
        with binary_cursor() as cursor:
            cursor.execute(sql, [*parameters, opens, closes, start, *position])
            events = [Event.from_db(DEFAULT_DB_ALIAS, FIELDS, row) for row in cursor]
        prefetch_related_objects(events, "series")
        yield from events
        if len(events) < count:
            return
        position = events[-1].timestamp, events[-1].key


def _parse_position(position: str) -> tuple[datetime, int]:
    try:
        microseconds, key = map(int, position.split("_"))
        return EPOCH + timedelta(microseconds=microseconds), key
    except (ValueError, OverflowError):
        raise QueryError("before", "This is not the position of a request.") from None
