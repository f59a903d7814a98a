from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dashboard.finance.preview import preview_change
from ingest.prices.changes import add_terms
from ingest.prices.models import Alias, ContractPrice, Discount
from tests.support.books import call

START = datetime(2026, 9, 10, 12, tzinfo=UTC)
SONNET = {"provider": "anthropic", "model": "claude-sonnet-4-5", "effective_from": START, "currency": "USD"}


def by_month(ledger):
    rows = ledger.metrics(interval="month")["rows"]
    return {row["period"]: (Decimal(row["cost"]), Decimal(row["savings"])) for row in rows}


@pytest.mark.parametrize(
    "make",
    [
        lambda: ContractPrice(**SONNET, input=Decimal(2)),
        lambda: ContractPrice(**SONNET, input=Decimal(9), above_tokens=120_000),
        lambda: Discount(provider="anthropic", effective_from=START, percent=Decimal(15)),
        lambda: Alias(provider="anthropic", name="in-house", model="claude-haiku-4-5"),
    ],
)
def test_the_preview_is_what_applying_the_change_then_does(ledger, make):
    kinds = ({}, {"read": 250_000}, {"read": 130_000, "write": 900}, {"service_tier": "batch"}, {"model": "in-house"})
    ledger.send(call(day, **kind) for day in ("08-31", "09-09", "09-10", "10-02") for kind in kinds)
    ledger.send([call("10-02", response_cache={"kind": "exact", "result": "hit"})])
    before, term = by_month(ledger), make()

    preview = preview_change(added=[term])
    assert by_month(ledger) == before
    add_terms([term], "test")
    after = by_month(ledger)
    moved = {month: (after[month][0] - cost, after[month][1] - savings) for month, (cost, savings) in before.items()}
    expected = {month: change for month, change in moved.items() if any(change)}
    assert expected
    assert {str(each.month): (each.cost_change, each.savings_change) for each in preview.months} == expected
    undone = preview_change(withdrawn=[term]).months
    assert [each.cost_change for each in undone] == [-each.cost_change for each in preview.months]


def test_a_price_that_lacks_an_exchange_rate_is_warned_of(ledger):
    ledger.send([call("10-02")])
    ledger.roll_up()
    preview = preview_change(added=[ContractPrice(**SONNET | {"currency": "CNY"}, input=Decimal(20))])
    assert (preview.months[0].after.unpriced, preview.warnings) == (
        1,
        ["No exchange rate from CNY to USD on 2026-10-02."],
    )
