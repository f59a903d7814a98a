"""The sequential test on trials: do they miss far more often than the baseline's did?

Each trial adds the log-likelihood ratio of "broken" against "as before" to a running sum that never falls below
zero (Page's CUSUM), so the test may be read after every request. Misses come in runs, so a miss that follows
another in its thread is weak evidence.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from math import inf, log
from statistics import median

from msgspec import Struct

from dashboard.alerts.evidence.calls import Place
from dashboard.alerts.evidence.threads import Thread
from dashboard.alerts.evidence.trials import Trial

BROKEN_AT = 13.0  # Nats of evidence.
HEALTHY_AT = 12.0
HEALTHY_TRIALS = 50  # The fewest trials that can clear a release.
UNCHANGED_TRIALS = 150  # A cache that mostly missed before gives little evidence either way; this many clear it.
# The share of requests that each kind of break is supposed to hit: after a hit in their thread, and after a miss.
HALF, ALL, SOME_THREADS = BREAKS = (0.5, 0.5), (0.99, 0.99), (0, 0.95)
LEAST_BREAK = 0.1  # Any break takes this share of the hits, so that one odd thread among many is forgiven.
LEAST_MISS_RATE = 0.03
# Providers have bad spells that no baseline foretells. A cache that reports no writes is best-effort, and in such
# a spell it often serves an older, shorter prefix.
BAD_SPELL_RATE, BEST_EFFORT_PARTIAL_RATE = 0.12, 0.28
LEAST_REPEAT_RATE = 0.33  # Of a miss after a miss.
MOST_MISS_RATE = 0.99
PARTIAL_LOSS = 0.2  # Of the share that is usually read.
PRIOR_TRIALS = 10  # The weight of the wider rate in a place's own.
BASELINE_TRIALS = 20  # With fewer there is nothing to compare with.


class Loss(IntEnum):
    NONE = 0
    PARTIAL = 1
    FULL = 2


LOSSES = (Loss.PARTIAL, Loss.FULL)  # Each is tested as "this or worse".


class Baseline:
    """How often trials usually miss, by place and by whether the thread's last trial missed."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = len(trials)
        by_place: defaultdict[Place | None, list[Trial]] = defaultdict(list)
        for trial in trials:
            if trial.call.read:
                by_place[trial.call.place].append(trial)
                by_place[None].append(trial)
        self._usual = {
            place: (median(hit.share for hit in hits), median(hit.unread for hit in hits))
            for place, hits in by_place.items()
            if len(hits) >= PRIOR_TRIALS
        }
        self._seen: Counter[tuple[Place | None, Loss, bool]] = Counter()
        self._missed: Counter[tuple[Place | None, Loss, bool]] = Counter()
        self.misses = 0
        self._pauses: list[float] = []
        for trial, loss, previous in self.graded(trials):
            self.misses += loss > Loss.NONE
            if trial.pause and not loss:
                self._pauses.append(trial.pause)
            for place in (trial.call.place, None):
                for level in LOSSES:
                    self._seen[place, level, previous >= level] += 1
                    self._missed[place, level, previous >= level] += loss >= level
        self._pauses.sort()

    def graded(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Loss, Loss]]:
        """Each trial with its loss, and the loss of the one before it in its thread."""
        last: dict[Thread, Loss] = {}
        for trial in trials:
            loss = self._loss(trial)
            yield trial, loss, last.get(trial.thread, Loss.NONE)
            last[trial.thread] = loss

    def _loss(self, trial: Trial) -> Loss:
        if not trial.call.read:
            return Loss.FULL
        share, unread = self._usual.get(trial.call.place) or self._usual.get(None) or (0, 0)
        # A shorter prefix lowers the share too, but leaves no more tokens unread.
        lost = trial.unread - unread > PARTIAL_LOSS * share * trial.offered
        return Loss.PARTIAL if lost and trial.share < (1 - PARTIAL_LOSS) * share else Loss.NONE

    def warmth(self, age: float) -> float:
        """The share of the usual hits that a version this many seconds old can have: the rest pause for longer."""
        if not self._pauses:
            return 1
        # The more inferred links fail, the more of the rest are coincidences, which understate the pauses.
        return bisect_right(self._pauses, age * (1 - self.misses / self.trials)) / len(self._pauses)

    def miss_rate(self, place: Place, level: Loss, after_miss: bool, warmth: float) -> float:
        rate = least = LEAST_REPEAT_RATE if after_miss else LEAST_MISS_RATE
        for scope in (None, place):
            key = scope, level, after_miss
            # One imagined miss keeps a short baseline from looking flawless.
            rate = (self._missed[key] + 1 + PRIOR_TRIALS * rate) / (self._seen[key] + 1 + PRIOR_TRIALS)
        return min(1 - (1 - max(rate, least)) * warmth, MOST_MISS_RATE)


class MissTest(Struct):
    """The test's state after its last trial. Times are those of the deciding requests."""

    trials: int = 0
    misses: int = 0
    partial_misses: int = 0
    evidence: float = 0  # Of a break, as a share of what suffices.
    healthy_at: float | None = None
    broken_at: float | None = None
    broken_since: float | None = None  # The first miss of the run that decided it.
    broken_place: Place | None = None  # If the evidence came from one place alone.


def run_miss_test(baseline: Baseline, trials: Sequence[Trial], start: float = -inf) -> MissTest:
    """Test the trials of a version whose first request came at `start`."""
    test = MissTest()
    sums: defaultdict[Hashable, float] = defaultdict(float)
    began: dict[Hashable, float] = {}
    places: set[Place] = set()
    against = 0.0  # The evidence that not even half of the requests have lost anything.
    for trial, loss, previous in baseline.graded(trials):
        at, place = trial.call.at, trial.call.place
        places.add(place)
        test.trials += 1
        test.misses += loss > Loss.NONE
        test.partial_misses += loss == Loss.PARTIAL
        test.evidence = 0
        # Watching each place as well gives more chances of a false alarm, so those sums must climb higher.
        scopes = ((None, BROKEN_AT), (place, BROKEN_AT + 2 * log(len(places))))
        warmth = 1 if trial.pause is None else baseline.warmth(at - start)
        for level in LOSSES:
            is_best_effort = trial.call.written is None and level == Loss.PARTIAL
            tolerated = BEST_EFFORT_PARTIAL_RATE if is_best_effort else BAD_SPELL_RATE
            usual = max(baseline.miss_rate(place, level, previous >= level, warmth), tolerated)
            unprompted = baseline.miss_rate(place, level, False, warmth)
            for kind in BREAKS:
                share = kind[previous >= level]
                broken = max(share + (1 - share) * unprompted, LEAST_BREAK + (1 - LEAST_BREAK) * usual)
                step = log(broken / usual if loss >= level else (1 - broken) / (1 - usual))
                if (level, kind) == (Loss.PARTIAL, HALF):
                    against -= step
                for scope, enough in scopes:
                    key = scope, level, kind
                    if not sums[key]:
                        began[key] = at
                    sums[key] = max(sums[key] + step, 0)
                    test.evidence = max(test.evidence, sums[key] / enough)
                    if sums[key] >= enough and baseline.trials >= BASELINE_TRIALS:
                        test.broken_at, test.broken_since, test.broken_place = at, began[key], scope
                        return test
        unchanged = test.trials >= UNCHANGED_TRIALS and baseline.trials >= BASELINE_TRIALS
        cleared = unchanged or (test.trials >= HEALTHY_TRIALS and against >= HEALTHY_AT)
        if test.healthy_at is None and cleared and test.evidence < 0.5:
            test.healthy_at = at
    return test
