import random
from datetime import UTC, datetime, timedelta
from itertools import permutations
from uuid import uuid4

import pytest

from dashboard.pages.sources.health import apps_health
from dashboard.reports.requests import find_requests
from ingest.rollups.jobs import add_new_events
from ingest.usage.access import FULL_ACCESS
from ingest.usage.intake import take_in
from ingest.usage.models import Event, Route
from ingest.usage.rows import Sender
from tests.support.bills import as_csv, reconciliation, upload
from tests.support.ledger import event, usage

START = datetime.now(UTC).replace(minute=59, second=59, microsecond=0) - timedelta(hours=3)  # An hour ends here.
SPLIT = usage(50, write=2000, output=300) | {"cache_creation": {"ephemeral_1h_input_tokens": 2000}}
FLAT = {"prompt_tokens": 2050, "completion_tokens": 300}
COST = "0.01665"  # 50 uncached tokens, 2,000 written for an hour, and 300 of output.


def record(route, call_id, after=0.0, **fields):
    fields = {"app": "chat", "usage": SPLIT} | fields
    return route, event(id=call_id, timestamp=START + timedelta(seconds=after), **fields)


def send(*records):
    for route, sent in records:
        receipt = take_in([sent], Sender("key", route=route))
        assert not receipt.rejected
    return receipt


def invented():
    return f"chatcmpl-{uuid4()}"


def looks_doubled():
    return [app.name for app in apps_health(FULL_ACCESS) if "Looks counted twice" in [f.title for f in app.findings]]


@pytest.mark.parametrize("rolled_up_between", [True, False])
def test_three_routes_give_one_call_in_any_order_and_every_retry_is_a_repeat(ledger, rolled_up_between):
    for number, order in enumerate(permutations(range(3))):
        app = f"app-{number}"
        records = [
            record(Route.EVENTS, f"own-{number}", app=app, prompt="support", usage=FLAT),
            record(Route.OTLP, f"msg_{number}", 0.3, app=app, prompt="agent", model="claude-sonnet-4-5-20250929"),
            record(Route.LITELLM, invented(), 1.5, app=app, usage=FLAT, tenant_group="gold"),
        ]
        for position in order:
            send(records[position])
            if rolled_up_between:
                ledger.roll_up()
        ledger.roll_up()
        assert [send(each).duplicates for each in records] == [1, 1, 1]

    rows = ledger.metrics(group_by="app,prompt,tenant_group")["rows"]
    assert [(row["prompt"], row["tenant_group"], row["requests"], row["cost"]) for row in rows] == [
        ("support", "gold", 1, COST)
    ] * 6
    assert sorted(Event.objects.values_list("request_id", flat=True)) == [f"msg_{number}" for number in range(6)]


def test_one_step_leaves_the_rollups_right(ledger):
    send(record(Route.EVENTS, "msg_1"), record(Route.OTLP, "span"))
    add_new_events()
    answer = ledger.get("metrics").json()
    assert (answer["pending"], answer["totals"]["requests"]) == (False, 1)


def test_a_score_sent_under_the_invented_id_reaches_the_call(ledger):
    send(record(Route.EVENTS, "msg_1"), record(Route.OTLP, "span"))
    ledger.roll_up()
    assert send(record(Route.EVENTS, "span", usage=None, quality=0.5)).updated == 1
    assert (ledger.totals()["requests"], ledger.totals()["quality"]) == (1, 0.5)


def test_a_search_finds_the_call_by_either_id(ledger):
    send(record(Route.EVENTS, "msg_1"), record(Route.OTLP, "span"))
    ledger.roll_up()
    for wanted in ("msg_1", "span"):
        assert [found.event.request_id for found in find_requests(FULL_ACCESS, wanted)] == ["msg_1"]


@pytest.mark.parametrize(("billed", "causes"), [(["span"], []), (["span", "msg_1"], ["billed_not_logged"])])
def test_a_bill_meets_the_call_once_under_either_id(ledger, billed, causes):
    day = {"timestamp": "2026-12-01T12:00:00Z", "usage": SPLIT, "app": "chat"}
    send((Route.EVENTS, event(id="msg_1", **day)), (Route.OTLP, event(id="span", **day)))
    ledger.roll_up()
    line = {"day": "2026-12-01", "provider": "anthropic", "cost": COST, "currency": "USD"}
    upload(ledger, as_csv(*(line | {"request_id": call_id} for call_id in billed)))
    answer = reconciliation(ledger)
    assert (answer["matched_requests"], list(answer["causes"])) == (1, causes)


def test_a_record_dated_when_the_call_ended_is_matched(ledger):
    send(record(Route.LITELLM, invented(), latency_ms=40_000), record(Route.EVENTS, "own", 40.2))
    assert ledger.totals()["requests"] == 1


