import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection


@contextmanager
def binary_cursor() -> Iterator[psycopg.Cursor[Any]]:
    """A cursor on Django's connection that binds on the server and moves arrays and rows in binary form."""
    connection.ensure_connection()
    connection.connection.prepare_threshold = sys.maxsize  # Prepare a statement only when asked to.
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.format = psycopg.pq.Format.BINARY
        yield cursor
