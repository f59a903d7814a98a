"""The transaction in which one step of a rollup job runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from psycopg import Cursor

from ingest.db import binary_cursor
from ingest.locks import lock

# Statistics lag behind a table that is filling fast, and a plan built on them scans it whole or loops over it.
PLANNER = "SET LOCAL enable_seqscan = off; SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off;"
RESOURCES = "SET LOCAL jit = off; SET LOCAL work_mem = '128MB'; SET LOCAL max_parallel_workers_per_gather = 0"


@contextmanager
def rollup_lock() -> Iterator[Cursor[Any]]:
    with transaction.atomic(), binary_cursor() as cursor:
        lock("rollups")
        cursor.execute(RESOURCES, binary=False)
        yield cursor


@contextmanager
def fixed_plan(cursor: Cursor[Any]) -> Iterator[None]:
    cursor.execute(PLANNER, binary=False)
    yield
    cursor.execute(PLANNER.replace("= off", "TO DEFAULT"), binary=False)
