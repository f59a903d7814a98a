"""What the same requests would have cost at another model's prices, minimum and TTLs."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import cast

import numpy as np
from msgspec import Struct

from dashboard.cache.columns import Column
from dashboard.cache.misses import find_misses
from dashboard.cache.requests import TTLS, Requests
from dashboard.cache.state import CacheState
from dashboard.cache.timeline import Timeline
from dashboard.diagnosis.analysis.scenarios import Replay
from dashboard.diagnosis.events import load_latest_requests
from dashboard.diagnosis.findings.replay import is_barred
from dashboard.diagnosis.pricing import add_amounts
from dashboard.diagnosis.request_prices import Exchange, RequestPrices
from ingest import calendar
from ingest.formats.cache_rules import CacheRules, cache_rules
from ingest.formats.tokens import METERS
from ingest.iterables import grouped_by
from ingest.prices.rates import Product
from ingest.rollups.exact import read_exact_sums
from ingest.rollups.freshness import is_pending
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.usage.models import Series
from ingest.usage.selection import Selection

MOST_REQUESTS = 5_000  # A minimum and a price band apply to single requests, so stored sums cannot answer.
PROJECTED_PLACES = 6
AS_NOW = "as_now"  # Each request keeps its TTL if the model sells it, and otherwise gets the model's default.
CAVEAT = (
    "This replays the same token counts. Another model's tokenizer counts the same text differently, its answers"
    " differ in length and quality, and its context window may be smaller. Try it on your own prompts first."
)


class ModelOption(Struct):
    """`ttl` is as_now, or a TTL that the model sells. `change` is from the observed cost.

    `projected_change` is for all selected requests with a price, if their cost changes by the same share as that of
    the latest.
    """

    ttl: str
    cost: Decimal | None
    change: Decimal | None
    projected_change: Decimal | None
    hit_rate: float | None
    over_retention_limit: bool


class ModelReplay(Struct, kw_only=True, rename={"start": "from", "end": "to"}):
    """Costs include output, and cover `requests`: those with both prices among the latest that were selected."""

    currency: str
    pending: bool
    provider: str
    model: str
    minimum_tokens: int | None
    caveat: str
    selected_requests: int
    is_sample: bool = False  # There were too many to replay, or retention has dropped the earlier ones.
    requests: int = 0
    unpriced_requests: int = 0
    unprojected_requests: int = 0  # Of all that were selected. They have no cost to project a change from.
    assumed_price_requests: int = 0
    start: datetime | None = None
    end: datetime | None = None
    observed_cost: Decimal | None = None
    observed_hit_rate: float | None = None
    options: list[ModelOption] = []


def replay_at_model(selection: Selection, currency: str, provider: str, model: str) -> ModelReplay:
    rules, pending = cache_rules(provider, model), is_pending(*selection.bounds)
    requests, selected = _latest_requests(selection.rounded(), currency)
    found = ModelReplay(
        currency=currency,
        pending=pending,
        provider=provider,
        model=model,
        minimum_tokens=rules.minimum,
        caveat=CAVEAT,
        selected_requests=selected.requests,
    )
    if requests is None:
        return found

    found.is_sample = selected.requests > len(requests.time)
    found.unprojected_requests = selected.unpriced if found.is_sample else 0
    products, stays = _moved(requests, provider, model)
    exchange = Exchange(requests, currency)
    own, other = RequestPrices.as_rolled_up(exchange), RequestPrices.from_book(exchange, products)
    options = _tokens_by_option(requests, rules, stays)
    priced = own.cover(requests.tokens) & other.cover(options[AS_NOW])
    found.requests, found.unpriced_requests = int(priced.sum()), int((requests.has_usage & ~priced).sum())
    found.assumed_price_requests = int((priced & other.assume(options[AS_NOW])).sum())
    found.start, found.end = (datetime.fromtimestamp(time, UTC) for time in requests.time[[0, -1]].tolist())
    if not found.requests:
        return found

    has_charge = requests.charge_nanos > 0

    def beyond_unit_prices(among: Column) -> Decimal | None:
        """A stated charge may differ from unit prices. The difference stays only with the model that stated it."""
        stated = among & has_charge
        return _less(exchange.stated_charges(stated), own.cost(requests.tokens, stated))

    def observed_cost(among: Column) -> Decimal | None:
        return add_amounts([own.cost(requests.tokens, among), beyond_unit_prices(among)])

    has_rates = own.cover(requests.tokens)
    # Like the cost of all selected requests, it includes the stated charges of models that have no unit prices.
    cost_of_sample = add_amounts([observed_cost(has_rates), exchange.stated_charges(~has_rates & has_charge)])
    if found.is_sample and (requests.has_usage & ~has_rates & ~has_charge).any():
        # These may pay a media rate or a fee, which only the sums know. The sample may begin among ties.
        span = read_exact_sums(replace(selection, start=found.start, end=found.end + calendar.INSTANT), currency)
        cost_of_sample = span.cost * len(requests.time) / span.requests if span.requests else None
    found.observed_cost = observed_cost(priced)
    found.observed_hit_rate = _hit_rate(requests, requests.tokens, priced)
    for ttl, tokens in options.items():
        cost = add_amounts([other.cost(tokens, priced), beyond_unit_prices(priced & stays)])
        hit_rate, barred = _hit_rate(requests, tokens, priced), ttl != AS_NOW and is_barred(ttl)
        projected = change = _less(cost, found.observed_cost)
        if change and found.is_sample:  # By cost, since the latest requests may be smaller or larger than the rest.
            projected = round(change * selected.cost / cost_of_sample, PROJECTED_PLACES) if cost_of_sample else None
        found.options.append(ModelOption(ttl, cost, change, projected, hit_rate, barred))
    return found


def _latest_requests(selection: Selection, currency: str) -> tuple[Requests | None, Sums]:
    """Also the sums of all. The rollups say on which days to look, since events are indexed by time alone."""
    found = read_sums(selection, interval="day", currency=currency)
    by_day = {cast(datetime, group.period): sums for group, sums in found.items()}
    if not by_day:
        return None, Sums()
    start, end = max(selection.start, min(by_day)), min(selection.end, calendar.following(max(by_day), "day"))
    requests = load_latest_requests(replace(selection, start=start, end=end), MOST_REQUESTS)
    return requests if len(requests.time) else None, total_of(by_day.values())


def _moved(requests: Requests, provider: str, model: str) -> tuple[list[tuple[Column, Product]], Column]:
    """What the requests would buy, and which use the model already. A region means nothing to another provider."""
    series = list(Series.objects.filter(pk__in=np.unique(requests.series).tolist()))

    def sent_by(some: list[Series]) -> Column:
        return np.isin(requests.series, [each.pk for each in some])

    def product(each: Series) -> Product:
        return Product(provider, model, each.region if each.provider == provider else "", each.service_tier)

    # An embedding model cannot stand in for one that writes, nor the other way round.
    movable = [each for each in series if ("embed" in each.model.lower()) == ("embed" in model.lower())]
    products = [(sent_by(some), bought) for bought, some in grouped_by(product, movable).items()]
    return products, sent_by([each for each in series if (each.provider, each.model) == (provider, model)])


def _tokens_by_option(requests: Requests, rules: CacheRules, stays: Column) -> dict[str, Column]:
    """A request that does not report its cache reads keeps its counts, as does one for which nothing changes."""
    options = {name: requests.tokens.copy() for name in (AS_NOW, *rules.ttls)}
    if not (is_judged := requests.can_be_judged).any():
        return options
    judged = requests.only(is_judged)
    state = CacheState(judged, Timeline(judged.time, recall=lambda question, keys: ()))
    replay, sold = Replay(state, find_misses(state)), [TTLS.index(ttl) + 1 for ttl in rules.ttls]
    as_now = np.where(np.isin(state.ttl, sold), state.ttl, sold[0] if sold else 0)
    for name, ttl in zip(options, [as_now, *(np.full_like(as_now, number) for number in sold)], strict=True):
        is_same = stays[is_judged] & (ttl == state.ttl)
        options[name][is_judged] = np.where(is_same[:, None], judged.tokens, replay.under_rules(rules, ttl))
    return options


def _hit_rate(requests: Requests, tokens: Column, among: Column) -> float | None:
    judged = among & requests.can_be_judged
    size = int(requests.prompt_size[judged].sum())
    return int(tokens[judged, METERS.index("cache_read")].sum()) / size if size else None


def _less(amount: Decimal | None, other: Decimal | None) -> Decimal | None:
    return None if amount is None or other is None else amount - other
