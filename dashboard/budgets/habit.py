"""What a day usually costs: a weekly cycle on a level that grows and sometimes steps. These are estimates, so floats.

bench/forecast/README.md explains the method and measures it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

HISTORY_DAYS = 56
LEAST_DAYS, LEAST_DAYS_TO_JUDGE = 3, 14
SPIKE = 1.5  # Times the median of the days around it.
MOST_STEPS, STEP_EVIDENCE = 3, 12  # A step must explain this many times a day's variance.
USUAL_GROWTH = 0.005  # A day. Faster growth needs more evidence.
# Changes that are yet to come add to the relative variance with each day ahead: a little for any spend, and a share of
# the variance of its own changes from week to week. A larger change, such as a launch, is not expected to come again.
LEAST_DRIFT, DRIFT_SHARE, LARGEST_CHANGE = 0.01**2, 0.15, 0.5
# How far a typical day is from the same weekday a week before, where the cycle begins to fail and where it is useless.
REGULAR, IRREGULAR = 0.25, 0.5
HALF_LIFE_DAYS = 4  # Of a day's weight in the recent rate.
RANGE_DEVIATIONS = 1.2816  # 80% of a normal distribution lies within this many standard deviations.
UNUSUAL_RATIO, UNUSUAL_DEVIATIONS = 1.5, 4


class Outlook(NamedTuple):
    """The spend from now until the end of each day, with its 80% range."""

    expected: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Habit:
    """Day 0 is the one after the history. As far as the spend is irregular, its recent rate replaces the cycle."""

    costs: Floats
    weekdays: Floats  # Each day's share of an average day, from day 0.
    trend: Floats  # The level on day 0, and its daily growth.
    trend_covariance: Floats
    variance: float  # Of an average day without a spike.
    spikes: Floats  # What each past day cost in a spike. They are expected to go on at their average.
    irregularity: float  # From 0 to 1.

    @property
    def days(self) -> int:
        return len(self.costs)

    @property
    def usual(self) -> float:
        """The cost of day 0."""
        return float(self._daily(np.arange(1))[0])

    def is_far_above(self, cost: float, ratio: float = UNUSUAL_RATIO) -> bool:
        """The largest past spike is left out, so that one bad day does not hide the next."""
        regular = self.variance * self.weekdays[0] + np.mean(np.sort(self.spikes)[:-1] ** 2)
        variance = self._blend(regular, np.sort(self.costs)[:-1].var())
        limit = max(ratio * self.usual, self.usual + UNUSUAL_DEVIATIONS * float(np.sqrt(variance)))
        return self.days >= LEAST_DAYS_TO_JUDGE and cost > limit

    def outlook(self, days: int, left_of_today: float = 1, drift_share: float = DRIFT_SHARE) -> Outlook:
        ahead = np.arange(days)
        shares = np.where(ahead == 0, left_of_today, 1.0)
        weights, span = shares * self.weekdays[ahead % 7], shares.cumsum()
        expected = (shares * self._daily(ahead)).cumsum()
        exposure = np.column_stack([weights, weights * ahead]).cumsum(axis=0)
        regular = (
            self.variance * exposure[:, 0]
            + np.maximum((exposure @ self.trend_covariance * exposure).sum(axis=1), 0)
            + self.spikes.var() * span * (1 + span / self.days)
        )
        irregular = self.costs.var() * span * (1 + span / HALF_LIFE_DAYS)
        drift = LEAST_DRIFT + drift_share * _variance_of_weekly_changes(self.costs - self.spikes)
        # A short history hides part of the cycle.
        variance = self._blend(regular, irregular) + expected**2 * (drift * span + 1 / self.days**2)
        # The range is log-normal, since spend to come cannot be negative.
        spread = np.sqrt(np.log1p(np.divide(variance, expected**2, out=np.zeros(days), where=expected > 0)))
        median, margin = expected * np.exp(-(spread**2) / 2), np.exp(RANGE_DEVIATIONS * spread)
        # After idle days a burst can be many times what is expected, which a log-normal range cannot show.
        high = self._blend(median * margin, expected + RANGE_DEVIATIONS * np.sqrt(variance))
        if_stepped = expected + self._blend(self.spikes[-1], 0) * span  # Yesterday's spike may be the start of a step.
        return Outlook(expected, median / margin, np.maximum(high, if_stepped))

    def _daily(self, ahead: NDArray[np.int_]) -> Floats:
        regular = self.weekdays[ahead % 7] * np.maximum(self.trend[0] + self.trend[1] * ahead, 0) + self.spikes.mean()
        recent = np.average(self.costs, weights=2 ** (np.arange(self.days) / HALF_LIFE_DAYS))
        return self._blend(regular, recent)

    def _blend(self, regular: Floats | float, irregular: Floats | float) -> Floats:
        return np.add(regular, self.irregularity * (irregular - regular))


def habit_of(daily_costs: Sequence[float] | Floats) -> Habit | None:
    """Takes whole days, oldest first. Days before the first spend do not count. With too few, there is no habit."""
    given = np.asarray(daily_costs, dtype=float)[-HISTORY_DAYS:]
    costs = np.trim_zeros(given, "f")
    if LEAST_DAYS < len(costs) < len(given):
        costs = costs[1:]  # Spend began part of the way through it.
    if len(costs) < LEAST_DAYS:
        return None
    days = np.arange(-len(costs), 0)
    weekdays = _weekdays(costs, days)
    shares = weekdays[days % 7]
    active = shares > 0
    levels = _without_spikes(costs[active] / shares[active])
    spikes = costs.copy()
    spikes[active] -= levels * shares[active]
    line = _fit(days[active], levels, np.sqrt(shares[active]))
    return Habit(costs, weekdays, *line, np.maximum(spikes, 0), _irregularity(costs))


def _weekly_changes(amounts: Floats) -> Floats:
    """From each amount to that of a week later, as a share of their mean. Two zeros are left out."""
    before, after = amounts[:-7], amounts[7:]
    spent = before + after > 0
    return 2 * (after - before)[spent] / (after + before)[spent]


def _irregularity(costs: Floats) -> float:
    """The median ignores a spike or a step."""
    changes = np.abs(_weekly_changes(costs))
    return float(np.interp(np.median(changes), (REGULAR, IRREGULAR), (0, 1))) if len(changes) else 0


def _variance_of_weekly_changes(costs: Floats) -> float:
    changes = _weekly_changes(np.convolve(costs, np.ones(7), "valid"))
    return float(changes.clip(-LARGEST_CHANGE, LARGEST_CHANGE).var()) if len(changes) else 0


def _weekdays(costs: Floats, days: NDArray[np.int_]) -> Floats:
    if len(costs) < 7:
        return np.ones(7)
    week_around = np.pad(sliding_window_view(costs, 7).mean(axis=1), 3, "edge")
    ratios = np.divide(costs, week_around, out=np.ones(len(costs)), where=week_around > 0)
    medians = np.array([np.median(ratios[days % 7 == weekday]) for weekday in range(7)])
    # If typical days do not add up to a week, the spend comes in bursts and has no cycle.
    return medians / medians.mean() if medians.sum() >= 6 else np.ones(7)


def _without_spikes(levels: Floats) -> Floats:
    around = np.median(sliding_window_view(np.pad(levels, 2, "reflect"), 5), axis=1)
    return np.where(levels > SPIKE * around, around, levels)


def _fit(days: NDArray[np.int_], levels: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
    """A line with steps, by weighted least squares. Gives the trend, its covariance and a day's variance."""
    noise = np.abs(np.diff(levels)).sum() / len(levels) / (levels.mean() or 1)
    # One more row pulls the growth towards zero, the harder the noisier the days are.
    line = np.vstack([np.column_stack([weights, weights * days]), [0, noise / USUAL_GROWTH]])
    target = np.append(weights * levels, 0)
    # A step shifts the days before it, so that the line itself is today's. It needs two days on each side.
    steps = np.vstack([weights[:, None] * (days[:, None] < days[2:-1]), np.zeros(len(days[2:-1]))])
    while True:
        solver = np.linalg.pinv(line)
        errors = target - line @ (solver @ target)
        freedom = max(len(levels) - line.shape[1], 1)
        unexplained = steps - line @ (solver @ steps)
        gains = (errors @ unexplained) ** 2 / ((unexplained**2).sum(axis=0) + 1e-9)
        best = gains.max(initial=0)
        if line.shape[1] == 2 + MOST_STEPS or not best or best <= STEP_EVIDENCE * (errors @ errors - best) / freedom:
            variance = float(errors @ errors / freedom)
            return (solver @ target)[:2], variance * (solver @ solver.T)[:2, :2], variance
        line = np.column_stack([line, steps[:, gains.argmax()]])
