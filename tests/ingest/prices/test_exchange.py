from datetime import date
from decimal import Decimal

import pytest

from ingest.prices.exchange import ExchangeTable
from ingest.prices.models import ExchangeRate
from tests.support.ledger import event

TABLE = ExchangeTable(
    [
        (date(2026, 10, 1), "USD", "CNY", Decimal("7.2")),
        (date(2026, 10, 15), "CNY", "USD", Decimal("0.125")),
        (date(2026, 10, 1), "EUR", "USD", Decimal("1.25")),
    ]
)


@pytest.mark.parametrize(
    ("day", "rate"),
    [("2026-09-30", None), ("2026-10-14", Decimal("7.2")), ("2026-11-15", 8), ("2026-11-16", None)],
)
def test_a_day_takes_the_latest_rate_entered_either_way_that_is_at_most_31_days_old(day, rate):
    assert TABLE.rate("USD", "CNY", date.fromisoformat(day)) == rate


def test_a_pair_without_a_rate_goes_through_a_third_currency():
    assert TABLE.rate("EUR", "CNY", date(2026, 10, 2)) == 9


def test_an_unknown_currency_has_no_rate():
    assert TABLE.rate("USD", "JPY", date(2026, 10, 2)) is None


@pytest.mark.parametrize("rate", ["7.08", "1.1", "0.9", "3", "157.33", "16234.5"])
def test_money_that_is_converted_back_is_what_it_was(rate):
    day, dollars = date(2026, 10, 1), Decimal("4.84")
    table = ExchangeTable([(day, "USD", "XTS", Decimal(rate)), (day, "EUR", "USD", Decimal("1.21"))])
    assert dollars * Decimal(rate) * table.rate("XTS", "USD", day) == dollars
    assert dollars * Decimal(rate) * table.rate("XTS", "EUR", day) == 4


def test_a_report_through_an_inverted_rate_is_exact_though_its_parts_are_thirds(ledger):
    ExchangeRate.objects.create(day=date(2026, 12, 1), base="EUR", quote="USD", rate=Decimal("1.08"))
    tokens = {"input": 10_000, "cache_read": 24_000, "output": 346_000}  # $0.03, $0.0072 and $5.19.
    ledger.send([event(timestamp="2026-12-01T12:00:00Z", tokens=tokens)])
    ledger.roll_up()
    assert ledger.get("metrics", period="all", currency="EUR").json()["totals"]["cost"] == "4.84"
