"""One app's backlog must not delay another app. Each job is given time for one piece of work in a round."""

from datetime import timedelta

import pytest
from django.db import transaction

from dashboard.alerts import jobs, steps
from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import moment
from dashboard.customers import jobs as customers
from dashboard.customers.models import Slice as CustomerSlice
from dashboard.diagnosis import jobs as diagnosis
from dashboard.diagnosis import strays
from dashboard.diagnosis.models import Grain, Period, Slice
from ingest.rollups import jobs as rollups
from ingest.rollups.models import LastCall
from tests.support.alerts import MISS, ago, evaluate, release, run_of, states
from tests.support.diagnosis import causes


@pytest.mark.parametrize(
    ("requests_each", "label"),
    [(1, "app"), (2, "prompt_version"), (2, "prompt"), (2, "environment")],
)
def test_a_broken_release_pages_within_a_few_rounds_beside_a_backlog(ledger, monkeypatch, requests_each, label):
    ids = {label: lambda number: f"id-{number // requests_each}"}
    ledger.send(run_of(100, ago(minutes=5), **{"app": "noisy", "prompt": "search"} | ids) + release(app="honest"))
    ledger.roll_up()
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: True)
    monkeypatch.setattr(jobs, "BUSY_SECONDS", 0)
    monkeypatch.setattr(steps, "PAUSE_FACTOR", 0)
    for _ in range(6):
        jobs.evaluate()
    assert states("release_regressed") == ["firing"]


def test_a_new_release_does_not_wait_for_a_turn_of_every_busy_app(ledger, monkeypatch):
    def busy_apps(start):
        return [each for number in range(12) for each in run_of(2, start, app=f"app-{number}")]

    evaluate(ledger, busy_apps(ago(days=1)), run_of(2, ago(minutes=9), app="honest", prompt="search"))
    ledger.send(busy_apps(ago(minutes=1)) + release(ago(minutes=3), app="honest"))
    ledger.roll_up()
    for model in (Judgement, Stream):
        model.objects.exclude(app="honest").update(not_before=ago(hours=1))
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: True)
    monkeypatch.setattr(jobs, "BUSY_SECONDS", 0)
    for _ in range(4):
        jobs.evaluate()
    assert states("release_regressed") == ["firing"]


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_broken_release_pages_in_the_first_run_that_sees_it(ledger, monkeypatch, is_busy):
    ledger.send(release(ago(minutes=3)))
    ledger.roll_up()
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: is_busy)
    monkeypatch.setattr(jobs, "BUSY_SECONDS", 0)
    monkeypatch.setattr(jobs, "TASK_SECONDS", 600)
    jobs.evaluate()
    assert states("release_regressed") == ["firing"]


def test_a_known_break_is_judged_again_only_after_a_new_one_has_paged(ledger, monkeypatch):
    evaluate(ledger, release(ago(minutes=20), app="old", environment="staging"))
    ledger.send(release(ago(minutes=3), app="new"))
    ledger.roll_up()
    Judgement.objects.exclude(regressed_at=None).update(stale=True, not_before=ago(hours=1))
    alerts_by_then, update = {}, steps.update_judgement

    def watched(judgement):
        alerts_by_then[judgement.app] = states("release_regressed")
        update(judgement)

    monkeypatch.setattr(steps, "update_judgement", watched)
    for _ in range(2):
        jobs.evaluate()
    assert alerts_by_then["old"] == ["firing", "firing"]


def test_history_gives_way_to_intake(ledger, monkeypatch):
    ledger.send(release(ago(days=3)))
    ledger.roll_up()
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: True)
    monkeypatch.setattr(jobs, "BUSY_SECONDS", 0)
    jobs.evaluate()
    assert Judgement.objects.filter(stale=True).count() == 1


def test_a_rollup_step_takes_a_new_batch_of_one_app_before_the_backlog_of_another(ledger, monkeypatch):
    monkeypatch.setattr(rollups, "EVENTS_PER_STEP", 20)
    for _ in range(5):
        ledger.send(run_of(10, ago(days=2), app="importer"))
    ledger.send(run_of(1, ago(minutes=1), app="honest"))
    assert rollups.add_new_events()
    assert set(LastCall.objects.values_list("app", flat=True)) == {"importer", "honest"}
    assert ledger.totals()["requests"] == 51


def test_diagnosis_starts_a_round_with_live_traffic_however_much_history_waits(ledger, monkeypatch):
    now = ago(minutes=1)
    ledger.send(run_of(3, now - timedelta(days=30), every=86_400, app="importer") + run_of(1, now, app="honest"))
    ledger.roll_up()
    monkeypatch.setattr(diagnosis, "intake_is_busy", lambda: True)
    diagnosis.work_while_intake_is_calm()
    assert Slice.objects.get(is_stale=False).ends > now


