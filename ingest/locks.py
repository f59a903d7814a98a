"""Named PostgreSQL locks, held until the transaction or block ends. A killed process never keeps one.

Any number of connections may hold a lock as `shared`. They wait for, and hold up, one that wants it alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection


def try_lock(name: str) -> bool:
    return _call("pg_try_advisory_xact_lock", name)


def lock(name: str, shared: bool = False) -> None:
    _call("pg_advisory_xact_lock", name, shared)


@contextmanager
def held(name: str, shared: bool = False) -> Iterator[None]:
    """For work that takes several transactions."""
    _call("pg_advisory_lock", name, shared)
    try:
        yield
    finally:
        _call("pg_advisory_unlock", name, shared)


@contextmanager
def held_if_free(name: str) -> Iterator[bool]:
    """Like `held`, but it does not wait. Gives whether it got the lock."""
    is_held = _call("pg_try_advisory_lock", name)
    try:
        yield is_held
    finally:
        if is_held:
            _call("pg_advisory_unlock", name)


def _call(function: str, name: str, shared: bool = False) -> Any:
    suffix = "_shared" if shared else ""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}{suffix}(hashtextextended(%s, 0))", [name])
        return cursor.fetchone()[0]
