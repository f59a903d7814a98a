"""Any number of requests as CSV, each with its prices. They are read a slice at a time, so memory stays flat."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter

from dashboard.reports.export import cell
from dashboard.reports.query import QueryError, UsageQuery
from dashboard.reports.report import build_report
from dashboard.reports.requests import SMALLEST_KEY, PricedRequest, list_requests, older_than, subset_named
from ingest import calendar
from ingest.api import plain_decimal
from ingest.formats.media import MEDIA_METERS
from ingest.formats.tokens import METERS, Flag
from ingest.iterables import batched
from ingest.prices.book import PriceBook
from ingest.prices.rates import CACHE_WRITES, OPTIONAL_METERS, Rates
from ingest.usage.event_costs import EventCost, price_event
from ingest.usage.event_query import EventQuery
from ingest.usage.hashing import pseudonym
from ingest.usage.models import DIMENSIONS, Event, FrozenMonth, Series
from ingest.usage.models.events import Status
from ingest.usage.rows import EventRow

HEADER = (
    *("timestamp", "id", *DIMENSIONS, "status", *METERS, "cost", "cost_currency", "savings", "price_currency"),
    *(*(f"{meter}_price" for meter in METERS), "price_source", "estimated"),
    *(*MEDIA_METERS, *(f"{meter}_price" for meter in OPTIONAL_METERS), "tenant_id", "session_id", "tags"),
)
NO_MEDIA = "," * (len(MEDIA_METERS) - 1)
SLICE = 500  # A paused download holds one in memory.
PIECE = 25  # Rows that are priced and written at a time. The server can let other requests pass between pieces.
KEPT_SERIES = 2_000  # From one slice to the next.
STATUSES = {status.value: status.label.lower() for status in Status}
REPORTED_IF = {"cache_read": Flag.REPORTS_READS} | dict.fromkeys(("cache_write", *CACHE_WRITES), Flag.REPORTS_WRITES)
METER_FLAGS = [(meter, int(REPORTED_IF.get(meter, Flag.HAS_USAGE))) for meter in METERS]
TOLD_BY_PRICE = ("unpriced", "estimated")  # No column marks these, so the rollups have to say where they are.

# The fields after `media` are not exported, and do not change a cost.
CALL_COLUMNS = ", ".join(
    f'"{name}"' for name in EventRow.__struct_fields__[: EventRow.__struct_fields__.index("media") + 1]
)

Priced = tuple[EventRow | Event, Series, EventCost]
dimensions_of = attrgetter(*DIMENSIONS)


class IncompleteExport(Exception):
    pass


class RequestCsv:
    """The requests of a query, or of one of its SUBSETS, newest first. Iterating gives the text in pieces."""

    def __init__(self, query: UsageQuery, only: str = "") -> None:
        self.query, self.only, self.subset = query, only, subset_named(only)
        self.start, self.end = query.selection.bounds
        dropped = FrozenMonth.objects.exclude(dropped_at=None).filter(start__lt=self.end, end__gt=self.start)
        if last := dropped.order_by("month").last():
            reason = f"Retention has dropped the requests of {last.month:%B %Y}."
            raise QueryError("from", f"{reason} Start on {calendar.day_of(last.end)} or later.")
        self.sums = build_report(replace(query, group_by=(), interval=None)).sums
        self.count: int = getattr(self.sums, only or "requests") if self.subset.is_counted else 0

    def __iter__(self) -> Iterator[str]:
        yield _fields(HEADER) + "\r\n"
        written = 0
        for requests in self.pieces():
            written += len(requests)
            yield _lines(requests)
        if written < self.count:
            raise IncompleteExport(
                f"Only {written:,} of {self.count:,} requests were found, since some changed meanwhile. Export again."
            )

    def pieces(self) -> Iterator[list[Priced]]:
        if self.only not in TOLD_BY_PRICE:
            return self._scanned()
        return self.listed(partial(list_requests, self.query, self.only, missing_rates=self.sums.missing_rates))

    def listed(self, list_before: Callable[[str, int], list[PricedRequest]]) -> Iterator[list[Priced]]:
        before = ""
        while found := list_before(before, SLICE):
            for piece in batched(found, PIECE):
                yield [(each.event, each.event.series, each.price) for each in piece]
            before = found[-1].position

    def _scanned(self) -> Iterator[list[Priced]]:
        book, position = PriceBook.load(), (self.end, SMALLEST_KEY)
        events = EventQuery(self.query.selection.rounded()).where(self.subset.events)
        labelled = self.query.access.series().only(*DIMENSIONS, "tags")
        series: dict[int, Series] = {}
        while True:
            rows = older_than(events, position).rows(f"series_id, {CALL_COLUMNS}", "newest first", SLICE)
            if len(series) > KEPT_SERIES:
                series.clear()
            series |= labelled.in_bulk({row[0] for row in rows} - series.keys())
            for piece in batched(rows, PIECE):
                calls = [(EventRow(*row[1:]), series[row[0]]) for row in piece]
                yield [(call, labels, price_event(call, labels.product, book)) for call, labels in calls]
            if len(rows) < SLICE:
                return
            position = calls[-1][0].timestamp, calls[-1][0].key


def _lines(requests: list[Priced]) -> str:
    distinct = {series.pk: series for _, series, _ in requests}
    labels = {pk: _labels(dimensions_of(series)) for pk, series in distinct.items()}
    tags = {pk: series.tags and _fields([series.tags]) for pk, series in distinct.items()}
    lines = []
    for call, series, price in requests:
        request_id = call.request_id
        is_plain = request_id[:1].isalnum() and request_id.replace("_", "").replace("-", "").isalnum()
        fields = (
            call.timestamp.isoformat(),
            request_id if is_plain else _fields([request_id]),
            labels[series.pk],
            STATUSES[call.status],
            *[str(getattr(call, meter)) if call.flags & flag else "" for meter, flag in METER_FLAGS],
            "" if (cost := price.cost) is None else plain_decimal(cost),
            price.currency or "",
            "" if (savings := price.savings) is None else plain_decimal(savings),
            _prices(price.rates, price.charge is not None),
            str(price.estimated),
            ",".join(map(str, call.media)) if call.media else NO_MEDIA,
            _optional_prices(price.rates),
            pseudonym(call.tenant),
            pseudonym(call.session),
            tags[series.pk] + "\r\n",
        )
        lines.append(",".join(fields))
    return "".join(lines)


@lru_cache(maxsize=4096)
def _labels(values: tuple[str, ...]) -> str:
    return _fields(values)


@lru_cache(maxsize=1024)
def _prices(rates: Rates | None, is_stated: bool) -> str:
    source = "Stated in the response" if is_stated else rates and rates.description
    return _fields([*(getattr(rates, name, None) for name in ("currency", *METERS)), source])


@lru_cache(maxsize=1024)
def _optional_prices(rates: Rates | None) -> str:
    return _fields(getattr(rates, meter, None) for meter in OPTIONAL_METERS)


def _fields(values: Iterable[object]) -> str:
    """Quote part of a CSV line. Callers reuse the parts that repeat, because quoting is slow."""
    csv.writer(text := io.StringIO()).writerow(map(cell, values))
    return text.getvalue().removesuffix("\r\n")
