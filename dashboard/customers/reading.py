"""The one way to read the sums by tenant and session: the slices and lines of a selection, and their exact money."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial
from math import nan

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.identities import Kind
from dashboard.customers.merging import longest
from dashboard.customers.models import Slice
from dashboard.customers.packing import ANY_SERIES, FENCE_STEP, ROW_COLUMNS, unpack_rows
from dashboard.customers.rows import COUNTS, Rows, add_up, concatenate, flags_of, sum_row, values_of
from dashboard.customers.summing import sum_events
from dashboard.reports.figures import figures_of
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import build_report
from ingest import calendar
from ingest.changes.log import unread
from ingest.changes.models import Consumer
from ingest.formats.blocks import REPORTS_READS, STATES_CHARGE
from ingest.prices.exchange import Converter
from ingest.prices.rates import CHARGE_CURRENCY
from ingest.rollups.freezing import months_without_events
from ingest.rollups.sums import rates_of
from ingest.rollups.totals import Sums
from ingest.usage.event_query import EventQuery
from ingest.wording import counted

ONE_REQUEST = sum_row([int(name == "requests") for name in COUNTS])
SMALL_SHARE = 0.01
ANY_DAY = date.min  # For money that needs no exchange rate.


class Reading:
    """Use it inside `ingest.db.snapshot()`, since the job replaces the arrays that it reads one after another.

    One that is made `to_rank` tenants or sessions reads merged slices. It is much quicker, and can do nothing else.
    """

    def __init__(self, query: UsageQuery, to_rank: Kind | None = None) -> None:
        self.query = _in_whole_days_where_frozen(replace(query, group_by=(), interval=None))
        self.selection, self.converter = self.query.selection, Converter(query.currency)
        self.report = build_report(self.query)  # Of all the selected requests.
        start, end = self.selection.bounds
        touched, merged = {"starts__lt": end, "ends__gt": start}, self._merged(to_rank) if to_rank else []
        others = Slice.objects.outside(merged).filter(**touched, requests__gt=0)
        parts = (it if start <= it.starts and it.ends <= end else self._part_of(it) for it in others)
        self.slices = [slice_ for slice_ in longest([*merged, *parts]) if slice_.requests]
        self.lines = [lines for [lines] in storage.load(self.slices, "lines")]
        self.is_selected = self._selected_lines()  # For each slice, a flag for each of its lines.
        flagged = zip(self.lines, self.is_selected, strict=True)
        covered = sum(int((lines["requests"] * flags).sum()) for lines, flags in flagged)
        self.left_out = max(self.report.sums.requests - covered, 0)  # Requests that are in the totals, and in no row.
        self.pending = (
            self.report.pending
            or Slice.objects.filter(**touched, is_stale=True).exists()
            or unread(Consumer.CUSTOMERS).filter(earliest__lt=end, latest__gte=start).exists()
            or (self.left_out > 0 and not Slice.objects.exists())
        )
        self._factor = cache(partial(_factor, self.converter))

    @property
    def gap(self) -> str:
        """What a reader must know about the requests that no row holds."""
        if not self.left_out:
            return ""
        lacking = f"These figures lack {self.left_out:,} of {counted(self.report.sums.requests, 'request')}"
        if self.pending:
            return f"{lacking}, because the sums by tenant and session have not caught up yet."
        return f"{lacking}, which retention dropped before sums by tenant and session were kept."

    @property
    def is_nearly_complete(self) -> bool:
        """As it always is while traffic arrives."""
        return self.pending and self.left_out < self.report.sums.requests * SMALL_SHARE

    def factors(self, position: int, figure: str) -> Column:
        """For each line of a slice, what turns its weights into the reader's currency.

        It is zero if the line is not selected, and else NaN if the figure is unknown.
        """
        slice_ = self.slices[position]
        factors = [self._factor(figure, card, kind, self._day(card, kind, slice_)) for card, kind in slice_.pricings]
        of_lines = np.array(factors, np.float32).take(self.lines[position]["pricing"])
        return np.where(self.is_selected[position], of_lines, 0)

    def rows(self, kind: Kind, numbers: Collection[int]) -> Rows:
        """Those of some tenants or sessions. Each also has its `series`, `pricing` and the position of its `slice`."""
        wanted, found = np.array(sorted(numbers), np.int64), []
        is_wanted = flags_of(wanted, wanted.max(initial=0) + 2)  # The last flag stands for all higher numbers.
        with storage.streamed(find_rows(self.slices, kind, wanted), f"{kind}.rows") as stream:
            for position, [near] in enumerate(stream):
                own = near.compress(is_wanted.take(near[kind], mode="clip") & self.is_selected[position][near["line"]])
                if len(own):
                    lines = self.lines[position].take(own["line"])
                    place = {
                        "slice": np.full(len(own), position),
                        "pricing": lines["pricing"],
                        "series": lines["series"],
                    }
                    found.append(unpack_rows(own) | place)
        return concatenate(found, (*ROW_COLUMNS, "slice", "pricing", "series"))

    def sums(self, rows: Rows, groups: Column) -> dict[int, Sums]:
        """The exact sums of each group. `groups` has a number for each row."""
        prices, first_of_slice, numbers = self._prices
        price = numbers[first_of_slice[rows["slice"]] + rows["pricing"]]
        totals = add_up(rows | {"group": groups, "price": price}, "group", "price")
        sums: dict[int, Sums] = defaultdict(Sums)
        for group, number, *counts in values_of(totals, ("group", "price", *COUNTS)):
            card, kind, day = prices[number]
            sums[group].add(sum_row(counts), kind, rates_of(card), self.converter, day)
        return dict(sums)

    @cached_property
    def _prices(self) -> tuple[list[tuple[int, int, date]], Column, Column]:
        """Each distinct card, kind and day of exchange; where each slice's pricings start; and which each one is."""
        prices: dict[tuple[int, int, date], int] = {}
        numbers = [
            prices.setdefault((card, kind, self._day(card, kind, slice_)), len(prices))
            for slice_ in self.slices
            for card, kind in slice_.pricings
        ]
        firsts = np.cumsum([0, *(len(slice_.pricings) for slice_ in self.slices)])
        return list(prices), firsts, np.array(numbers, int)

    def _day(self, card: int, kind: int, slice_: Slice) -> date:
        """Money in another currency stays apart by day until it is converted."""
        rates, currency = rates_of(card), self.converter.currency
        is_foreign = (rates and rates.currency != currency) or (kind & STATES_CHARGE and currency != CHARGE_CURRENCY)
        return slice_.day if is_foreign else ANY_DAY

    def _merged(self, kind: Kind) -> list[Slice]:
        start, end = self.selection.bounds
        within = Slice.merged.filter(starts__gte=start, ends__lte=end)
        if kind == "session" or self.selection.filtered_labels:
            within = within.filter(is_detailed=True)
        return longest(it for it in within if it.grain in ("hour", "day") or not self._is_converted(it))

    def _is_converted(self, slice_: Slice) -> bool:
        return any(self._day(card, kind, slice_) != ANY_DAY for card, kind in slice_.pricings)

    def _part_of(self, stored: Slice) -> Slice:
        """Where the range ends inside a slice, the part that it covers is summed from the events."""
        start, end = self.selection.bounds
        part = Slice(day=stored.day, starts=max(start, stored.starts), ends=min(end, stored.ends))
        part.arrays = sum_events(part, EventQuery(replace(self.selection, start=part.starts, end=part.ends)))
        return part

    def _selected_lines(self) -> list[Column]:
        largest = max((int(lines["series"].max()) for lines in self.lines), default=0)
        ids = np.array([ANY_SERIES])
        if largest != ANY_SERIES:  # Which is all that some merged slices name.
            ids = np.append(ids, self.selection.series_ids())
        is_selected = flags_of(ids, largest + 1)
        return [is_selected.take(lines["series"]) for lines in self.lines]


