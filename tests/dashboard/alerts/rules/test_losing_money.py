import pytest

from tests.support.alerts import HIT, MISS, ago, evaluate, run_of, states


# A read saves 90% of the input price and a write costs 25% more, so caching pays from 22% reads.
@pytest.mark.parametrize(("one_in", "expected"), [(5, ["firing"]), (4, [])])
def test_it_fires_only_when_the_write_premium_exceeds_the_read_discount(ledger, one_in, expected):
    evaluate(ledger, run_of(100, ago(minutes=30), usage=lambda n: MISS if n % one_in else HIT))
    assert states("losing_money") == expected
