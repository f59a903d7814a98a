"""The arrays that a slice holds. A ranking of millions of rows reads only three narrow ones.

A *line* is a series at one pricing, that is, one rate card and one kind of sum. KIND is `tenant` or `session`.

    lines                          Each line's series, pricing and number of requests
    KIND.rows                      The exact sums of each tenant or session on each line, in order of its number
    KIND.KIND, KIND.line           Those rows' keys, each in an array of its own
    session.tenant                 The tenant of each row of a session
    KIND.cost, KIND.savings        Their weights; see `weights`
    KIND.read, KIND.prompt         Their tokens, for the hit rate
    costliest, peaks               Each line's costliest requests, costliest first, and the cost of the first

A merged slice has only `lines` and the arrays of tenants. It has a line for each pricing, whatever the series. Its keys
and weights have one item for all of a tenant's rows that rank alike, and `tenant.first` says where those rows begin.
"""

from collections.abc import Sequence

import numpy as np

from dashboard.cache.columns import Column, opens_run, table
from dashboard.customers.identities import NONE, Kind
from dashboard.customers.rows import COUNTS, Rows, add_up
from dashboard.customers.weights import money_of
from ingest.formats.blocks import REPORTS_WRITES
from ingest.formats.tokens import METERS
from ingest.rollups.models import UNPRICED

Arrays = dict[str, Column]

ANY_SERIES = 0  # On the lines of a merged slice. No series has this id.
ROW_COLUMNS = ("tenant", "session", "line", "parts", *COUNTS)
KEYS: dict[Kind, tuple[str, ...]] = {"tenant": ("tenant", "line"), "session": ("session", "tenant", "line")}
PROMPT_METERS = [meter for meter in METERS if meter not in ("output", "web_searches")]


def pack_sums(kind: Kind, rows: Rows, lines: Column, pricings: Sequence[Sequence[int]]) -> Arrays:
    """From rows of any grain that have ROW_COLUMNS."""
    if kind == "session":  # Or the requests without a session would have a row for each tenant.
        rows = rows | {"tenant": np.where(rows["session"] == NONE, NONE, rows["tenant"])}
    rows = add_up(rows, *KEYS[kind])
    arrays = {
        "rows": narrow_table({name: column for name, column in rows.items() if name == "line" or column.any()}),
        **{key: narrow(rows[key]) for key in KEYS[kind]},
        **money_of(rows, lines["pricing"][rows["line"]], pricings),
        "read": narrow(rows["cache_read"]),
        "prompt": narrow(np.sum([rows[meter] for meter in PROMPT_METERS], axis=0)),
    }
    return {f"{kind}.{name}": array for name, array in arrays.items()}


def pack_merged(rows: Rows, pricings: Sequence[Sequence[int]]) -> Arrays:
    """From rows of tenants whose `line` is their position in `pricings`. Those that rank alike must be neighbours."""
    lines = {
        "series": np.full(len(pricings), ANY_SERIES),
        "pricing": np.arange(len(pricings)),
        "requests": np.bincount(rows["line"], rows["requests"], len(pricings)).astype(int),
    }
    arrays = {"lines": narrow_table(lines)}
    arrays |= pack_sums("tenant", rows, arrays["lines"], pricings)
    classes = np.array([rank_class(pricing) for pricing in pricings])[arrays["tenant.line"]]
    firsts = np.flatnonzero(opens_run(arrays["tenant.tenant"]) | opens_run(classes))
    for name in ("tenant.tenant", "tenant.line"):
        arrays[name] = arrays[name][firsts]
    for name in ("tenant.cost", "tenant.savings"):
        arrays[name] = np.add.reduceat(arrays[name], firsts, dtype=float).astype(np.float32)
    for name in ("tenant.read", "tenant.prompt"):
        arrays[name] = narrow(np.add.reduceat(arrays[name], firsts, dtype=np.int64))
    return arrays | {"tenant.first": narrow(np.append(firsts, len(classes)))}


def rank_class(pricing: Sequence[int]) -> int:
    """Equal for pricings under which the same figures are known, so long as no money is converted."""
    card, kind = pricing
    return (kind & ~REPORTS_WRITES) << 1 | (card == UNPRICED)


def unpack_rows(packed: Column) -> Rows:
    """A column of zeros is not stored."""
    stored = {name: packed[name] for name in packed.dtype.names or ()}
    return dict.fromkeys(ROW_COLUMNS, np.zeros(len(packed), np.uint8)) | stored


def narrow(column: Column) -> Column:
    """Counts in the smallest type that holds them. The largest is signed, since NumPy mixes uint64 into floats."""
    largest = column.max(initial=0)
    return column.astype(np.min_scalar_type(largest) if largest < 2**32 else np.int64)


def narrow_table(columns: Rows) -> Column:
    return np.asarray(table(**{name: narrow(column) for name, column in columns.items()}))
