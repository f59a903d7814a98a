"""The labels of all series as NumPy columns, so that a read need not search and join 100,000 series in SQL.

A series never changes. So each process loads a label once, when it is first needed, and then only for new series.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from threading import Lock
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from psycopg.sql import SQL, Identifier

from ingest.db import array_text, compose, fetch
from ingest.usage.models.series import SUMMARIES

Numbers = NDArray[np.integer[Any]]
T = TypeVar("T")

MISSING = -1
LAST_ID = 2**31 - 1

# Ids are not committed in order, so every gap is looked at again.
NEW = """
    SELECT (SELECT digest FROM usage_series WHERE id = {last}), string_agg(int4send(id), ''),
        (SELECT digest FROM usage_series ORDER BY id DESC LIMIT 1)
    FROM unnest({firsts}::int[], {lasts}::int[]) gap (first, last),
        LATERAL (SELECT id FROM usage_series WHERE id BETWEEN first AND last ORDER BY id OFFSET 0) series
"""
BY_VALUES = """
    SELECT {names}, string_agg(int4send(id), '') FROM usage_series WHERE id BETWEEN {first} AND {last} GROUP BY {names}
"""


class Outdated(Exception):
    """The table has a series that was rolled back, or that is newer than this transaction."""


class Coded(NamedTuple):
    """A label of every series."""

    values: list[Any]  # In order.
    codes: Numbers  # By id, the position of its value, or MISSING.

    def among(self, values: Collection[Any]) -> NDArray[np.bool_]:
        """By id, whether it has one of these values."""
        is_wanted = np.zeros(len(self.values) + 1, bool)  # The last stands for MISSING.
        for value in values:
            is_wanted[bisect_left(self.values, value) : bisect_right(self.values, value)] = True
        return is_wanted.take(self.codes)

    def with_runs(self, ids: Numbers, given: list[Any], sizes: Numbers) -> "Coded":
        """A copy in which each of the given values belongs to the next so many of these ids."""
        values = sorted({*self.values, *given})
        positions = {value: position for position, value in enumerate(values)}
        smallest_type = np.min_scalar_type(-len(values) - 1)
        codes = np.array([*map(positions.get, self.values), MISSING], smallest_type).take(self.codes)
        codes[ids] = np.repeat(np.fromiter(map(positions.get, given), smallest_type), sizes)
        return Coded(values, codes)


class SeriesTable:
    """The series that were stored at one moment."""

    def __init__(self, is_stored: NDArray[np.bool_], last_digest: UUID | None, columns: dict[str, Coded]) -> None:
        self.is_stored, self.last_digest = is_stored, last_digest
        self._columns, self._complete, self._lock = columns, set[str](), Lock()
        edges = np.flatnonzero(np.diff(np.concatenate([[True], is_stored, [False]])))
        self._firsts, self._lasts = array_text(edges[::2].tolist()), array_text([*(edges[1::2] - 1).tolist(), LAST_ID])

    def refreshed(self) -> "SeriesTable":
        query = compose(NEW, last=len(self.is_stored) - 1, firsts=self._firsts, lasts=self._lasts)
        [(digest, packed, last_digest)] = fetch(query)
        if digest != self.last_digest:
            raise Outdated
        if not packed:
            return self
        ids = np.frombuffer(packed, ">i4")
        is_stored = _padded(self.is_stored, int(ids.max()) + 1, False)
        is_stored[ids] = True
        return SeriesTable(is_stored, last_digest, dict(self._columns))

    def column(self, name: str) -> Coded:
        """A label, or a summary's key."""
        with self._lock:
            if name not in self._complete:
                self._load(_loaded_with(name))
            return self._columns[name]

    def _load(self, names: list[str]) -> None:
        names = [name for name in names if name not in self._complete]
        known = [self._columns.get(name, Coded([], np.zeros(0, np.int8))) for name in names]
        columns = [Coded(values, _padded(codes, len(self.is_stored), MISSING)) for values, codes in known]
        if len(ids := self._lacking(columns)):
            listed = SQL(", ").join(map(Identifier, names))
            found = fetch(compose(BY_VALUES, names=listed, first=int(ids[0]), last=int(ids[-1])))
            ids = np.frombuffer(b"".join(row[-1] for row in found), ">i4").astype(int)
            sizes = np.array([len(row[-1]) // 4 for row in found], int)
            columns = [it.with_runs(ids, [row[at] for row in found], sizes) for at, it in enumerate(columns)]
            if len(self._lacking(columns)):
                raise Outdated
        self._columns.update(zip(names, columns, strict=True))
        self._complete.update(names)

    def _lacking(self, columns: list[Coded]) -> Numbers:
        return np.flatnonzero(self.is_stored & np.any([column.codes == MISSING for column in columns], axis=0))


def _loaded_with(name: str) -> list[str]:
    """A summary's labels have few combinations, so one pass over the series loads them all."""
    families = ([key, *labels] for key, labels in SUMMARIES.items())
    return next((family for family in families if name in family), [name])


def _padded(column: NDArray[Any], size: int, filler: int) -> NDArray[Any]:
    return np.append(column, np.full(max(size - len(column), 0), filler, column.dtype))


def _empty() -> SeriesTable:
    return SeriesTable(np.zeros(1, bool), None, {})


_latest = [_empty()]


def read_series(read: Callable[[SeriesTable], T]) -> T:
    """Call a function on a table that has every series that a statement would see now.

    Do not call it in a transaction that has made a series. All threads share the table, and a rollback is noticed
    only if it took the last id.
    """
    try:
        table = _latest[0] = _latest[0].refreshed()
        return read(table)
    except Outdated:
        table = _latest[0] = _empty().refreshed()
        return read(table)


def forget_series_table() -> None:
    _latest[0] = _empty()
