"""What the same requests would have cost with caching off, with each TTL on sale, and with keep-warm pings."""

from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from math import inf

from django.conf import settings
from msgspec import Struct

from dashboard.cache.requests import TTLS
from dashboard.diagnosis.analysis.scenarios import KEEP_WARM_SECONDS
from dashboard.diagnosis.findings.scenario_costs import (
    KEEP_WARM,
    MODELLED,
    OBSERVED,
    OFF,
    as_charged,
    cost_under,
    hit_rate_under,
    is_priced,
    replay_rows,
    reproduces_cost,
    setting_of,
    timing_explains_hits,
    ttls_sold,
)
from dashboard.diagnosis.pricing import add_amounts
from dashboard.diagnosis.reading import Reading, Row
from ingest.formats.cache_rules import LIFETIMES
from ingest.prices.rates import ZERO
from ingest.usage.selection import Selection

KEPT_SECONDS = LIFETIMES | {OFF: 0, KEEP_WARM: KEEP_WARM_SECONDS}
LEAST_SAVING = Decimal("0.03")  # Of the cost. Less than this is within the replay's own error.
SHARED_WITH_OTHERS = 0.1  # A prompt shares its prefix if another prompt's hit precedes this share of its requests.


class TtlOption(Struct):
    ttl: str
    cost: Decimal | None
    change: Decimal | None  # From the replayed cost, so that the model's own error cancels.
    hit_rate: float | None
    in_use: bool  # By nine in ten of the requests.
    over_retention_limit: bool
    objection: str | None  # Why the option is not recommended, even if it looks cheaper.

    @property
    def label(self) -> str:
        return {OFF: "Caching off", KEEP_WARM: "Keep-warm pings"}.get(self.ttl, f"{self.ttl} TTL")


class TtlReplay(Struct, rename={"start": "from", "end": "to"}):
    """Costs leave out output, which no option changes. The range is rounded outward to whole days."""

    currency: str
    pending: bool
    start: datetime
    end: datetime
    requests: int
    unpriced_requests: int
    observed_cost: Decimal | None
    replayed_cost: Decimal | None
    options: list[TtlOption]
    misses_inside_ttl: int
    misses_inside_ttl_cost: Decimal | None
    hits_after_ttl: int

    @property
    def model_error(self) -> Decimal | None:
        return self.replayed_cost / self.observed_cost - 1 if self.observed_cost and self.replayed_cost else None

    @property
    def cheaper(self) -> list[TtlOption]:
        """The allowed options that save more than the model might be wrong by, cheapest first."""
        least = (self.replayed_cost or ZERO) * LEAST_SAVING
        better = [each for each in self.options if each.change and -each.change >= least]
        allowed = (each for each in better if not each.over_retention_limit and not each.in_use)
        return sorted(allowed, key=lambda option: option.change or ZERO)

    @property
    def best(self) -> TtlOption | None:
        return next((option for option in self.cheaper if not option.objection), None)

    @property
    def saving(self) -> Decimal | None:
        """What the best option would have saved."""
        return -best.change if (best := self.best) and best.change else None


def replay_ttls(selection: Selection, currency: str | None = None) -> TtlReplay:
    reading = Reading(selection, currency)
    return _replay(reading, reading.pending, replay_rows(reading))


def replay_by_prompt(selection: Selection, currency: str, limit: int) -> tuple[TtlReplay, dict[str, TtlReplay]]:
    """The whole selection, and its largest prompts one by one."""
    reading = Reading(selection, currency)
    pending, rows = reading.pending, replay_rows(reading)
    by_prompt = defaultdict(list)
    for row in filter(is_priced, rows):
        by_prompt[row.prompt].append(row)
    largest = sorted(by_prompt, key=lambda prompt: cost_under(OBSERVED, by_prompt[prompt]) or ZERO, reverse=True)
    each = {prompt: _replay(reading, pending, by_prompt[prompt]) for prompt in largest[:limit]}
    return _replay(reading, pending, rows), each


def _replay(reading: Reading, pending: bool, everything: list[Row]) -> TtlReplay:
    rows = [row for row in everything if is_priced(row)]
    requests, replayed = sum(row.requests for row in rows), cost_under(MODELLED, rows)
    sold = [ttl for ttl in TTLS if any(ttl in ttls_sold(row) for row in rows)]

    def option(name: str) -> TtlOption:
        users = sum(row.requests for row in rows if setting_of(row) == name)
        cost = cost_under(name, rows)
        change = None if cost is None or replayed is None else cost - replayed
        in_use, objection = users >= 0.9 * requests, objection_to(name, rows) or None
        return TtlOption(name, cost, change, hit_rate_under(name, rows), in_use, is_barred(name), objection)

    return TtlReplay(
        reading.currency,
        pending,
        reading.start,
        reading.end,
        requests,
        unpriced_requests=sum(row.requests for row in everything) - requests,
        observed_cost=cost_under(OBSERVED, rows),
        replayed_cost=replayed,
        options=[option(name) for name in [OFF, *sold, *[KEEP_WARM] * bool(sold)] if rows],
        misses_inside_ttl=sum(row.live_misses for row in rows),
        misses_inside_ttl_cost=add_amounts(
            as_charged(row.price.extra_cost(row.live_missed, row.live_rewritten, row.ttl), row)
            for row in rows
            if row.live_misses
        ),
        hits_after_ttl=sum(row.late_hits for row in rows),
    )


def is_barred(option: str) -> bool:
    limit = settings.MAX_CACHE_TTL_SECONDS
    return limit is not None and KEPT_SECONDS[option] > limit


def objection_to(option: str, rows: list[Row]) -> str:
    """Why the replay must not recommend this scenario for these requests, or "" if it may."""
    if not reproduces_cost(rows):
        return "The replay cannot reproduce what these requests cost."
    if option in (*TTLS, KEEP_WARM) and not timing_explains_hits(rows):
        return "Many requests hit after their TTL had run out, so the effect of another TTL cannot be predicted."
    shortened = [row for row in rows if KEPT_SECONDS.get(option, inf) < KEPT_SECONDS.get(setting_of(row), 0)]
    if sum(row.read_by_others for row in shortened) > SHARED_WITH_OTHERS * sum(row.requests for row in rows):
        return "Other prompts read the same prefix, and would miss if this one kept it for less time."
    return ""
