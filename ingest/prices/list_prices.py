"""List prices: the catalogue, corrected by the overlay."""

from collections.abc import Callable, Container, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache, partial

from ingest.formats.providers import seller_name
from ingest.prices.catalogue import TRUSTED_FOR, Catalogue, Listing, trusted_until
from ingest.prices.overlay import OVERLAY, Peak, Rule
from ingest.prices.rate_builder import TOKEN_RATES, RateBuilder, default_write
from ingest.prices.rates import ALL_METERS, CACHE_WRITES, IF_UNCACHED, PEAK_HOURS, Product

DAY = timedelta(days=1)
OUTPUTS = {"output", "audio_output", "image_output"}
OFF_PEAK = time(12, tzinfo=UTC)


@cache
def chinese_holidays() -> Container[date]:
    import holidays  # Slow to load, and only DeepSeek needs it.

    return holidays.country_holidays("CN")


def peak_of(product: Product) -> Peak | None:
    return next((peak for peak in OVERLAY.peak if peak.covers(product)), None)


def peak_factor(product: Product) -> Decimal | None:
    return peak.times if (peak := peak_of(product)) else None


def is_peak(peak: Peak, when: datetime) -> bool:
    # Peak hours fall on the same date in UTC and in Beijing.
    if not (peak.holds(when) and any(opens <= when.time() < closes for opens, closes in peak.hours)):
        return False
    return when < peak.every_day_until or (when.weekday() < 5 and when.date() not in chinese_holidays())


class ListPrice:
    """What one product costs at list, at any time and prompt size."""

    def __init__(self, product: Product, listing: Listing) -> None:
        self.product = product
        self.listing = listing
        self.expires = trusted_until(listing.listed_on)
        self.freezes = [freeze for freeze in OVERLAY.freeze if freeze.covers(product)]
        self.same_prices = [each for each in OVERLAY.same_price if each.covers(product._replace(model=listing.name))]
        self.peak = peak_of(product)
        self.rules = [rule for rule in OVERLAY.rule if rule.covers(product)]
        self.thresholds = listing.thresholds | {rule.above_tokens for rule in self.rules}

    def changes(self, starts: datetime, ends: datetime) -> Iterator[datetime]:
        """Every instant of the range at which a price may change, and some outside it."""
        yield from (*self.listing.dates, self.expires)
        for scope in (*self.freezes, *self.same_prices, *self.rules):
            yield from (scope.starts, scope.ends)
        if not (self.peak or self.listing.times_of_day):
            return
        for day in (starts.astimezone(UTC) + days * DAY for days in range((ends - starts).days + 2)):
            if not self.peak:
                yield from (datetime.combine(day, edge, UTC) for edge in self.listing.times_of_day)
                continue
            for hours in self.peak.hours:
                opens, closes = (datetime.combine(day, edge, UTC) for edge in hours)
                if is_peak(self.peak, opens):
                    yield from (opens, closes)

    def rates(self, when: datetime, tokens: int, *, withdrawn: bool = True, peak: bool = True) -> RateBuilder:
        when = when.astimezone(UTC)
        listed_at = self._catalogue_time(when)
        builder = RateBuilder(self.listing.prices(listed_at, tokens), [f"List price of {self.listing.name}"])
        if builder.prices != self.listing.prices(listed_at, 0):
            builder.notes.append("long context")
        if doubt := self._doubt(when):
            builder.notes.append(doubt)
            builder.assume()
        if when >= self.expires:
            builder.notes.append(f"last listed over {TRUSTED_FOR.days} days earlier, so it may have changed")
            builder.assume(ALL_METERS)
        if self.product.service_tier:
            self._apply_tier(builder, listed_at, tokens)
        if peak and self.peak and is_peak(self.peak, when):
            builder.scale(self.peak.times)
            builder.notes.append(PEAK_HOURS)
        for rule in self.rules:
            if rule.holds(when) and tokens > rule.above_tokens and (withdrawn or not rule.withdrawn):
                _apply_rule(builder, rule)
        _assume_cache_prices(builder, default_write(self.listing.name))
        return builder

    def _doubt(self, when: datetime) -> str:
        if self.listing.is_borrowed and not any(each.holds(when) for each in self.same_prices):
            return "this host's own price is not known, so the maker's is assumed"
        return self.listing.doubt

    def _catalogue_time(self, when: datetime) -> datetime:
        """The time at which the catalogue has the right standard price for `when`."""
        day = next((freeze.starts - DAY for freeze in self.freezes if freeze.holds(when)), when)
        return datetime.combine(day, OFF_PEAK if self.peak else when.timetz())

    def _apply_tier(self, builder: RateBuilder, when: datetime, tokens: int) -> None:
        tier = self.product.service_tier
        factor = next((each for each in OVERLAY.tier if each.covers(self.product)), None)
        # Where flex is not listed apart it costs what batch does, including batch's exceptions for cached tokens.
        listed_as = "batch" if tier == "flex" and factor and not self.listing.tier_listed_from(tier) else tier
        listed_from = self.listing.tier_listed_from(listed_as)
        # An unknown tier is not named, or an id sent as a tier would make a rate card for each request.
        builder.notes.append(f"{tier} tier" if listed_from or factor else "unknown tier")
        if listed_from:
            # The catalogue dates a tier from the day its authors checked it. Earlier days get the same multipliers.
            checked = max(when, listed_from)
            standard, tiered = (self.listing.prices(checked, tokens, each) for each in ("", listed_as))
            for meter, price in builder.prices.items():
                if standard.get(meter):
                    builder.prices[meter] = price * tiered.get(meter, standard[meter]) / standard[meter]
            if when < listed_from and (not factor or factor.assumed):
                builder.assume()
        elif factor:
            builder.scale(factor.times)
            builder.assume(TOKEN_RATES if factor.assumed else ())
        else:
            builder.notes.append("no price is published for it, so the standard price is assumed")
            builder.assume()


def _apply_rule(builder: RateBuilder, rule: Rule) -> None:
    builder.scale(rule.times, set(TOKEN_RATES) - OUTPUTS)
    builder.scale(rule.output_times or rule.times, OUTPUTS)
    if "input" in builder.prices:
        for meter, multiple in rule.of_input.items():
            builder.prices.setdefault(meter, builder.prices["input"] * multiple)
    builder.assume(TOKEN_RATES if rule.assumed is True else rule.assumed or ())
    if rule.note:
        builder.notes.append(rule.note)


def _assume_cache_prices(builder: RateBuilder, write: str) -> None:
    """With no published price, caching is assumed to change nothing. A long write with a premium stays unpriced."""
    for read, uncached in IF_UNCACHED.items():
        builder.borrow(read, uncached)
    if write in builder.prices:
        builder.borrow("write_5m", write)
        builder.borrow("write_30m", write)
    else:
        for meter in CACHE_WRITES:
            builder.borrow(meter, "input")


def list_price(catalogue: Catalogue, product: Product) -> ListPrice | None:
    return _remembered(catalogue)(product)


@lru_cache(maxsize=3)
def _remembered(catalogue: Catalogue) -> Callable[[Product], ListPrice | None]:
    """A cache for each catalogue, so that one that was replaced is freed."""
    return lru_cache(maxsize=8192)(partial(_list_price, catalogue))


def _list_price(catalogue: Catalogue, product: Product) -> ListPrice | None:
    # Calls may be stored under a tool's spelling of their provider, such as fireworks_ai.
    product = product._replace(provider=seller_name(product.provider))
    listing = catalogue.find_listing(product.provider, product.model, product.region)
    return ListPrice(product, listing) if listing else None
