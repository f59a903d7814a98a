"""The sequential test on what a release must not trade for savings: errors and quality."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import sqrt
from statistics import fmean, pvariance

from msgspec import Struct

from dashboard.alerts.evidence.calls import Call, Place

# The mean is looked at after every request, so the bar is far above a single test's two standard errors.
STANDARD_ERRORS = 5.0
LEAST_SCORES = 20


class Outcome(Struct, frozen=True):
    name: str
    harm: Callable[[Call], float | None]  # Higher is worse; None where the request says nothing.
    tolerance: float  # A mean that is worse by less than this is not worth a rollback.
    least_harm: float  # Nor is less than this in all, such as a handful of errors.


OUTCOMES = (
    Outcome("errors", lambda call: float(call.failed), tolerance=0.02, least_harm=8),
    Outcome("quality", lambda call: None if call.quality is None else 1 - call.quality, tolerance=0.03, least_harm=2),
)


def worsened_at(outcome: Outcome, before: Sequence[Call], after: Sequence[Call]) -> float | None:
    """When the calls were first clearly worse than earlier calls in the same places."""
    harms: defaultdict[Place | None, list[float]] = defaultdict(list)
    for call in before:
        if (harm := outcome.harm(call)) is not None:
            harms[call.place].append(harm)
            harms[None].append(harm)
    usual = {place: fmean(values) for place, values in harms.items() if len(values) >= LEAST_SCORES}
    if not usual:
        return None
    known, known_variance = len(harms[None]), pvariance(harms[None], usual[None])

    count, total, squares = 0, 0.0, 0.0
    for call in after:
        if (harm := outcome.harm(call)) is None:
            continue
        excess = harm - usual.get(call.place, usual[None])
        count, total, squares = count + 1, total + excess, squares + excess**2
        mean = total / count
        if count >= LEAST_SCORES and mean >= outcome.tolerance and total >= outcome.least_harm:
            variance = max(squares / count - mean**2, known_variance)
            if mean >= STANDARD_ERRORS * sqrt(variance / count + known_variance / known):
                return call.at
    return None
