from dashboard.alerts import jobs
from dashboard.alerts.models import Stream
from tests.support.alerts import ago, evaluate, run_of, states

KIND = "silent_app"


def stops_three_hours_ago(ledger, hours_a_day, live=True):
    for day in (3, 2, 1):
        ledger.send(run_of(hours_a_day * 12, ago(days=day, hours=7), every=300))
    evaluate(ledger, run_of(48, ago(hours=7), every=300))
    Stream.objects.update(live=live)  # As if those events had arrived when they happened.
    jobs.catch_up()


def test_silence_in_hours_that_are_usually_busy_fires_until_the_app_is_back(ledger):
    stops_three_hours_ago(ledger, hours_a_day=8)
    assert states(KIND) == ["firing"]
    evaluate(ledger, run_of(1, ago()))
    assert states(KIND) == ["resolved"]


def test_an_app_that_stops_at_this_time_every_day_does_not_fire(ledger):
    stops_three_hours_ago(ledger, hours_a_day=4)
    assert states(KIND) == []


def test_the_end_of_an_import_does_not_fire(ledger):
    stops_three_hours_ago(ledger, hours_a_day=8, live=False)
    assert states(KIND) == []
