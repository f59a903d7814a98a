"""The transaction in which one step of a rollup job runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django.db import transaction

from ingest.db import planner_settings
from ingest.locks import lock

LOCK = "rollups"


@contextmanager
def rollup_lock() -> Iterator[None]:
    """Keeps every other transaction from changing the rollups."""
    with transaction.atomic():
        lock(LOCK)
        yield


def fixed_plan() -> AbstractContextManager[None]:
    """Use indexes and hash joins. The planner would guess badly, as its statistics lag behind a fast-growing table."""
    return planner_settings(
        enable_seqscan="off",
        enable_nestloop="off",
        enable_mergejoin="off",
        jit="off",
        work_mem="128MB",
        max_parallel_workers_per_gather="0",
    )
