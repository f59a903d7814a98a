"""Turns the replay's sums of tokens into money, and says whether the replay can be trusted to give advice."""

from decimal import Decimal

from dashboard.cache.requests import TTLS, WRITES
from dashboard.diagnosis.findings import evictions
from dashboard.diagnosis.pricing import NANO, add_amounts, prompt_tokens
from dashboard.diagnosis.reading import Reading, Row
from dashboard.reports.figures import QUOTIENT_PLACES
from ingest.formats.cache_rules import cache_rules
from ingest.formats.tokens import Tokens
from ingest.prices.exchange import Converter
from ingest.prices.rates import CHARGE_CURRENCY, ONE, ZERO, cost_of

OBSERVED, MODELLED, OFF, KEEP_WARM = "observed", "modelled", "off", "keep_warm"
LARGEST_ERROR = Decimal("0.05")  # Of the observed cost. A replay that is further off gives no advice.


def replay_rows(reading: Reading, *labels: str) -> list[Row]:
    """The replay's sums, each with its `eviction_rate` and `charge_ratio`. Rows are also split by prompt and model."""
    rows = reading.rows("replay", *dict.fromkeys((*evictions.LABELS, *labels)))
    rates = evictions.eviction_rates(reading, rows)
    for row in rows:
        row.eviction_rate = rates.get(evictions.key_of(row), 0)
        row.charge_ratio = _charge_ratio(row, reading) if row.states_charge else ONE
        row.costs = {}  # By scenario. Advice asks for each many times.
    return rows


def _charge_ratio(row: Row, reading: Reading) -> Decimal | None:
    """What the responses said that they cost, over their cost at unit prices. It is None if that is unknown."""
    rates = row.price.rates
    at_unit_prices = cost_of(Tokens(*row.observed), rates)
    exchange_rate = rates and Converter(rates.currency).rate(CHARGE_CURRENCY, reading.last_day)
    if not (at_unit_prices and at_unit_prices.total and exchange_rate):
        return None
    return row.charge * NANO * exchange_rate / at_unit_prices.total


def ttls_sold(row: Row) -> tuple[str, ...]:
    return cache_rules(row.provider, row.model).ttls


def setting_of(row: Row) -> str:
    """The option that these requests used, or "" where the provider offers no choice."""
    return OFF if row.is_off else TTLS[row.ttl - 1] if row.ttl else ""


def is_priced(row: Row) -> bool:
    return row.price.rates is not None and _cost(OBSERVED, row) is not None


def as_charged(amount: Decimal | None, row: Row) -> Decimal | None:
    """A stated charge is not itemised, so every part of it is taken to differ from unit prices in one proportion."""
    if amount is None or row.charge_ratio is None:
        return None
    return round(amount * row.charge_ratio, QUOTIENT_PLACES) if row.states_charge else amount


def cost_under(scenario: str, rows: list[Row]) -> Decimal | None:
    """The cost of the prompts, without output."""
    return add_amounts([_cost(scenario, row) for row in rows]) if rows else None


def hit_rate_under(scenario: str, rows: list[Row]) -> float | None:
    """Of the real requests only. Keep-warm pings always hit, and would flatter it."""
    tokens = [_tokens_under(_offered(scenario, row), row) for row in rows]
    prompt = sum(each.prompt for each in tokens)
    return sum(each.cache_read for each in tokens) / prompt if prompt else None


def reproduces_cost(rows: list[Row]) -> bool:
    observed, modelled = cost_under(OBSERVED, rows), cost_under(MODELLED, rows)
    return observed is not None and modelled is not None and abs(modelled - observed) <= observed * LARGEST_ERROR


def timing_explains_hits(rows: list[Row]) -> bool:
    """Many hits after the TTL mean that something unseen keeps the cache warm, so another TTL cannot be predicted."""
    if_missed = (as_charged(row.price.extra_cost(row.late_read, row.late_read, row.ttl), row) for row in rows)
    return sum(filter(None, if_missed), ZERO) <= (cost_under(OBSERVED, rows) or ZERO) * LARGEST_ERROR


def _cost(scenario: str, row: Row) -> Decimal | None:
    if scenario not in row.costs:
        offered = _offered(scenario, row)
        tokens = _tokens_under(offered, row)
        tokens.cache_read += _extra_reads(offered, row)
        row.costs[scenario] = as_charged(row.price.cost(tokens), row)
    return row.costs[scenario]


def _offered(scenario: str, row: Row) -> str:
    """Requests whose provider does not offer an option stay as they are modelled."""
    if scenario in TTLS:
        return scenario if scenario in ttls_sold(row) else MODELLED
    return MODELLED if scenario == KEEP_WARM and not ttls_sold(row) else scenario


def _extra_reads(scenario: str, row: Row) -> int:
    """What the calls that a scenario adds would read. They are stored among the scenario's reads."""
    return sum(getattr(row, scenario)) - sum(row.modelled) if scenario in (KEEP_WARM, "warm_up") else 0


def _tokens_under(scenario: str, row: Row) -> Tokens:
    """The prompts of the real requests under a scenario that is offered, without any calls that it adds."""
    if scenario == OBSERVED:
        return Tokens(*row.observed[: WRITES.stop])
    uncached, read, written = getattr(row, scenario)
    read -= _extra_reads(scenario, row)
    # The provider would evict the entries that a scenario keeps alive as often as it evicted the real ones.
    evicted = round(max(0, read - row.modelled[1]) * row.eviction_rate)
    read, written = read - evicted, written + evicted

    if scenario in TTLS or scenario == KEEP_WARM:
        bought = ttls_sold(row)[0] if scenario == KEEP_WARM else scenario
        return prompt_tokens(uncached, read, written, TTLS.index(bought) + 1)
    writes = row.observed[WRITES]
    if len(writes) - writes.count(0) < 2:
        return prompt_tokens(uncached, read, written, row.ttl)
    # One request may buy several TTLs. A scenario that leaves them alone writes in the same proportions.
    return Tokens(uncached, read, *(written * count // sum(writes) for count in writes))
