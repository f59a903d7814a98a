"""Mergeable histograms of time to first token and latency.

A histogram is a string of 16-bit entries: 5 bits of weight, then 11 bits of bin. Weight code k counts 2**k requests,
and the last code takes one back. So one request takes two bytes, SQL merges histograms by concatenating them, and
`compacted` shortens one that has grown.
"""

import math

import numpy as np
from numpy.typing import NDArray

GROWTH = 1.025  # From one bin to the next, which keeps a percentile within 1.3%.
SHORTEST_MS = 0.01
BINS = 1024  # For each measure: time to first token, then latency.
BIN_BITS = 11
WEIGHTS = np.array([*(2**code for code in range(31)), -1])
RETRACTION = 31 << BIN_BITS
COMPACT_ABOVE_BYTES = 3_000
CHUNK = 2**17  # Entries that are counted at once, so that the work stays in the processor's cache.

Counts = NDArray[np.int64]


def entry_sql(column: str, first_bin: int) -> str:
    """The entry for a row that has this column and a `sign`, or null where the column is."""
    index = f"ceil(ln(({column} + {SHORTEST_MS / 1000}) / {SHORTEST_MS}) / {math.log(GROWTH)})::int"
    weight = f"CASE WHEN sign < 0 THEN {RETRACTION - 2**16} ELSE 0 END"
    return f"CASE WHEN {column} IS NOT NULL THEN int2send((greatest({index}, 0) + {first_bin} + {weight})::int2) END"


def counts(histogram: bytes) -> Counts:
    entries, totals = np.frombuffer(histogram, ">u2"), np.zeros(2 * BINS, np.int64)
    for first in range(0, len(entries), CHUNK):
        chunk = entries[first : first + CHUNK].astype(np.intp)
        codes = (int(chunk.max()) >> BIN_BITS) + 1
        totals += WEIGHTS[:codes] @ np.bincount(chunk, minlength=codes << BIN_BITS).reshape(codes, -1)
    return totals


def compacted(histogram: bytes) -> bytes:
    """The same counts, each spelt in binary."""
    totals = counts(histogram)
    bins = np.flatnonzero(totals)
    rows, codes = np.nonzero(totals[bins, None] & WEIGHTS[:-1])
    return (codes << BIN_BITS | bins[rows]).astype(">u2").tobytes()


def percentile(measure: Counts, share: float) -> float | None:
    """The nearest-rank percentile of one measure's bins, in milliseconds."""
    running = measure.cumsum()
    if not running[-1]:
        return None
    index = int(running.searchsorted(math.ceil(round(share * running[-1], 6))))
    return float(f"{SHORTEST_MS * GROWTH**index * 2 / (1 + GROWTH):.4g}") if index else 0.0
