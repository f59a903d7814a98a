"""What a statement says. It is plain data, so that a signed one can be stored whole and never computed again."""

import hashlib
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from dashboard.reports.figures import QUOTIENT_PLACES, per_1k_requests
from ingest.api import to_json
from ingest.formats.tokens import Tokens
from ingest.prices.rates import ZERO

CHARGEBACK_DIMENSIONS = ("tenant_group", "app")


def total(amounts: Iterable[Decimal | None]) -> Decimal:
    return sum(filter(None, amounts), ZERO)


class Line(Struct, kw_only=True, omit_defaults=True):
    """One model's requests at one price. Money is in the statement's currency, rates in their own."""

    provider: str
    model: str
    card: int  # The rate card, or 0 for requests that have none.
    price: str
    price_currency: str
    rates: dict[str, Decimal]
    requests: int
    priced_requests: int
    tokens: Tokens
    cost_by_meter: dict[str, Decimal]
    cost: Decimal
    read_discount: Decimal
    write_premium: Decimal
    media: dict[str, int] = {}  # Among the tokens. Left out when empty, so statements without media keep their digests.

    @property
    def savings(self) -> Decimal:
        return self.read_discount - self.write_premium

    @property
    def is_priced(self) -> bool:
        return bool(self.priced_requests or self.cost)


def is_known(lines: list[Line]) -> bool:
    """Whether the cost is known. With no requests it is zero, but it is unknown if no request has a price."""
    return not lines or any(line.is_priced for line in lines)


class BillUsed(Struct):
    id: int
    file_name: str
    digest: str


class ProviderMonth(Struct, kw_only=True):
    """One provider's bill beside the metered cost. The bill covers the provider's own days."""

    provider: str
    cost: Decimal | None  # In the reporting month. None where no request has a price.
    compared: Decimal = ZERO  # Metered on the provider's days that a bill covers.
    not_compared: Decimal | None  # Metered on days that no bill covers. None while a rate is missing.
    billed: Decimal | None = None
    causes: dict[str, Decimal] = {}
    cache_storage: Decimal = ZERO
    time_zone: str = ""
    estimated: bool = False  # The bill gives only tokens, valued at our prices.
    bills: list[BillUsed] = []
    lacks_rate: bool | UnsetType = UNSET  # Some of its cost or of its bill has no exchange rate.

    @property
    def in_own_month(self) -> Decimal:
        return total([self.compared, self.not_compared])

    @property
    def month_gap(self) -> Decimal | None:
        """The cost in the provider's own month minus that in the reporting month, rounded to hide conversion noise."""
        return None if self.lacks_rate else round(self.in_own_month - (self.cost or ZERO), QUOTIENT_PLACES)

    @property
    def difference(self) -> Decimal | None:
        return None if self.billed is None else self.billed - self.compared


class Share(Struct, kw_only=True):
    """One tenant group's, app's or team's part of the month."""

    name: str
    requests: int = 0
    cost: Decimal | None = ZERO  # None where no request has a price.
    write_premium: Decimal | None = ZERO
    savings: Decimal | None = ZERO
    billed: Decimal = ZERO  # Whole cents.

    @classmethod
    def sum_of(cls, name: str, shares: list["Share"]) -> "Share":
        def known(field: str) -> Decimal | None:
            amounts = [getattr(share, field) for share in shares if share.requests]
            return None if amounts and all(amount is None for amount in amounts) else total(amounts)

        return cls(
            name=name,
            requests=sum(share.requests for share in shares),
            cost=known("cost"),
            write_premium=known("write_premium"),
            savings=known("savings"),
            billed=total(share.billed for share in shares),
        )


class Chargeback(Struct):
    shares: list[Share]
    unallocated: Decimal  # Billed money that no logged request accounts for.

    @property
    def billed(self) -> Decimal:
        return total(share.billed for share in self.shares) + self.unallocated


class Conversion(Struct):
    """An exchange rate, and the days of the month that were converted at it."""

    currency: str
    rate: Decimal
    first_day: date
    last_day: date


