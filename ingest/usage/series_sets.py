"""Series that were chosen and grouped in Python, and the SQL that tells them apart without a join."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from psycopg.sql import SQL, Composable

from ingest.db import array_text, compose
from ingest.usage.series_table import LAST_ID, Coded, Numbers

FEW = 2_500  # The rollups of up to this many series are found by their index.


class Groups(NamedTuple):
    """Series, grouped by some of their labels."""

    ids: Numbers
    numbers: Numbers  # For each of them, its group's position in `labels`.
    labels: list[tuple[str, ...]]  # In order.

    @classmethod
    def of(cls, ids: Numbers, columns: Sequence[Coded]) -> "Groups":
        numbers, size = np.zeros(len(ids), int), 1
        for column in columns:
            if size > LAST_ID:
                numbers, size = numbered(numbers)[0], len(ids)
            numbers, size = numbers * len(column.values) + column.codes.take(ids), size * len(column.values)
        numbers, examples = numbered(numbers)
        labels = (map(column.values.__getitem__, column.codes[ids[examples]].tolist()) for column in columns)
        return cls(ids, numbers, list(zip(*labels, strict=True)) if columns else [()])

    @property
    def examples(self) -> Numbers:
        """The first series of each group."""
        return self.ids[numbered(self.numbers)[1]]

    def number_sql(self) -> Composable:
        """SQL for the group's number of a `series_id` that is known to be among these."""
        return self._lookup_sql(self.numbers)

    def example_sql(self) -> Composable:
        """The same for the first series of its group."""
        return self._lookup_sql(self.examples[self.numbers])

    def _lookup_sql(self, values: Numbers) -> Composable:
        """`values` has one for each of `ids`."""
        if not values.any():
            return SQL("0::int")
        first = int(self.ids.min())
        by_id = np.zeros(self.ids.max() - first + 1, int)
        by_id[self.ids - first] = values
        # PostgreSQL may look a row up before it has filtered it out.
        position = f"greatest(0, least(series_id - {first}, {len(by_id) - 1}))"
        # A string for each byte of the values, since PostgreSQL parses those far quicker than an array.
        digits = (
            f"(get_byte({_bytes_sql((by_id >> shift).astype(np.uint8))}, {position}) << {shift})"
            for shift in range(0, int(values.max()).bit_length(), 8)
        )
        return SQL(f"({' + '.join(digits)})")


def numbered(keys: Numbers) -> tuple[Numbers, Numbers]:
    """Each key's position among the distinct keys in order, and the first row that has each of those."""
    if keys.max(initial=0) < 8 * len(keys):  # Counting is quicker than sorting.
        positions = (np.cumsum(np.bincount(keys) > 0) - 1).take(keys)
    else:
        positions = np.unique(keys, return_inverse=True)[1]
    rows = np.full(positions.max(initial=-1) + 1, len(keys))
    np.minimum.at(rows, positions, np.arange(len(keys)))
    return positions, rows


def among_series(ids: Numbers, by_index: bool = False, column: str = "series_id") -> Composable:
    """SQL that is true where the column is one of these. Only `by_index` lets it change how the rows are read."""
    if not len(ids):
        return SQL("false")
    if by_index and len(ids) <= FEW:
        return compose(f"{column} = ANY({{ids}}::int[])", ids=array_text(ids.tolist()))
    flags = np.zeros(size := ids.max() + 2, bool)
    flags[ids] = True
    return SQL(f"get_bit({_bytes_sql(np.packbits(flags, bitorder='little'))}, least({column}, {size - 1})) <> 0")


def _bytes_sql(octets: Numbers) -> str:
    return f"'\\x{octets.tobytes().hex()}'::bytea"


def is_among(ids: Numbers, by_index: bool = False, column: str = "series_id") -> RawSQL:
    """The same as a filter for a queryset."""
    return RawSQL(among_series(ids, by_index, column).as_string(), [], BooleanField())
