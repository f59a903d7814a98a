"""A second worker judges verdicts beside the round, on its own connection."""

from unittest.mock import Mock

import pytest
from django.db import transaction

from dashboard.alerts import helping, jobs, steps
from dashboard.alerts.activity import absorb_activity
from dashboard.alerts.models import Judgement, Stream
from ingest.releases.models import Release
from ingest.usage.models import Event
from tests.support.alerts import HIT, MISS, ago, evaluate, release, run_of, states
from tests.support.workers import PATIENCE, paused, start_blocked, together, two_connections

IN_HAND = (helping, "judge_again")
help_out = helping.judge_beside_the_round


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(jobs, "IDLE_SECONDS", 600)
    monkeypatch.setattr(helping, "HELPING_SECONDS", 600)


def absorb(ledger, *runs):
    for events in runs:
        ledger.send(events)
    ledger.roll_up()
    with transaction.atomic():
        absorb_activity()


def judged(**labels):
    return Judgement.objects.filter(stale=False, **labels).count()


@two_connections
def test_a_second_worker_judges_other_apps_during_a_round(ledger):
    absorb(ledger, release(app="a"), release(app="b"))
    with paused(jobs.evaluate, (steps, "update_judgement")):
        jobs.evaluate()
        assert sorted([judged(app="a"), judged(app="b")]) == [0, 2]
        assert states("release_regressed") == []
    evaluate(ledger)
    assert states("release_regressed") == ["firing", "firing"]


@pytest.mark.parametrize("dies", [False, True])
@two_connections
def test_a_round_passes_over_the_subject_that_another_worker_has_in_hand(ledger, dies):
    absorb(ledger, release(app="a"), release(app="b"))
    with paused(help_out, IN_HAND, dies):
        jobs.evaluate()
        assert sorted([judged(app="a"), judged(app="b")]) == [0, 2]
    evaluate(ledger)
    assert states("release_regressed") == ["firing", "firing"]


@two_connections
def test_rules_do_not_check_a_prompt_whose_verdict_is_changing(ledger):
    start = ago(minutes=30)
    evaluate(ledger, release(start, count=2))
    absorb(ledger, run_of(60, start, "v2", every=2.01, usage=MISS))
    Judgement.objects.filter(release__version="v1").update(stale=False)
    for model in (Judgement, Stream):
        model.objects.update(not_before=start)
    with paused(help_out, IN_HAND):
        jobs.evaluate()
    jobs.evaluate()
    assert states("release_regressed") == ["firing"]


@two_connections
def test_events_that_arrive_while_a_verdict_is_in_hand_are_judged(ledger):
    start = ago(minutes=30)
    evaluate(ledger, release(start, count=0))
    absorb(ledger, run_of(2, start, "v2", usage=MISS))
    Judgement.objects.filter(release__version="v1").update(stale=False)
    with paused(help_out, (helping, "has_vanished")):
        ledger.send(run_of(60, ago(minutes=29), "v2", usage=MISS))
        ledger.roll_up()
        round_ = start_blocked(jobs.evaluate)
    round_.result(PATIENCE)
    evaluate(ledger)
    assert states("release_regressed") == ["firing"]


@pytest.mark.parametrize("why", ["corrected", "vanished"])
def test_what_may_delete_a_release_is_left_to_the_round(ledger, why):
    absorb(ledger, run_of(5, ago(minutes=5)))
    Event.objects.all().delete()
    if why == "corrected":
        Stream.objects.update(corrected_until=ago())
    else:
        Release.objects.update(inferred=True)
    assert not help_out()
    evaluate(ledger)
    assert not Release.objects.exists()


@two_connections
def test_a_second_worker_gives_way_to_intake(ledger, monkeypatch):
    absorb(ledger, release(app="a"), release(app="b"))
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: True)
    with paused(jobs.evaluate, (steps, "update_judgement")):
        jobs.evaluate()
        assert judged() == 0


@pytest.mark.parametrize("apps", [0, 2])
def test_other_workers_are_called_only_to_a_backlog(ledger, monkeypatch, apps):
    absorb(ledger, *(run_of(2, ago(days=1), app=f"app-{number}") for number in range(apps)))
    monkeypatch.setattr(jobs, "IDLE_SECONDS", 0)
    monkeypatch.setattr(jobs, "TASK_SECONDS", 600)
    jobs.evaluate(call_for_help := Mock())
    assert call_for_help.called == bool(apps)


@two_connections
def test_three_workers_racing_with_new_events_give_the_verdicts_of_one(ledger, monkeypatch, caplog):
    monkeypatch.setattr(steps, "PAUSE_FACTOR", 0)
    monkeypatch.setattr(jobs, "IDLE_SECONDS", 0)
    runs = [release(app=f"app-{number}", new={"usage": (HIT, MISS)[number % 2]}) for number in range(4)]
    absorb(ledger, *(events[:103] for events in runs))

    def send_the_rest():
        for events in runs:
            ledger.send(events[103:])
            ledger.roll_up()

    def work():
        for _ in range(4):
            jobs.evaluate()

    def verdicts():
        evaluate(ledger)
        found = Judgement.objects.order_by("app", "first_seen")
        return list(found.values("app", "trials", "misses", "healthy_at", "regressed_at", "previous_version"))

    together(send_the_rest, work, work, work)
    raced = verdicts()
    Judgement.objects.update(stale=True)
    assert verdicts() == raced
    assert states("release_regressed") == ["firing"] * 2
    assert "Could not evaluate" not in caplog.text
