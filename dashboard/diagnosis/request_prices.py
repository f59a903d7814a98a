"""Prices columns of requests, each at its own time and size. The arithmetic itself is `cost_of`."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np

from dashboard.cache.columns import Column
from dashboard.cache.requests import Requests
from dashboard.diagnosis.pricing import NANO, add_amounts
from ingest import calendar
from ingest.formats.tokens import METERS, Tokens
from ingest.prices.book import PriceBook
from ingest.prices.exchange import Converter
from ingest.prices.rates import CHARGE_CURRENCY, ZERO, Product, Rates, cost_of
from ingest.rollups.sums import rates_of


class Exchange:
    """Splits requests by the exchange rate of their day. Those without one are left out."""

    def __init__(self, requests: Requests, currency: str) -> None:
        self.requests, self.converter = requests, Converter(currency)
        self.start = datetime.fromtimestamp(requests.time[0], UTC)
        self.end = datetime.fromtimestamp(requests.time[-1], UTC) + calendar.MINUTE
        midnights = list(calendar.periods(self.start, self.end, "day"))
        self.days = list(map(calendar.day_of, midnights))
        self.day = np.searchsorted([each.timestamp() for each in midnights], requests.time, side="right") - 1

    def split(self, among: Column, currency: str) -> Iterator[tuple[Column, Decimal]]:
        by_day = [self.converter.rate(currency, day) for day in self.days]
        for rate in filter(None, set(by_day)):
            yield among & np.array([each == rate for each in by_day])[self.day], rate

    def stated_charges(self, among: Column) -> Decimal | None:
        parts = list(self.split(among, CHARGE_CURRENCY))
        if sum(part.sum() for part, _ in parts) < among.sum():
            return None
        return sum((int(self.requests.charge_nanos[part].sum()) * NANO * rate for part, rate in parts), ZERO)


class RequestPrices:
    def __init__(self, exchange: Exchange, by_rates: Iterable[tuple[Column, Rates]]) -> None:
        self.parts = [
            (part, rates, exchange_rate)
            for among, rates in by_rates
            if among.any()
            for part, exchange_rate in exchange.split(among, rates.currency)
        ]

    @classmethod
    def as_rolled_up(cls, exchange: Exchange) -> "RequestPrices":
        cards = exchange.requests.card
        return cls(exchange, ((cards == card, it) for card in np.unique(cards).tolist() if (it := rates_of(card))))

    @classmethod
    def from_book(cls, exchange: Exchange, products: Iterable[tuple[Column, Product]]) -> "RequestPrices":
        book, time, size = PriceBook.load(), exchange.requests.time, exchange.requests.prompt_size
        by_rates = (
            (among & (time >= starts.timestamp()) & (time < ends.timestamp()) & (size >= least) & (size < most), rates)
            for among, product in products
            for starts, ends, least, most, rates in book.rate_periods(product, exchange.start, exchange.end)
        )
        return cls(exchange, by_rates)

    def cover(self, tokens: Column) -> Column:
        """Whether each request has a rate for every meter that it uses."""
        priced = np.zeros(len(tokens), bool)
        for part, rates, _ in self.parts:
            priced |= part & ~tokens[:, [meter in rates.missing for meter in METERS]].any(axis=1)
        return priced

    def assume(self, tokens: Column) -> Column:
        """Whether each request uses a rate that is assumed rather than published."""
        assumed = np.zeros(len(tokens), bool)
        for part, rates, _ in self.parts:
            assumed |= part & tokens[:, [meter in rates.assumed for meter in METERS]].any(axis=1)
        return assumed

    def cost(self, tokens: Column, among: Column) -> Decimal | None:
        costs = (
            cost_of(Tokens(*tokens[chosen].sum(axis=0).tolist()), rates, exchange_rate, requests=int(chosen.sum()))
            for part, rates, exchange_rate in self.parts
            if (chosen := part & among).any()
        )
        return add_amounts(cost.total if cost else None for cost in costs)
