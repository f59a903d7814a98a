"""Backups: a zip of every table in COPY's text form, from one snapshot.

pg_dump would need client programs that match the server, and its output cannot be loaded into an older
PostgreSQL. Here the migrations make the schema, so a backup moves between any two supported versions.
"""

import io
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from django.core.management import call_command
from django.db import InternalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from dashboard.accounts.models import User
from dashboard.runtime.collector import collecting_rarely
from dashboard.runtime.home import SetupError
from dashboard.runtime.schema import check_server, is_in_use, migration_lock
from ingest.billing.models import Bill
from ingest.usage.models import ApiKey, Series

MANIFEST = "manifest.json"
CHUNK_BYTES = 1024 * 1024
# Sessions would sign people in to whatever the backup is restored to, receipts belong to those sessions, and
# heartbeats describe this machine.
LEFT_OUT = {"django_session", "submissions_receipt", "runtime_job"}
# What migrations have created apart from the tables of models. A name stays here after a migration drops it.
FUNCTIONS = ["rollups_sum", "usage_claim_ids"]

TABLES = """
    SELECT c.relname, array_agg(a.attname::text ORDER BY a.attnum)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relnamespace = current_schema()::regnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition
      AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' AND c.relname = ANY(%s)
    GROUP BY c.relname ORDER BY c.relname
"""
PARTITIONS = """
    SELECT c.relname, parent.relname, pg_get_expr(c.relpartbound, c.oid)
    FROM pg_class c JOIN pg_inherits i ON i.inhrelid = c.oid JOIN pg_class parent ON parent.oid = i.inhparent
    WHERE c.relnamespace = current_schema()::regnamespace AND c.relispartition AND c.relkind = 'r'
      AND parent.relname = ANY(%s)
"""
SEQUENCES = """
    SELECT c.relname, s.last_value
    FROM pg_class c JOIN pg_depend d ON d.objid = c.oid AND d.classid = 'pg_class'::regclass
    JOIN pg_class owner ON owner.oid = d.refobjid AND d.refclassid = 'pg_class'::regclass
    JOIN pg_sequences s ON s.sequencename = c.relname AND s.schemaname = current_schema()
    WHERE c.relnamespace = current_schema()::regnamespace AND owner.relname = ANY(%s)
"""

quoted = connection.ops.quote_name


def query(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else []


def column_list(columns: list[str]) -> str:
    return ", ".join(map(quoted, columns))


def own_tables() -> list[str]:
    """The tables that the applied migrations have made. The database may also hold other programs' tables."""
    loader = MigrationLoader(connection)
    state = loader.project_state([name for name in loader.applied_migrations if name in loader.graph.nodes])
    return sorted({model._meta.db_table for model in state.apps.get_models(include_auto_created=True)})


def holds_data() -> bool:
    tables = connection.introspection.table_names()
    return any(model._meta.db_table in tables and model.objects.exists() for model in (User, ApiKey, Series, Bill))


def back_up(path: Path) -> None:
    """The file holds all the data and the key that identities are hashed with, so only its owner may read it."""
    if not holds_data():  # A cron job that lacks the server's variables must not replace a good backup.
        raise SetupError("There is nothing to back up. Set CACHELEDGER_HOME or DATABASE_URL as the server has them.")
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)  # Two backups may run at once.
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                write_snapshot(archive)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@transaction.atomic(durable=True)
def write_snapshot(archive: zipfile.ZipFile) -> None:
    query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    tables = dict(query(TABLES, [name for name in own_tables() if name not in LEFT_OUT]))
    query(f"LOCK TABLE {column_list(list(tables))} IN ACCESS SHARE MODE")  # No partition is dropped meanwhile.
    manifest = {
        "migrations": MigrationExecutor(connection).loader.graph.leaf_nodes(),
        "tables": tables,
        "partitions": query(PARTITIONS, list(tables)),
        "sequences": [(name, value) for name, value in query(SEQUENCES, list(tables)) if value],
    }
    archive.writestr(MANIFEST, json.dumps(manifest))
    for name, columns in tables.items():
        statement = f"COPY (SELECT {column_list(columns)} FROM {quoted(name)}) TO STDOUT"
        member = io.BufferedWriter(archive.open(name, "w", force_zip64=True), CHUNK_BYTES)
        with member, connection.cursor() as cursor, cursor.copy(statement) as rows:
            member.writelines(rows)


