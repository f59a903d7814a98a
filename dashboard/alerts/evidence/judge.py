"""From requests to a decision: on one version against the versions before it, or on a change within a version."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from dashboard.alerts.evidence.calls import Call, hit_rate
from dashboard.alerts.evidence.misses import BASELINE_TRIALS, Baseline, MissTest, run_miss_test
from dashboard.alerts.evidence.outcomes import OUTCOMES, worsened_at
from dashboard.alerts.evidence.trials import Trial, crowd_trials, find_trials

BASELINE_CALLS = 2_000
WATCHED_CALLS = 3_000  # For errors and quality.
WATCHED_TRIALS = 400  # A break that begins later is not the release's doing.
LEAST_DROP = 0.1
DROP_TRIALS = 30  # The fewest trials since a drop began that can confirm it.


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

    trials = crowd_trials(calls) if crowded else find_trials(calls, version)
    older = [trial for trial in trials if is_standard(trial.call)]
    baseline = Baseline([trial for trial in older if trial.call.at < start])
    watched_trials = [trial for trial in trials if trial.call.version == version][:WATCHED_TRIALS]
    test = run_miss_test(baseline, watched_trials, start)
    decision = Decision(test, baseline.trials, baseline.misses)

    before = [call for call in calls if call.at < start and is_standard(call)]
    faults = [(worsened_at(outcome, before, own[:WATCHED_CALLS]), outcome.name) for outcome in OUTCOMES]
    if test.broken_at is not None:
        decision.shared = _also_broken(baseline, older, test)
        faults.append((None if decision.shared else test.broken_at, "cache"))
    decision.regressed_at, decision.reason = min(
        ((at, reason) for at, reason in faults if at is not None), default=(None, "")
    )
    watched = len(own) >= WATCHED_CALLS and (test.trials >= WATCHED_TRIALS or decision.shared)
    decision.complete = watched or decision.regressed_at is not None
    return decision


def _also_broken(baseline: Baseline, older: Sequence[Trial], test: MissTest) -> bool:
    """Whether the older versions missed over the same moments, which points at the gateway or the provider."""
    meanwhile = [trial for trial in older if (test.broken_since or 0) <= trial.call.at <= (test.broken_at or 0)]
    return run_miss_test(baseline, meanwhile).broken_at is not None


class Drop(Struct):
    began_at: float
    decided_at: float
    hit_rate_before: float


def find_drop(calls: Sequence[Call], least: float = LEAST_DROP, crowded: bool = False) -> Drop | None:
    """A break that is still going on at the end of these calls, and has cost at least this much hit rate."""
    trials = crowd_trials(calls) if crowded else find_trials(calls)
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
