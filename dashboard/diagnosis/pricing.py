"""Prices token sums by their rate card. The arithmetic itself is `cost_of`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache

import numpy as np
from msgspec.structs import astuple

from dashboard.cache.columns import Column
from dashboard.cache.requests import TTLS, Requests
from ingest.formats.tokens import METERS, Tokens
from ingest.prices.exchange import Converter
from ingest.prices.rates import ONE, ZERO, Rates, cost_of
from ingest.rollups.sums import rates_of

NANO = Decimal("1e-9")  # Stated charges are added up in whole billionths of a US dollar.


@dataclass(frozen=True)
class Price:
    """A rate card in the reader's currency. Without rates or an exchange rate, every amount is None."""

    rates: Rates | None = None
    exchange_rate: Decimal = ONE

    def cost(self, tokens: Tokens) -> Decimal | None:
        """Advice prices thousands of sums, so `cost_of` is asked only what one token of each meter costs."""
        if self.rates is None:
            return None
        total = ZERO
        for count, unit in zip(astuple(tokens), self.units, strict=True):
            if count:
                if unit is None:
                    return None
                total += count * unit
        return total * self.exchange_rate

    @cached_property
    def units(self) -> tuple[Decimal | None, ...]:
        """For each meter, in the currency of the rates."""
        return _units(self.rates)

    def savings(self, tokens: Tokens) -> Decimal | None:
        cost = cost_of(tokens, self.rates, self.exchange_rate)
        return cost.savings if cost else None

    def extra_cost(self, missed: int, written: int, ttl: int) -> Decimal | None:
        """What missed tokens cost, as writes or else as plain input, beyond the price of reading them."""
        paid, if_read = (
            self.cost(prompt_tokens(missed - written, 0, written, ttl)),
            self.cost(Tokens(cache_read=missed)),
        )
        return None if paid is None or if_read is None else paid - if_read


@lru_cache(maxsize=1_024)
def _units(rates: Rates | None) -> tuple[Decimal | None, ...]:
    costs = (cost_of(Tokens(**{meter: 1}), rates) for meter in METERS)
    return tuple(cost.total if cost else None for cost in costs)


def price_on(day: date, card: int, converter: Converter) -> Price:
    rates = rates_of(card)
    rate = rates and converter.rate(rates.currency, day)
    return Price(rates, rate) if rate else Price()


def add_amounts(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """Unknown if any of them is."""
    total = ZERO
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


def prompt_tokens(uncached: int, read: int, written: int, ttl: int) -> Tokens:
    """Where no TTL is sold, writing costs what plain input does."""
    if not ttl:
        return Tokens(uncached + written, read)
    return Tokens(uncached, read, **{f"write_{TTLS[ttl - 1]}": written})


def approximate_costs(requests: Requests) -> Column:
    """Each request's cost as a float in its card's currency, or NaN. Good for a variance, never for a total."""
    costs = np.full(len(requests.card), np.nan)
    for card in np.unique(requests.card).tolist():
        units = np.array(Price(rates_of(card)).units, float)
        tokens = requests.tokens[priced := requests.card == card]
        costs[priced] = np.where(tokens > 0, tokens * units, 0).sum(axis=1)
    return costs
