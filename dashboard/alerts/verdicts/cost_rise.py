"""Decides whether a release costs clearly more per request than the version before it."""

from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from math import sqrt
from statistics import fmean, variance

from dashboard.alerts.verdicts.comparison import Comparison
from dashboard.alerts.verdicts.cost_split import CostSplit, split_cost
from dashboard.reports.figures import cost_per_1k_requests
from ingest.calendar import INSTANT
from ingest.rollups.exact import read_exact_sums
from ingest.rollups.guided_query import GuidedQuery
from ingest.usage.selection import Selection

SAMPLE_REQUESTS = 1_000
BATCHES = 10  # Neighbouring requests are alike, as in one long conversation, so noise is measured between batches.
LEAST_BATCHES = 5
STANDARD_ERRORS = 5  # The rise is looked at again and again, so the bar is high.


class CostRise:
    def __init__(self, comparison: Comparison, percent: float, requests: float) -> None:
        self.old, self.new, self.percent, self.requests = comparison.old, comparison.new, percent, requests

    @cached_property
    def split(self) -> CostSplit | None:
        return split_cost(self.old.selection, self.new.selection)

    def reaches(self, percent: float) -> bool | None:
        """Whether the figures rose by this much. None if too few requests have a cost."""
        before, after = self.old.cost_per_1k_requests, self.new.cost_per_1k_requests
        fewest = min(side.sums.priced + side.sums.unknown_savings for side in (self.old, self.new))
        if before is None or after is None or fewest < self.requests:
            return None
        return after > before and after >= before * (1 + Decimal(percent) / 100)

    @cached_property
    def costs_more(self) -> bool | None:
        """None while there are too few requests, or chance could explain the rise."""
        if not (reached := self.reaches(self.percent)):
            return reached
        old, new = _latest_batches(self.old.selection), _latest_batches(self.new.selection)
        if min(len(old), len(new)) < LEAST_BATCHES:
            return None
        error = sqrt(variance(old) / len(old) + variance(new) / len(new))
        least = max(STANDARD_ERRORS * error, fmean(old) * self.percent / 200)
        return True if fmean(new) - fmean(old) > least else None


def _latest_batches(selection: Selection) -> list[float]:
    """The cost per 1,000 requests in each of a few equal runs of the latest requests."""
    rows = GuidedQuery(selection.rounded()).rows('"timestamp"', "newest first", SAMPLE_REQUESTS)
    if not (times := sorted(at for (at,) in rows)):
        return []
    edges = sorted({times[len(times) * number // BATCHES] for number in range(BATCHES)} | {times[-1] + INSTANT})
    batches = (read_exact_sums(replace(selection, start=start, end=end)) for start, end in pairwise(edges))
    return [float(cost) for cost in map(cost_per_1k_requests, batches) if cost is not None]
