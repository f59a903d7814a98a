from datetime import date, timedelta
from decimal import Decimal

from tests.support.bills import as_csv, meaning, read_lines


def amounts(**when):
    row = when | {"model": "deepseek-v4-pro", "api_key_name": "key-1"}
    return as_csv(
        row | {"type": "input_cache_hit_tokens", "price": "0.000000003625", "amount": 54400},
        row | {"type": "input_cache_miss_tokens", "price": "0.000000435", "amount": 10},
        row | {"type": "request_count", "price": "", "amount": 5},
    )


def test_amount_is_a_count_and_price_is_for_one_token():
    hit, miss, requests = read_lines(amounts(utc_date="20260725"))
    assert (meaning(hit), hit.amount) == (("tokens", "deepseek-v4-pro", "cache_read", "", 54400), Decimal("0.0001972"))
    assert (miss.charge.meter, requests.requests, requests.amount) == ("input", 5, None)
    assert hit.starts.date() == date(2026, 7, 25)


def test_days_keep_the_exporters_offset():
    line = read_lines(amounts(start_time_iso="2026-10-04T00:00:00+08:00"))[0]
    assert (line.starts.date(), line.starts.utcoffset()) == (date(2026, 10, 4), timedelta(hours=8))
