from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

import pytest

from dashboard.alerts import jobs
from dashboard.alerts.evidence.expected_hits import ModelledCalls
from dashboard.alerts.marks import marks_between
from dashboard.alerts.models import Alert, Judgement
from dashboard.alerts.traffic import Subject, Traffic
from dashboard.alerts.verdicts import causes
from dashboard.demo.simulator import Segment, Workload, simulate
from dashboard.diagnosis.findings.explanations import explain
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models import Event, FrozenMonth
from ingest.usage.selection import Selection
from tests.support.alerts import HIT, MISS, ago, evaluate, queued, release, run_of, webhook
from tests.support.ledger import usage

WARM = {"usage": lambda n: HIT if n else MISS}


def verdict(ledger, version="v2", prompt="support", **params):
    return ledger.get(f"releases/{prompt}/{version}", **params).json()


def test_a_version_seen_only_in_traffic_warms_up_and_is_cleared(ledger):
    events = release(count=80, new=WARM)
    evaluate(ledger, events[:110])
    assert (verdict(ledger)["verdict"], verdict(ledger)["registered"]) == ("warming", False)
    evaluate(ledger, events[110:])
    assert verdict(ledger)["verdict"] == "healthy"
    assert not Alert.objects.exists()


def test_a_version_that_stays_undecided_has_too_little_data(ledger):
    evaluate(ledger, release(ago(hours=3), count=5))
    assert verdict(ledger)["verdict"] == "insufficient_data"


def test_a_regression_comes_with_its_figures_and_cost(ledger):
    evaluate(ledger, release(count=61))
    answer = verdict(ledger)
    assert (answer["verdict"], answer["regressed_by"], answer["roll_back_to"]) == ("regressed", "cache", "v1")
    assert (answer["before"]["hit_rate"], answer["after"]["hit_rate"]) == (0.99, 0)
    # A request every two seconds, each writing 9,900 tokens at $3.75 a million that it used to read at $0.30.
    assert Decimal(answer["extra_cost_per_hour"]) == pytest.approx(1_800 * 9_900 * Decimal("3.45e-6"))


@pytest.mark.parametrize("diagnosed", ["all", "none", "the first request of the release"])
def test_a_timestamp_in_the_system_prompt_is_named_as_the_cause_however_far_diagnosis_is(ledger, diagnosed):
    segments = (Segment("tools", 2_000), Segment("system", 6_000, drift="request"))
    workload = Workload(per_hour=300).then(ago(minutes=20), version="v2", segments=segments)
    events = [call.event for call in simulate([workload], ago(minutes=50), ago(), seed=1)]
    first = [event["prompt_version"] for event in events].index("v2")
    count = {"all": len(events), "none": 0}.get(diagnosed, first + 1)
    if count:
        evaluate(ledger, events[:count], diagnose=True)
    if rest := events[count:]:
        evaluate(ledger, rest)
    answer = verdict(ledger)
    assert (answer["verdict"], answer["cause"], answer["drifting_segment"]) == ("regressed", "prefix_drift", "system")
    assert answer["pending"] is (diagnosed != "all")


def test_history_in_any_order_gets_the_same_verdict_and_sends_nothing(ledger):
    webhook()
    start = ago(days=40)
    evaluate(ledger, release(start))
    shuffled = release(start, prompt="shuffled")
    Random(1).shuffle(shuffled)
    for first in range(0, len(shuffled), 40):
        evaluate(ledger, shuffled[first : first + 40])
    assert verdict(ledger)["regressed_at"] is not None
    assert verdict(ledger, prompt="shuffled")["regressed_at"] == verdict(ledger)["regressed_at"]
    assert queued() == []


def test_a_baseline_that_arrives_late_changes_the_verdict(ledger):
    events = release()
    evaluate(ledger, events[100:])
    assert verdict(ledger)["verdict"] == "warming"
    evaluate(ledger, events[:100])
    assert verdict(ledger)["verdict"] == "regressed"


def test_each_environment_is_judged_apart(ledger):
    evaluate(ledger, release(environment="staging"), release(new=WARM, environment="production"))
    assert verdict(ledger)["verdict"] == "healthy"
    assert verdict(ledger, environment="staging")["verdict"] == "regressed"
    assert verdict(ledger, environment="qa")["verdict"] == "insufficient_data"


