"""The sums of many groups at once, as one `Sums` that has a NumPy column in place of each number.

Every total is linear in the stored counts. So `Sums.add` is asked once what one of each count adds, and the columns are
multiplied by that. Money stays exact, as columns of Decimal.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest.formats.tokens import METERS, Tokens
from ingest.prices.exchange import Converter
from ingest.prices.rates import CHARGE_CURRENCY, ONE, ZERO, Rates
from ingest.rollups.levels import SUMS
from ingest.rollups.totals import PLAIN_TOTALS, STATED_TOTALS, SumRow, Sums

Column = NDArray[Any]
Units = dict[tuple[str, str], int | Decimal]  # What one of a stored count adds to a total, or to the cost of a meter.


class SumColumns(Sums):
    """It is never added to, so its money is added up only once."""

    @cached_property
    def cost(self) -> Decimal:
        return super().cost

    @cached_property
    def savings(self) -> Decimal:
        return super().savings


class Pricing(NamedTuple):
    """What the requests of one stored row share."""

    kind: int
    rates: Rates | None
    day: date


class Unconverted(Converter):
    """Leaves money in the currency of its price, unless that is one of those that lack an exchange rate."""

    def __init__(self, lacking: frozenset[str] = frozenset()) -> None:
        self.lacking = lacking

    def rate(self, from_currency: str, day: date) -> Decimal | None:
        return None if from_currency in self.lacking else ONE


class Rows(NamedTuple):
    """Rows of stored sums."""

    counts: Mapping[str, Column]  # For each of SUMS.
    pricing: Column  # Each row's position in `pricings`.
    pricings: Sequence[Pricing]

    def total(self, converter: Converter) -> Sums:
        total, size = Sums(), len(self.pricings)
        by_pricing = zip(*(_added(self.counts[name], self.pricing, size).tolist() for name in SUMS), strict=True)
        for counts, (kind, rates, day) in zip(by_pricing, self.pricings, strict=True):
            total.add(SumRow.of(counts), kind, rates, converter, day)
        return total

    def by_group(self, group: Column, size: int, converter: Converter) -> SumColumns:
        """`group` numbers each row's group from 0. Media and missing rates are only in the total."""
        units = [_converted_units(pricing, converter) for pricing in self.pricings]
        used = {name for name in SUMS if self.counts[name].any()}
        totals: dict[str, Any] = {}
        for total, name in dict.fromkeys(key for each in units for key in each if key[1] in used):
            unit = np.array([each.get((total, name), 0) for each in units])
            rows = np.flatnonzero(self.counts[name].astype(bool) & unit.astype(bool)[self.pricing])
            if total not in totals:
                totals[total] = np.full(size, ZERO if unit.dtype == object else 0)
            np.add.at(totals[total], group[rows], self.counts[name][rows] * unit[self.pricing[rows]])
        tokens: list[Any] = [_added(self.counts[meter], group, size) for meter in METERS]
        plain = {name: totals.pop(name) for name in PLAIN_TOTALS if name in totals}
        return SumColumns(**plain, tokens=Tokens(*tokens), cost_by_meter=totals)


def _added(values: Column, positions: Column, size: int) -> Column:
    totals, rows = np.zeros(size, values.dtype), np.flatnonzero(values)
    np.add.at(totals, positions[rows], values[rows])
    return totals


def _converted_units(pricing: Pricing, converter: Converter) -> Units:
    currency = pricing.rates.currency if pricing.rates else CHARGE_CURRENCY
    exchange = {each: converter.rate(each, pricing.day) for each in (currency, CHARGE_CURRENCY)}
    units = _units(pricing.kind, pricing.rates, frozenset(each for each, rate in exchange.items() if rate is None))
    if all(rate is ONE for rate in exchange.values()):
        return units
    return units | {
        key: unit * rate
        for key, unit in units.items()
        if isinstance(unit, Decimal) and (rate := exchange[CHARGE_CURRENCY if key[0] in STATED_TOTALS else currency])
    }


@lru_cache(maxsize=4_096)
def _units(kind: int, rates: Rates | None, lacking: frozenset[str]) -> Units:
    units: Units = {}
    for name in SUMS:
        sums = Sums()
        sums.add(SumRow.of([int(other == name) for other in SUMS]), kind, rates, Unconverted(lacking), date.min)
        totals = {total: getattr(sums, total) for total in PLAIN_TOTALS} | sums.cost_by_meter
        units |= {(total, name): unit for total, unit in totals.items() if unit}
    return units
