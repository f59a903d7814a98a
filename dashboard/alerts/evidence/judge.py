"""From requests to a decision on one version, against the versions before it."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from dashboard.alerts.evidence.baseline import Baseline
from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.misses import RELEASE_HEAD_START, MissTest, run_miss_test
from dashboard.alerts.evidence.outcomes import OUTCOMES, worsened_at
from dashboard.alerts.evidence.trials import Trial, crowd_trials, find_trials

BASELINE_CALLS = 2_000
WATCHED_CALLS = 3_000  # For errors and quality.
WATCHED_TRIALS = 400  # A break that begins later is not the release's doing.


class Decision(Struct):
    test: MissTest
    baseline_trials: int
    baseline_misses: int
    regressed_at: float | None = None
    reason: str = ""  # cache, errors or quality.
    shared: bool = False  # The cache broke, but for the older versions as well.
    complete: bool = False  # Later requests cannot change it.


def judge(calls: Sequence[Call], version: str, regressed: Collection[str] = (), crowded: bool = False) -> Decision:
    """Judge a version on a prompt's calls, given in time order. Versions that `regressed` set no standard."""
    own = [call for call in calls if call.version == version]
    start = own[0].at if own else float("inf")

    def is_standard(call: Call) -> bool:
        return call.version != version and call.version not in regressed

    before = [call for call in calls if call.at < start and is_standard(call)]
    trials = crowd_trials(calls) if crowded else find_trials(calls, before, version)
    older = [trial for trial in trials if is_standard(trial.call)]
    baseline = Baseline([trial for trial in older if trial.call.at < start])
    own_trials = [trial for trial in trials if trial.call.version == version]
    test = run_miss_test(baseline, own_trials, RELEASE_HEAD_START, WATCHED_TRIALS)
    decision = Decision(test, baseline.trials, baseline.misses)

    faults = [(worsened_at(outcome, before, own[:WATCHED_CALLS]), outcome.name) for outcome in OUTCOMES]
    if test.broken_at is not None:
        decision.shared = _also_broken(baseline, older, test)
        faults.append((None if decision.shared else test.broken_at, "cache"))
    decision.regressed_at, decision.reason = min(
        ((at, reason) for at, reason in faults if at is not None), default=(None, "")
    )
    watched = len(own) >= WATCHED_CALLS and (test.weight >= WATCHED_TRIALS or decision.shared)
    decision.complete = watched or decision.regressed_at is not None
    return decision


def _also_broken(baseline: Baseline, older: Sequence[Trial], test: MissTest) -> bool:
    """Whether the older versions missed over the same moments, which points at the gateway or the provider."""
    meanwhile = [trial for trial in older if (test.broken_since or 0) <= trial.call.at <= (test.broken_at or 0)]
    return run_miss_test(baseline, meanwhile, RELEASE_HEAD_START).broken_at is not None