@pytest.mark.parametrize("labels", [{"cohort": "control"}, {"response_cache": {"kind": "exact", "result": "hit"}}])
def test_control_traffic_and_response_cache_hits_never_count(ledger, labels):
    evaluate(ledger, release(new=WARM), run_of(200, ago(minutes=30), "v2", usage=MISS, **labels))
    assert (verdict(ledger)["verdict"], verdict(ledger)["after"]["requests"]) == ("healthy", 60)
    assert not Alert.objects.exists()


@pytest.mark.parametrize("labels", [{}, {"session": lambda n: f"s{n // 20}"}])
def test_a_prompt_that_never_hit_does_not_regress(ledger, labels):
    old = run_of(40, ago(minutes=35), usage=MISS, **labels)
    evaluate(ledger, old, run_of(1_700, ago(minutes=30), "v2", every=0.5, usage=MISS, **labels))
    assert verdict(ledger)["regressed_at"] is None
    assert not Alert.objects.filter(severity="page").exists()


def test_a_failed_fix_is_compared_with_the_last_good_version(ledger):
    evaluate(ledger, release(), run_of(60, ago(minutes=25), "v3", usage=MISS))
    assert (verdict(ledger, "v3")["verdict"], verdict(ledger, "v3")["roll_back_to"]) == ("regressed", "v1")


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ({"quality": lambda n: 0.7 + n % 3 / 10}, "quality"),
        ({"quality": lambda n: 0.79 + n % 3 / 10}, None),
        ({"status": lambda n: "ok" if n % 4 else "error"}, "errors"),
        ({"status": lambda n: "ok" if n % 50 else "error"}, None),
    ],
)
def test_worse_quality_or_errors_regress_a_release_that_caches_well(ledger, new, reason):
    evaluate(ledger, release(count=150, new=new, quality=lambda n: 0.8 + n % 3 / 10))
    assert verdict(ledger)["regressed_by"] == reason


@pytest.mark.parametrize(("breaks", "expected"), [(False, "healthy"), (True, "regressed")])
def test_thousands_of_conversations_at_once_are_judged_after_they_have_all_restarted(ledger, breaks, expected):
    def crowd(count, start, version, hits):
        def block(n):
            size = 8_000 + 128 * (n * 7 % 300)
            return {"prompt_tokens": size + 200, "prompt_tokens_details": {"cached_tokens": size if hits else 0}}

        return run_of(count, start, version, every=0.01, provider="openai", model="gpt-5", usage=block)

    released = ago(minutes=20)
    evaluate(ledger, crowd(2_000, released - timedelta(seconds=20), "v1", True), crowd(1_000, released, "v2", False))
    assert verdict(ledger)["verdict"] == "warming"
    evaluate(ledger, crowd(200, released + timedelta(minutes=5), "v2", not breaks))
    assert verdict(ledger)["verdict"] == expected
    assert Alert.objects.filter(severity="page").count() == breaks


def test_a_settled_release_is_not_read_again(ledger):
    evaluate(ledger, release())
    judged_at = Judgement.objects.get(release__version="v2").judged_at
    evaluate(ledger, run_of(10, ago(minutes=5), "v2", usage=MISS))
    assert Judgement.objects.get(release__version="v2").judged_at == judged_at


def test_a_verdict_outlives_its_events(ledger):
    evaluate(ledger, release(ago(days=100)))
    FrozenMonth.objects.create(month=ago(days=130).date(), start=ago(days=130), end=ago(days=99))
    Event.objects.all().delete()
    Judgement.objects.update(stale=True)
    jobs.catch_up()
    assert verdict(ledger)["verdict"] == "regressed"


def test_an_idle_round_reads_no_events(ledger, django_assert_max_num_queries):
    evaluate(ledger, release())
    with django_assert_max_num_queries(10) as captured:
        jobs.evaluate()
    assert not any("usage_event" in query["sql"] for query in captured.captured_queries)


def test_charts_are_given_the_release_and_its_page(ledger):
    evaluate(ledger, release())
    span = FULL_ACCESS, ago(hours=1), ago() + timedelta(hours=1)
    assert [mark.label for mark in marks_between(Selection(*span))] == ["support v2 released", "support v2 regressed"]
    for name in ("app", "prompt", "team"):
        assert marks_between(Selection(*span, {name: ["another"]})) == []


