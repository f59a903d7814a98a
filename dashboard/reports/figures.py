"""Every figure that the product reports: its formula, in code and in words, and what it leaves out."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeVar, cast

import numpy as np

from ingest.rollups import histograms
from ingest.rollups.totals import Sums

Value = int | float | Decimal | None
Kind = Literal["count", "tokens", "money", "percent", "ratio", "ms", "score"]
Formula = TypeVar("Formula", bound=Callable[..., Value])

QUOTIENT_PLACES = 12  # Money that comes from a division is the only money that is rounded.

NO_USAGE = "Requests without usage."
NO_READS = "Requests that do not report cache reads."
NO_WRITES = "Requests that do not report cache writes, as with Gemini, DeepSeek and OpenAI's models before GPT-5.6."
NO_PRICE = "Requests without usage or without a price."
NO_TIMING = "Requests that did not send this timing. It is within 2% of the exact percentile."


@dataclass(frozen=True)
class Figure:
    name: str
    label: str
    kind: Kind
    formula: str
    leaves_out: str = ""
    good: Literal["up", "down"] | None = None
    from_sums: Callable[[Sums], Value] | None = None
    percentile: tuple[str, float] | None = None  # The measure, and the share of requests.
    needs: tuple[str, ...] = ()  # Stored counts that are read only for the figures that name them here.

    @property
    def timings(self) -> tuple[str, ...]:
        """The measures that it needs."""
        return self.percentile[:1] if self.percentile else ()

    @property
    def is_additive(self) -> bool:
        return self.kind in ("count", "tokens") or (self.kind == "money" and not self.name.endswith("_per_1k_requests"))


def for_columns_too(formula: Formula) -> Formula:
    """Lets the same formulas work on the columns of a `SumTable`."""
    of_columns = np.frompyfunc(formula, formula.__code__.co_argcount, 1)
    return cast(Formula, lambda *values: (of_columns if np.ndarray in map(type, values) else formula)(*values))


@for_columns_too
def ratio(part: int | Decimal, whole: int | Decimal) -> float | None:
    return float(part / whole) if whole else None


@for_columns_too
def _known(amount: Decimal, requests: int, covered: int) -> Decimal | None:
    """With no requests the amount is zero, but it is unknown if no request has a price."""
    return amount if covered or not requests else None


def cost(sums: Sums) -> Decimal | None:
    return _known(sums.cost, sums.requests, sums.priced + sums.unknown_savings)


def savings(sums: Sums) -> Decimal | None:
    return _known(sums.savings, sums.requests, sums.priced)


def baseline_cost(sums: Sums) -> Decimal | None:
    return _known(sums.cost + sums.savings, sums.requests, sums.priced)


def savings_rate(sums: Sums) -> float | None:
    return ratio(sums.savings, sums.cost - sums.cost_with_unknown_savings + sums.savings)


@for_columns_too
def per_1k_requests(amount: Decimal, requests: int) -> Decimal | None:
    return Decimal(f"{1000 * amount / requests:.{QUOTIENT_PLACES}f}") if requests else None


def cost_per_1k_requests(sums: Sums) -> Decimal | None:
    return per_1k_requests(sums.cost, sums.priced + sums.unknown_savings)


FIGURES = {
    figure.name: figure
    for figure in (
        Figure(
            "requests",
            "Requests",
            "count",
            "Provider calls, with or without usage.",
            "Hits on a response cache.",
            from_sums=lambda s: s.requests,
        ),
        Figure(
            "input_tokens",
            "Uncached input",
            "tokens",
            "Prompt tokens that were neither read from the cache nor written to it.",
            NO_USAGE,
            from_sums=lambda s: s.tokens.input,
        ),
        Figure(
            "cache_read_tokens",
            "Cache reads",
            "tokens",
            "Prompt tokens read from the cache.",
            NO_READS,
            from_sums=lambda s: s.tokens.cache_read,
        ),
        Figure(
            "cache_write_tokens",
            "Cache writes",
            "tokens",
            "Prompt tokens written to the cache, under any TTL.",
            NO_WRITES,
            from_sums=lambda s: s.tokens.cache_write,
        ),
        Figure(
            "output_tokens",
            "Output",
            "tokens",
            "Generated tokens, reasoning included.",
            NO_USAGE,
            from_sums=lambda s: s.tokens.output,
        ),
        Figure(
            "hit_rate",
            "Hit rate",
            "percent",
            "Read tokens ÷ prompt tokens.",
            NO_READS,
            "up",
            lambda s: ratio(s.tokens.cache_read, s.prompt_tokens_reporting_reads),
        ),
        Figure(
            "request_hit_rate",
            "Request hit rate",
            "percent",
            "Requests that read anything ÷ requests with usage.",
            NO_READS,
            "up",
            lambda s: ratio(s.hits, s.reporting_reads),
            needs=("hits",),
        ),
        Figure(
            "cold_write_ratio",
            "Cold-write ratio",
            "percent",
            "Requests that wrote and read nothing ÷ requests with usage.",
            NO_WRITES,
            "down",
            lambda s: ratio(s.cold_writes, s.reporting_writes),
            needs=("cold_writes",),
        ),
        Figure(
            "write_amplification",
            "Write amplification",
            "ratio",
            "Written tokens ÷ read tokens.",
            NO_WRITES,
            "down",
            lambda s: ratio(s.tokens.cache_write, s.read_tokens_reporting_writes),
        ),
        Figure(
            "reuse_per_cold_write",
            "Reuse per cold write",
            "ratio",
            "Requests that read ÷ cold writes.",
            NO_WRITES,
            "up",
            lambda s: ratio(s.hits_reporting_writes, s.cold_writes),
            needs=("hits", "cold_writes"),
        ),
        Figure(
            "cost",
            "Cost",
            "money",
            "Tokens and tool fees at the price in force, or the provider's own charge where the response states it.",
            NO_PRICE,
            "down",
            cost,
        ),
        Figure(
            "savings",
            "Net savings",
            "money",
            "Read tokens × (input price − read price) − written tokens × (write price − input price).",
            NO_PRICE,
            "up",
            savings,
        ),
        Figure(
            "baseline_cost", "Cost without caching", "money", "Cost + net savings.", NO_PRICE, from_sums=baseline_cost
        ),
        Figure(
            "savings_rate",
            "Savings rate",
            "percent",
            "Net savings ÷ cost without caching.",
            "Requests whose savings are unknown, on both sides.",
            "up",
            savings_rate,
        ),
        Figure(
            "savings_per_1k_requests",
            "Savings per 1,000 requests",
            "money",
            "1,000 × net savings ÷ priced requests.",
            NO_PRICE,
            "up",
            lambda s: per_1k_requests(s.savings, s.priced),
        ),
        Figure(
            "read_discount",
            "Read discount",
            "money",
            "Read tokens × (input price − read price).",
            NO_PRICE,
            "up",
            lambda s: _known(s.read_discount, s.requests, s.priced),
        ),
        Figure(
            "write_premium",
            "Write premium",
            "money",
            "Written tokens × (write price − input price).",
            NO_PRICE,
            "down",
            lambda s: _known(s.write_premium, s.requests, s.priced),
        ),
        Figure(
            "missing_usage_requests",
            "Missing usage",
            "count",
            "Requests that came without token counts.",
            good="down",
            from_sums=lambda s: s.missing_usage,
        ),
        Figure(
            "unpriced_requests",
            "Unpriced",
            "count",
            "Requests with usage whose model, token class or exchange rate has no known price.",
            good="down",
            from_sums=lambda s: s.unpriced,
        ),
        Figure(
            "estimated_requests",
            "Estimated",
            "count",
            "Priced requests whose cost or savings rest on an assumed rate, or on usage that leaves a doubt.",
            good="down",
            from_sums=lambda s: s.estimated,
            needs=("estimated",),
        ),
        Figure(
            "unknown_savings_requests",
            "Savings unknown",
            "count",
            "Requests that used the cache and state their charge, but whose unit prices are unknown.",
            good="down",
            from_sums=lambda s: s.unknown_savings,
        ),
        Figure(
            "unreported_read_requests",
            "Reads not reported",
            "count",
            "Requests with usage but no count of cache reads.",
            good="down",
            from_sums=lambda s: s.requests - s.missing_usage - s.reporting_reads,
        ),
        Figure(
            "unreported_write_requests",
            "Writes not reported",
            "count",
            "Requests with usage but no count of cache writes.",
            from_sums=lambda s: s.requests - s.missing_usage - s.reporting_writes,
        ),
        Figure(
            "ttft_p50_ms",
            "TTFT p50",
            "ms",
            "Median time to first token.",
            NO_TIMING,
            "down",
            percentile=("ttft_ms", 0.5),
        ),
        Figure(
            "ttft_p95_ms",
            "TTFT p95",
            "ms",
            "95th percentile of time to first token.",
            NO_TIMING,
            "down",
            percentile=("ttft_ms", 0.95),
        ),
        Figure(
            "latency_p95_ms",
            "Latency p95",
            "ms",
            "95th percentile of the whole request's duration.",
            NO_TIMING,
            "down",
            percentile=("latency_ms", 0.95),
        ),
        Figure(
            "error_rate",
            "Error rate",
            "percent",
            "Requests with status error ÷ requests.",
            good="down",
            from_sums=lambda s: ratio(s.errors, s.requests),
            needs=("errors",),
        ),
        Figure(
            "quality",
            "Quality",
            "score",
            "The mean of the app's own score, from 0 to 1.",
            "Requests without a score.",
            "up",
            lambda s: ratio(s.quality_ppm, s.scored * 10**6),
            needs=("scored", "quality_ppm"),
        ),
        Figure(
            "write_share",
            "Write share",
            "percent",
            "Written tokens ÷ prompt tokens.",
            NO_WRITES,
            "down",
            lambda s: ratio(s.tokens.cache_write, s.prompt_tokens_reporting_writes),
        ),
        Figure(
            "cost_per_1k_requests",
            "Cost per 1,000 requests",
            "money",
            "1,000 × cost ÷ priced requests.",
            NO_PRICE,
            "down",
            cost_per_1k_requests,
        ),
    )
}
_FORMULAS = {name: figure.from_sums for name, figure in FIGURES.items() if figure.from_sums}
PERCENTILES = {name: figure.percentile for name, figure in FIGURES.items() if figure.percentile}


def welcome_direction(name: str, now: Mapping[str, Value], before: Mapping[str, Value]) -> str | None:
    """A request that reads a little and writes the rest again is not a cold write, so fewer may be no good news."""
    if name == "cold_write_ratio" and _rise("write_share", now, before) > 0 > _rise(name, now, before):
        return None
    return FIGURES[name].good


def _rise(name: str, now: Mapping[str, Value], before: Mapping[str, Value]) -> float:
    new, old = now.get(name), before.get(name)
    return 0 if new is None or old is None else float(new) - float(old)


def needless_counts(only: Container[str]) -> set[str]:
    """The stored counts that none of these figures needs."""
    optional = {count for figure in FIGURES.values() for count in figure.needs}
    return optional - {count for figure in FIGURES.values() if figure.name in only for count in figure.needs}


def figures_of(sums: Sums, only: Container[str] = FIGURES) -> dict[str, Value]:
    """Every figure but the percentiles."""
    return {name: formula(sums) for name, formula in _FORMULAS.items() if name in only}


def percentiles_of(measure: str, timed: Sequence[bytes]) -> dict[str, list[float | None]]:
    """Each of the measure's percentiles, of each histogram and then of them all."""
    shares = {name: share for name, (of, share) in PERCENTILES.items() if of == measure}
    return dict(zip(shares, histograms.percentiles(timed, list(shares.values())), strict=True))
