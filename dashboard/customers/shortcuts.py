"""Two ways to a ranking that read few of its rows. Both give what weighing every row would."""

from collections.abc import Generator

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.reading import Reading, find_rows
from dashboard.customers.rows import flags_of
from dashboard.customers.scales import Flags, Scales, Scores, Weighed, smallest
from dashboard.customers.shortlisting import shortlist_name
from dashboard.customers.storage import Pieces
from dashboard.customers.weights import Order

MOST_STRADDLERS = 300_000  # With more, weighing every row is as quick.


def weigh_bundles(reading: Reading, scales: Scales, only: Flags) -> Generator[Weighed]:
    """Every tenant, from a merged slice's bundles where it can; see `bundling`."""
    merged = [(it, flags) for it, flags in zip(reading.slices, reading.is_selected, strict=True) if it.grain]
    stored = storage.load([slice_ for slice_, _ in merged], "bundles", "tenant.starts")
    bundled, loose, loose_lines = [], [], []
    for (slice_, is_selected), [bundles, starts] in zip(merged, stored, strict=True):
        chosen, is_left = _cover(bundles, is_selected)
        bundled.append(Pieces(slice_, chosen["start"], chosen["count"]))
        loose.append(Pieces.around(slice_, starts[:-1][is_left], starts[1:][is_left]))
        loose_lines.append(is_left)
    yield from scales.weigh("bundle", bundled, only)
    yield from scales.weigh("tenant", loose, only, loose_lines)
    yield from scales.weigh("tenant", [Pieces(it) for it in reading.slices if not it.grain], only)


def _cover(bundles: Column, is_selected: Column) -> tuple[Column, Column]:
    """Bundles of selected lines that do not overlap, and a flag for each selected line that is in none of them."""
    left, chosen = np.packbits(is_selected), []
    for position, lines in enumerate(bundles["lines"]):
        if not (lines & ~left).any():
            left ^= lines
            chosen.append(position)
    return bundles[chosen], np.unpackbits(left, count=len(is_selected)).astype(bool)


def weigh_shortlists(reading: Reading, order: Order, needed: int) -> Scores | None:
    """Some of the sessions, or None unless the first `needed` are certain to be among them; see `shortlisting`.

    It weighs the unmerged slices, the shortlists, and the sessions that straddle slices. Any other session has just
    one row in the range. So those are counted by their rows, and none comes before the runner-up of its line.
    """
    runs = [own for [own] in storage.load(reading.slices, "session.runs")]
    if not runs or (straddlers := _in_several(np.concatenate(runs))) is None:
        return None
    merged = [slice_ for slice_ in reading.slices if slice_.grain]
    scales, shortlist = Scales(reading, "session", order), shortlist_name(order)
    straddles = flags_of(straddlers, scales.size)
    listed = [
        *scales.weigh(shortlist, [Pieces(it) for it in merged], {"session": ~straddles}),
        *scales.weigh("session", find_rows(merged, "session", straddlers), {"session": straddles}),
    ]
    unmerged = scales.weigh("session", [Pieces(it) for it in reading.slices if not it.grain], {})
    scores, others = scales.scores_of_few([*listed, *unmerged]), -sum(it.rows for it in listed)

    first = smallest(scores.values, needed)
    score, number = (scores.values[first[-1]], scores.numbers[first[-1]]) if len(first) == needed else (np.inf, 0)
    is_certain = score < np.inf
    stored = storage.load(merged, "session.counts", f"{shortlist}.next")
    for slice_, [counts, runners_up] in zip(merged, stored, strict=True):
        factors = scales.factors[slice_.starts]
        others += int(counts[factors != 0].sum())
        rivals = runners_up[factors[runners_up["line"]] > 0]
        theirs = rivals["score"] * factors[rivals["line"]]
        is_certain &= not np.any((theirs < score) | ((theirs == score) & (rivals["session"] < number)))
    return scores._replace(total=scores.total + others) if is_certain or not others else None


def _in_several(runs: Column) -> Column | None:
    """The numbers that lie in more than one run, in order, unless they are too many."""
    starts, ends = np.sort(runs["start"])[1:].astype(int), np.sort(runs["end"])[:-1].astype(int)
    starts = np.maximum(starts, np.append(0, ends[:-1]))  # So that each number comes once.
    counts = np.maximum(ends - starts, 0)
    if counts.sum() > MOST_STRADDLERS:
        return None
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
