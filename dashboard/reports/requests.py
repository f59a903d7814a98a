"""The events behind a figure, each with its price and arithmetic."""

from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from dashboard.reports.query import QueryError, UsageQuery
from ingest import calendar
from ingest.db import compose, planner_settings
from ingest.formats.blocks import HAS_USAGE
from ingest.prices.book import PriceBook
from ingest.prices.rates import CHARGE_CURRENCY
from ingest.rollups.guided_query import GuidedQuery
from ingest.rollups.models import UNPRICED
from ingest.rollups.totals import MissingRate
from ingest.usage.access import Access
from ingest.usage.event_costs import EventCost, price_event
from ingest.usage.event_query import IN_INDEX_ORDER, WRITTEN_TOKENS, EventQuery, load_events
from ingest.usage.identity import REUSED_ID, key_of
from ingest.usage.models import Event, KnownId, MergedId
from ingest.usage.models.events import Status
from ingest.usage.selection import Selection, values_in_use

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SMALLEST_KEY = -(2**63)
MOST_WITH_ONE_ID = 100

Position = tuple[datetime, int]  # An event's time and key, by which events are ordered.

# The series that had money in some currencies on some days. `opens` is the day that is being read.
UNCONVERTED = """
    (series_id, opens) IN (
        SELECT series_id, start FROM rollups_daysum WHERE start = ANY({days}) AND (
            card_id IN (SELECT id FROM prices_ratecard WHERE currency = ANY({currencies}::text[]))
            OR charge IS NOT NULL AND {charge_currency} = ANY({currencies}::text[])
        )
    )
"""


@dataclass(frozen=True)
class Subset:
    label: str
    sums: str  # SQL that finds the rollup rows which count such requests. See `GuidedQuery`.
    events: str  # SQL that finds the events. Where it finds too many, `list_requests` sifts them by their price.
    is_counted: bool = True  # Whether the rollups count such requests. If not, only a link leads to the list.


SUBSETS = {
    "hits": Subset("Cache hits", "hits > 0", "cache_read > 0"),
    "cold_writes": Subset("Cold writes", "cold_writes > 0", f"cache_read = 0 AND {WRITTEN_TOKENS} > 0"),
    "errors": Subset("Errors", "errors > 0", f"status = {Status.ERROR}"),
    "missing_usage": Subset("Missing usage", f"kind & {HAS_USAGE} = 0", f"flags & {HAS_USAGE} = 0"),
    "unpriced": Subset(
        "Unpriced",
        f"price = {UNPRICED} AND charge IS NULL AND kind & {HAS_USAGE} <> 0",
        f"charge IS NULL AND flags & {HAS_USAGE} <> 0",
    ),
    "estimated": Subset("Estimated", "estimated > 0", f"flags & {HAS_USAGE} <> 0"),
    "unread_counts": Subset(
        "Unread counts", f"(estimated > 0 OR price = {UNPRICED})", "leftovers IS NOT NULL", is_counted=False
    ),
}
EVERY_REQUEST = Subset("", "true", "true")


@dataclass(frozen=True)
class PricedRequest:
    event: Event
    price: EventCost

    @property
    def position(self) -> str:
        return position_of(self.event)


def position_of(event: Event) -> str:
    """Names the request in a URL, and is the `before` of the page that follows it."""
    return position_text((event.timestamp, event.key))


def position_text(position: Position) -> str:
    timestamp, key = position
    return f"{(timestamp - EPOCH) // calendar.INSTANT}_{key}"


def position_before(before: str, selection: Selection) -> Position:
    """Where a list of the newest requests starts."""
    end = selection.bounds[1], SMALLEST_KEY
    return min(_parse_position(before), end) if before else end


def subset_named(only: str) -> Subset:
    if only and only not in SUBSETS:
        raise QueryError("only", f"Choose from {', '.join(SUBSETS)}.")
    return SUBSETS.get(only, EVERY_REQUEST)