def find_rows(slices: Sequence[Slice], kind: Kind, numbers: Column) -> list[storage.Pieces]:
    """Where each slice has the rows of these tenants or sessions, among some others. The numbers must be in order."""
    found = []
    for slice_, [fences] in zip(slices, storage.load(slices, f"{kind}.fences"), strict=True):
        inside = numbers[numbers.searchsorted(fences[0]) : numbers.searchsorted(fences[-1], "right")]
        inside = inside.astype(fences.dtype)
        firsts, ends = fences[1:].searchsorted(inside), fences[:-1].searchsorted(inside, "right")
        found.append(storage.Pieces.around(slice_, firsts * FENCE_STEP, ends * FENCE_STEP))
    return found


def _factor(converter: Converter, figure: str, card: int, kind: int, day: date) -> float:
    if figure == "hit_rate":
        return 1 if kind & REPORTS_READS else nan
    rates, sums = rates_of(card), Sums()
    sums.add(ONE_REQUEST, kind, rates, converter, day)
    if figures_of(sums)[figure] is None:
        return nan
    is_stated = figure == "cost" and kind & STATES_CHARGE
    return float(converter.rate(rates.currency if rates and not is_stated else CHARGE_CURRENCY, day) or nan)


def _in_whole_days_where_frozen(query: UsageQuery) -> UsageQuery:
    start, end = query.selection.bounds
    for month in months_without_events():
        if start in month:
            query = replace(query, start=calendar.floor(start, "day"))
        if end in month:
            query = replace(query, end=calendar.ceiling(end, "day"))
    return query
