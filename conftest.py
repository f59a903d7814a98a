"""Tests use DATABASE_URL's server if it is set, and an embedded PostgreSQL of their own otherwise."""

import gc
import os
import sys
import tempfile
import uuid
from contextlib import ExitStack

import django
import pytest
from django.conf import settings

from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.home import Home

pytest_plugins = ["tests.support.services", "tests.support.browser", "tests.support.llama"]

# Only these reach the tests, so that no run depends on, or disturbs, a developer's own installation.
KEPT = {"CACHELEDGER_SAMPLES", "CACHELEDGER_PROGRAMS"}
for name in [name for name in os.environ if name.startswith(("CACHELEDGER_", "CELERY_")) and name not in KEPT]:
    del os.environ[name]

# Tests start many processes, each of which would otherwise compile the project anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(20_000)

cleanup = ExitStack()
os.environ["CACHELEDGER_HOME"] = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cacheledger-"))
if not os.environ.get("DATABASE_URL"):  # Parallel workers inherit the variable, and so share the server.
    os.environ["DATABASE_URL"] = cleanup.enter_context(Postgres(Home.current()).in_use()).url
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["TEMPLATE_DATABASE"] = f"template_{uuid.uuid4().hex}"
os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.site.settings"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright keeps an event loop in the tests' thread.
django.setup()


def pytest_unconfigure(config):
    from tests.support.services import drop_template

    with cleanup:
        if not hasattr(config, "workerinput"):
            drop_template()
    gc.freeze()  # Spares the collections that Python makes on its way out.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests of real servers spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """The longest files start first, or one of them would run on alone at the end.

    Files that use `live` come after all others: once started, that server runs its periodic jobs until the end.
    """
    longest = ("test_every_form", "test_serve", "test_worker", "test_docs", "test_litellm_proxy", "test_install")
    longest += ("test_several_machines", "test_browser", "test_slow_clients", "test_recipes")
    live, browser = ({item.path for item in items if name in item.fixturenames} for name in ("live", "browser"))
    items.sort(key=lambda item: (item.path in live, item.path.stem not in longest, item.path not in browser))


def pytest_collection_finish():
    """The collector would otherwise spend a tenth of the run walking through modules and tests."""
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    from tests.support.services import migrated_template

    settings.DATABASES["default"]["TEST"]["TEMPLATE"] = migrated_template()


@pytest.fixture
def signed_in(client, db, django_user_model):
    """`signed_in("finance")` is Django's test client with a user of that role."""

    def sign_in(role="admin"):
        client.force_login(django_user_model.objects.get_or_create(username=role or "newcomer", role=role)[0])
        return client

    return sign_in
