"""What counts as a miss, and how often trials missed before the change that is being judged."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from statistics import median

from dashboard.alerts.evidence.calls import Place
from dashboard.alerts.evidence.trials import Trial

LEAST_MISS_RATE = 0.03
LEAST_REPEAT_RATE = 0.33  # Of a miss after a miss.
PARTIAL_LOSS = 0.2  # Of the share that is usually read.
PRIOR_TRIALS = 10  # The weight of the wider rate in a place's own.
LEAST_WEIGHT = 0.25  # So that a prompt that never hit still gets a verdict.


class Loss(IntEnum):
    NONE = 0
    PARTIAL = 1
    FULL = 2


LOSSES = (Loss.PARTIAL, Loss.FULL)  # Each is tested as "this or worse".


class Baseline:
    """How often trials usually hit, by place and by whether the thread's last trial missed."""

    def __init__(self, trials: Sequence[Trial]) -> None:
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
        self._outcomes = Counter((trial.call.place, loss, previous) for trial, loss, previous in self.graded(trials))
        self._hit_rates: dict[tuple[Place, Loss, bool], float] = {}
        self.trials = len(trials)
        self.misses = sum(count for (_, loss, _), count in self._outcomes.items() if loss)

    def graded(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Loss, Loss]]:
        """Each trial with its loss, and the loss of the one before it in its thread."""
        last: dict[Hashable, Loss] = {}
        for trial in trials:
            loss = self._loss(trial)
            yield trial, loss, last.get(trial.thread, Loss.NONE)
            last[trial.thread] = loss

    def weight(self, trial: Trial) -> float:
        """How much of a request that should have hit the trial is. Without sessions, openers are trials too."""
        if trial.warmth is None:
            return 1
        return trial.warmth * max(1 - self.misses / (self.trials or 1), LEAST_WEIGHT)

    def hit_rate(self, place: Place, level: Loss, after_miss: bool) -> float:
        key = place, level, after_miss
        if key not in self._hit_rates:
            self._hit_rates[key] = 1 - self._miss_rate(*key)
        return self._hit_rates[key]

    def _miss_rate(self, place: Place, level: Loss, after_miss: bool) -> float:
        rate = least = LEAST_REPEAT_RATE if after_miss else LEAST_MISS_RATE
        for scope in (None, place):
            missed: Counter[bool] = Counter()
            for (where, loss, previous), count in self._outcomes.items():
                if scope in (None, where) and (previous >= level) == after_miss:
                    missed[loss >= level] += count
            # One imagined miss keeps a short baseline from looking flawless.
            rate = (missed[True] + 1 + PRIOR_TRIALS * rate) / (missed.total() + 1 + PRIOR_TRIALS)
        return max(rate, least)

    def _loss(self, trial: Trial) -> Loss:
        if not trial.call.read:
            return Loss.FULL
        share, unread = self._usual.get(trial.call.place) or self._usual.get(None) or (0, 0)
        # A shorter prefix lowers the share too, but leaves no more tokens unread.
        lost = trial.unread - unread > PARTIAL_LOSS * share * trial.offered
        return Loss.PARTIAL if lost and trial.share < (1 - PARTIAL_LOSS) * share else Loss.NONE
