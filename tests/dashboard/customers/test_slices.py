from unittest.mock import DEFAULT, Mock

from dashboard.customers import jobs, slices
from dashboard.customers.models import Slice
from tests.support.alerts import ago, run_of
from tests.support.customers import ranked, sum_up


def test_events_that_wait_for_the_rollups_do_not_make_a_day_too_large(ledger, monkeypatch):
    at_most_20_times = Mock(wraps=slices.cut_to_size, side_effect=[DEFAULT] * 20)  # So that an endless job fails.
    monkeypatch.setattr(slices, "cut_to_size", at_most_20_times)
    monkeypatch.setattr(slices, "MOST_EVENTS", 10)
    day = ago(days=9).replace(hour=1)
    ledger.send(run_of(8, day, tenant="early"))
    ledger.roll_up()
    ledger.send(run_of(8, day.replace(hour=2), tenant="late"))
    jobs.catch_up()
    assert list(Slice.objects.values_list("requests", flat=True)) == [8]

    sum_up(ledger)
    assert sorted(Slice.objects.values_list("requests", flat=True)) == [6, 10]
    assert [row["requests"] for row in ranked(ledger)["results"]] == [8, 8]
