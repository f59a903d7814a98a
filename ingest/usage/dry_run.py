"""What intake would make of some events, without storing them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from ingest.formats.media import MEDIA_METERS, media_counts
from ingest.formats.tokens import TTL_SECONDS, Flag, Tokens, default_ttl
from ingest.prices.book import PriceBook
from ingest.prices.rates import Rates
from ingest.usage.decoding import EventDecoder
from ingest.usage.event_costs import price_event
from ingest.usage.intake import Given, Rejection, decode_all, unknown_field_warnings
from ingest.usage.models.series import product_of
from ingest.usage.rows import EventRow, Sender


class TokenCounts(Struct):
    input: int
    cache_read: int
    cache_write: int
    cache_write_by_ttl: dict[str, int]
    output: int
    web_searches: int
    media: Annotated[dict[str, int], Meta(description="The audio and image tokens among the counts above.")]


class Price(Struct):
    """Per million tokens, and per thousand searches or requests."""

    currency: str
    source: str
    description: str
    input: Decimal | None
    cache_read: Decimal | None
    cache_write: Annotated[Decimal | None, Meta(description="For the model's default lifetime.")]
    cache_write_by_ttl: dict[str, Decimal]
    output: Decimal | None
    web_searches: Decimal | None
    media: Annotated[dict[str, Decimal], Meta(description="Where audio or images have rates of their own.")]
    request_fee: Decimal | None
    assumed: list[str]


class PricedCall(Struct):
    id: str
    provider: str
    model: str
    tokens: TokenCounts | None
    reports_reads: bool
    reports_writes: bool
    currency: str | None
    cost: Decimal | None
    savings: Decimal | None
    estimated: bool
    leftovers: Annotated[dict[str, float], Meta(description="Counts that no reader used, by field.")]
    price: Price | None
    warnings: list[str]


class DryRun(Struct):
    events: Annotated[list[PricedCall], Meta(description="The valid events in order, then any advisor calls.")]
    rejected: list[Rejection]
    warnings: list[str]


def dry_run(events: Iterable[Given], sender: Sender) -> DryRun:
    decoder, book = EventDecoder(sender), PriceBook.load()
    calls, rejected, _ = decode_all(events, decoder)
    calls.sort(key=lambda call: call.is_side_call)
    return DryRun([_priced(call, book) for call in calls], rejected, unknown_field_warnings(decoder))


def _priced(call: EventRow, book: PriceBook) -> PricedCall:
    product = product_of(call.labels)
    price = price_event(call, product, book)
    return PricedCall(
        id=call.request_id,
        provider=product.provider,
        model=product.model,
        tokens=_counts(call.tokens, media_counts(call.media)) if call.flags & Flag.HAS_USAGE else None,
        reports_reads=bool(call.flags & Flag.REPORTS_READS),
        reports_writes=bool(call.flags & Flag.REPORTS_WRITES),
        currency=price.currency,
        cost=price.cost,
        savings=price.savings,
        estimated=price.estimated,
        leftovers=call.leftovers or {},
        price=_price(price.rates, product.model) if price.rates else None,
        warnings=[
            *price.warnings,
            *(f"The value of {name} cannot be read, and is left out." for name in call.bad_values),
        ],
    )


def _counts(tokens: Tokens, media: dict[str, int]) -> TokenCounts:
    by_ttl = {str(ttl): count for ttl in TTL_SECONDS if (count := getattr(tokens, f"write_{ttl}"))}
    return TokenCounts(
        tokens.input, tokens.cache_read, tokens.cache_write, by_ttl, tokens.output, tokens.web_searches, media
    )


def _price(rates: Rates, model: str) -> Price:
    by_ttl = {str(ttl): rate for ttl in TTL_SECONDS if (rate := getattr(rates, f"write_{ttl}")) is not None}
    return Price(
        currency=rates.currency,
        source=rates.source,
        description=rates.description,
        input=rates.input,
        cache_read=rates.cache_read,
        cache_write=by_ttl.get(default_ttl(model)),
        cache_write_by_ttl=by_ttl,
        output=rates.output,
        web_searches=rates.web_searches,
        media={meter: getattr(rates, meter) for meter in MEDIA_METERS if meter in rates.optional},
        request_fee=rates.request_fee,
        assumed=sorted(rates.assumed),
    )
