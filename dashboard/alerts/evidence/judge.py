"""Decides whether a version is healthy or has regressed, by comparing it with the versions before it."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct

from dashboard.alerts.evidence.baseline import Baseline
from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.expected_hits import ExpectedHit, ModelledCalls
from dashboard.alerts.evidence.outcomes import OUTCOMES, worsened_at
from dashboard.alerts.evidence.sequential import RELEASE_HEAD_START, MissTest, run_miss_test
from dashboard.cache.causes import Cause

BASELINE_CALLS = 2_000
WATCHED_CALLS = 3_000  # For errors and quality.
WATCHED_HITS = 400  # A break that begins after this many requests that should have hit is not the release's doing.
FAULT_SECONDS = 120  # Quieter prompts get this much longer to show that they share a fault.

# Gives the calls of each other prompt, from some time before a first moment until a second one.
OtherPrompts = Callable[[float, float], Iterable[Sequence[Call]]]


class Decision(Struct):
    test: MissTest
    baseline_requests: int
    baseline_misses: int
    regressed_at: float | None = None
    reason: str = ""  # cache, errors or quality.
    shared: bool = False  # The cache broke, but the gateway or the provider is to blame.
    complete: bool = False  # Later requests cannot change it.


def judge(
    calls: Sequence[Call],
    version: str,
    regressed: Collection[str] = (),
    crowded: bool = False,
    other_prompts: OtherPrompts = lambda since, until: (),
) -> Decision:
    """Judge a version on a prompt's calls, given in time order. Versions that `regressed` set no standard."""
    own = [call for call in calls if call.version == version]
    start = own[0].at if own else float("inf")

    def is_standard(call: Call) -> bool:
        return call.version != version and call.version not in regressed

    model = ModelledCalls(calls)
    usual = model.where(lambda call: call.at < start and is_standard(call))
    expected = model.expectations(usual, model.where(lambda call: call.version == version), crowded)
    hits = model.expected_hits(expected, usual)
    older = [hit for hit in hits if is_standard(hit.call)]
    own_hits = [hit for hit in hits if hit.call.version == version]
    baseline_hits = [hit for hit in older if hit.call.at < start]
    decision = _judge_caching(baseline_hits, own_hits)

    test = decision.test
    if test.broken_since is not None and test.broken_at is not None and not decision.shared:
        span = test.broken_since, test.broken_at
        decision.shared = _broke_meanwhile(older, *span, start) or (
            not _is_mostly_drift(own_hits, *span) and _other_prompts_broke(other_prompts, *span)
        )
    if decision.shared and test.healthy_at is None:
        test.healthy_at = _healthy_after_fault(Baseline(baseline_hits), own_hits)
    before = [call for call in calls if call.at < start and is_standard(call)]
    faults = [(worsened_at(outcome, before, own[:WATCHED_CALLS]), outcome.name) for outcome in OUTCOMES]
    faults.append((None if decision.shared else test.broken_at, "cache"))
    decision.regressed_at, decision.reason = min(
        ((at, reason) for at, reason in faults if at is not None), default=(None, "")
    )
    watched = len(own) >= WATCHED_CALLS and (test.weight >= WATCHED_HITS or decision.shared)
    decision.complete = watched or decision.regressed_at is not None
    return decision


def _judge_caching(before: Sequence[ExpectedHit], own: Sequence[ExpectedHit]) -> Decision:
    """A release is never blamed for provider misses. But many of them keep it from being called healthy."""

    def run(earlier: Sequence[ExpectedHit], later: Sequence[ExpectedHit], apps_own: bool) -> Decision:
        baseline = Baseline(earlier)
        test = run_miss_test(baseline, later, RELEASE_HEAD_START, WATCHED_HITS, apps_own)
        return Decision(test, baseline.requests, baseline.misses)

    earlier, later = ([hit for hit in hits if not hit.is_provider_miss] for hits in (before, own))
    of_the_app = run(earlier, later, apps_own=True)
    if len(later) == len(own) or of_the_app.test.broken_at is not None:
        return of_the_app
    overall = run(before, own, apps_own=False)
    overall.shared = overall.test.broken_at is not None
    cleared_at, first_miss = of_the_app.test.healthy_at, next(hit.call.at for hit in own if hit.is_provider_miss)
    if cleared_at is None or cleared_at < first_miss:
        overall.test.healthy_at = cleared_at
    elif overall.test.healthy_at is not None:
        overall.test.healthy_at = max(overall.test.healthy_at, cleared_at)
    overall.test.weight = of_the_app.test.weight
    return overall


def _healthy_after_fault(baseline: Baseline, hits: Sequence[ExpectedHit]) -> float | None:
    """While a shared fault lasts, the test starts again after each break. So the release can be cleared afterwards."""
    while True:
        test = run_miss_test(baseline, hits, RELEASE_HEAD_START, WATCHED_HITS)
        if test.healthy_at is not None or test.broken_at is None:
            return test.healthy_at
        hits = hits[bisect_right(hits, test.broken_at, key=attrgetter("call.at")) :]


def _is_mostly_drift(hits: Sequence[ExpectedHit], since: float, until: float) -> bool:
    """Drift is the app's own doing, whatever else went wrong at the time."""
    causes = [hit.cause for hit in hits if hit.shortfall and since <= hit.call.at <= until]
    return 2 * causes.count(Cause.PREFIX_DRIFT) > len(causes)


def _other_prompts_broke(other_prompts: OtherPrompts, since: float, until: float) -> bool:
    return any(
        _prompt_broke(calls, since, until + FAULT_SECONDS) for calls in other_prompts(since, until + FAULT_SECONDS)
    )


def _prompt_broke(calls: Sequence[Call], since: float, until: float) -> bool:
    """Only versions that were already running count, since one deployment may break several prompts."""
    running = {call.version for call in calls if call.at < since - FAULT_SECONDS} or {calls[0].version}
    if not any(call.at >= since and call.version in running for call in calls):
        return False
    model = ModelledCalls(calls)
    usual = model.where(lambda call: call.at < since)
    hits = [hit for hit in model.expected_hits(model.expectations(usual), usual) if hit.call.version in running]
    return _broke_meanwhile(hits, since, until, since) and not _is_mostly_drift(hits, since, until)


def _broke_meanwhile(hits: Sequence[ExpectedHit], since: float, until: float, baseline_ends: float) -> bool:
    """Whether requests that the release did not touch missed too, which points at the gateway or the provider."""
    baseline = Baseline([hit for hit in hits if hit.call.at < baseline_ends])
    meanwhile = [hit for hit in hits if since <= hit.call.at <= until]
    return run_miss_test(baseline, meanwhile, RELEASE_HEAD_START).broken_at is not None
