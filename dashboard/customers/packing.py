"""The arrays that a slice holds. A ranking reads only a few narrow ones, or pieces of them.

A *line* is a series at one pricing, that is, one rate card and one kind of sum. KIND is `tenant` or `session`.

    lines                          Each line's series, pricing and number of requests
    KIND.rows                      The exact sums of each tenant or session on each line, in order of its number
    KIND.fences                    The number on every 64th of those rows and on the last, to find one's rows by
    KIND.KIND, KIND.line           The rows' keys, each in an array of its own
    session.tenant                 The tenant of each row of a session
    KIND.cost, KIND.savings        Their weights; see `weights`
    KIND.read, KIND.prompt         Their tokens, for the hit rate
    session.runs                   The numbers of the sessions, as ranges
    costliest, peaks               Each line's costliest requests, costliest first, and the cost of the first

A merged slice has no single requests. `bundling` and `shortlisting` say what it has besides.
"""

from collections.abc import Sequence

import numpy as np

from dashboard.cache.columns import Column, opens_run
from dashboard.customers.identities import NONE, Kind
from dashboard.customers.rows import COUNTS, Arrays, Rows, add_up, narrow, narrow_table
from dashboard.customers.weights import money_of
from ingest.formats.tokens import METERS

ANY_SERIES = 0  # On the lines of a merged slice that is not detailed. No series has this id.
ROW_COLUMNS = ("tenant", "session", "line", "parts", *COUNTS)
KEYS: dict[Kind, tuple[str, ...]] = {"tenant": ("tenant", "line"), "session": ("session", "tenant", "line")}
PROMPT_METERS = [meter for meter in METERS if meter not in ("output", "web_searches")]
FENCE_STEP = 64


def pack_sums(kind: Kind, rows: Rows, lines: Column, pricings: Sequence[Sequence[int]]) -> Arrays:
    """From rows of any grain that have ROW_COLUMNS."""
    if kind == "session":  # Or the requests without a session would have a row for each tenant.
        rows = rows | {"tenant": np.where(rows["session"] == NONE, NONE, rows["tenant"])}
    rows = add_up(rows, *KEYS[kind])
    arrays = {
        "rows": narrow_table({name: column for name, column in rows.items() if name in KEYS[kind] or column.any()}),
        "fences": narrow(np.append(rows[kind][::FENCE_STEP], rows[kind][-1])),
        **{key: narrow(rows[key]) for key in KEYS[kind]},
        **money_of(rows, lines["pricing"][rows["line"]], pricings),
        "read": narrow(rows["cache_read"]),
        "prompt": narrow(sum((rows[meter] for meter in PROMPT_METERS), np.zeros(len(rows[kind]), np.int64))),
    }
    if kind == "session":
        arrays["runs"] = _runs(rows[kind])
    return {f"{kind}.{name}": array for name, array in arrays.items()}


def _runs(sessions: Column) -> Column:
    """Numbers are given out slice by slice, so most follow one another."""
    numbers = sessions[opens_run(sessions)].astype(int)
    opens = opens_run(numbers - np.arange(len(numbers)))
    return narrow_table({"start": numbers[opens], "end": numbers[np.roll(opens, -1)] + 1})


def unpack_rows(packed: Column) -> Rows:
    """A column of zeros is not stored."""
    stored = {name: packed[name] for name in packed.dtype.names or ()}
    return dict.fromkeys(ROW_COLUMNS, np.zeros(len(packed), np.uint8)) | stored