@pytest.mark.parametrize(("long_backlog", "few_events", "left"), [(3, 2, 4), (12, 2, 0), (3, 1, 0)])
def test_only_a_long_backlog_of_nearly_empty_days_is_spread_over_rounds(
    ledger, monkeypatch, long_backlog, few_events, left
):
    ledger.send(run_of(customers.STRAYS_PER_ROUND + 4, ago(days=30), every=86_400))
    ledger.roll_up()
    monkeypatch.setattr(strays, "LONG_BACKLOG", long_backlog)
    monkeypatch.setattr(strays, "FEW_EVENTS", few_events)
    monkeypatch.setattr(customers, "ROUND_SECONDS", 600)
    customers.work_while_intake_is_calm()
    assert CustomerSlice.objects.filter(is_stale=True).count() == left
    customers.work_while_intake_is_calm()
    assert not CustomerSlice.objects.filter(is_stale=True).exists()


def test_fewer_strays_are_summed_while_calls_arrive(ledger, monkeypatch):
    ledger.send(run_of(12, ago(days=30), every=86_400) + run_of(1, ago(seconds=1), app="live"))
    ledger.roll_up()
    monkeypatch.setattr(strays, "LONG_BACKLOG", 3)
    monkeypatch.setattr(customers, "ROUND_SECONDS", 600)
    customers.work_while_intake_is_calm()
    assert CustomerSlice.objects.filter(is_stale=False).count() == 1


def test_diagnosis_sets_strays_aside_for_busy_and_recent_days_and_ends_with_the_same_causes(ledger, monkeypatch):
    missing = {"usage": MISS, "prefix": "a"}
    scattered = run_of(6, ago(days=60), every=86_400, **missing)
    recent = run_of(10, ago(days=25), every=86_400, **missing)
    ledger.send(scattered + run_of(3, ago(days=53), every=0, **missing) + recent)
    ledger.roll_up()
    with transaction.atomic():
        in_order = causes(ledger)
        transaction.set_rollback(True)
    monkeypatch.setattr(strays, "LONG_BACKLOG", 3)
    monkeypatch.setattr(strays, "FEW_EVENTS", 2)
    monkeypatch.setattr(diagnosis, "STRAYS_PER_ROUND", 0)
    diagnosis.work_while_intake_is_calm()
    assert Slice.objects.filter(is_stale=True).count() == 6
    assert not Slice.objects.filter(is_stale=True, ends__gt=ago(days=53)).exists()
    assert Period.objects.filter(grain=Grain.WEEK).exists()
    monkeypatch.setattr(diagnosis, "STRAYS_PER_ROUND", 1)
    assert causes(ledger) == in_order != {}


def test_a_release_with_no_times_of_its_own_does_not_wait_for_a_flood_of_ids(ledger):
    ledger.send(run_of(60, ago(minutes=20), app=lambda number: f"id-{number}"))
    ledger.send(run_of(100, ago(minutes=5), app="honest") + run_of(60, ago(minutes=1), "v2", 0, app="honest"))
    ledger.roll_up()
    jobs.evaluate()
    assert Judgement.objects.get(release__version="v2").judged_at
    assert Judgement.objects.filter(judged_at=None).exists()


def test_a_run_of_many_rounds_judges_only_a_few_ids(ledger, monkeypatch):
    ids = run_of(30, ago(minutes=20), app=lambda number: f"id-{number}")
    ledger.send(ids + [each for number in range(8) for each in run_of(2, ago(minutes=9), app=f"app-{number}")])
    ledger.roll_up()
    monkeypatch.setattr(jobs, "IDLE_SECONDS", 0)
    monkeypatch.setattr(jobs, "TASK_SECONDS", 600)
    jobs.evaluate()
    judged = Judgement.objects.exclude(judged_at=None)
    assert judged.filter(app__startswith="app-").count() == 8
    assert judged.filter(app__startswith="id-").count() <= jobs.INSTANTS_BESIDE_TRAFFIC


def test_a_new_verdict_on_requests_of_one_instant_does_not_wait_for_later_ids(ledger):
    evaluate(ledger, run_of(60, ago(minutes=9), every=0, app="honest"))
    Stream.objects.update(stale=True, not_before=moment(0))
    ledger.send(run_of(60, ago(minutes=5), app=lambda number: f"id-{number}"))
    ledger.roll_up()
    jobs.evaluate()
    assert not Stream.objects.get(app="honest").stale


def test_a_release_with_no_times_of_its_own_pages_while_a_later_flood_of_ids_goes_on(ledger):
    broken = run_of(60, ago(minutes=20), "v2", 0, app="honest", status="error")
    ledger.send(run_of(100, ago(minutes=30), app="honest") + broken)
    for turn in range(8):
        ledger.send(run_of(5, ago(minutes=10 - turn), app=lambda number, turn=turn: f"id-{turn}-{number}"))
        ledger.roll_up()
        jobs.evaluate()
    assert states("release_regressed") == ["firing"]
