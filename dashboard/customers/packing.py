"""The arrays that a slice holds. A ranking reads only a few narrow ones, or pieces of them.

A *line* is a series at one pricing, that is, one rate card and one kind of sum. KIND is `tenant` or `session`.

    lines                          Each line's series, pricing and number of requests
    KIND.rows                      The exact sums of each tenant or session on each line, in order of its number
    KIND.fences                    The number on every 64th of those rows and on the last, to find one's rows by
    KIND.KIND, KIND.line           The rows' keys, each in an array of its own
    session.tenant                 The tenant of each row of a session
    KIND.cost, KIND.savings        Their weights; see `weights`
    KIND.read, KIND.prompt         Their tokens, for the hit rate
    shortlist.…                    The sessions that may be among the costliest; see `_shortlist`
    costliest, peaks               Each line's costliest requests, costliest first, and the cost of the first

A merged slice has no single requests, and keeps the keys and weights of its tenants in another way; see `bundling`.
"""

from collections.abc import Sequence

import numpy as np

from dashboard.cache.columns import Column, opens_run, table
from dashboard.customers.identities import NONE, Kind
from dashboard.customers.rows import COUNTS, Arrays, Rows, add_up, best_of_each_line, narrow, narrow_table
from dashboard.customers.weights import money_of
from ingest.formats.tokens import METERS

ANY_SERIES = 0  # On the lines of a merged slice that is not detailed. No series has this id.
ROW_COLUMNS = ("tenant", "session", "line", "parts", *COUNTS)
KEYS: dict[Kind, tuple[str, ...]] = {"tenant": ("tenant", "line"), "session": ("session", "tenant", "line")}
PROMPT_METERS = [meter for meter in METERS if meter not in ("output", "web_searches")]
FENCE_STEP = 64
SHORTLISTED = 10  # Of each line's sessions that have no other row.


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
        "prompt": narrow(sum((rows[meter] for meter in PROMPT_METERS), np.int64(0))),
    }
    shortlist = _shortlist(arrays["session"], arrays["line"], arrays["cost"], len(lines)) if kind == "session" else {}
    return {f"{kind}.{name}": array for name, array in arrays.items()} | shortlist


def _shortlist(session: Column, line: Column, cost: Column, line_count: int) -> Arrays:
    """Every session that has several rows, and each line's costliest others.

    `lines` has the number of rows on each line, and the highest cost that is not listed. `runs` has the numbers of all
    sessions. They are given out slice by slice, so most follow one another.
    """
    is_first = opens_run(session)
    is_listed = ~(is_first & np.roll(is_first, -1))
    singles = np.flatnonzero(~is_listed)
    order, places = best_of_each_line(line[singles], cost[singles])
    is_listed[singles[order[places < SHORTLISTED]]] = True
    ceilings, next_best = np.zeros(line_count, cost.dtype), singles[order[places == SHORTLISTED]]
    ceilings[line[next_best]] = cost[next_best]

    numbers = session[is_first].astype(int)
    opens = opens_run(numbers - np.arange(len(numbers)))
    return {
        "shortlist.session": session[is_listed],
        "shortlist.line": line[is_listed],
        "shortlist.cost": cost[is_listed],
        "shortlist.lines": np.asarray(table(rows=narrow(np.bincount(line, minlength=line_count)), ceiling=ceilings)),
        "shortlist.runs": narrow_table({"start": numbers[opens], "end": numbers[np.roll(opens, -1)] + 1}),
    }


def unpack_rows(packed: Column) -> Rows:
    """A column of zeros is not stored."""
    stored = {name: packed[name] for name in packed.dtype.names or ()}
    return dict.fromkeys(ROW_COLUMNS, np.zeros(len(packed), np.uint8)) | stored
