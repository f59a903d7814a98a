import io

import pytest

from ingest.billing.imports import import_bill
from tests.support.alerts import ago, evaluate, run_of, states
from tests.support.ledger import usage


@pytest.mark.parametrize(("billed", "expected"), [("310.00", ["firing"]), ("305.00", [])])
def test_it_fires_only_past_the_tolerance(ledger, billed, expected):
    noon = ago(days=5).replace(hour=12)
    ledger.send(run_of(1_000, noon, every=1, usage=usage(input=100_000)))  # $300.
    export = f"day,model,cost,currency\n{noon.date()},claude-sonnet-4-5,{billed},USD\n"
    import_bill(io.BytesIO(export.encode()), "bill.csv", actor="test", provider="anthropic")
    evaluate(ledger)
    assert states("bill_difference") == expected
