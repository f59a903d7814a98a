"""Lists the sessions of a merged slice that may come first, whatever the filter. Each order has its own list.

A session with several rows is always listed, since its figure depends on the filter. Of the others, the first few of
each line are listed, and the first of all. A line's best session that is not listed is its *runner-up*.

    session.counts                 The number of rows on each line
    LIST.session, LIST.line, …     The keys and weights of the listed rows
    LIST.next                      The line, session and score of each runner-up
"""

import numpy as np

from dashboard.cache.columns import Column, opens_run, table
from dashboard.customers.rows import Arrays, narrow, order_by_line
from dashboard.customers.weights import EVERY_ORDER, SORTS, Order

LISTED_PER_LINE = 10
LISTED_OVERALL = 1_000  # Since the first pages often come from few lines.


def shortlist_name(order: Order) -> str:
    return f"{'lowest' if order.lowest_first else 'highest'}_{order.figure}"


def shortlist_sessions(arrays: Arrays, line_count: int) -> Arrays:
    """From what `pack_sums` gives."""
    session, line = arrays["session.session"], arrays["session.line"]
    is_first = opens_run(session)
    is_single = is_first & np.roll(is_first, -1)
    singles = np.flatnonzero(is_single)
    lists = {"session.counts": narrow(np.bincount(line, minlength=line_count))}
    for order in EVERY_ORDER:
        name, weights = shortlist_name(order), SORTS[order.figure]
        scores = order.scores(*(arrays[f"session.{weight}"] for weight in weights))
        by_line, places = order_by_line(line[singles], scores[singles])
        ranked = singles[by_line]
        is_early = (places < LISTED_PER_LINE) | (scores[ranked] < _cutoff(scores[singles]))
        is_listed, runners_up = ~is_single, ranked[~is_early & np.roll(is_early, 1)]
        is_listed[ranked[is_early]] = True
        lists |= {f"{name}.{key}": arrays[f"session.{key}"][is_listed] for key in ("session", "line", *weights)}
        lists[f"{name}.next"] = np.asarray(
            table(line=line[runners_up], session=session[runners_up], score=scores[runners_up])
        )
    return arrays | lists


def _cutoff(scores: Column) -> float:
    return np.partition(scores, LISTED_OVERALL)[LISTED_OVERALL] if len(scores) > LISTED_OVERALL else np.inf
