import pytest

from tests.support.alerts import HIT, MISS, ago, evaluate, run_of, states

HOUR_WRITE = MISS | {"cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 9_900}}


# A one-hour write costs 100% more than input and a read saves 90%, so one read for each write is not enough.
@pytest.mark.parametrize(
    ("write", "every", "expected"), [(HOUR_WRITE, 2, ["firing"]), (HOUR_WRITE, 3, []), (MISS, 1, [])]
)
def test_it_fires_only_when_long_writes_are_read_too_little(ledger, write, every, expected):
    evaluate(ledger, run_of(30, ago(minutes=30), usage=lambda n: HIT if n % every else write))
    assert states("extended_ttl") == expected
