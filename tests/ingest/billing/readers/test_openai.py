import json
from decimal import Decimal

import pytest

from ingest.formats.tokens import Tokens
from ingest.tables import TableError
from tests.support.bills import as_csv, meaning, read_lines

DAY = {"start_time": 1796083200, "end_time": 1796169600}


@pytest.mark.parametrize(
    ("line_item", "expected"),
    [
        ("gpt-4o-mini-2024-07-18, cached input", ("tokens", "gpt-4o-mini", "cache_read", "", 2000)),
        ("gpt-6.3-astra, input_tokens", ("tokens", "gpt-6-3-astra", "input", "", 2000)),
        ("priority | gpt-5.6-sol, output, long context", ("tokens", "gpt-5-6-sol", "output", "priority", 2000)),
        ("flex | gpt-6-luna, cache writes - 12hr", ("tokens", "gpt-6-luna", "write_12h", "flex", 2000)),
        ("batch api | gpt-6.1-sol text, cache writes", ("tokens", "gpt-6-1-sol", "write_30m", "batch", 2000)),
        ("text-embedding-3-small", ("tokens", "text-embedding-3-small", "input", "", 2000)),
        ("web search tool calls", ("search", "", "", "", None)),
        ("file search tool calls", ("fee", "", "", "", None)),
        ("gpt-7, pondering", ("unknown", "gpt-7", "", "", None)),
        ("", ("tokens", "", "", "", None)),
    ],
)
def test_a_line_item_gives_its_model_class_and_tier(line_item, expected):
    cost = {"amount_value": "0.5", "amount_currency": "usd", "quantity": "2.0", "quantity_unit": "1000_tokens"}
    (line,) = read_lines(as_csv(DAY | cost | {"line_item": line_item}))
    assert (meaning(line), line.amount) == (expected, Decimal("0.5"))


def test_cache_reads_and_writes_are_taken_out_of_the_input():
    result = {"input_tokens": 1000, "input_cached_tokens": 400, "input_cache_write_tokens": 100, "output_tokens": 5}
    result |= {"input_cache_write_12h_tokens": 30, "num_model_requests": 2, "model": "gpt-6-luna", "batch": True}
    idle, line = read_lines(json.dumps({"data": [DAY | {"results": []}, DAY | {"results": [result]}]}))
    assert idle.charge is None
    assert (line.tokens, line.charge.tier) == (Tokens(500, 400, write_30m=70, write_12h=30, output=5), "batch")


def test_more_cached_tokens_than_input_is_refused():
    counts = {"input_tokens": 10, "input_cached_tokens": 11, "output_tokens": 0, "num_model_requests": 1}
    with pytest.raises(TableError, match="Line 2: the cached tokens exceed"):
        read_lines(as_csv(DAY | counts))
