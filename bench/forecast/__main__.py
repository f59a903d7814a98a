"""Backtests the forecast and the spend notice on simulated months, and on recorded traces if there are any."""

import argparse
import os
from pathlib import Path

import numpy as np

from bench.forecast.backtest import FIRST_REPORTED_SEED, KINDS, MONTH, SPIKES, forecast_scores, notice_scores, recorded
from dashboard.budgets.habit import LEAST_DAYS_TO_JUDGE


def report(name, months, days):
    print(name)
    if months := [costs for costs in months if costs[-MONTH:].any()]:
        error, plain, held = forecast_scores(months)
        errors = f"error {error:.1%}, run rate {plain:.1%}, ratio {error / plain:.2f}"
        print(f"  {len(months)} months: {errors}, held {held:.0%}")
    if days:
        ordinary, *caught = notice_scores(days)
        spikes = ", ".join(f"{share:.0%} at {size}x" for size, share in zip(SPIKES, caught, strict=True))
        print(f"  {len(days)} days: notice on {ordinary:.2%}; spikes caught {spikes}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=1_000)
    parser.add_argument("--tune", action="store_true", help="try values of DRIFT_SHARE on the tuning seeds")
    options = parser.parse_args()
    if options.tune:
        for kind, simulate in KINDS.items():
            months = [simulate(seed) for seed in range(options.months)]
            held = {share: f"{forecast_scores(months, share)[2]:.0%}" for share in (0.1, 0.15, 0.2)}
            print(f"{kind}: how often the range held, by DRIFT_SHARE: {held}")
        raise SystemExit
    for kind, simulate in KINDS.items():
        months = [simulate(FIRST_REPORTED_SEED + seed) for seed in range(options.months)]
        report(f"Simulated, {kind}", months, months)
    if samples := os.environ.get("CACHELEDGER_SAMPLES"):
        for path in sorted(Path(samples, "traces").glob("[!b]*.jsonl.gz")):  # Block traces have no dates.
            costs = recorded(path)
            so_far = [costs[:end] for end in range(len(costs) + 1)]
            name = f"{path.name}: {len(costs)} days, {np.count_nonzero(costs)} with spend"
            report(name, so_far[MONTH:], so_far[LEAST_DAYS_TO_JUDGE + 1 :])
