import pytest

from tests.support.alerts import HIT, ago, evaluate, release, run_of, states

CHEAPER = HIT | {"output_tokens": 10}


@pytest.mark.parametrize(
    ("usage", "ttft_ms", "expected"), [(CHEAPER, 600, ["firing"]), (CHEAPER, 480, []), (HIT, 600, [])]
)
def test_a_release_fires_only_if_it_is_both_cheaper_and_slower(ledger, usage, ttft_ms, expected):
    evaluate(ledger, release(count=100, ttft_ms=400, new={"usage": usage, "ttft_ms": ttft_ms}))
    assert states("cheaper_but_slower") == expected


def test_it_fires_without_a_release_too(ledger):
    evaluate(ledger, run_of(100, ago(hours=5), ttft_ms=400), run_of(100, ago(minutes=30), ttft_ms=900, usage=CHEAPER))
    assert states("cheaper_but_slower") == ["firing"]
