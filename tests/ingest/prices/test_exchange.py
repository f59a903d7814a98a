from datetime import date
from decimal import Decimal

import pytest

from ingest.prices.exchange import ExchangeTable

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
