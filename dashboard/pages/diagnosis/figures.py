"""Findings, as charts and table cells."""

from collections.abc import Callable
from functools import partial

from dashboard.diagnosis.analysis.topics import INTERVALS
from dashboard.diagnosis.findings.control import Difference
from dashboard.diagnosis.findings.misses import Misses
from dashboard.diagnosis.findings.prefixes import Prefix
from dashboard.diagnosis.findings.replay import TtlReplay
from dashboard.pages import charts
from dashboard.pages.charts import ChartSeries, Figure
from dashboard.reports import numbers

TONES = {"better": "good", "worse": "bad"}


def cause_sizes(misses: Misses) -> Figure:
    """In money, or in tokens where no miss has a price."""
    is_priced = misses.total.cost is not None
    sizes = [tally.cost if is_priced else tally.tokens for tally in misses.causes]
    series = ChartSeries("Extra cost" if is_priced else "Missed tokens", sizes, "accent")
    labels = [tally.label for tally in misses.causes]
    return charts.bars(labels, [series], "money" if is_priced else "count", misses.currency, horizontal=True)


def reuse_intervals(prefix: Prefix) -> Figure:
    edges = [numbers.duration(seconds * 1_000) for seconds in INTERVALS]
    within = sum(end <= prefix.lifetime for end in INTERVALS)
    counts = prefix.intervals
    return charts.histogram(
        [*(f"< {edge}" for edge in edges), "longer"],
        [
            ChartSeries("Within the lifetime", [*counts[:within], *[None] * (len(counts) - within)], "good"),
            ChartSeries("Beyond it", [*[None] * within, *counts[within:]], "warn"),
        ],
    )


def option_costs(replay: TtlReplay) -> Figure:
    labels = ["Real cost", *(option.label for option in replay.options)]
    blank = [None] * len(replay.options)
    series = [
        ChartSeries("Real", [replay.observed_cost, *blank], "neutral"),
        ChartSeries("Simulated", [None, *(option.cost for option in replay.options)], "accent"),
    ]
    return charts.bars(labels, series, "money", replay.currency, horizontal=True, stacked=True)


def in_words(difference: Difference, currency: str) -> dict[str, str]:
    writers: dict[str, Callable[[float], str]] = {
        "cost": partial(numbers.fine_money, currency=currency),
        "ttft_ms": lambda value: f"{numbers.number(value)} ms",
        "quality": partial(numbers.number, places=3),
    }
    write = writers[difference.measure]
    return {
        "label": difference.label,
        "control": write(difference.control.mean),
        "cached": write(difference.cached.mean),
        "change": numbers.plus(difference.change) + write(difference.change),
        "interval": " to ".join(numbers.plus(end) + write(end) for end in difference.interval or ()) or numbers.UNKNOWN,
        "verdict": difference.verdict,
        "tone": TONES.get(difference.verdict, ""),
    }
