"""Mergeable histograms of time to first token and latency.

A histogram is a string of 16-bit entries: 5 bits of weight, then 10 bits of bin. Weight code k counts 2**k requests,
and the last code takes one back. So one request takes two bytes, SQL merges histograms by concatenating them, and
`compacted` shortens one that has grown. The top bit negates an entry; it is used in reading, and never stored.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEASURES = ("ttft_ms", "latency_ms")  # Each is a column of the events, and of the timing tables.
GROWTH = 1.025  # From one bin to the next, which keeps a percentile within 1.3%.
SHORTEST_MS = 0.01
BIN_BITS = 10
BINS = 2**BIN_BITS
POWERS = 2 ** np.arange(31)
WEIGHTS = np.array([*POWERS, -1, *-POWERS, 1])
FLOAT_WEIGHTS = WEIGHTS.astype(float)
RETRACTION = 31 << BIN_BITS
NEGATION = 32 << BIN_BITS
COMPACT_ABOVE_BYTES = 1_500
COMPACT_DAYS_ABOVE_BYTES = 300  # A chart reads thousands of the summaries' days, while a step writes few.
CHUNK = 2**16  # Entries that are counted at once, so that the work stays in the processor's cache.
MOST_ROWS = 128  # Histograms that are counted at once, for the same reason.
LONG = 2**12  # Entries from which a histogram is quicker to count alone.
MILLISECONDS = np.array([0, *(float(f"{SHORTEST_MS * GROWTH**at * 2 / (1 + GROWTH):.4g}") for at in range(1, BINS))])

Counts = NDArray[np.int64]


def entry_sql(measure: str) -> str:
    """The entry for a row that has this measure and a `sign`, or null where the measure is."""
    index = f"ceil(ln(({measure} + {SHORTEST_MS / 1000}) / {SHORTEST_MS}) / {math.log(GROWTH)})::int"
    weight = f"CASE WHEN sign < 0 THEN {RETRACTION} ELSE 0 END"
    return f"CASE WHEN {measure} IS NOT NULL THEN int2send((greatest({index}, 0) + {weight})::int2) END"


def merged_sql(measures: Iterable[str] = MEASURES) -> str:
    return ", ".join(f"string_agg({measure}, '') AS {measure}" for measure in measures)


def counts(histogram: bytes) -> Counts:
    entries, totals = np.frombuffer(histogram, ">u2"), np.zeros(BINS, np.int64)
    for first in range(0, len(entries), CHUNK):
        chunk = entries[first : first + CHUNK].astype(np.intp)
        codes = (int(chunk.max()) >> BIN_BITS) + 1
        totals += WEIGHTS[:codes] @ np.bincount(chunk, minlength=codes << BIN_BITS).reshape(codes, -1)
    return totals


def negated(histogram: bytes) -> bytes:
    return (np.frombuffer(histogram, ">u2") ^ NEGATION).astype(">u2").tobytes()


def compacted(histogram: bytes) -> bytes:
    """Rewrite a histogram in its shortest form, with one entry for each set bit of a count."""
    entries = np.frombuffer(histogram, ">u2")
    # Quicker than `counts` for a short one, above all if it takes requests back.
    return _histogram_of(np.bincount(entries & (BINS - 1), WEIGHTS[entries >> BIN_BITS]).astype(np.int64))


def _histogram_of(totals: Counts) -> bytes:
    bins = np.flatnonzero(totals)
    rows, codes = np.nonzero(totals[bins, None] & POWERS)
    return (codes << BIN_BITS | bins[rows]).astype(">u2").tobytes()


def percentiles(histograms: Sequence[bytes], shares: Sequence[float]) -> list[list[float | None]]:
    """For each share, the nearest-rank percentile of each histogram and then of them all, in milliseconds."""
    return _percentiles(histograms, shares)[0]


def percentiles_and_merged(histograms: Sequence[bytes], share: float) -> tuple[list[float | None], bytes]:
    """One percentile of each histogram, and a short histogram of them all, from counting them once."""
    [values], overall = _percentiles(histograms, [share])
    return values[:-1], _histogram_of(overall)


def _percentiles(histograms: Sequence[bytes], shares: Sequence[float]) -> tuple[list[list[float | None]], Counts]:
    found, overall = [], np.zeros(BINS, np.int64)
    for chunk in _chunks(histograms):
        table, lowest = _table_of_counts(chunk)
        overall[lowest : lowest + table.shape[1]] += table.sum(axis=0)
        found.append(_milliseconds(table, lowest, shares))
    return np.hstack([*found, _milliseconds(overall[None], 0, shares)]).tolist(), overall


def _chunks(histograms: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    ends, first = np.cumsum([0, *map(len, histograms)]) // 2, 0
    while first < len(histograms):
        fitting = int(ends.searchsorted(ends[first] + CHUNK, "right")) - 1
        after = max(first + 1, min(fitting, first + MOST_ROWS))
        yield histograms[first:after]
        first = after


def _table_of_counts(histograms: Sequence[bytes]) -> tuple[Counts, int]:
    """A row for each histogram, and the bin of the first column."""
    lengths = np.fromiter(map(len, histograms), int) // 2
    if len(histograms) == 1 or lengths.mean() >= LONG or not lengths.any():
        return np.array(list(map(counts, histograms))), 0
    entries = np.frombuffer(b"".join(histograms), ">u2").astype(np.uint16)
    bins = entries & (BINS - 1)
    lowest, width = int(bins.min()), int(np.ptp(bins)) + 1
    cells = np.repeat(np.arange(len(lengths)) * width - lowest, lengths) + bins
    totals = np.bincount(cells, FLOAT_WEIGHTS.take(entries >> BIN_BITS), len(lengths) * width)
    return totals.astype(np.int64).reshape(-1, width), lowest


def _milliseconds(table: Counts, lowest: int, shares: Sequence[float]) -> NDArray[Any]:
    running = table.cumsum(axis=1)
    ranks = np.ceil(np.outer(shares, running[:, -1]).round(6)).astype(np.int64)
    bins = lowest + (running >= ranks[..., None]).argmax(axis=2)
    return np.where(ranks > 0, MILLISECONDS[bins], np.array(None))
