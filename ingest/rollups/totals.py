"""Everything about a set of requests that can be added up. Ratios are worked out from these, last."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from operator import add
from typing import Any, NamedTuple

from msgspec.structs import astuple

from ingest.formats.blocks import HAS_USAGE, REPORTS_READS, REPORTS_WRITES, STATES_CHARGE
from ingest.formats.media import media_counts
from ingest.formats.tokens import METERS, Tokens
from ingest.prices.exchange import Converter
from ingest.prices.rates import CHARGE_CURRENCY, ZERO, Rates, cost_of
from ingest.rollups.levels import COUNTS
from ingest.rollups.pricing import SAVINGS_UNKNOWN

FIRST_METER, FIRST_MEDIA = len(COUNTS), len(COUNTS) + len(METERS)


class SumRow(NamedTuple):
    """The stored sums of requests that share a rate card and a kind, in the order of `levels.SUMS`."""

    requests: int
    hits: int
    cold_writes: int
    errors: int
    estimated: int
    scored: int
    quality_ppm: int
    tokens: Tokens
    media: dict[str, int]
    charge: Decimal | None

    @classmethod
    def of(cls, sums: Sequence[Any]) -> "SumRow":
        tokens, media = Tokens(*sums[FIRST_METER:FIRST_MEDIA]), media_counts(sums[FIRST_MEDIA:-1])
        return cls._make((*sums[:FIRST_METER], tokens, media, sums[-1]))


class MissingRate(NamedTuple):
    currency: str
    day: date


@dataclass(slots=True)
class Sums:
    requests: int = 0
    errors: int = 0
    scored: int = 0
    quality_ppm: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    media: dict[str, int] = field(default_factory=dict)  # The audio and images among the tokens.
    missing_usage: int = 0

    # Of the requests that report cache reads.
    reporting_reads: int = 0
    prompt_tokens_reporting_reads: int = 0
    hits: int = 0

    # Of the requests that report cache writes.
    reporting_writes: int = 0
    prompt_tokens_reporting_writes: int = 0
    cold_writes: int = 0
    hits_reporting_writes: int = 0
    read_tokens_reporting_writes: int = 0

    # Each request with usage is priced, has a stated charge but unknown savings, or is unpriced.
    priced: int = 0
    unknown_savings: int = 0
    unpriced: int = 0
    estimated: int = 0
    cost_by_meter: dict[str, Decimal] = field(default_factory=dict)  # Leaves out requests with a stated charge.
    stated_cost: Decimal = ZERO
    cost_with_unknown_savings: Decimal = ZERO  # Part of the stated cost.
    read_discount: Decimal = ZERO
    write_premium: Decimal = ZERO
    missing_rates: set[MissingRate] = field(default_factory=set)  # The requests that need one count as unpriced.

    @property
    def cost(self) -> Decimal:
        return sum(self.cost_by_meter.values(), self.stated_cost)

    @property
    def savings(self) -> Decimal:
        return self.read_discount - self.write_premium

    def __iadd__(self, other: "Sums") -> "Sums":
        for name in PLAIN_TOTALS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self._add_tokens(other.tokens, other.media)
        for meter, amount in other.cost_by_meter.items():
            self.cost_by_meter[meter] = self.cost_by_meter.get(meter, ZERO) + amount
        self.missing_rates |= other.missing_rates
        return self

    def add(self, row: SumRow, kind: int, rates: Rates | None, converter: Converter, day: date) -> None:
        """Add requests that share their rates, their kind and the day whose exchange rates apply."""
        self._count(row, kind)
        if kind & HAS_USAGE:
            self._price(row, kind, rates, converter, day)

    def _count(self, row: SumRow, kind: int) -> None:
        self.requests += row.requests
        self.errors += row.errors
        self.scored += row.scored
        self.quality_ppm += row.quality_ppm
        self._add_tokens(row.tokens, row.media)
        if not kind & HAS_USAGE:
            self.missing_usage += row.requests
        if kind & REPORTS_READS:
            self.reporting_reads += row.requests
            self.prompt_tokens_reporting_reads += row.tokens.prompt
            self.hits += row.hits
        if kind & REPORTS_WRITES:
            self.reporting_writes += row.requests
            self.prompt_tokens_reporting_writes += row.tokens.prompt
            self.cold_writes += row.cold_writes
            self.hits_reporting_writes += row.hits
            self.read_tokens_reporting_writes += row.tokens.cache_read

    def _price(self, row: SumRow, kind: int, rates: Rates | None, converter: Converter, day: date) -> None:
        exchange_rate = self._exchange_rate(converter, rates.currency, day) if rates else None
        cost = cost_of(row.tokens, rates, exchange_rate, media=row.media, requests=row.requests)
        is_stated = kind & STATES_CHARGE
        if is_stated and (exchange_rate := self._exchange_rate(converter, CHARGE_CURRENCY, day)) is not None:
            charge = (row.charge or ZERO) * exchange_rate
            self.stated_cost += charge
            if kind & SAVINGS_UNKNOWN or (rates and cost is None):
                self.unknown_savings += row.requests
                self.cost_with_unknown_savings += charge
                return
        elif is_stated or cost is None:
            self.unpriced += row.requests
            return

        self.priced += row.requests
        self.estimated += row.estimated
        if cost:
            self.read_discount += cost.read_discount
            self.write_premium += cost.write_premium
            if not is_stated:
                for meter, amount in cost.by_meter.items():
                    self.cost_by_meter[meter] = self.cost_by_meter.get(meter, ZERO) + amount

    def _exchange_rate(self, converter: Converter, currency: str, day: date) -> Decimal | None:
        if (rate := converter.rate(currency, day)) is None:
            self.missing_rates.add(MissingRate(currency, day))
        return rate

    def _add_tokens(self, tokens: Tokens, media: dict[str, int]) -> None:
        self.tokens = Tokens(*map(add, astuple(self.tokens), astuple(tokens)))
        for meter, count in media.items():
            self.media[meter] = self.media.get(meter, 0) + count


PLAIN_TOTALS = [name for name, total in Sums.__dataclass_fields__.items() if isinstance(total.default, int | Decimal)]
STATED_TOTALS = ("stated_cost", "cost_with_unknown_savings")  # They are converted from CHARGE_CURRENCY.


def total_of(parts: Iterable[Sums]) -> Sums:
    total = Sums()
    for part in parts:
        total += part
    return total
