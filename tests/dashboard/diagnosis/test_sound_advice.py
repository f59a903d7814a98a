"""Traffic on which a replay by timing and list prices alone would give wrong advice."""

from decimal import Decimal

import pytest

from dashboard.diagnosis.findings.fixes import advise
from dashboard.diagnosis.findings.replay import replay_ttls
from tests.support.chained import SYSTEM, Claude
from tests.support.diagnosis import ALL, SIZE, call, causes, cold, diagnose, hit
from tests.support.ledger import usage

HOUR = 3_600


def advice(ledger, events):
    diagnose(ledger, events)
    return [(fix.target.prompt, fix.action) for fix in advise(ALL).fixes]


def options():
    return {option.ttl: option for option in replay_ttls(ALL).options}


def unsplit(seconds, read=0, write=0, **fields):
    """The usage does not say which TTL the writes have."""
    counts = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": write}
    return call(seconds, usage=counts | {"output_tokens": 9}, **fields)


@pytest.mark.parametrize("prefix", ["a", None])
def test_a_prompt_that_other_traffic_keeps_warm_is_not_told_to_turn_caching_off(ledger, prefix):
    assert advice(ledger, [hit(n * 2 * HOUR, prefix=prefix, input=0) for n in range(24)]) == []
    replay = replay_ttls(ALL)
    assert (replay.best, replay.model_error, replay.hits_after_ttl) == (None, 0, 23)
    assert options()["off"].cost == 10 * replay.observed_cost


@pytest.mark.parametrize(("reader", "expected"), [(hit, []), (cold, ["Turn caching off"] * 2)])
def test_a_prompt_whose_writes_another_prompt_reads_is_not_told_to_turn_caching_off(ledger, reader, expected):
    writes = [cold(n * 2 * HOUR) for n in range(24)]
    reads = [reader(n * 2 * HOUR + 60, prompt="reader") for n in range(24)]
    assert [action for _, action in advice(ledger, writes + reads)] == expected


def test_no_ttl_is_recommended_where_many_hits_come_after_the_ttl(ledger):
    assert advice(ledger, [(hit if n % 2 else cold)(n * 1_200, cache_ttl="5m") for n in range(72)]) == []
    assert options()["1h"].change < 0
    assert "hit after their TTL" in options()["1h"].objection
    assert replay_ttls(ALL).best is None


@pytest.mark.parametrize("count", [3, 72])
def test_hits_after_five_minutes_show_that_an_app_with_no_ttl_split_is_on_the_hour(ledger, count):
    assert advice(ledger, [unsplit(0, write=SIZE), *(unsplit(n * 1_200, SIZE) for n in range(1, count))]) == []
    if count == 72:
        assert options()["1h"].in_use
        assert options()["5m"].hit_rate < 0.05


def test_a_miss_within_a_proven_hour_is_not_blamed_on_the_ttl(ledger):
    events = [unsplit(n * 1_200, write=SIZE) if n in (0, 30) else unsplit(n * 1_200, SIZE) for n in range(72)]
    assert causes(ledger, events) == {"first_use": 1, "unexplained": 1}
    assert advise(ALL).fixes == []


def test_a_conversation_proves_the_hour_even_if_its_prompt_never_pauses(ledger):
    others = [unsplit(0, write=SIZE), *(unsplit(n * 200, SIZE) for n in range(1, 200))]
    turns = [unsplit(50 + n * 1_200, SIZE + 500 * n, 500, session="s") for n in range(30)]
    diagnose(ledger, others + turns)
    assert options()["1h"].in_use


def test_an_app_with_no_ttl_split_that_misses_after_five_minutes_is_told_to_buy_the_hour(ledger):
    events = [unsplit(n * 1_200, write=SIZE) for n in range(72)]
    assert advice(ledger, events) == [("support", "Change the TTL from 5m to 1h")]


