"""SQL that the ORM cannot express, or would make too slow."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, cast
from uuid import UUID

import msgspec
import psycopg
from django.db import connection, transaction
from django.db.models import QuerySet
from psycopg.adapt import Dumper
from psycopg.sql import SQL, Composable, Composed

# Planner settings for a statement whose rows PostgreSQL cannot estimate. It expects few, and would loop or sort.
HASHING = dict.fromkeys(("enable_nestloop", "enable_sort", "jit"), "off") | {"max_parallel_workers_per_gather": "0"}


def compose(template: str, **parts: Any) -> Composed:
    """Fill each `{name}` with a piece of SQL, or with any other value quoted as a literal."""
    return SQL(template).format(**parts)


def array_text(values: Iterable[int | datetime | UUID]) -> str:
    """Quicker than psycopg's adapter for lists."""
    return f"{{{msgspec.json.encode(list(values))[1:-1].decode()}}}"


class QuickJsonb(Dumper):
    """Quicker than psycopg's adapter for JSON."""

    format, oid = psycopg.pq.Format.BINARY, psycopg.adapters.types["jsonb"].oid

    def dump(self, obj: Any) -> bytes:
        return b"\x01" + msgspec.json.encode(obj)  # The version of the binary form comes first.


def sql_of(queryset: QuerySet[Any]) -> SQL:
    """A queryset as a piece of SQL, also when it cannot match any row."""
    compiler = queryset.query.get_compiler(connection=connection, elide_empty=False)
    return SQL(connection.ops.compose_sql(*compiler.as_sql()))  # type: ignore[attr-defined]


def fetch(query: Composable) -> list[tuple[Any, ...]]:
    """Run a statement, and return its rows if it has any."""
    with binary_cursor() as cursor:
        logged: Any = connection.make_debug_cursor(cast(Any, cursor)) if connection.queries_logged else cursor
        logged.execute(Composed([query]))
        return cursor.fetchall() if cursor.description else []


def look_up(statement: str, keys: Collection[int | UUID]) -> list[tuple[Any, ...]]:
    """The rows of a statement that takes an array of keys as `%t`.

    It is prepared only for a single key. A plan that was made while the table was small would be slow for many.
    """
    with binary_cursor() as cursor:
        return cursor.execute(statement, [array_text(keys)], prepare=len(keys) == 1).fetchall()


@contextmanager
def binary_cursor() -> Iterator[psycopg.Cursor[Any]]:
    """A cursor on Django's connection that binds on the server and moves arrays and rows in binary form."""
    connection.ensure_connection()
    connection.connection.prepare_threshold = sys.maxsize  # Prepare a statement only when asked to.
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.format = psycopg.pq.Format.BINARY
        yield cursor


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the data as it was at the first of them. Within a transaction, that one's rules hold."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            fetch(SQL("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        yield


@contextmanager
def planner_settings(**chosen: str) -> Iterator[None]:
    """A transaction, or part of one, under these settings of PostgreSQL's planner."""
    is_outermost = not connection.in_atomic_block  # Then the settings end with the transaction.
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if is_outermost:
            cursor.execute(_set_local(chosen))
            yield
        else:
            current = ", ".join(f"current_setting('{name}')" for name in chosen)
            cursor.execute(f"SELECT {current}; {_set_local(chosen)}")  # One round trip.
            outer = dict(zip(chosen, cursor.fetchone(), strict=True))
            yield
            cursor.execute(_set_local(outer))


def _set_local(settings: dict[str, str]) -> str:
    return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items())
