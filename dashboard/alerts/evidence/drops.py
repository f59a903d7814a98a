"""A break within a version: when the hit rate fell, and whether it is still down."""

from collections.abc import Sequence

from msgspec import Struct

from dashboard.alerts.evidence.baseline import Baseline
from dashboard.alerts.evidence.calls import Call, hit_rate
from dashboard.alerts.evidence.misses import BASELINE_TRIALS, run_miss_test
from dashboard.alerts.evidence.trials import Trial, crowd_trials, find_trials

LEAST_DROP = 0.1
DROP_TRIALS = 30  # The fewest trials since a drop began that can confirm it.


class Drop(Struct):
    began_at: float
    decided_at: float
    hit_rate_before: float


def find_drop(calls: Sequence[Call], least: float = LEAST_DROP, crowded: bool = False) -> Drop | None:
    """A break that is still going on at the end of these calls, and has cost at least this much hit rate."""
    trials = crowd_trials(calls) if crowded else find_trials(calls, calls)
    onset = _likeliest_onset(trials)
    if onset is None:
        return None
    baseline = Baseline(trials[:onset])
    test, ongoing = run_miss_test(baseline, trials[onset:]), run_miss_test(baseline, trials[-2 * DROP_TRIALS :])
    if test.broken_since is None or test.broken_at is None or ongoing.evidence < 0.5:
        return None
    before = hit_rate(call for call in calls if call.at < test.broken_since) or 0
    since = [call for call in calls if call.at >= test.broken_since]
    if max(hit_rate(since) or 0, hit_rate(since[-2 * DROP_TRIALS :]) or 0) > before - least:
        return None
    return Drop(test.broken_since, max(test.broken_at, trials[onset + DROP_TRIALS - 1].call.at), before)


def _likeliest_onset(trials: Sequence[Trial]) -> int | None:
    """The split that best explains the shares read as one level followed by a lower one."""
    count, total = len(trials), sum(trial.share for trial in trials)
    best, onset, read = 0.0, None, 0.0
    for index, trial in enumerate(trials):
        if index >= BASELINE_TRIALS:
            fall = read / index - (total - read) / (count - index)
            if (score := fall * abs(fall) * index * (count - index)) > best:
                best, onset = score, index
        read += trial.share
    return onset if onset is not None and count - onset >= DROP_TRIALS else None
