from dashboard.alerts.models import Alert
from tests.support.alerts import HIT, MISS, ago, evaluate, queued, run_of, states, webhook

KIND = "hit_rate_drop"


def steady(**labels):
    return run_of(200, ago(hours=3), **labels)


def half_missing(**labels):
    return run_of(120, ago(minutes=30), usage=lambda n: HIT if n % 2 else MISS, **labels)


def test_it_fires_without_a_release_and_resolves_when_the_rate_is_back(ledger):
    evaluate(ledger, steady(), half_missing())
    alert = Alert.objects.get(kind=KIND)
    assert (alert.state, alert.severity, alert.release.version) == ("firing", "page", "v1")
    assert alert.hit_rate_before > 0.95 > 0.55 > alert.hit_rate_after
    assert alert.cost_per_hour > 0
    evaluate(ledger, run_of(50, ago(minutes=20)))
    assert states(KIND) == ["firing"]
    evaluate(ledger, run_of(50, ago(minutes=15)))
    assert states(KIND) == ["resolved"]


def test_a_lull_in_which_the_cache_expires_does_not_fire(ledger):
    evaluate(ledger, run_of(200, ago(hours=12)), run_of(80, ago(hours=10), every=400, usage=MISS))
    assert states(KIND) == []


def test_a_short_run_of_misses_does_not_fire(ledger):
    evaluate(ledger, steady(), run_of(15, ago(minutes=30), usage=MISS))
    assert states(KIND) == []


def test_a_gateway_fault_across_prompts_pages_once(ledger):
    webhook(pages_only=True)
    evaluate(
        ledger, steady(), half_missing(), steady(prompt=None, version=None), half_missing(prompt=None, version=None)
    )
    assert (states(KIND), queued()) == (["firing", "firing"], [("firing", KIND)])