class Figures(Struct, kw_only=True):
    """One month's figures, without adjustments to earlier months or a comparison with the month before."""

    month: date
    currency: str
    time_zone: str
    starts: datetime
    ends: datetime
    lines: list[Line]
    providers: list[ProviderMonth]
    chargebacks: dict[str, Chargeback]
    conversions: list[Conversion]
    missing: list[str]
    late_arrivals: str = ""
    pending: bool

    def known(self, amount: Decimal) -> Decimal | None:
        return amount if is_known(self.lines) else None

    @property
    def requests(self) -> int:
        return sum(line.requests for line in self.lines)

    @property
    def priced_requests(self) -> int:
        return sum(line.priced_requests for line in self.lines)

    @property
    def cost(self) -> Decimal:
        return total(line.cost for line in self.lines)

    @property
    def read_discount(self) -> Decimal:
        return total(line.read_discount for line in self.lines)

    @property
    def write_premium(self) -> Decimal:
        return total(line.write_premium for line in self.lines)

    @property
    def cache_storage(self) -> Decimal:
        return total(provider.cache_storage for provider in self.providers)

    @property
    def net_savings(self) -> Decimal:
        return self.read_discount - self.write_premium - self.cache_storage

    @property
    def savings_per_1k_requests(self) -> Decimal | None:
        return per_1k_requests(self.net_savings, self.priced_requests)

    @property
    def billed(self) -> Decimal | None:
        bills = [provider.billed for provider in self.providers if provider.billed is not None]
        return total(bills) if bills else None

    @property
    def lacks_rate(self) -> bool:
        return any(provider.lacks_rate for provider in self.providers)

    @property
    def compared(self) -> Decimal | None:
        """The metered cost of the days that `billed` covers."""
        costs = [provider.compared for provider in self.providers if provider.billed is not None]
        return total(costs) if costs and not self.lacks_rate else None

    @property
    def reconciled_share(self) -> Decimal | None:
        """The share of the metered cost that falls on days which were compared with a bill."""
        metered = total(provider.in_own_month for provider in self.providers)
        return (
            total(provider.compared for provider in self.providers) / metered
            if metered and not self.lacks_rate
            else None
        )


class Movement(Struct):
    """One reason why the month differs from the one before."""

    cause: str
    cost: Decimal
    savings: Decimal


class Entry(Struct, kw_only=True):
    """Amounts booked against a month: by its own statement, or later as an adjustment."""

    month: date
    account: Literal["usage", "bill", "tenant_group", "app", "unallocated"]
    name: str  # The provider, tenant group or app; for what is unallocated, the dimension.
    model: str = ""
    card: int = 0
    requests: int = 0
    tokens: int = 0
    cost: Decimal = ZERO
    savings: Decimal = ZERO
    billed: Decimal = ZERO
    cause: str | UnsetType = UNSET  # Of an adjustment to usage. Version 0.1.0 signed none.


class RealisedSaving(Struct, kw_only=True):
    """An estimate of what a fix saved in the month. It only informs, and is added to no other figure."""

    app: str
    prompt: str
    fix: str
    done_on: date
    currency: str
    requests: int
    predicted: Decimal
    realised: Decimal | None  # None if it cannot be told.


class Statement(Struct, kw_only=True):
    figures: Figures
    movements: list[Movement]
    previous_cost: Decimal | None = None
    previous_savings: Decimal | None = None
    adjustments: list[Entry] = []  # To earlier, closed months.
    team_of_app: dict[str, str] | UnsetType = UNSET  # Unset where no team owns an app.
    fixes: list[RealisedSaving] | UnsetType = UNSET  # Unset where none had any traffic.

    @property
    def chargeback_dimensions(self) -> tuple[str, ...]:
        return (*CHARGEBACK_DIMENSIONS, "team") if self.team_of_app else CHARGEBACK_DIMENSIONS

    @property
    def digest(self) -> str:
        """SHA-256 of the JSON. Equal figures give an equal digest, however many zeros they trail."""
        return hashlib.sha256(to_json(self)).hexdigest()

    @classmethod
    def from_json(cls, text: str) -> "Statement":
        return msgspec.json.decode(text, type=cls)
