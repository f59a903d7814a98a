from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from django.db import connection

from ingest.formats.tokens import Flag
from ingest.rollups.jobs import add_new_events
from ingest.usage.intake import take_in
from ingest.usage.known_calls import MANY_IDS
from ingest.usage.models import Event
from ingest.usage.rows import Sender
from tests.support.ledger import Ledger, event, usage

LATER = "2026-12-20T09:30:00Z"


def test_a_repeat_with_the_same_prompt_size_counts_once_whatever_its_time(ledger):
    ledger.send([event(id="a")])
    assert ledger.send([event(id="a", timestamp=LATER, provider="claude")])["duplicates"] == 1
    assert ledger.totals()["requests"] == 1


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_snapshots_of_a_stream_give_the_same_call_in_any_order(ledger, in_one_batch):
    records = [
        {"usage": None, "prompt": "support"},
        {"usage": {"input_tokens": 8834, "output_tokens": 0}, "timestamp": "2026-12-01T09:30:20Z", "quality": 0.5},
        {"usage": usage(18, 8831, output=426), "region": "eu"},
    ]
    for number, order in enumerate(permutations(records)):
        events = [event(id=f"stream-{number}", **record) for record in order]
        for batch in [events] if in_one_batch else [[each] for each in events]:
            ledger.send(batch)
            ledger.roll_up()

    [row] = ledger.metrics(group_by="prompt,region")["rows"]
    assert (row["prompt"], row["region"], row["requests"], row["quality"]) == ("support", "eu", 6, 0.5)
    assert (row["input_tokens"], row["output_tokens"], row["missing_usage_requests"]) == (6 * 18, 6 * 426, 0)


@pytest.mark.parametrize(("asked", "billed"), [("priority", "standard"), ("batch", "batch")])
def test_the_record_with_usage_gives_the_labels_in_either_order(ledger, asked, billed):
    records = [{"usage": None, "app": "scorer", "service_tier": asked}, {"app": "chat", "service_tier": "default"}]
    for number, order in enumerate(permutations(records)):
        for record in order:
            ledger.send([event(id=str(number), **record)])
    [row] = ledger.metrics(group_by="app,service_tier")["rows"]
    assert (row["app"], row["service_tier"], row["requests"]) == ("chat", billed, 2)


def test_the_tier_that_was_served_beats_the_one_asked_for_in_any_order(ledger):
    records = [{"service_tier": "priority"}, {"usage": usage(50, 2100, output=300) | {"service_tier": "standard"}}]
    for number, order in enumerate(permutations([*records, records[0] | {"quality": 1}])):
        for record in order:
            ledger.send([event(id=str(number), **record)])
    [row] = ledger.metrics(group_by="service_tier")["rows"]
    assert (row["service_tier"], row["requests"]) == ("standard", 6)


def test_a_bound_key_brings_the_usage_of_its_apps_call_that_was_scored_first(ledger):
    ledger.send([event(id="a", usage=None, app="chat", quality=1)])
    assert take_in([event(id="a")], Sender("chat", only_app="chat", only_tenant_group="gold")).updated == 1
    [row] = ledger.metrics(group_by="app,tenant_group")["rows"]
    assert (row["app"], row["tenant_group"], row["output_tokens"], row["quality"]) == ("chat", "gold", 300, 1)


def test_on_equal_output_the_record_that_knows_the_lifetime_wins(ledger):
    vague, exact = {"cache_write": 1000}, {"cache_write": 1000, "cache_write_by_ttl": {"1h": 1000}}
    ledger.send([event(id="a", tokens=vague), event(id="b", tokens=exact)])
    answer = ledger.send([event(id="a", tokens=exact), event(id="b", tokens=vague)])
    assert (answer["updated"], answer["duplicates"]) == (1, 1)
    assert ledger.totals()["cost"] == "0.012"


def test_an_id_used_for_another_call_keeps_both_and_each_still_counts_once(ledger):
    calls = [event(id="a"), event(id="a", timestamp=LATER, usage=usage(7)), event(id="a", model="x", usage=usage(9))]
    answer = ledger.send(calls)
    assert answer["accepted"] == 3
    assert "different call" in answer["warnings"][0]
    assert ledger.send(reversed(calls))["duplicates"] == 3
    assert sorted(bool(stored.flags & Flag.REUSED_ID) for stored in Event.objects.all()) == [False, True, True]

    assert ledger.send([event(id="a", usage=usage(7, output=5), timestamp="2026-01-01T00:00:00Z")])["updated"] == 1
    assert (ledger.totals()["requests"], ledger.totals()["output_tokens"]) == (3, 305)


def test_one_id_on_two_providers_is_two_calls(ledger):
    assert ledger.send([event(id="a"), event(id="a", provider="aws")])["warnings"] == []
    assert ledger.totals()["requests"] == 2


def test_a_response_cache_hit_does_not_swallow_the_call_whose_answer_it_repeats(ledger):
    hit = event(id="a", timestamp=LATER, response_cache={"kind": "exact", "result": "hit"})
    assert ledger.send([hit, event(id="a"), hit])["accepted"] == 2
    assert ledger.totals()["requests"] == 1


def test_senders_and_workers_racing_over_the_same_ids_neither_deadlock_nor_double_count(transactional_db):
    def send(output):
        events = [event(id=f"race-{n}", prompt=f"p{n % 40}", usage=usage(10, output=output)) for n in range(300)]
        try:
            receipt = take_in(events if output % 2 else reversed(events), Sender("race"))
            add_new_events(wait=output % 3 == 0)
            return receipt.accepted
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send, range(1, 13))) == 300
    totals = Ledger().totals()
    assert (totals["requests"], totals["input_tokens"], totals["output_tokens"]) == (300, 3000, 3600)


@pytest.mark.parametrize(
    ("detailed", "vague", "cost"),
    [
        ({"cache_write": 100_000, "cache_write_by_ttl": {"1h": 100_000}}, {"cache_write": 100_000}, "1.20027"),
        ({"input": 50, "cache_read": 2100}, {"input": 2150, "cache_read": 0, "cache_write": 0}, "0.00183"),
    ],
)
def test_a_larger_output_from_a_poorer_route_does_not_erase_the_cache_counts(ledger, detailed, vague, cost):
    records = [detailed | {"output": 1}, vague | {"output": 9}]
    ledger.send([event(id="a", tokens=tokens) for tokens in records] + [event(id="b", tokens=t) for t in records[::-1]])
    assert ledger.totals()["cost"] == cost


def test_a_score_that_arrives_before_its_call_does_not_date_it(ledger):
    ledger.send([event(id="a", usage=None, timestamp=None, quality=1)])
    ledger.roll_up()
    assert (ledger.send([event(id="a")])["updated"], ledger.send([event(id="a")])["duplicates"]) == (1, 1)
    assert [(row["period"], row["quality"]) for row in ledger.metrics(interval="day")["rows"]] == [("2026-12-01", 1)]


@pytest.mark.parametrize("reused", [[], ["call-0"], ["call-0", "call-150", "call-99"]])
def test_a_large_retry_finds_the_later_calls_of_reused_ids(ledger, reused):
    batch = [event(id=f"call-{number}") for number in range(MANY_IDS)]
    batch += [event(id=name, usage=usage(9_000), timestamp=LATER) for name in reused]
    assert ledger.send(batch)["accepted"] == len(batch)
    assert ledger.send(batch)["duplicates"] == len(batch)
