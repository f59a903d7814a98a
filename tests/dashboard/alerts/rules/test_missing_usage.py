import pytest

from dashboard.alerts.models import Alert
from tests.support.alerts import HIT, ago, evaluate, queued, run_of, states, webhook

KIND = "missing_usage"


def lacking(one_in, **fields):
    return run_of(60, ago(minutes=10), usage=lambda n: HIT if n % one_in else None, **fields)


def test_it_is_pending_until_it_has_held_and_only_then_notifies(ledger):
    webhook()
    evaluate(ledger, lacking(5))
    assert (states(KIND), queued()) == (["pending"], [])
    Alert.objects.update(began_at=ago(minutes=6))
    evaluate(ledger)
    assert (states(KIND), queued()) == (["firing"], [("firing", KIND)])


def test_a_pending_alert_that_clears_leaves_no_trace(ledger):
    evaluate(ledger, lacking(5))
    evaluate(ledger, run_of(200, ago(minutes=8)))
    assert states(KIND) == []


@pytest.mark.parametrize(("one_in", "fields"), [(12, {}), (5, {"status": lambda n: "ok" if n % 5 else "error"})])
def test_a_few_gaps_or_failed_calls_do_not_count(ledger, one_in, fields):
    evaluate(ledger, lacking(one_in, **fields))
    assert states(KIND) == []
