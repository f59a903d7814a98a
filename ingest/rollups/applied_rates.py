"""Writes the price book down as rows of `AppliedRate`, so that SQL can join events to their rates."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

from ingest import calendar
from ingest.prices.book import PriceBook
from ingest.prices.models import RateCard
from ingest.prices.rates import ALL_METERS, NO_TOKEN_LIMIT, Product, RatePeriod, Rates
from ingest.rollups.models import UNPRICED, AppliedRate
from ingest.usage.models import Series

ProductDay = tuple[int, datetime]  # A product's key, and the start of a day.
ByEdges = dict[tuple[datetime, datetime, int, int], AppliedRate]  # By their edges in time and prompt size.


def meter_bits(meters: Iterable[str]) -> int:
    return sum(1 << ALL_METERS.index(meter) for meter in meters)


class Revision(NamedTuple):
    """One product's applied rates of one day, before and after a price change."""

    old: ByEdges
    new: ByEdges

    @property
    def differs(self) -> bool:
        return self.old.keys() != self.new.keys() or any(old.card_id != new.card_id for old, new in self._pairs())

    def needs_recount(self, used: dict[int, int]) -> bool:
        """Whether the day must be added up again from its events, and cannot simply move to the new cards.

        It must if a request may now fall in another period or size band, or change between priced, estimated and
        unpriced. `used` has the bits of the meters that were used under each card.
        """
        if self.old.keys() != self.new.keys():
            return True
        for old, new in self._pairs():
            priced, unpriced = used.get(old.card_id, 0), used.get(UNPRICED, 0)
            regrouped = (old.missing ^ new.missing) & (priced | unpriced) or (old.assumed ^ new.assumed) & priced
            if regrouped or UNPRICED in (old.card_id, new.card_id):
                return True
        return False

    @property
    def new_cards(self) -> dict[int, int]:
        """The new rate card of each applied rate whose card changed."""
        return {old.pk: new.card_id for old, new in self._pairs() if old.card_id != new.card_id}

    def _pairs(self) -> list[tuple[AppliedRate, AppliedRate]]:
        return [(old, self.new[edges]) for edges, old in self.old.items()]


class AppliedRateWriter:
    """Lives for one transaction, under the rollup lock."""

    @cached_property
    def book(self) -> PriceBook:
        return PriceBook.load()

    def ensure(self, needed: set[ProductDay]) -> None:
        """Add the applied rates of any (product key, day) that has none."""
        written = AppliedRate.objects.filter(day__in={day for _, day in needed}).values_list("product_key", "day")
        if lacking := needed.difference(written):
            AppliedRate.objects.bulk_create(row for rows in self._rows(lacking).values() for row in rows)

    def revisions(self, day: datetime) -> dict[int, Revision]:
        """Where one day's applied rates differ from the price book, by product key."""
        written: dict[int, list[AppliedRate]] = defaultdict(list)
        for row in AppliedRate.objects.filter(day=day):
            written[row.product_key].append(row)
        current = self._rows([(key, day) for key in written])
        revisions = {key: Revision(_by_edges(written[key]), _by_edges(rows)) for (key, _), rows in current.items()}
        return {key: revision for key, revision in revisions.items() if revision.differs}

    def write(self, revisions: Collection[Revision]) -> None:
        """Store the new rates. A row with unchanged bounds keeps its id, because the hourly sums refer to it."""
        for old, new in revisions:
            for edges in old.keys() & new.keys():
                new[edges].pk = old[edges].pk
        AppliedRate.objects.filter(pk__in=[row.pk for old, _ in revisions for row in old.values()]).delete()
        AppliedRate.objects.bulk_create(row for _, new in revisions for row in new.values())

    def _rows(self, wanted: Collection[ProductDay]) -> dict[ProductDay, list[AppliedRate]]:
        products = _products({key for key, _ in wanted})
        periods = {
            (key, day): self.book.rate_periods(products[key], day, calendar.following(day, "day"))
            for key, day in wanted
            if key in products
        }
        cards = RateCard.objects.intern(period.rates for of_day in periods.values() for period in of_day)
        return {(key, day): _applied(key, day, of_day, cards) for (key, day), of_day in periods.items()}


def _applied(key: int, day: datetime, periods: list[RatePeriod], cards: dict[Rates, int]) -> list[AppliedRate]:
    applied, end = partial(AppliedRate, day=day, product_key=key), calendar.following(day, "day")
    rows = [
        applied(
            starts=period.starts,
            ends=period.ends,
            min_tokens=period.min_tokens,
            max_tokens=period.max_tokens,
            card_id=cards[period.rates],
            missing=meter_bits(period.rates.missing),
            assumed=meter_bits(period.rates.uncertain),
        )
        for period in periods
    ]
    # A day with no price still gets a row, so that a later price finds it.
    return rows or [applied(starts=day, ends=end, min_tokens=0, max_tokens=NO_TOKEN_LIMIT, card_id=UNPRICED)]


def _by_edges(rows: Iterable[AppliedRate]) -> ByEdges:
    return {(row.starts, row.ends, row.min_tokens, row.max_tokens): row for row in rows}


def _products(keys: Collection[int]) -> dict[int, Product]:
    series = Series.objects.filter(product_key__in=keys).values_list("product_key", *Product._fields).distinct()
    return {key: Product(*labels) for key, *labels in series}
