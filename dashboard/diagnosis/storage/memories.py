"""Packs and unpacks what each slice leaves for later ones."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
from django.db.models import Q, QuerySet
from isal import isal_zlib

from dashboard.cache.columns import Table, table
from dashboard.cache.timeline import MEMORY_SECONDS, OtherColumns
from dashboard.diagnosis.models import Memory, Slice

MEMORY = timedelta(seconds=MEMORY_SECONDS)
# Raise this when the packing changes, when a question is added or renamed, or when a key or column changes its meaning.
# A column that is added, dropped or renamed is noticed without it. Version 1 had no number.
VERSION = 2


def remember(slice_: Slice, tables: Mapping[str, Table]) -> None:
    slice_.memories.only("pk").delete()
    Slice.objects.filter(pk=slice_.pk).exclude(indexed_at=None).update(indexed_at=None)
    Memory.objects.bulk_create(_packed(slice_, question, rows) for question, rows in tables.items() if len(rows))


def remembered(slice_: Slice) -> dict[str, Table]:
    return {
        memory.question: with_keys(keys_of(memory.keys), unpack(memory.answers, memory.columns, memory.types))
        for memory in slice_.memories.all()
    }


def _packed(slice_: Slice, question: str, rows: Table) -> Memory:
    columns = sorted(set(rows.dtype.names) - {"key"})
    return Memory(
        slice=slice_,
        question=question,
        version=VERSION,
        columns=columns,
        types=[rows.dtype[name].str for name in columns],
        keys=rows.key.astype("<u8").tobytes(),
        answers=isal_zlib.compress(table(**{name: rows[name] for name in columns}).tobytes()),
    )


def keys_of(keys: bytes | memoryview) -> np.ndarray:
    return np.frombuffer(keys, "<u8")


def unpack(answers: bytes | memoryview, columns: Sequence[str], types: Sequence[str]) -> Table:
    return as_answers(isal_zlib.decompress(answers), columns, types)


def as_answers(content: bytes, columns: Sequence[str], types: Sequence[str]) -> Table:
    return np.frombuffer(content, list(zip(columns, types, strict=True)))


def with_keys(keys: np.ndarray, answers: Table) -> Table:
    return table(key=keys, **{name: answers[name] for name in answers.dtype.names})


def of_other_versions() -> QuerySet[Memory]:
    return Memory.objects.filter(Q(version__lt=VERSION) | Q(version__gt=VERSION))  # Unlike `<>`, it uses the index.


def rebuild_other_versions() -> None:
    _rebuild(of_other_versions())


def rebuild_other_columns(error: OtherColumns) -> None:
    _rebuild(Memory.objects.filter(question=error.question).exclude(columns=sorted(error.columns - {"key"})))


def _rebuild(memories: QuerySet[Memory]) -> None:
    """Their slices are analysed again. A frozen one cannot be, and so is only forgotten."""
    if Slice.objects.filter(pk__in=memories.values("slice")).update(is_stale=True):
        memories.only("pk").delete()
