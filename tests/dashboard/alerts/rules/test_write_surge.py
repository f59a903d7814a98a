import pytest

from dashboard.alerts.models import Alert
from tests.support.alerts import HIT, MISS, ago, evaluate, run_of, states

KIND = "write_surge"


def traffic(label, writes):
    labels = {label: lambda n: f"t{n % 4}"}
    surge = run_of(120, ago(minutes=20), usage=lambda n: MISS if writes(n) else HIT, **labels)
    return run_of(100, ago(minutes=50), every=10, **labels) + surge


@pytest.mark.parametrize(("label", "named"), [("tenant", "One tenant"), ("tenant_group", "The tenant group t0 ")])
def test_one_writer_among_readers_fires_and_resolves(ledger, label, named):
    evaluate(ledger, traffic(label, lambda n: n % 4 == 0))
    assert Alert.objects.firing().get(kind=KIND).summary.startswith(named)
    evaluate(ledger, run_of(30, ago(minutes=1), **{label: "t0"}))
    assert states(KIND) == ["resolved"]


@pytest.mark.parametrize("writes", [lambda n: True, lambda n: n % 4 == 0 and n > 45], ids=["everyone", "too little"])
def test_writes_by_everyone_or_under_the_threshold_do_not_fire(ledger, writes):
    evaluate(ledger, traffic("tenant", writes))
    assert states(KIND) == []
