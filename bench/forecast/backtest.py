"""Simulated and recorded daily costs, and how the forecast and the spend notice fare on them."""

import gzip
import json
from collections import Counter
from datetime import date
from functools import partial

import numpy as np

from dashboard.budgets.habit import DRIFT_SHARE, HISTORY_DAYS, habit_of

MONTH, DAY_OF_FORECAST = 30, 10
FIRST_REPORTED_SEED = 1_000_000  # Lower ones are for tuning.
SPIKES = (2, 3, 5)
# Typical prices, as multiples of the input price. OpenAI's input count includes what was read.
PRICES = {
    "input_tokens": 1,
    "cache_read_input_tokens": 0.1,
    "cache_creation_input_tokens": 1.25,
    "cached_input_tokens": -0.9,
    "output_tokens": 5,
}


def simulated(seed, days_between_steps):
    """The daily costs of a history, and then of a month."""
    random, days = np.random.default_rng(seed), np.arange(HISTORY_DAYS + MONTH)
    week = np.append(np.ones(5), [random.uniform(0.2, 1)] * 2) * random.lognormal(0, 0.05, 7)
    growth = random.uniform(0.9, 1.4) ** (days / MONTH)
    sizes = random.choice([-1, 1], len(days)) * random.uniform(0.15, 0.5, len(days))
    steps = np.exp(np.cumsum(sizes * (random.random(len(days)) < 1 / days_between_steps)))
    noise = random.lognormal(0, random.uniform(0.03, 0.15), len(days))
    return 100 * week[(days + random.integers(7)) % 7] * growth * steps * noise


def in_bursts(seed):
    """The same for a few people's agents: runs of busy and idle days, at a level that wanders."""
    random, days = np.random.default_rng(seed), HISTORY_DAYS + MONTH
    runs = np.cumsum(random.random(days) > random.uniform(0.6, 0.95))
    is_busy = np.append(True, random.random(days) < random.uniform(0.25, 0.9))[runs]
    level = np.exp(np.cumsum(random.normal(0, random.uniform(0.03, 0.12), days)))
    return 100 * is_busy * level * random.lognormal(0, random.uniform(0.4, 1.1), days)


KINDS = {
    "no steps": partial(simulated, days_between_steps=np.inf),
    "a step every 90 days": partial(simulated, days_between_steps=90),
    "a step every 30 days": partial(simulated, days_between_steps=30),
    "in bursts": in_bursts,
}


def recorded(path):
    costs = Counter()
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            day = date.fromisoformat(row["ts"][:10]).toordinal()
            costs[day] += sum(price * (row["usage"].get(name) or 0) for name, price in PRICES.items())
    return np.array([costs[day] for day in range(min(costs), max(costs) + 1)], dtype=float)


def forecast_scores(histories, drift_share=DRIFT_SHARE):
    """Each ends with its month. Gives the forecast's and the run rate's error, and how often the range held."""
    scores = []
    for costs in histories:
        known, actual = costs[: DAY_OF_FORECAST - MONTH], costs[-MONTH:].sum()
        if actual and (habit := habit_of(known)):
            spent = known[-DAY_OF_FORECAST:].sum()
            outlook = habit.outlook(MONTH - DAY_OF_FORECAST, drift_share=drift_share)
            expected, low, high = (spent + path[-1] for path in outlook)
            run_rate = spent * MONTH / DAY_OF_FORECAST
            scores.append((abs(expected / actual - 1), abs(run_rate / actual - 1), low <= actual <= high))
    return np.mean(scores, axis=0)


def notice_scores(histories):
    """How often the last day gets a notice: as it is, and multiplied by each spike."""
    habits = [(habit, costs[-1]) for costs in histories if (habit := habit_of(costs[:-1]))]
    return np.mean([[habit.is_far_above(cost * size) for size in (1, *SPIKES)] for habit, cost in habits], axis=0)