def test_the_reads_that_a_longer_ttl_would_add_are_evicted_as_often_as_the_real_ones(ledger):
    """Requests come in pairs every half hour. The second of a pair misses one time in four."""
    firsts = [cold(n * 1_800, input=0) for n in range(41)]
    seconds = [(hit if n % 4 else cold)(n * 1_800 + 60, input=0) for n in range(40)]
    diagnose(ledger, firsts + seconds)
    assert options()["1h"].hit_rate == pytest.approx((30 + 40 * 0.75) / 81)


@pytest.mark.parametrize(("evicting", "expected"), [(3, 0.75), (1, 1)])
def test_a_prompt_that_never_hits_is_taken_to_be_evicted_like_most_prompts_of_its_model(ledger, evicting, expected):
    busy = [
        (cold if n == 0 or (p < evicting and n % 4 == 0) else hit)(n * 30, prompt=f"busy-{p}", prefix=f"{p}")
        for p in range(3)
        for n in range(121)
    ]
    diagnose(ledger, [*busy, *(cold(n * 1_800, input=0) for n in range(41))])
    (hour,) = (it for it in ledger.get("ttl-replay", prompt="support").json()["options"] if it["ttl"] == "1h")
    assert hour["hit_rate"] == pytest.approx(40 / 41 * expected)


def test_an_eviction_within_a_burst_does_not_rescue_the_rest_of_it_under_a_shorter_ttl(ledger):
    def burst(start, outcomes):
        return [outcome(start + n / 10, cache_ttl="1h") for n, outcome in enumerate(outcomes)]

    diagnose(ledger, burst(0, [cold] * 4) + burst(1_800, [cold, hit, hit, hit]) + burst(3_600, [hit, cold, hit, hit]))
    assert options()["5m"].hit_rate == 0


def test_stated_charges_set_the_costs_and_the_saving(ledger):
    def charged(seconds, cost):
        details = {"cached_tokens": 0, "cache_write_tokens": SIZE}
        block = {"prompt_tokens": SIZE, "completion_tokens": 0, "prompt_tokens_details": details, "cost": cost}
        return call(seconds, usage=block, cache_ttl="5m")

    diagnose(ledger, [charged(n * 1_800, 0.00375) for n in range(48)])  # A tenth of the list price.
    replay = replay_ttls(ALL)
    assert replay.observed_cost == replay.replayed_cost == Decimal(ledger.totals()["cost"]) == Decimal("0.18")
    assert (options()["1h"].cost, advise(ALL).fixes[0].saving) == (Decimal("0.0201"), Decimal("0.1599"))


def test_keep_warm_pings_are_paid_for_but_are_not_counted_as_hits(ledger):
    diagnose(ledger, [cold(n * 1_800, input=0) for n in range(3)])
    assert (options()["keep_warm"].hit_rate, options()["keep_warm"].cost) == (2 / 3, Decimal("0.1155"))


def test_a_replay_that_cannot_reproduce_the_cost_gives_no_advice(ledger):
    """These counts leave out the writes, which the replay would charge for."""
    assert advice(ledger, [call(n * 1_800, tokens={"input": SIZE, "cache_read": 0}) for n in range(48)]) == []
    replay = replay_ttls(ALL)
    assert (replay.model_error, replay.best, advise(ALL).unreproduced) == (Decimal("0.25"), None, 1)


def test_requests_that_buy_two_ttls_at_once_are_reproduced(ledger):
    split = {"ephemeral_1h_input_tokens": 6_000, "ephemeral_5m_input_tokens": 4_000}
    block = usage(0, 0, SIZE, 9) | {"cache_creation": split}
    diagnose(ledger, [call(n * 2 * HOUR, usage=block) for n in range(24)])
    assert (replay_ttls(ALL).model_error, [fix.kind for fix in advise(ALL).fixes]) == (0, ["turn_off"])


def test_a_clock_in_an_unlabelled_system_prompt_gets_a_fix(ledger):
    claude = Claude()
    for n in range(40):
        claude.ask(n * 30, system=f"{SYSTEM}It is second {n * 30}.")
    assert [action for _, action in advice(ledger, claude.events)] == [
        "Move what changes in the system segment to the end of the prompt"
    ]
