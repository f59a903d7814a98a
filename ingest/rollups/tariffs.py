"""Writes the price book down as rows that SQL can join events to."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache, cached_property, partial

from ingest.formats.tokens import METERS
from ingest.prices.book import PriceBook
from ingest.prices.models import RateCard
from ingest.prices.rates import NO_TOKEN_LIMIT, Product
from ingest.rollups import calendar
from ingest.rollups.models import UNPRICED, Tariff
from ingest.usage.models import Series

TERMS = ("starts", "ends", "min_tokens", "max_tokens", "card_id")


def meter_bits(meters: Iterable[str]) -> int:
    return sum(1 << METERS.index(meter) for meter in meters)


class TariffWriter:
    """Lives for one transaction, under the rollup lock."""

    def __init__(self) -> None:
        self._card_id = cache(RateCard.objects.intern)

    @cached_property
    def book(self) -> PriceBook:
        return PriceBook.load()

    def ensure(self, needed: set[tuple[int, datetime]]) -> None:
        """Add the tariffs of any (product key, day) that has none."""
        written = Tariff.objects.filter(day__in={day for _, day in needed}).values_list("product_key", "day")
        if lacking := needed.difference(written):
            products = _products({key for key, _ in lacking})
            Tariff.objects.bulk_create(row for key, day in lacking for row in self._rows(key, products[key], day))

    def refresh(self, day: datetime) -> list[int]:
        """Bring one day's tariffs up to date. Returns the keys of the products whose prices differed."""
        written: dict[int, set[tuple[object, ...]]] = {}
        for key, *terms in Tariff.objects.filter(day=day).values_list("product_key", *TERMS):
            written.setdefault(key, set()).add(tuple(terms))
        current = {key: self._rows(key, product, day) for key, product in _products(written).items()}
        changed = [
            key
            for key, rows in current.items()
            if written[key] != {tuple(getattr(row, term) for term in TERMS) for row in rows}
        ]
        Tariff.objects.filter(day=day, product_key__in=changed).delete()
        Tariff.objects.bulk_create(row for key in changed for row in current[key])
        return changed

    def _rows(self, key: int, product: Product, day: datetime) -> list[Tariff]:
        end = calendar.following(day, "day")
        tariff = partial(Tariff, day=day, product_key=key)
        rows = [
            tariff(
                starts=slot.starts,
                ends=slot.ends,
                min_tokens=slot.min_tokens,
                max_tokens=slot.max_tokens,
                card_id=self._card_id(slot.rates),
                missing=meter_bits(slot.rates.missing),
                assumed=meter_bits(slot.rates.assumed),
            )
            for slot in self.book.slots(product, day, end)
        ]
        # A day with no price still gets a row, so that a later price finds it.
        return rows or [tariff(starts=day, ends=end, min_tokens=0, max_tokens=NO_TOKEN_LIMIT, card_id=UNPRICED)]


def _products(keys: Collection[int]) -> dict[int, Product]:
    series = Series.objects.filter(product_key__in=keys).values_list("product_key", *Product._fields).distinct()
    return {key: Product(*labels) for key, *labels in series}