@pytest.mark.parametrize(
    ("second", "doubled"),
    [
        (record(Route.EVENTS, "another"), []),
        (record(Route.OTLP, "msg_2"), []),
        (record(Route.OTLP, "span", usage=usage(50, write=2000, output=301)), []),
        (record(Route.OTLP, "span", model="claude-haiku-4-5"), []),
        (record(Route.OTLP, "span", 600), []),
        (record(Route.OTLP, "span", 30, app="other"), []),
        (record(Route.OTLP, "span", 30), ["chat"]),
        (record(Route.OTLP, "span", app="other"), ["chat", "other"]),
        (record(Route.OTLP, "span", provider="bedrock"), ["chat"]),
        (record(Route.OTLP, "span", environment="staging"), ["chat"]),
    ],
)
def test_what_may_be_two_calls_counts_twice_and_a_near_match_is_reported(ledger, second, doubled):
    send(record(Route.EVENTS, "msg_1", environment="production"), second)
    assert (ledger.totals()["requests"], looks_doubled()) == (2, doubled)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, (1, 0)),
        ({"usage": None, "status": "error"}, {"status": "error"}, (1, 1)),
        ({}, {"status": "error"}, (2, 1)),
        ({}, {"model": "claude-haiku-4-5"}, (2, 1)),
        ({}, {"app": "other"}, (2, 1)),
        ({}, {"after": 20}, (2, 1)),
        ({"latency_ms": 900}, {"latency_ms": 4000}, (2, 1)),
    ],
)
def test_a_record_without_usage_joins_the_call_at_its_time(ledger, first, second, expected, order):
    records = [
        record(Route.EVENTS, "msg_1", **first),
        record(Route.OTLP, "span", usage=None, **{"after": 0.2} | second),
    ]
    for each in records[::order] * 2:
        send(each)
        ledger.roll_up()
    assert (ledger.totals()["requests"], ledger.totals()["missing_usage_requests"]) == expected


@pytest.mark.parametrize(("is_repeated", "requests"), [(True, 100), (False, 200)])
def test_records_without_usage_join_a_busy_route_only_if_they_repeat_it(ledger, is_repeated, requests):
    rng = random.Random(1)
    own, other = (sorted(rng.uniform(0, 100) for _ in range(100)) for _ in range(2))
    for start in range(0, 100, 10):
        for route, times, block in ((Route.EVENTS, own, SPLIT), (Route.OTLP, own if is_repeated else other, None)):
            batch = [record(route, invented(), after, usage=block)[1] for after in times if start <= after < start + 10]
            take_in(batch, Sender("key", route=route))
            ledger.roll_up()
    assert (ledger.totals()["requests"], ledger.totals()["output_tokens"]) == (requests, 30_000)


@pytest.mark.parametrize("seed", range(3))
def test_a_burst_of_identical_calls_keeps_its_number(ledger, seed):
    rng = random.Random(seed)
    starts = [rng.uniform(0, 1.5) for _ in range(30)]
    records = [record(Route.EVENTS, f"msg_{n}", start) for n, start in enumerate(starts)]
    records += [record(Route.OTLP, f"span-{n}", start + rng.uniform(0, 0.4)) for n, start in enumerate(starts[:25])]
    records += rng.sample(records, 20)
    rng.shuffle(records)
    for each in records:
        send(each)
        if rng.random() < 0.1:
            ledger.roll_up()
    assert (ledger.totals()["requests"], ledger.totals()["output_tokens"], looks_doubled()) == (30, 9000, [])


@pytest.mark.parametrize("sizes", [5, 300])
@pytest.mark.parametrize(("other_app", "doubled"), [("chat", ["chat"]), ("other", [])])
def test_short_calls_that_are_alike_by_chance_all_count(ledger, sizes, other_app, doubled):
    rng = random.Random(1)
    for route, app in ((Route.EVENTS, "chat"), (Route.LITELLM, other_app)):
        calls = [
            record(route, invented(), rng.uniform(0, 100), app=app, usage=usage(rng.randint(1, sizes), output=1))[1]
            for _ in range(200)
        ]
        take_in(calls, Sender("key", route=route))
    assert (ledger.totals()["requests"], looks_doubled()) == (400, doubled)


def test_short_calls_that_two_routes_report_count_once_while_each_route_lags_in_turn(ledger):
    rng = random.Random(1)
    calls = [(second / 4, usage(rng.randint(1, 5), output=1)) for second in range(200)]
    for start in range(0, 200, 40):
        for route in rng.sample([Route.EVENTS, Route.LITELLM], 2):
            sent = [record(route, invented(), after, usage=block)[1] for after, block in calls[start : start + 40]]
            take_in(sent, Sender("key", route=route))
            ledger.roll_up()
    assert (ledger.totals()["requests"], looks_doubled()) == (200, [])
