"""The sequential test on trials: do they miss far more often than the baseline's did?

Each trial adds the log-likelihood ratio of "broken" against "as before" to a running sum that never falls below
zero (Page's CUSUM), so the test may be read after every request. Misses come in runs, so a miss that follows
another in its thread is weak evidence.
"""

from collections.abc import Hashable, Iterator, Sequence
from math import inf, log

from msgspec import Struct

from dashboard.alerts.evidence.baseline import LOSSES, Baseline, Loss
from dashboard.alerts.evidence.calls import Place
from dashboard.alerts.evidence.trials import Trial

BROKEN_AT = 14.0  # Nats of evidence.
# A release is likelier to break the cache from its first request than from any of the hundreds that follow.
RELEASE_HEAD_START = 5.0
HEALTHY_AT = 12.0
HEALTHY_TRIALS = 50  # The fewest trials that can clear a release.
UNCHANGED_TRIALS = 150  # A cache that mostly missed before gives little evidence either way; this many clear it.
BASELINE_TRIALS = 20  # With fewer there is nothing to compare with.
NEVER_HIT = 0.95  # A cache that missed this often before cannot be broken.
# The share of requests that each kind of break is supposed to hit: after a hit in their thread, and after a miss.
HALF, ALL, SOME_SESSIONS = (0.5, 0.5), (0.99, 0.99), (0, 0.95)
LEAST_BREAK = 0.1  # Any break takes this share of the hits, so that one odd thread among many is forgiven.
# Providers have bad spells that no baseline foretells. A cache that reports no writes is best-effort, and in such
# a spell it often serves an older, shorter prefix.
BAD_SPELL_RATE, BEST_EFFORT_PARTIAL_RATE = 0.12, 0.28
MOST_MISS_RATE = 0.99


class MissTest(Struct):
    """The test's state after its last trial. Times are those of the deciding requests."""

    trials: float = 0  # Each counts by its warmth.
    misses: float = 0
    partial_misses: float = 0
    weight: float = 0  # See `Baseline.weight`.
    evidence: float = 0  # Of a break, as a share of what suffices.
    healthy_at: float | None = None
    broken_at: float | None = None
    broken_since: float | None = None  # The start of the run that decided it.
    broken_place: Place | None = None  # If the evidence came from one place alone.

    def count(self, trial: Trial, loss: Loss, weight: float) -> None:
        self.trials += trial.expected
        self.misses += trial.expected * (loss > Loss.NONE)
        self.partial_misses += trial.expected * (loss == Loss.PARTIAL)
        self.weight += weight


def run_miss_test(baseline: Baseline, trials: Sequence[Trial], head_start: float = 0, most: float = inf) -> MissTest:
    """Test until the cache is found broken, or the trials have reached the `most` weight."""
    test, comparable = MissTest(), baseline.trials >= BASELINE_TRIALS
    has_hits_to_lose = not comparable or baseline.misses < NEVER_HIT * baseline.trials
    runs: dict[Hashable, tuple[float, float]] = {}  # Each sum, and when it began to climb.
    places: set[Place] = set()
    against = 0.0  # The evidence that not even half of the requests have lost anything.
    for trial, loss, previous in baseline.graded(trials):
        at, place = trial.call.at, trial.call.place
        places.add(place)
        test.count(trial, loss, baseline.weight(trial))
        test.evidence = 0
        # Watching each place as well gives more chances of a false alarm, so those sums must climb higher.
        scopes = ((None, BROKEN_AT), (place, BROKEN_AT + 2 * log(len(places))))
        for level, kind, step in _log_likelihood_ratios(baseline, trial, loss, previous):
            if (level, kind) == (Loss.PARTIAL, HALF):
                against -= step
            for scope, enough in scopes if has_hits_to_lose else ():
                total, since = runs.get((scope, level, kind), (head_start, at))
                total, since = runs[scope, level, kind] = max(total + step, 0), since if total else at
                test.evidence = max(test.evidence, total / enough)
                if total >= enough and comparable:
                    test.broken_at, test.broken_since, test.broken_place = at, since, scope
                    return test
        unchanged = test.weight >= UNCHANGED_TRIALS and comparable
        cleared = unchanged or (test.weight >= HEALTHY_TRIALS and against >= HEALTHY_AT)
        if test.healthy_at is None and cleared and test.evidence < 0.5:
            test.healthy_at = at
        if test.weight >= most:
            break
    return test


def _log_likelihood_ratios(
    baseline: Baseline, trial: Trial, loss: Loss, previous: Loss
) -> Iterator[tuple[Loss, tuple[float, float], float]]:
    """What the trial says of each level of loss and each kind of break."""

    def miss_rate(level: Loss, after_miss: bool) -> float:
        return min(1 - trial.expected * baseline.hit_rate(trial.call.place, level, after_miss), MOST_MISS_RATE)

    for level in LOSSES:
        is_best_effort = trial.call.written is None and level == Loss.PARTIAL
        usual = max(miss_rate(level, previous >= level), BEST_EFFORT_PARTIAL_RATE if is_best_effort else BAD_SPELL_RATE)
        unprompted = miss_rate(level, False)
        for kind in (HALF, ALL, SOME_SESSIONS) if trial.warmth is None else (HALF, ALL):
            share = kind[previous >= level]
            broken = max(share + (1 - share) * unprompted, LEAST_BREAK + (1 - LEAST_BREAK) * usual)
            yield level, kind, log(broken / usual if loss >= level else (1 - broken) / (1 - usual))
