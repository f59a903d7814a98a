"""Two ways to a ranking that read few of its rows. Both give what weighing every row would."""

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.reading import Reading
from dashboard.customers.rows import flags_of
from dashboard.customers.scales import Flags, Order, Scales, Scores
from dashboard.customers.storage import Pieces

MOST_STRADDLERS = 300_000  # With more, weighing every row is as quick.


def weigh_bundles(reading: Reading, scales: Scales, only: Flags) -> None:
    """Adds every tenant, from a merged slice's bundles where it can; see `bundling`."""
    merged = [(it, flags) for it, flags in zip(reading.slices, reading.is_selected, strict=True) if it.grain]
    stored = storage.load([slice_ for slice_, _ in merged], "bundles", "tenant.starts")
    bundled, loose, loose_lines = [], [], []
    for (slice_, is_selected), [bundles, starts] in zip(merged, stored, strict=True):
        chosen, is_left = _cover(bundles, is_selected)
        bundled.append(Pieces(slice_, chosen["start"], chosen["count"]))
        loose.append(Pieces.around(slice_, starts[:-1][is_left], starts[1:][is_left]))
        loose_lines.append(is_left)
    scales.add("bundle", bundled, only)
    scales.add("tenant", loose, only, loose_lines)
    scales.add("tenant", [Pieces(it) for it in reading.slices if not it.grain], only)


def _cover(bundles: Column, is_selected: Column) -> tuple[Column, Column]:
    """Bundles of selected lines that do not overlap, and a flag for each selected line that is in none of them."""
    left, chosen = np.packbits(is_selected), []
    for position, lines in enumerate(bundles["lines"]):
        if not (lines & ~left).any():
            left ^= lines
            chosen.append(position)
    return bundles[chosen], np.unpackbits(left, count=len(is_selected)).astype(bool)


def weigh_shortlists(reading: Reading, needed: int) -> Scores | None:
    """The sessions that may be the costliest, or None unless the first `needed` are certain to be among them.

    It weighs each slice's shortlist, and the sessions that straddle slices. Any other session has just one row in the
    range. So those are counted by their rows, and none costs more than the ceiling of its line.
    """
    stored = storage.load(reading.slices, "shortlist.lines", "shortlist.runs")
    if not stored or (straddlers := _in_several(np.concatenate([runs for _, runs in stored]))) is None:
        return None
    scales = Scales(reading, "session", Order())
    straddles = flags_of(straddlers, scales.size)
    scales.add("shortlist", [Pieces(it) for it in reading.slices], {"session": ~straddles})
    scales.add("session", reading.pieces("session", straddlers), {"session": straddles})
    scores = scales.scores()

    others, ceiling = -scales.rows_added, 0.0
    for (lines, _), is_selected, factors in zip(stored, reading.is_selected, scales.factors.values(), strict=True):
        others += int(lines["rows"][is_selected].sum())
        ceiling = np.nanmax(lines["ceiling"].astype(float) * factors, initial=ceiling)
    is_certain = not others or np.count_nonzero(-scores.values > ceiling) >= needed
    return scores._replace(total=scores.total + others) if is_certain else None


def _in_several(runs: Column) -> Column | None:
    """The numbers that lie in more than one run, in order, unless they are too many."""
    starts, ends = np.sort(runs["start"])[1:].astype(int), np.sort(runs["end"])[:-1].astype(int)
    starts = np.maximum(starts, np.append(0, ends[:-1]))  # So that each number comes once.
    counts = np.maximum(ends - starts, 0)
    if counts.sum() > MOST_STRADDLERS:
        return None
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
