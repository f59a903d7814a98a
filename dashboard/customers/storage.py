"""Writes and reads the arrays of slices."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from dashboard.cache.columns import Column
from dashboard.customers.models import Slice, StoredArray
from dashboard.customers.packing import Arrays
from ingest.db import array_text, binary_cursor

INSERT = "INSERT INTO customers_storedarray (slice_id, name, dtype, item_bytes, data) VALUES (%b, %b, %b, %b, %b)"
WHOLE = """
    SELECT dtype, data FROM unnest(%t::bigint[], %t::text[]) WITH ORDINALITY wanted (id, name, position),
        LATERAL (SELECT * FROM customers_storedarray WHERE slice_id = wanted.id AND name = wanted.name LIMIT 1) stored
    ORDER BY position
"""
# The data is stored uncompressed, so PostgreSQL reads only the pages that hold each piece.
PIECES = """
    SELECT slice_id, dtype, (
        SELECT string_agg(substring(data FROM start * item_bytes + 1 FOR count * item_bytes), '')
        FROM unnest(starts::int[], counts::int[]) piece (start, count)
    )
    FROM unnest(%b::bigint[], %b::text[], %b::text[]) wanted (id, starts, counts),
        LATERAL (SELECT * FROM customers_storedarray WHERE slice_id = id AND name = %b LIMIT 1) stored
"""


class Pieces(NamedTuple):
    """Runs of items in one slice's array."""

    slice: Slice
    starts: Column
    counts: Column


def save(slice_: Slice, arrays: Arrays) -> None:
    StoredArray.objects.filter(slice=slice_, name__in=arrays).delete()
    rows = [
        (slice_.pk, name, json.dumps(dtype_to_descr(array.dtype)), array.itemsize, array.tobytes())
        for name, array in arrays.items()
    ]
    with binary_cursor() as cursor:
        cursor.executemany(INSERT, rows)


def load(slices: Sequence[Slice], *names: str) -> list[list[Column]]:
    """The named arrays of each slice, in the order of both."""
    with streamed(slices, *names) as arrays:
        return list(arrays)


@contextmanager
def streamed(slices: Sequence[Slice], *names: str) -> Iterator[Iterator[list[Column]]]:
    """Like `load`, but PostgreSQL reads the next arrays while these are used. Run no other query meanwhile."""
    ids = [slice_.pk for slice_ in slices if slice_.pk]
    wanted = [array_text(pk for pk in ids for _ in names), list(names) * len(ids)]
    with binary_cursor() as cursor, closing(cast(Generator, cursor.stream(WHOLE, wanted, binary=True))) as rows:
        stored = (np.frombuffer(data, _dtype(dtype)) for dtype, data in rows)
        yield ([next(stored) if slice_.pk else slice_.arrays[name] for name in names] for slice_ in slices)
        next(rows, None)  # Reaches the end of the query, which would otherwise be cancelled.


def load_pieces(name: str, wanted: Sequence[Pieces]) -> list[Column]:
    """The pieces of each slice's array, end to end."""
    stored = [pieces for pieces in wanted if pieces.slice.pk]
    ids = [pieces.slice.pk for pieces in stored]
    starts = [array_text(pieces.starts.tolist()) for pieces in stored]
    counts = [array_text(pieces.counts.tolist()) for pieces in stored]
    with binary_cursor() as cursor:
        rows = cursor.execute(PIECES, [ids, starts, counts, name])
        found = {pk: np.frombuffer(data or b"", _dtype(dtype)) for pk, dtype, data in rows}
    return [found[pieces.slice.pk] if pieces.slice.pk else _cut(pieces.slice.arrays[name], pieces) for pieces in wanted]


def _cut(array: Column, pieces: Pieces) -> Column:
    runs = (array[start : start + count] for start, count in zip(pieces.starts, pieces.counts, strict=True))
    return np.concatenate([array[:0], *runs])


@lru_cache(maxsize=1_024)
def _dtype(description: str) -> np.dtype:
    return descr_to_dtype(json.loads(description))
