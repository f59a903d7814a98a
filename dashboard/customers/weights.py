"""Cost and savings as floats, good to about seven digits. They put rows in order, and are never shown.

They come from the one exact arithmetic, by asking it what one of each count is worth. They stay in the currency of
their price, since exchange rates may change.
"""

from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers.rows import COUNTS, Rows, sum_row
from ingest.prices.rates import Rates
from ingest.rollups.columns import Unconverted
from ingest.rollups.sums import rates_of
from ingest.rollups.totals import Sums

# The arrays that each figure is worked out from: one to add up, or two to divide.
SORTS = {"cost": ("cost",), "savings": ("savings",), "hit_rate": ("read", "prompt")}


class Order(NamedTuple):
    """Those whose figure is unknown come last in either direction."""

    figure: str = "cost"
    lowest_first: bool = False

    @property
    def direction(self) -> int:
        return 1 if self.lowest_first else -1

    def scores(self, weights: Column, divisors: Column | float = 1) -> Column:
        """From the figure's arrays, floats that are lowest for the first in order."""
        with np.errstate(invalid="ignore"):
            scores = np.divide(weights, divisors, dtype=float)
        scores *= self.direction
        scores[np.isnan(scores)] = np.inf
        return scores


EVERY_ORDER = [Order(figure, lowest_first) for figure in SORTS for lowest_first in (False, True)]


def money_of(rows: Rows, pricing: Column, pricings: Sequence[Sequence[int]]) -> dict[str, Column]:
    """`pricing` gives each row's position in `pricings`."""
    units = np.array([_unit_money(rates_of(card), kind) for card, kind in pricings])
    money = np.zeros((len(pricing), 2))
    for position, name in enumerate(COUNTS):
        if units[:, position].any() and rows[name].any():
            money += units[:, position].take(pricing, axis=0) * rows[name][:, None]
    return {"cost": money[:, 0].astype(np.float32), "savings": money[:, 1].astype(np.float32)}


@lru_cache(maxsize=4_096)
def _unit_money(rates: Rates | None, kind: int) -> list[tuple[float, float]]:
    units = []
    for counts in np.identity(len(COUNTS), int).tolist():
        sums = Sums()
        sums.add(sum_row(counts), kind, rates, Unconverted(), date.min)
        units.append((float(sums.cost), float(sums.savings)))
    return units
