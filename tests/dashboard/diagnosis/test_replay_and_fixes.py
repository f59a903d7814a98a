from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from bench.misses import checks
from dashboard.demo.simulator import Segment, Workload, simulate
from dashboard.diagnosis.findings.fixes import advise
from dashboard.diagnosis.findings.prefixes import busiest_prefixes
from tests.support.diagnosis import ALL, SIZE, START, call, cold, diagnose, hit, turn
from tests.support.ledger import trace_events

HALF_HOURLY = [cold(n * 1_800) for n in range(48)]


def replay(ledger, events):
    diagnose(ledger, events)
    answer = ledger.get("ttl-replay").json()
    return answer, {option["ttl"]: option["cost"] for option in answer["options"]}


def traffic(workload, hours=6):
    return [call.event for call in simulate([workload], START, START + timedelta(hours=hours))]


def test_each_option_is_priced_from_the_same_requests(ledger):
    answer, options = replay(ledger, [cold(n * 1_800, input=0) for n in range(3)])
    assert (answer["observed_cost"], answer["replayed_cost"]) == ("0.1125", "0.1125")
    # Keep-warm: one write and two reads, six pings in each gap and twelve after the last request.
    assert options == {"off": "0.09", "5m": "0.1125", "1h": "0.066", "keep_warm": "0.1155"}


def test_a_miss_inside_the_ttl_stays_a_miss_and_is_shown_apart(ledger):
    answer, options = replay(ledger, [cold(0, input=0), cold(60, input=0), hit(120, input=0)])
    assert (answer["misses_inside_ttl"], answer["misses_inside_ttl_cost"]) == (1, "0.0345")
    assert options["1h"] == "0.123"


def test_no_ttl_rescues_the_history_of_a_request_that_missed_a_live_prefix(ledger):
    ours = [call(seconds, write=SIZE + 5_000, input=0, session="ours") for seconds in (0, 560)]
    answer, options = replay(ledger, [*ours, hit(280, input=0, session="theirs")])
    assert (answer["misses_inside_ttl"], options["1h"]) == (1, "0.183")


def test_a_prefix_that_was_warm_before_the_first_event_is_not_written_again(ledger):
    answer, options = replay(ledger, [hit(0, input=0), hit(2, input=0), hit(100, input=0)])
    assert answer["observed_cost"] == answer["replayed_cost"] == options["1h"] == "0.009"


def test_turning_caching_on_pays_for_a_conversations_first_write(ledger):
    _, options = replay(ledger, [turn(60 * n, 0, 0, input=5_000 + 1_000 * n) for n in range(3)])
    assert (options["off"], options["5m"]) == ("0.054", "0.02955")  # 7,000 tokens written and 11,000 read.


def test_no_option_changes_a_conversation_below_the_minimum(ledger):
    _, options = replay(ledger, [turn(60 * n, 0, 0, input=500 + 100 * n) for n in range(3)])
    assert set(options.values()) == {"0.0054"}


def test_a_hit_that_timing_rules_out_stays_a_hit_and_is_counted(ledger):
    answer, _ = replay(ledger, [cold(0, input=0), hit(900, input=0)])
    assert (answer["observed_cost"], answer["replayed_cost"], answer["hits_after_ttl"]) == ("0.0405", "0.0405", 1)


def test_only_ttls_that_the_provider_sells_are_offered(ledger):
    _, options = replay(
        ledger, [call(0, provider="google", model="gemini-2.5-flash", tokens={"input": SIZE, "cache_read": 0})]
    )
    assert list(options) == ["off"]


def test_nothing_is_replayed_without_a_price(ledger):
    answer, options = replay(ledger, [cold(0, provider="in-house", model="own")])
    assert (answer["observed_cost"], answer["unpriced_requests"], options) == (None, 1, {})


@pytest.mark.parametrize("trace", ["anthropic-pi", "anthropic-entire-git-sync"])
def test_the_model_reproduces_the_cost_of_a_recorded_trace(ledger, samples, trace):
    answer, _ = replay(ledger, trace_events(samples, trace))
    assert abs(Decimal(answer["replayed_cost"]) / Decimal(answer["observed_cost"]) - 1) < 0.05
    assert answer["hits_after_ttl"] < 0.02 * answer["requests"]
    if trace == "anthropic-pi":
        assert answer["misses_inside_ttl"] == 45


def test_causes_agree_with_the_simulator(db):
    assert checks.share_right(checks.confusion(seed=11, count=12)) >= 0.98


def test_replay_predicts_the_simulators_rerun(db):
    errors = [abs(each.error) for each in checks.replay_errors(seed=11, count=4)]
    assert len(errors) == 12
    assert max(errors) < 0.03


