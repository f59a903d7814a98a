"""Users' databases have run the released migrations, so a change to one would never reach them."""

import hashlib
import inspect
import re
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db.migrations.loader import MigrationLoader

from dashboard.runtime import schema
from ingest.prices import changes
from ingest.prices.models import PriceChange
from tests.support.services import Installation, scratch_database


def test_released_migrations_are_unchanged(release):
    today = {
        f"{app}.{name}": hashlib.sha256(Path(inspect.getfile(type(migration))).read_text().encode()).hexdigest()
        for (app, name), migration in MigrationLoader(None).disk_migrations.items()
    }
    released = release.read("migrations.json")
    assert released
    assert {name: today.get(name) for name in released} == released


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_new_list_prices_are_noticed_when_there_is_nothing_to_migrate(db):
    changes.record_catalogue()
    PriceChange.objects.filter(kind=PriceChange.Kind.CATALOGUE).update(summary="An earlier catalogue")
    schema.migrate()
    assert PriceChange.objects.filter(actor="upgrade", applied_at=None).count() == 1


def test_an_upgrade_shows_its_steps_and_leaves_standard_output_alone(tmp_path):
    with scratch_database() as url:
        installation = Installation(tmp_path, DATABASE_URL=url, CACHELEDGER_SECRET_KEY=settings.SECRET_KEY)
        installation.run("migrate", "usage", "0001")
        result = installation.run("key", "create", "first", "--scope=read")
    assert re.match(r"Upgrading the database in \d+ steps", result.stderr)
    assert "Applying usage.0002_plain_summary_names... OK" in result.stderr
    assert len(result.stdout.split()) == 1
