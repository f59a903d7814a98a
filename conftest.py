"""Tests use DATABASE_URL's server if it is set, and an embedded PostgreSQL of their own otherwise."""

import gc
import os
import tempfile
from contextlib import ExitStack

import django
import pytest

from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.home import Home

pytest_plugins = ["tests.support.services", "tests.support.browser", "tests.support.llama"]

# Only these reach the tests, so that no run depends on, or disturbs, a developer's own installation.
KEPT = {"CACHELEDGER_SAMPLES", "CACHELEDGER_PROGRAMS"}
for name in [name for name in os.environ if name.startswith(("CACHELEDGER_", "CELERY_")) and name not in KEPT]:
    del os.environ[name]

cleanup = ExitStack()
os.environ["CACHELEDGER_HOME"] = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cacheledger-"))
if not os.environ.get("DATABASE_URL"):  # Parallel workers inherit the variable, and so share the server.
    os.environ["DATABASE_URL"] = cleanup.enter_context(Postgres(Home.current()).in_use()).url
os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.site.settings"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright keeps an event loop in the tests' thread.
django.setup()


def pytest_unconfigure():
    cleanup.close()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests of real servers spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """The longest files start first, or one of them would run on alone at the end."""
    longest = ("test_every_form", "test_serve", "test_worker", "test_docs", "test_litellm_proxy", "test_install")
    longest += ("test_several_machines",)
    items.sort(key=lambda item: item.path.stem not in longest)


def pytest_collection_finish():
    """The collector would otherwise spend a tenth of the run walking through modules and tests."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def signed_in(client, db, django_user_model):
    """`signed_in("finance")` is Django's test client with a user of that role."""

    def sign_in(role="admin"):
        client.force_login(django_user_model.objects.get_or_create(username=role or "newcomer", role=role)[0])
        return client

    return sign_in
