from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import pytest

from ingest.prices.files import read_exchange_rates, read_prices
from ingest.tables import TableError

HEADER = "provider,model,effective_from,input\n"


def test_prices_saved_by_a_german_spreadsheet_are_read():
    text = "Preisliste\n\nProvider;Model;Effective from;Currency;Input;Cache write;Notes\n"
    text += "OpenAI;gpt-6-sol;13.12.2026;eur;1,8;2,25;Draft 2\n"
    (form,) = read_prices(BytesIO(text.encode("utf-16")))
    price = form.term()
    assert (price.provider, price.currency, price.starts) == ("openai", "EUR", datetime(2026, 12, 13, tzinfo=UTC))
    assert price.prices == {"input": Decimal("1.8"), "write_30m": Decimal("2.25")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "openai,gpt-5,2026-12-01,1\nopenai,gpt-5,2026-12-01,-1\n", "Line 3.*input"),
        (HEADER + "openai,gpt-5,01/02/2026,1\n", "day or the month first"),
        (HEADER + "openai,gpt-5,2026-12-01,\n", "at least one rate"),
        (HEADER.replace("input", "input,cached") + "openai,gpt-5,2026-12-01,1,1\n", "cached is not known"),
        (HEADER, "no rows"),
    ],
)
def test_a_faulty_price_file_is_refused_with_its_cause(text, message):
    with pytest.raises(TableError, match=message):
        read_prices(BytesIO(text.encode()))


def test_exchange_rates_are_read():
    (rate,) = read_exchange_rates(BytesIO(b"Date,Base,Quote,Rate\n1 Dec 2026,usd,CNY,7.08\n"))
    assert (rate.day, rate.base, rate.quote, rate.rate) == (date(2026, 12, 1), "USD", "CNY", Decimal("7.08"))
