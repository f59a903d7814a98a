import pytest

from ingest.formats.tokens import Tokens
from ingest.tables import TableError
from tests.support.bills import as_csv, read_lines

ROW = {"day": "2026-12-01", "model": "kimi-k3", "cost": "2"}


def test_counts_are_disjoint_and_unused_columns_are_named():
    counts = {"input_tokens": 1, "cache_write_tokens": 5, "cache_write_1h_tokens": 2, "cached": 9}
    (line,) = read_lines(as_csv(ROW | counts | {"provider": "Kimi"}))
    assert (line.charge.provider, line.tokens) == ("moonshot", Tokens(input=1, write_5m=3, write_1h=2))
    assert line.note.endswith("columns: cached.")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "names no provider"),
        ({"provider": "x", "kind": "gift"}, 'Line 2: kind "gift" is not one of'),
        ({"provider": "x", "kind": "Credit"}, "Line 2: a credit must be negative"),
    ],
)
def test_what_cannot_be_understood_is_refused(columns, message):
    with pytest.raises(TableError, match=message):
        read_lines(as_csv(ROW | columns))
