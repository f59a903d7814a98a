"""Rows of sums, held as one NumPy column for each count."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from dashboard.cache.columns import Column, opens_run, table
from ingest.rollups.levels import SUMS
from ingest.rollups.totals import SumRow

Rows = dict[str, Column]
Arrays = dict[str, Column]  # Of a slice, by name.

# A stated charge has 20 decimal places, which no one integer holds. Each of these is worth 10¹⁰ of the next.
CHARGE = ("charge_dollars", "charge_high", "charge_low")
COUNTS = (*(name for name in SUMS if name != "charge"), *CHARGE)
NOT_KEPT = ("scored", "quality_ppm")  # They stay zero, which reads as "no score".


def take(rows: Rows, which: Column) -> Rows:
    return {name: column[which] for name, column in rows.items()}


def flags_of(numbers: Column, size: int) -> Column:
    """A table that says of each number below `size` whether it is one of these."""
    flags = np.zeros(size, bool)
    flags[numbers[(numbers >= 0) & (numbers < size)]] = True
    return flags


def concatenate(pieces: Sequence[Rows], names: Sequence[str]) -> Rows:
    return {name: np.concatenate([np.empty(0, np.uint8), *(piece[name] for piece in pieces)]) for name in names}


def add_up(rows: Rows, *keys: str) -> Rows:
    """One row for each combination of the keys, in their order."""
    order = np.lexsort([rows[key] for key in reversed(keys)])
    firsts = np.flatnonzero(np.any([opens_run(rows[key][order]) for key in keys], axis=0))
    totals = {key: rows[key][order[firsts]] for key in keys}
    for name, merge in (dict.fromkeys(COUNTS, np.add) | {"parts": np.bitwise_or}).items():
        if rows[name].any():
            totals[name] = narrow(merge.reduceat(rows[name].take(order).astype(np.int64), firsts))
        else:
            totals[name] = np.zeros(len(firsts), np.uint8)
    return totals


def narrow(column: Column) -> Column:
    """Counts in the smallest type that holds them. The largest is signed, since NumPy mixes uint64 into floats."""
    largest = column.max(initial=0)
    return column.astype(np.min_scalar_type(largest) if largest < 2**32 else np.int64)


def narrow_table(columns: Rows) -> Column:
    return np.asarray(table(**{name: narrow(column) for name, column in columns.items()}))


def order_by_line(line: Column, scores: Column) -> tuple[Column, Column]:
    """The order that puts each line's lowest scores first, and in that order, each one's place on its line, from 0."""
    order, counts = np.lexsort([scores, line]), np.bincount(line)
    return order, np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)


def sum_row(counts: Sequence[int]) -> SumRow:
    """From one row's COUNTS."""
    *others, dollars, high, low = counts
    return SumRow.of([*others, Decimal(f"{dollars * 10**20 + high * 10**10 + low}e-20")])


def values_of(rows: Rows, names: Sequence[str]) -> Iterator[tuple[int, ...]]:
    return zip(*(rows[name].tolist() for name in names), strict=True)