def automatic(size, read):
    """Fields for a model that caches by itself and reports no writes."""
    block = {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": read}}
    return {"provider": "openai", "model": "gpt-5", "usage": block}


@pytest.mark.parametrize("read", [3, 1_024])
@pytest.mark.parametrize("reports_writes", [True, False])
@pytest.mark.parametrize(
    "labels",
    [{}, {"prefix": "a"}, {"prefix": "a", "prefix_tokens": 19_900}, {"session": "s"}, {"session": lambda n: f"s{n}"}],
)
def test_a_first_version_that_reads_almost_nothing_is_not_healthy(ledger, read, reports_writes, labels):
    counts = {"usage": usage(100, read, 19_900 - read)} if reports_writes else automatic(20_000, read)
    evaluate(ledger, run_of(120, ago(minutes=30), **counts, **labels))
    judgement = Judgement.objects.get()
    assert judgement.verdict == "warming"
    assert judgement.misses == judgement.trials > 100


@pytest.mark.parametrize(("counts", "expected"), [(usage(100, 1_024, 18_876), "warming"), (usage(20_000), "healthy")])
def test_a_release_that_changes_nothing_is_healthy_unless_its_caching_is_broken(ledger, counts, expected):
    evaluate(ledger, release(count=200, new={"usage": counts}, usage=counts, session="s", prefix_tokens=19_900))
    assert verdict(ledger)["verdict"] == expected


def test_a_first_version_that_reads_its_whole_short_prefix_is_healthy(ledger):
    evaluate(ledger, run_of(80, ago(minutes=30), **automatic(20_000, 1_024), prefix_tokens=1_100))
    assert verdict(ledger, "v1")["verdict"] == "healthy"


@pytest.mark.parametrize("labels", [{}, {"prefix": lambda n: "a", "prefix_tokens": 9_900}])
def test_the_misses_during_a_slow_first_write_are_a_cold_start_for_verdict_and_diagnosis_alike(ledger, labels):
    new = {"usage": lambda n: HIT if n >= 16 else MISS, "every": 0.5} | ({"prefix": "b"} if labels else {})
    evaluate(ledger, release(count=120, new=new, **labels), diagnose=True)
    answer = verdict(ledger)
    assert (answer["verdict"], answer["cause"]) == ("healthy", "concurrent_cold_start")
    assert answer["environments"][0]["misses"] == 0


def test_a_break_whose_sessions_return_only_in_the_new_version_is_caught_live_and_imported(ledger):
    def events(prompt):
        new = {"usage": MISS, "session": lambda n: f"returning {n % 5}"}
        return release(start, count=200, new=new, prompt=prompt, environment=prompt, session=lambda n: f"once {n}")

    start = ago(minutes=30)
    live = events("live")
    for first in range(100, 140, 4):
        evaluate(ledger, live[: first + 4])
    evaluate(ledger, live, events("imported"))
    assert verdict(ledger, prompt="imported")["verdict"] == "regressed"
    assert verdict(ledger, prompt="live")["regressed_at"] == verdict(ledger, prompt="imported")["regressed_at"]


def other_prompt(start, broken, **fields):
    """A prompt with no release, at a third of the rate."""
    fields = {"prompt": "search", "every": 6} | fields
    return run_of(60, start - timedelta(seconds=360), **fields) + run_of(40, start, usage=broken, **fields)


@pytest.mark.parametrize("arrives_late", [False, True])
def test_a_gateway_fault_that_hits_other_prompts_too_is_not_blamed_on_the_release(ledger, arrives_late):
    start = ago(minutes=30)
    events = release(start)
    if arrives_late:
        evaluate(ledger, events)
    evaluate(ledger, events, other_prompt(start, MISS))
    answer = verdict(ledger)
    assert (answer["verdict"], answer["regressed_at"]) == ("warming", None)
    assert answer["summary"].endswith("Suspect the gateway or the provider.")
    assert set(Alert.objects.open().filter(severity="page").values_list("kind", flat=True)) == {"hit_rate_drop"}


@pytest.mark.parametrize(
    "other",
    [
        lambda start: other_prompt(start, HIT),
        lambda start: other_prompt(start, MISS, environment="staging"),
        lambda start: release(start, prompt="search"),
    ],
    ids=["is well", "is in another environment", "was broken by the same deployment"],
)
def test_a_release_is_still_blamed_if_the_other_prompt(ledger, other):
    start = ago(minutes=30)
    evaluate(ledger, release(start), other(start))
    assert verdict(ledger)["verdict"] == "regressed"


@pytest.mark.parametrize(("earlier_calls", "expected"), [(0, "regressed"), (19, "regressed"), (21, "warming")])
def test_another_prompt_shows_a_shared_fault_only_if_it_has_a_baseline(ledger, earlier_calls, expected):
    start = ago(minutes=30)
    evaluate(ledger, release(start), other_prompt(start, MISS)[60 - earlier_calls :])
    assert verdict(ledger)["verdict"] == expected


def test_a_release_is_cleared_once_a_shared_fault_is_over(ledger):
    start = ago(minutes=30)
    events = release(start, count=160, new={"usage": lambda n: MISS if n < 60 else HIT})
    evaluate(ledger, events, other_prompt(start, lambda n: MISS if n < 20 else HIT))
    assert verdict(ledger)["verdict"] == "healthy"


def test_a_release_that_drifts_is_blamed_even_during_a_gateway_fault(ledger):
    start = ago(minutes=30)
    evaluate(ledger, release(start, new={"usage": MISS, "prefix": lambda n: f"p{n}"}), other_prompt(start, MISS))
    assert verdict(ledger)["verdict"] == "regressed"


def test_verdicts_and_diagnosis_get_the_same_results_from_the_same_events(ledger):
    drifting = (Segment("tools", 2_000), Segment("system", 6_000, drift="request", drift_share=0.2))
    workload = Workload(per_hour=40, turns=4, evictions=0.05, regions={"us": 3, "eu": 1}, cache_by="tenant_group")
    start, end = datetime(2026, 12, 1, 9, tzinfo=UTC), datetime(2026, 12, 1, 12, tzinfo=UTC)
    workload = workload.then(start + timedelta(hours=1), version="v2", segments=drifting, ttl="1h")
    evaluate(ledger, [call.event for call in simulate([workload], start, end, seed=1)], diagnose=True)
    results = ModelledCalls(Traffic(Subject("", "support", workload.app)).first(5_000, start, end)).results
    missed = zip(results.cause[results.cause > 0].tolist(), results.missed[results.cause > 0].tolist(), strict=True)
    diagnosed = [(miss.cause, miss.tokens) for miss in explain(Event.objects.all()).values()]
    assert sorted(missed) == sorted(diagnosed)
    assert len({cause for cause, _ in diagnosed}) >= 5


def test_the_release_states_the_same_cost_per_hour_as_its_page_to_on_call(ledger, signed_in):
    evaluate(ledger, release(count=20))
    [alert] = ledger.get("alerts", kind="release_regressed").json()["results"]
    answer = ledger.get("releases/support/v2").json()
    assert answer["extra_cost_per_hour"] == alert["cost_per_hour"]
    assert f"${float(alert['cost_per_hour']):.2f}" in signed_in().get(answer["page"]).text


def drifting_release():
    return release(ago(minutes=55), prefix="a", new={"usage": MISS, "prefix": lambda n: f"drifted {n}"})


def test_a_straggler_long_after_the_rollback_does_not_hide_the_cause_before_diagnosis(ledger, monkeypatch):
    monkeypatch.setattr(causes, "RECENT_CALLS", 200)
    rolled_back = run_of(250, ago(minutes=50), prefix="a")
    evaluate(ledger, drifting_release(), rolled_back, run_of(1, ago(minutes=30), "v2", usage=MISS, prefix="z"))
    assert (verdict(ledger)["cause"], verdict(ledger)["pending"]) == ("prefix_drift", True)
    evaluate(ledger, diagnose=True)
    assert verdict(ledger)["cause"] == "prefix_drift"


@pytest.mark.parametrize("is_imported", [False, True])
def test_misses_after_a_fix_under_the_same_name_are_not_taken_for_the_cause(ledger, monkeypatch, is_imported):
    monkeypatch.setattr(causes, "RECENT_CALLS", 200)
    ledger.send(drifting_release())
    if not is_imported:
        evaluate(ledger)
    evaluate(ledger, run_of(250, ago(minutes=52), "v2", prefix="b", usage=lambda n: HIT if n else MISS))
    evaluate(ledger, run_of(4, ago(minutes=30), "v2", every=400, prefix="b", usage=MISS))
    assert (verdict(ledger)["cause"], verdict(ledger)["pending"]) == ("prefix_drift", True)
    evaluate(ledger, diagnose=True)
    assert verdict(ledger)["cause"] == "prefix_drift"


def test_a_warm_up_miss_is_not_given_as_the_cause_of_a_regression(ledger):
    half_read = usage(input=5_000, read=5_000, output=100)
    evaluate(ledger, release(new={"usage": lambda n: half_read if n else MISS}), diagnose=True)
    answer = verdict(ledger)
    assert (answer["verdict"], answer["cause"], answer["pending"]) == ("regressed", None, False)
