"""Workers that share the stale slices, each on its own connection."""

from dataclasses import replace
from datetime import timedelta
from random import Random
from unittest.mock import Mock

import pytest

from bench.misses.workloads import troubled
from dashboard.demo.simulator import simulate
from dashboard.diagnosis import jobs, slices
from dashboard.diagnosis.findings.isolation import findings
from dashboard.diagnosis.findings.response_caches import repeats
from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.storage import results
from ingest.changes.models import ChangeLogCursor
from ingest.usage.erasure import erase_tenant
from tests.support.diagnosis import ALL, START, causes, cold, diagnose, misses
from tests.support.workers import PATIENCE, paused, start_blocked, together, two_connections

DAY, MIDNIGHT = 86_400, 15 * 3_600
IN_HAND = (jobs, "load_requests")
work = jobs.work_while_intake_is_calm


def store(ledger, events):
    ledger.send(events)
    ledger.roll_up()


@two_connections
def test_a_second_worker_reads_the_next_slice_and_waits_for_the_memory_of_the_first(ledger, monkeypatch):
    store(ledger, [cold(MIDNIGHT - 30), cold(MIDNIGHT + 30)])
    monkeypatch.setattr(jobs, "analyse", analyse := Mock(wraps=jobs.analyse))
    with paused(work, IN_HAND):
        monkeypatch.setattr(jobs, "load_requests", load := Mock(wraps=jobs.load_requests))
        second = start_blocked(work)
        assert (load.call_args.args[0].day, analyse.called) == (2, False)
    second.result(PATIENCE)
    assert causes(ledger) == {"first_use": 1, "unexplained": 1}
    assert [call.args[0].day.day for call in analyse.call_args_list] == [1, 2]


@two_connections
def test_the_slice_of_a_worker_that_dies_is_done_by_the_next(ledger):
    store(ledger, [cold(MIDNIGHT - 30), cold(MIDNIGHT + 30)])
    with paused(work, IN_HAND, dies=True):
        second = start_blocked(work)
    second.result(PATIENCE)
    assert not Slice.objects.filter(is_stale=True).exists()
    assert causes(ledger) == {"first_use": 1, "unexplained": 1}


@two_connections
def test_an_event_that_reaches_a_slice_in_hand_is_not_lost(ledger):
    store(ledger, [cold(0)])
    with paused(work, IN_HAND):
        store(ledger, [cold(900)])
        second = start_blocked(work)
    second.result(PATIENCE)
    assert causes(ledger) == {"first_use": 1, "ttl_expired": 1}


@two_connections
def test_an_erasure_waits_for_the_slice_in_hand(ledger):
    store(ledger, [cold(0, tenant="acme")])
    with paused(work, IN_HAND):
        erasure = start_blocked(lambda: erase_tenant("acme", "test"))
    assert erasure.result(PATIENCE) == 1


@two_connections
def test_a_slice_that_has_results_is_cut_only_together_with_its_analysis(ledger, monkeypatch):
    monkeypatch.setattr(slices, "MOST_EVENTS", 4)
    monkeypatch.setattr(slices, "EVENTS_AFTER_CUT", 2)
    diagnose(ledger, [cold(900 * number) for number in range(4)])
    store(ledger, [cold(900 * 4)])
    with paused(work, (jobs, "analyse"), dies=True):
        pass
    assert Slice.objects.count() == 1
    assert causes(ledger) == {"first_use": 1, "ttl_expired": 4}


@pytest.mark.parametrize(("days", "is_called"), [(1, False), (3, True)])
def test_other_workers_are_called_only_to_a_backlog(ledger, days, is_called):
    store(ledger, [cold(day * DAY) for day in range(days)])
    work(call_for_help := Mock())
    assert call_for_help.called == is_called


@two_connections
def test_three_workers_racing_with_late_events_give_the_answers_of_one(ledger, monkeypatch):
    dice = Random(3)
    workloads = [replace(troubled(dice, f"prompt-{n}"), repeats=0.2) for n in range(4)]
    events = [call.event for call in simulate(workloads, START, START + timedelta(hours=20), seed=3)]
    dice.shuffle(events)

    def answers():
        return misses(ledger), ledger.get("ttl-replay").json(), findings(ALL), repeats(ALL)

    def send_late_events():
        for first in range(0, 30, 10):
            store(ledger, events[first : first + 10])
            work()

    with monkeypatch.context() as patch:
        patch.setattr(slices, "MOST_EVENTS", len(events) // 8)
        patch.setattr(slices, "EVENTS_AFTER_CUT", len(events) // 10)
        patch.setattr(jobs, "ROUND_SECONDS", 0)
        store(ledger, events[30:])
        together(work, work, send_late_events)
        raced = answers()
    assert Slice.objects.count() > 8

    ChangeLogCursor.objects.all().delete()
    results.delete_all_results()
    Slice.objects.all().delete()
    assert answers() == raced