def list_requests(
    query: UsageQuery, only: str = "", before: str = "", count: int = 50, missing_rates: Set[MissingRate] = frozenset()
) -> list[PricedRequest]:
    """The newest requests of a query, or of one of its SUBSETS. Those that need `missing_rates` are unpriced too."""
    subset = subset_named(only)
    if only == "unpriced" and missing_rates:
        subset = Subset(subset.label, f"({subset.sums} OR {UNCONVERTED})", f"flags & {HAS_USAGE} <> 0")

    def is_wanted(request: PricedRequest) -> bool:
        if only == "unpriced":
            needed = (request.price.currency, calendar.day_of(request.event.timestamp))
            return request.price.cost is None or needed in missing_rates
        return only != "estimated" or request.price.estimated

    events = _newest(query.selection.rounded(), subset, before, count, missing_rates)
    return list(islice(filter(is_wanted, with_prices(events)), count))


def get_request(access: Access, position: str) -> PricedRequest | None:
    events = EventQuery(Selection(access, with_response_cache_hits=True))
    return next(with_prices(load_events(_at(events, _parse_position(position)).sql())), None)


def find_requests(access: Access, request_id: str) -> list[PricedRequest]:
    """The calls with this id, on any provider."""
    if "\0" in request_id:
        return []
    visible = EventQuery(Selection(access, with_response_cache_hits=True))
    events = visible.where("request_id = {id}", id=request_id)
    keys = [key_of(provider, request_id) for provider in values_in_use(access, "provider")]
    # The first call with an id is found through KnownId, and later ones through an index of their own.
    queries = [_at(events, first) for first in KnownId.objects.filter(key__in=keys).values_list("timestamp", "key")]
    queries.append(events.where(f"flags & {REUSED_ID} = {REUSED_ID}"))
    # A call that two routes reported is stored under one of their ids.
    merged_into = MergedId.objects.filter(key__in=keys, request_id=request_id).values("event_key")
    queries += [_at(visible, at) for at in KnownId.objects.filter(key__in=merged_into).values_list("timestamp", "key")]
    found = [
        event for query in queries for event in load_events(query.sql(order="newest first", limit=MOST_WITH_ONE_ID))
    ]
    return list(with_prices(sorted(found, key=lambda event: event.timestamp, reverse=True)[:MOST_WITH_ONE_ID]))


def load_at(access: Access, positions: Collection[Position]) -> list[Event]:
    """Those of these events that are stored and that the reader may see, in no order."""
    if not positions:
        return []
    times, keys = map(list, zip(*positions, strict=True))
    events = EventQuery(Selection(access, min(times), max(times) + calendar.INSTANT, with_response_cache_hits=True))
    return load_events(events.where('"timestamp" = ANY({times}) AND key = ANY({keys})', times=times, keys=keys).sql())


def older_than(events: EventQuery, position: Position) -> EventQuery:
    timestamp, key = position
    return events.where('"timestamp" <= {at} AND NOT ("timestamp" = {at} AND key >= {key})', at=timestamp, key=key)


def _at(events: EventQuery, position: Position) -> EventQuery:
    return events.where('"timestamp" = {at} AND key = {key}', at=position[0], key=position[1])


def with_prices(events: Iterable[Event]) -> Iterator[PricedRequest]:
    book = PriceBook.load()
    return (PricedRequest(event, price_event(event, event.series.product, book)) for event in events)


def _newest(
    selection: Selection, subset: Subset, before: str, count: int, missing_rates: Set[MissingRate]
) -> Iterator[Event]:
    """The events before a position, newest first, read `count` at a time."""
    position = position_before(before, selection)
    sums = compose(
        subset.sums,
        days=[calendar.midnight(day) for day in {rate.day for rate in missing_rates}],
        currencies=list({rate.currency for rate in missing_rates}),
        charge_currency=CHARGE_CURRENCY,
    )
    while True:
        earlier = replace(selection, end=min(selection.end, position[0] + calendar.INSTANT))
        events = GuidedQuery(earlier, sums=sums, with_pending=False).where(subset.events)
        with planner_settings(**IN_INDEX_ORDER):
            found = load_events(older_than(events, position).sql(order="newest first", limit=count))
        yield from found
        if len(found) < count:
            return
        position = found[-1].timestamp, found[-1].key


def _parse_position(position: str) -> Position:
    try:
        microseconds, key = map(int, position.split("_"))
        return EPOCH + timedelta(microseconds=microseconds), key
    except (ValueError, OverflowError):
        raise QueryError("before", "This is not the position of a request.") from None
