"""The price of a single call, for the dry run and for the page that shows a request's arithmetic."""

from dataclasses import dataclass
from decimal import Decimal

from ingest.formats.blocks import (
    ASSUMED_TTL,
    CONTRADICTORY,
    HAS_USAGE,
    MEDIA_TOKENS,
    REPORTS_READS,
    SUMMED_CALLS,
)
from ingest.formats.media import media_counts
from ingest.formats.tokens import ESTIMATED_IF
from ingest.formats.withheld import names_of
from ingest.prices.book import PriceBook
from ingest.prices.rates import CHARGE_CURRENCY, REQUEST_FEE, Cost, Product, Rates, cost_of, used_meters
from ingest.usage.identity import REUSED_ID
from ingest.usage.models import Event
from ingest.usage.rows import EventRow
from ingest.usage.withheld import EXPLANATIONS, left_open


@dataclass(frozen=True)
class EventCost:
    rates: Rates | None = None  # None where the call has no usage or no complete price.
    arithmetic: Cost | None = None  # At those rates, in their currency.
    charge: Decimal | None = None
    estimated: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def cost(self) -> Decimal | None:
        return self.charge if self.charge is not None or self.arithmetic is None else self.arithmetic.total

    @property
    def currency(self) -> str | None:
        """Of `cost`. Savings are in the currency of the rates."""
        return CHARGE_CURRENCY if self.charge is not None else self.rates.currency if self.rates else None

    @property
    def savings(self) -> Decimal | None:
        return self.arithmetic.savings if self.arithmetic else self.charge if self.charge == 0 else None


def price_event(call: EventRow | Event, product: Product, book: PriceBook) -> EventCost:
    if not call.flags & HAS_USAGE:
        return EventCost(warnings=("The event has no usage, so its cost is unknown.",))
    warnings = [text for flag, text in FLAG_WARNINGS.items() if call.flags & flag]
    for name in names_of(left_open(call.withheld, product)) if call.withheld else ():
        warnings.append(f"The tool that sent this usage does not report {EXPLANATIONS[name].unreported}.")
    if call.leftovers:
        counts = ", ".join(f"{name} ({count:,})" for name, count in call.leftovers.items())
        warnings.append(f"The cost is an estimate, since these counts are not understood or do not add up: {counts}.")
    if not call.flags & REPORTS_READS:
        warnings.append("Cache reads are not reported, so the request is left out of hit rates.")
    if call.charge == 0:
        return EventCost(charge=call.charge, warnings=tuple(warnings))
    tokens, media = call.tokens, media_counts(call.media)
    used = {*used_meters(tokens), *media, REQUEST_FEE}
    rates = book.rates_at(product, call.timestamp, 0 if call.flags & SUMMED_CALLS else tokens.prompt)
    cost = cost_of(tokens, rates, media=media, requests=1)
    if rates is None or cost is None:
        lacking = " for " + ", ".join(sorted(used & rates.missing)) if rates else ""
        warnings.append(f"{product.model} on {product.provider} has no price{lacking} at this time.")
        return EventCost(charge=call.charge, warnings=tuple(warnings))
    if assumed := used & rates.uncertain:
        warnings.append(f"The rate for {', '.join(sorted(assumed))} is assumed.")
    estimated = bool(assumed or call.flags & ESTIMATED_IF)
    if call.flags & SUMMED_CALLS and rates != book.rates_at(product, call.timestamp, tokens.prompt):
        estimated = True
        warnings.append("The counts add up several calls. None of them is assumed to have had a long-context price.")
    return EventCost(rates, cost, call.charge, estimated, tuple(warnings))


FLAG_WARNINGS = {
    CONTRADICTORY: "The provider's counts do not add up, and were clamped.",
    MEDIA_TOKENS: "Some audio, image or video tokens may be priced as text, because they cannot be told apart.",
    ASSUMED_TTL: "Nothing says how long the cache writes last, so the model's default lifetime is assumed.",
    REUSED_ID: "An earlier, different call has the same id.",
}
