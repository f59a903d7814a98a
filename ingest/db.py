import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection, transaction


@contextmanager
def binary_cursor() -> Iterator[psycopg.Cursor[Any]]:
    """A cursor on Django's connection that binds on the server and moves arrays and rows in binary form."""
    connection.ensure_connection()
    connection.connection.prepare_threshold = sys.maxsize  # Prepare a statement only when asked to.
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.format = psycopg.pq.Format.BINARY
        yield cursor


@contextmanager
def planner_settings(**chosen: str) -> Iterator[None]:
    """A transaction, or part of one, under these settings of PostgreSQL's planner."""
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.execute("; ".join(f"SET LOCAL {name} = '{value}'" for name, value in chosen.items()))
        yield
        cursor.execute("; ".join(f"SET LOCAL {name} TO DEFAULT" for name in chosen))
