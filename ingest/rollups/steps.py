"""The transaction in which one step of a rollup job runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django.db import transaction
from psycopg import Cursor

from ingest.db import binary_cursor, planner_settings
from ingest.locks import lock


@contextmanager
def rollup_lock() -> Iterator[Cursor[Any]]:
    with transaction.atomic(), binary_cursor() as cursor:
        lock("rollups")
        yield cursor


def fixed_plan() -> AbstractContextManager[None]:
    """Statistics lag behind a table that is filling fast, and a plan built on them scans it whole or loops over it."""
    return planner_settings(
        enable_seqscan="off",
        enable_nestloop="off",
        enable_mergejoin="off",
        jit="off",
        work_mem="128MB",
        max_parallel_workers_per_gather="0",
    )
