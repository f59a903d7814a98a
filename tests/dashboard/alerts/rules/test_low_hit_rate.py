import pytest

from tests.support.alerts import HIT, MISS, ago, evaluate, run_of, states
from tests.support.ledger import usage

KIND = "low_hit_rate"


def hitting(in_ten, count, minutes_ago=30):
    return run_of(count, ago(minutes=minutes_ago), usage=lambda n: HIT if n % 10 < in_ten else MISS)


def test_it_fires_under_half_and_resolves_only_at_the_healthy_rate(ledger):
    evaluate(ledger, hitting(4, 100))
    evaluate(ledger, hitting(6, 100, minutes_ago=20))
    assert states(KIND) == ["firing"]
    evaluate(ledger, hitting(8, 100, minutes_ago=10))
    assert states(KIND) == ["resolved"]


@pytest.mark.parametrize(("in_ten", "count"), [(4, 99), (6, 200)])
def test_too_few_requests_or_a_middling_rate_do_not_fire(ledger, in_ten, count):
    evaluate(ledger, hitting(in_ten, count))
    assert states(KIND) == []


def test_a_prompt_that_does_not_try_to_cache_does_not_fire(ledger):
    evaluate(ledger, run_of(150, ago(minutes=30), usage=usage(input=500)))
    assert states(KIND) == []
