"""Writes and reads the arrays of slices."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from django.db.models import Sum
from django.db.models.functions import Length
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from dashboard.cache.columns import Column
from dashboard.customers.models import Slice, StoredArray
from dashboard.customers.rows import Arrays
from ingest.db import array_text, binary_cursor

INSERT = "INSERT INTO customers_storedarray (slice_id, name, dtype, item_bytes, data) VALUES (%b, %b, %b, %b, %b)"
# The data is stored uncompressed, so PostgreSQL reads only the pages that hold each piece.
SELECT = """
    SELECT dtype, CASE WHEN starts IS NULL THEN data ELSE (
        SELECT string_agg(substring(data FROM start * item_bytes + 1 FOR count * item_bytes), '')
        FROM unnest(starts::int[], counts::int[]) piece (start, count)
    ) END
    FROM unnest(%t::bigint[], %b::text[], %b::text[], %b::text[])
        WITH ORDINALITY wanted (id, name, starts, counts, position),
        LATERAL (SELECT * FROM customers_storedarray WHERE slice_id = wanted.id AND name = wanted.name LIMIT 1) stored
    ORDER BY position
"""
SMALL_GAP = 256  # This many items are read in about the time that it takes to begin another piece.


class Pieces(NamedTuple):
    """Runs of items in a slice's arrays, or without `starts`, all of them."""

    slice: Slice
    starts: Column | None = None
    counts: Column | None = None

    @classmethod
    def around(cls, slice_: Slice, starts: Column, ends: Column) -> "Pieces":
        """Few pieces that hold these runs, which are in order, and the small gaps between them."""
        starts, ends = starts.astype(int), ends.astype(int)
        opens = starts > np.append(-np.inf, ends[:-1]) + SMALL_GAP
        return cls(slice_, starts[opens], ends[np.roll(opens, -1)] - starts[opens])

    def cut_from(self, array: Column) -> Column:
        if self.starts is None or self.counts is None:
            return array
        runs = (array[start : start + count] for start, count in zip(self.starts, self.counts, strict=True))
        return np.concatenate([array[:0], *runs])


def save(slice_: Slice, arrays: Arrays) -> None:
    StoredArray.objects.filter(slice=slice_, name__in=arrays).delete()
    rows = (
        (slice_.pk, name, json.dumps(dtype_to_descr(array.dtype)), array.itemsize, array.tobytes())
        for name, array in arrays.items()
    )
    with binary_cursor() as cursor:
        cursor.executemany(INSERT, rows)


def size(slices: Sequence[Slice], *names: str) -> int:
    """Of these arrays together, in bytes."""
    arrays = StoredArray.objects.filter(slice__in=slices, name__in=names)
    return arrays.aggregate(size=Sum(Length("data"), default=0))["size"]


def load(wanted: Sequence[Slice | Pieces], *names: str) -> list[list[Column]]:
    """The named arrays of each slice, in the order of both. Pieces are put end to end."""
    with streamed(wanted, *names) as arrays:
        return list(arrays)


@contextmanager
def streamed(wanted: Sequence[Slice | Pieces], *names: str) -> Iterator[Iterator[list[Column]]]:
    """Like `load`, but PostgreSQL reads the next arrays while these are used. Run no other query meanwhile."""
    all_pieces = [it if isinstance(it, Pieces) else Pieces(it) for it in wanted]
    asked = [pieces for pieces in all_pieces if pieces.slice.pk for _ in names]
    starts, counts = [_text(it.starts) for it in asked], [_text(it.counts) for it in asked]
    params = [array_text(it.slice.pk for it in asked), list(names) * (len(asked) // len(names)), starts, counts]
    with binary_cursor() as cursor, closing(cast(Generator, cursor.stream(SELECT, params, binary=True))) as rows:
        stored = (np.frombuffer(data or b"", _dtype(dtype)) for dtype, data in rows)
        yield (
            [next(stored) if it.slice.pk else it.cut_from(it.slice.arrays[name]) for name in names] for it in all_pieces
        )
        next(rows, None)  # Reaches the end of the query, which would otherwise be cancelled.


def _text(numbers: Column | None) -> str | None:
    return None if numbers is None else array_text(numbers.tolist())


@lru_cache(maxsize=1_024)
def _dtype(description: str) -> np.dtype:
    return descr_to_dtype(json.loads(description))
