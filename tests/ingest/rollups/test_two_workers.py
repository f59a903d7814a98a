"""Workers that share a backlog of the rollups, each on its own connection."""

import random
import threading
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
from django.db.models import Sum

from ingest.changes.models import ChangeKind, ChangeLogEntry
from ingest.corrections.jobs import take_step
from ingest.rollups import jobs
from ingest.rollups.adding import EventBatch
from ingest.rollups.models import RollupState
from ingest.rollups.repricing import reprice_one_day
from ingest.usage.intake import take_in
from ingest.usage.models import PendingBatch, Route
from ingest.usage.rows import Sender
from tests.support.ledger import Ledger, event, usage
from tests.support.workers import PATIENCE, paused, start_blocked, together, two_connections

STEP = 10
START = datetime(2026, 11, 29, tzinfo=UTC)
IN_HAND = (EventBatch, "sum_in_advance")


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(jobs, "EVENTS_PER_STEP", STEP)


def batch(name="a", **fields):
    return [event(id=f"{name}-{number}", **fields) for number in range(STEP)]


def so_far(ledger):
    answer = ledger.get("metrics").json()
    return answer["totals"]["requests"], answer["pending"]


def work():
    while jobs.add_new_events():
        pass


@pytest.mark.parametrize("dies", [False, True])
@two_connections
def test_a_second_worker_adds_the_next_batches_while_the_first_is_summing(ledger, dies):
    for name in "abc":
        ledger.send(batch(name))
    with paused(jobs.add_new_events, IN_HAND, dies):
        work()
        assert so_far(ledger) == (2 * STEP, True)
    assert PendingBatch.objects.count() == dies
    assert (ledger.totals()["requests"], ledger.totals()["cost"]) == (3 * STEP, "0.1584")


@two_connections
def test_an_event_that_is_updated_while_a_worker_has_it_in_hand_counts_once(ledger):
    ledger.send(batch(usage=usage(output=1)))
    with paused(jobs.add_new_events, IN_HAND):
        ledger.send(batch(usage=usage(output=7)))
        work()
        assert so_far(ledger)[1]
    assert (ledger.totals()["requests"], ledger.totals()["output_tokens"]) == (STEP, 7 * STEP)


@two_connections
def test_a_retraction_in_one_workers_hand_is_not_subtracted_by_another(ledger):
    ledger.send(batch(usage=usage(output=1)))
    ledger.roll_up()
    ledger.send(batch(usage=usage(output=7)))
    with paused(jobs.add_new_events, IN_HAND):
        ledger.send(batch("b", usage=usage(output=7)))
        work()
    assert so_far(ledger) == (2 * STEP, False)
    assert ledger.totals()["output_tokens"] == 14 * STEP


@two_connections
def test_two_routes_records_of_a_call_count_once_when_two_workers_take_them(ledger):
    def send(route, name):
        calls = [event(id=f"{name}{n}", app="chat", usage=usage(50 + n, output=300)) for n in range(STEP)]
        take_in(calls, Sender("key", route=route))

    send(Route.EVENTS, "msg_")
    with paused(jobs.add_new_events, IN_HAND):
        send(Route.OTLP, "span")
        work()
    assert ledger.totals()["requests"] == STEP


@two_connections
def test_a_price_change_waits_for_the_events_in_hand(ledger):
    ledger.send(batch(usage=usage(output=1_000)))
    with paused(jobs.add_new_events, IN_HAND):
        ledger.add_price(input="1", cache_read="1", cache_write="1", output="100")
        repricing = start_blocked(reprice_one_day)
    assert repricing.result(PATIENCE)
    assert ledger.totals()["cost"] == "1"


@pytest.mark.parametrize(
    ("events", "body", "is_shared"), [(STEP, None, True), (STEP - 1, None, False), (STEP, "Hi", False)]
)
def test_only_a_backlog_without_chains_is_shared(ledger, events, body, is_shared):
    ledger.send(batch(request=body and {"messages": [{"role": "user", "content": body}]})[:events])
    jobs.add_new_events(call_for_help=(call_for_help := Mock()))
    assert (call_for_help.called, so_far(ledger)) == (is_shared, (events, False))


@two_connections
def test_workers_racing_with_senders_prices_and_corrections_give_the_figures_of_a_rebuild(ledger):
    finished = threading.Event()

    def send(seed):
        dice, sender = random.Random(seed), Ledger()
        for number in range(25):
            calls = [
                event(
                    id=str(call),
                    app=f"app-{call % 3}",
                    timestamp=START + timedelta(minutes=17 * call),
                    usage=usage(call, output=dice.randrange(500)),
                )
                for call in dice.sample(range(300), STEP)
            ]
            sender.send(calls)
            if number % 8 == 4:
                rates = dict.fromkeys(("input", "cache_read", "cache_write", "output"), dice.randrange(1, 9))
                sender.add_price(effective_from=START + timedelta(hours=dice.randrange(80)), **rates)
                order = {"action": "relabel", "select": {"app": "app-1"}, "set": {"region": f"{seed}-{number}"}}
                sender.post("corrections", order | {"reason": "test"})

    def until_finished(job):
        while not finished.is_set():
            job() or finished.wait(0.01)

    def send_all():
        try:
            together(lambda: send(1), lambda: send(2))
        finally:
            finished.set()

    workers = [*[jobs.add_new_events] * 3, reprice_one_day, take_step]
    together(send_all, *(lambda job=job: until_finished(job) for job in workers))
    while take_step():
        pass

    def figures():
        return [
            ledger.metrics("2026-11-29", "2026-12-06", interval=at, group_by=by)["rows"]
            for at in ("hour", "day")
            for by in ("app,region", "model")
        ]

    raced = figures()
    logged = ChangeLogEntry.objects.filter(kind=ChangeKind.USAGE).aggregate(all=Sum("requests"))["all"]
    assert logged == ledger.totals()["requests"]
    RollupState.objects.update(time_zone="another")
    assert figures() == raced