@pytest.mark.parametrize("seed", [11, 12])
def test_each_kind_of_fix_saves_what_it_promised(db, seed):
    outcomes = list(checks.fix_errors(seed, count=6))
    assert {each.name for each in outcomes} == {
        "change_ttl",
        "stable_prefix",
        "warm_up",
        "padded",
        "turn_on",
        "turn_off",
    }
    assert max(abs(each.error) for each in outcomes) < 0.1


def test_overlapping_fixes_are_alternatives(ledger):
    diagnose(ledger, HALF_HOURLY)
    (fix,) = advise(ALL).fixes
    assert [each.action for each in (fix, *fix.alternatives)] == ["Change the TTL from 5m to 1h", "Turn caching off"]
    assert fix.per_month == pytest.approx(Decimal("1.599") * 30, rel=Decimal("0.001"))


def test_the_api_lists_a_fix_for_every_prompt_with_the_largest_saving_first(ledger):
    diagnose(
        ledger, [cold(n * 1_800, prompt=f"p{p}", prefix=f"{p}") for p in range(4) for n in range(0, 48, 1 + 3 * p)]
    )
    answer = ledger.get("fixes").json()
    assert (answer["pending"], [it["prompt"] for it in answer["results"]]) == (False, ["p0", "p1", "p2", "p3"])
    first = answer["results"][0]
    assert (first["prompt_version"], first["fix"], first["kind"]) == (
        "v1",
        "Change the TTL from 5m to 1h",
        "change_ttl",
    )
    assert Decimal(first["monthly_saving"]) == pytest.approx(Decimal("1.599") * 30, rel=Decimal("0.001"))
    assert ledger.get("fixes", promt="p0").status_code == 400


def test_a_month_is_estimated_from_whole_days_of_a_daily_rhythm(ledger):
    office_hours = [cold(day * 86_400 + 3 * 3_600 + n * 600) for day in range(2) for n in range(24)]
    nights = [cold(day * 86_400 + hours * 3_600) for day in range(2) for hours in range(-1, 23, 2)]
    diagnose(ledger, [event for event in office_hours + nights if event["timestamp"] < "2026-12-02T16"])
    (fix,) = advise(ALL).fixes
    assert fix.requests / (fix.seen_for / timedelta(days=1)) == pytest.approx(24 + 12, rel=0.1)


def test_no_ttl_above_the_retention_limit_is_recommended(ledger, settings):
    settings.MAX_CACHE_TTL_SECONDS = 600
    answer, _ = replay(ledger, HALF_HOURLY)
    assert [fix.kind for fix in advise(ALL).fixes] == ["turn_off"]
    assert [option["ttl"] for option in answer["options"] if option["over_retention_limit"]] == ["1h", "keep_warm"]


def test_a_fix_for_drift_names_the_segment_until_the_version_is_rolled_back(ledger):
    drifting = Workload(version="v2", segments=(Segment("tools", 2_000), Segment("system", 6_000, drift="request")))
    rolled_back = replace(drifting, per_hour=120).then(
        START + timedelta(hours=3), version="v1", segments=Workload.segments
    )
    events = traffic(rolled_back)
    diagnose(ledger, [event for event in events if event["prompt_version"] == "v2"])
    assert [(fix.action, fix.evidence) for fix in advise(ALL).fixes] == [
        ("Move what changes in the system segment to the end of the prompt", "The system segment changes per request.")
    ]
    diagnose(ledger, events)
    assert advise(ALL).fixes == []


def test_a_control_group_is_not_told_to_turn_caching_on(ledger):
    diagnose(ledger, traffic(Workload(per_hour=200, control=0.3), hours=2))
    assert advise(ALL).fixes == []


@pytest.mark.parametrize(("output", "is_bound"), [(2_000, True), (100, False)])
def test_a_high_hit_rate_with_the_same_bill_is_explained(ledger, output, is_bound):
    diagnose(ledger, [cold(0), *(hit(n * 60, output=output) for n in range(1, 20))])
    assert bool(advise(ALL).output_bound) == is_bound


def test_a_prefix_shows_its_reuse_against_the_break_even(ledger):
    diagnose(ledger, [cold(0), hit(5), hit(45), hit(200), cold(1_000)])
    ([prefix], more) = busiest_prefixes(ALL)
    assert (prefix.name, prefix.requests, prefix.tokens.cache_read, prefix.written, more) == ("a", 5, 30_000, 20_000, 0)
    assert (prefix.reuse_per_cold_write, prefix.share_read, prefix.savings) == (1.5, 0.6, Decimal("0.066"))
    assert (prefix.intervals[:5], prefix.share_within_lifetime) == ([1, 1, 1, 1, 0], 0.75)
    assert round(prefix.break_even_reads, 3) == Decimal("0.278")
