"""Tables are NumPy record arrays. This module builds, adds up and packs them."""

from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

Column = NDArray[Any]
Table = Any  # A np.recarray, whose columns are attributes that no type checker can see.
Blob = bytes | memoryview  # As a BinaryField gives it.

ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# How `total` merges a column, by its name. Any other column is added up.
MERGES: dict[str, np.ufunc] = {"first": np.minimum, "last": np.maximum, "longest_gap": np.maximum}


def table(**columns: Column) -> Table:
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.recarray(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        rows[name] = column
    return rows


def stack(tables: Sequence[Table]) -> Table:
    """Rows are copied as plain bytes, which is several times faster than field by field."""
    dtype = tables[0].dtype
    return np.concatenate([np.asarray(rows, dtype).view(f"V{dtype.itemsize}") for rows in tables]).view(
        dtype, np.recarray
    )


def mix(*columns: Column) -> Column:
    """One 64-bit key for each combination of values."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        is_text = column.dtype.kind == "S"
        words = np.ascontiguousarray(column[:, None]).view(np.uint64).T if is_text else [column.astype(np.uint64)]
        for word in words:
            key = (key ^ word) * ODD_MULTIPLIER + ODD_MULTIPLIER
            key ^= key >> np.uint64(29)
    return key


def opens_run(values: Column) -> Column:
    """Whether each value differs from the one before."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def stable_order(key: Column) -> Column:
    """A stable argsort. Two unstable sorts, which NumPy vectorises, take a third of the time of its own."""
    order = np.argsort(key)
    return np.sort(np.cumsum(opens_run(key[order])) << 32 | order) & 0xFFFF_FFFF


def total(columns: Mapping[str, Column], by: Sequence[str]) -> Table:
    """One row for each combination of the `by` columns, with the other columns added up."""
    key = mix(*(columns[name] for name in by))
    order = np.argsort(key)
    starts = np.flatnonzero(opens_run(key[order]))

    def merged(name: str, column: Column) -> Column:
        if name in by:
            return column[order[starts]]
        wide = np.float64 if column.dtype.kind == "f" else np.int64
        return MERGES.get(name, np.add).reduceat(column.take(order, axis=0), starts, dtype=wide)

    return table(**{name: merged(name, column) for name, column in columns.items()})


def columns_of(rows: Table, *, without: Sequence[str] = ()) -> dict[str, Column]:
    return {name: rows[name] for name in rows.dtype.names if name not in without}


def deflate(rows: Table) -> bytes:
    np.save(file := BytesIO(), rows, allow_pickle=False)
    return isal_zlib.compress(file.getbuffer())


def inflate(deflated: Blob) -> Table:
    return np.load(BytesIO(isal_zlib.decompress(deflated))).view(np.recarray)


def pack(tables: Mapping[str, Table]) -> bytes:
    return msgspec.msgpack.encode({name: deflate(rows) for name, rows in tables.items() if len(rows)})


class Packed(Mapping[str, Table]):
    """The tables that `pack` was given, less the empty ones. Each is inflated when asked for, and is not kept."""

    def __init__(self, packed: Blob) -> None:
        self.tables: dict[str, bytes] = msgspec.msgpack.decode(packed) if packed else {}

    def __getitem__(self, name: str) -> Table:
        return inflate(self.tables[name])

    def __contains__(self, name: object) -> bool:
        return name in self.tables

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)
