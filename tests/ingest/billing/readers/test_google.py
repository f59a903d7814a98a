from datetime import UTC, datetime
from decimal import Decimal

import pytest

from ingest.tables import TableError
from tests.support.bills import as_csv, meaning, read_lines

OUTPUT = "Generate content output token count gemini 2.5 flash short input text"


def report(service="Gemini API", sku=OUTPUT, symbol="$", savings="0.00"):
    usage = {"Service description": service, "SKU description": sku, "Usage amount": "622,403", "Usage unit": "count"}
    money = {f"Other savings ({symbol})": savings, f"Unrounded subtotal ({symbol})": "1.555990"}
    return as_csv({"Date": "2026-07-15", **usage, **money})


@pytest.mark.parametrize(
    ("service", "sku", "expected"),
    [
        ("Gemini API", OUTPUT, ("tokens", "gemini-2-5-flash", "output", "", 622_403)),
        (
            "Gemini API",
            "Generate_content_cached_input_token_count_gemini_3_pro_short_image",
            ("tokens", "gemini-3-pro", "cache_read", "", 622_403),
        ),
        (
            "Vertex AI",
            "Gemini 3.8 Flash Global Text Input - Batch Predictions",
            ("tokens", "gemini-3-8-flash", "input", "batch", 622_403),
        ),
        ("Vertex AI", "Gemini 2.5 Pro Text Input Caching Storage", ("storage", "", "", "", None)),
        ("Vertex AI", "Online Prediction N1 Core running in Americas", None),
    ],
)
def test_skus_are_understood_and_days_are_pacific(service, sku, expected):
    (line,) = read_lines(report(service, sku))
    assert (meaning(line), line.starts) == (expected, datetime(2026, 7, 15, 7, tzinfo=UTC))


def test_promotional_credit_and_tax_are_lines_of_their_own():
    lines = read_lines(report(savings="-1.00") + ",,,,Subtotal,1.555990\n,,,,Tax,0.30\n,,,,Filtered total,1.855990\n")
    amounts = {line.charge.kind: line.amount for line in lines}
    assert amounts == {"tokens": Decimal("2.55599"), "credit": -1, "tax": Decimal("0.3")}


def test_a_dollar_sign_is_usd_only_where_that_is_the_reporting_currency(settings):
    assert [read_lines(report(symbol=symbol))[0].currency for symbol in ("$", "€", "¥")] == ["USD", "EUR", ""]
    assert "read as USD" in read_lines(report())[0].note
    settings.REPORTING_CURRENCY = "CAD"
    assert read_lines(report())[0].currency == ""


def test_a_report_without_days_says_how_to_get_one():
    with pytest.raises(TableError, match="group by Date > SKU"):
        read_lines(report().replace("Date", "Month"))


def test_a_cost_table_is_one_invoice_month():
    row = {"Service description": "Gemini API", "SKU description": OUTPUT, "Cost type": "Usage", "Credit type": ""}
    late, usual = (row | {"Usage start date": day, "Unrounded Cost ($)": 2} for day in ("2026-05-30", "2026-06-01"))
    rows = [late, usual, usual | {"Credit type": "PROMOTION"}, {"Cost type": "Total", "Unrounded Cost ($)": 6}]
    lines = read_lines("Currency,AUD,\n" + as_csv(*rows))
    assert [line.charge.kind for line in lines] == ["tokens", "tokens", "credit"]
    assert {(line.starts.month, line.ends.month, line.currency) for line in lines} == {(6, 7, "AUD")}