def restore(path: Path, replace: bool) -> None:
    """Build the schema of the version that made the backup, load it, and migrate it, all in one transaction.

    The schema that was there is dropped and never migrated backwards, so migrations need not be reversible.
    """
    with migration_lock(), transaction.atomic():
        with reporting_damage(path), zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            migrations = [(app, name) for app, name in manifest["migrations"]]
            graph = MigrationLoader(None).graph
            if not set(migrations) <= graph.nodes.keys():
                raise SetupError("This backup was made by a later version of CacheLedger. Upgrade first.")
            check_target(replace)
            drop_schema()
            migrate_to(migrations)
            load(archive, manifest)
        migrate_to(graph.leaf_nodes())
        call_command("migrate", verbosity=0)  # Nothing is left to apply, but this sends the post_migrate signal.


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, json.JSONDecodeError, psycopg.DataError) as error:
        raise SetupError(f"{path} is damaged or is not a CacheLedger backup ({error}). Nothing changed.") from error


def check_target(replace: bool) -> None:
    check_server()
    if is_in_use():
        raise SetupError("CacheLedger is using this database. Stop it first.")
    loader = MigrationLoader(connection)
    if loader.applied_migrations.keys() - loader.graph.nodes.keys():  # Its tables cannot be told from anyone else's.
        raise SetupError(
            "This database was set up by a later version of CacheLedger, or by another Django program. "
            "Restore into an empty database or a new CACHELEDGER_HOME."
        )
    if holds_data() and not replace:
        raise SetupError("This installation already holds data. Add --replace to overwrite it.")


def drop_schema() -> None:
    """Drop all that CacheLedger made. There is no CASCADE, which would take other people's views with it."""
    try:
        query(f"DROP TABLE IF EXISTS {column_list([*own_tables(), 'django_migrations'])}")
        query(f"DROP ROUTINE IF EXISTS {column_list(FUNCTIONS)}")
    except InternalError as error:
        if not isinstance(cause := error.__cause__, psycopg.errors.DependentObjectsStillExist):
            raise
        raise SetupError(
            f"A restore replaces CacheLedger's tables, and other objects depend on them:\n{cause.diag.message_detail}\n"
            "Drop those objects first, or restore into an empty database. Nothing changed."
        ) from error


@collecting_rarely()
def migrate_to(migrations: list[tuple[str, str]]) -> None:
    def check_constraints(*progress: Any) -> None:
        """PostgreSQL refuses to alter a table while checks of its rows wait for the commit."""
        connection.check_constraints()

    MigrationExecutor(connection, progress_callback=check_constraints).migrate(migrations)


def load(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    """Backups of version 0.1.0 may hold other programs' tables and sequences too. Those are passed over."""
    tables = [name for name in own_tables() if name in manifest["tables"]]
    query(f"TRUNCATE {column_list(tables)}")  # Migrations may have added rows that the backup has too.
    for name, parent, bounds in manifest["partitions"]:
        if parent in tables:
            query(f"CREATE TABLE {quoted(name)} PARTITION OF {quoted(parent)} {bounds}")
    for name in tables:
        statement = f"COPY {quoted(name)} ({column_list(manifest['tables'][name])}) FROM STDIN"
        with archive.open(name) as member, connection.cursor() as cursor, cursor.copy(statement) as rows:
            shutil.copyfileobj(member, rows, CHUNK_BYTES)
    sequences = dict(query(SEQUENCES, tables))
    for name, value in manifest["sequences"]:
        if name in sequences:
            query("SELECT setval(%s, %s)", quoted(name), value)
    query(f"ANALYZE {column_list(tables)}")
