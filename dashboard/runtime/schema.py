"""Changing the schema while other machines may share the database."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from dashboard.runtime.embedded.postgres import OLDEST_VERSION
from dashboard.runtime.home import SetupError
from ingest.prices.changes import record_catalogue
from ingest.wording import counted


@contextmanager
def migration_lock() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext('migrate'))")
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(hashtext('migrate'))")


def check_server() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')")
        version, encoding = cursor.fetchone()
    if version < OLDEST_VERSION:
        raise SetupError(f"DATABASE_URL must name PostgreSQL {OLDEST_VERSION} or later.")
    if encoding not in ("UTF8", "SQL_ASCII"):  # The second stores UTF-8 as it comes.
        raise SetupError(f"DATABASE_URL must name a database in UTF-8, not {encoding}, since labels may be any text.")


def migrate() -> None:
    """Bring the schema up to date."""
    check_server()
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        is_upgrade = bool(executor.loader.applied_migrations)
        if is_upgrade:  # Not on standard output, which scripts read.
            print(f"Upgrading the database in {counted(len(plan), 'step')}.", file=sys.stderr)
        call_command("migrate", verbosity=int(is_upgrade), interactive=False, stdout=sys.stderr)
        gc.collect()  # Each step leaves a set of models behind, which a server would keep for good.
    else:  # An upgrade may bring new list prices and no migration.
        with migration_lock():
            record_catalogue()


def is_in_use() -> bool:
    """Whether another CacheLedger process is connected. Its cached rows would be wrong after a restore."""
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'cacheledger' AND pid <> pg_backend_pid()"""
        )
        return cursor.rowcount > 0
