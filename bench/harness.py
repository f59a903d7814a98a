"""What the benchmarks share: a real installation on its embedded services, seeded data, and a light HTTP client.

Import this module before anything that needs Django.
"""

import argparse
import atexit
import http.client
import os
import secrets
import shutil
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from urllib.parse import urlencode

import django
import msgspec
import psutil

# BENCH_HOME keeps an installation between runs, so that a large data set is built once.
if not (home := os.environ.get("BENCH_HOME")):
    home = tempfile.mkdtemp(prefix="cacheledger-bench-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
for name in ("DATABASE_URL", "CELERY_BROKER_URL", "CACHELEDGER_SECRET_KEY"):
    os.environ.pop(name, None)
os.environ |= {"CACHELEDGER_HOME": home, "DJANGO_SETTINGS_MODULE": "dashboard.site.settings"}
django.setup()

from django.conf import settings  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402

from dashboard.accounts.models import User  # noqa: E402
from dashboard.demo.fleet import fleet_events  # noqa: E402
from ingest.usage.models import ApiKey  # noqa: E402
from tests.support.services import Installation, wait_for  # noqa: E402

BATCH = 1_000


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--scale", type=float, default=1, help="of the full size, for a quick run")
    options.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one each run")
    return options


def show(name, value):
    print(f"{name:<64}{value}", flush=True)


def percentile(values, percent):
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    show(name, f"{time.perf_counter() - started:.2f} s")


def scalar(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


def fleet_batches(count, span, seed, end=None, size=BATCH):
    """Request bodies for `count` simulated events over the `span` that ends now."""
    end = end or datetime.now(UTC)
    events = fleet_events(count, end - span, end, seed)
    while batch := list(islice(events, size)):
        yield msgspec.json.encode(batch)


class Server(Installation):
    """While it runs, this process's models use its database."""

    def sign_in(self):
        browser = Client()
        browser.force_login(User.objects.get_or_create(username="bench", role="admin")[0])
        self.session = browser.cookies[settings.SESSION_COOKIE_NAME].value
        self.use_key(ApiKey(name="bench", scope="admin").issue("bench"))
        self.headers["Cookie"] = f"{settings.SESSION_COOKIE_NAME}={self.session}"

    def use_key(self, key):
        self.key, self.headers = key, {"Authorization": f"Bearer {key}"}
        self._local = threading.local()

    def request(self, method, path, body=None, content_type="application/json"):
        """The body of a successful answer. Each thread keeps its connection."""
        if time.monotonic() > getattr(self._local, "fresh_until", 0):  # The server closes one that has been idle.
            self._local.http = http.client.HTTPConnection("127.0.0.1", self.port)
        self._local.fresh_until = time.monotonic() + 5
        self._local.http.request(method, path, body, self.headers | {"Content-Type": content_type})
        response = self._local.http.getresponse()
        content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {content[:300]!r}")
        return content

    def get(self, path, **params):
        return msgspec.json.decode(self.request("GET", f"/api/v1/{path}?{urlencode(params)}"))

    def post_all(self, bodies, clients=4, path="/api/v1/events", content_type="application/json"):
        """Post the bodies from several clients at once. Returns the seconds that it took."""
        bodies, turn = iter(bodies), threading.Lock()

        def client():
            while True:
                with turn:
                    body = next(bodies, None)
                if body is None:
                    return
                self.request("POST", path, body, content_type)

        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            for finished in [pool.submit(client) for _ in range(clients)]:
                finished.result()
        return time.perf_counter() - started

    def processor_seconds(self):
        """Of all the server's processes, with those that have ended."""
        supervisor = psutil.Process(self.process.pid)
        total = 0
        for process in (supervisor, *supervisor.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory(self):
        supervisor = psutil.Process(self.process.pid)
        total = 0
        for process in (supervisor, *supervisor.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):  # Database processes come and go.
                total += process.memory_full_info().pss
        return f"{total / 1e6:.0f} MB PSS"

    def settle(self):
        """Wait for the rollups."""
        wait_for(lambda: scalar(CAUGHT_UP), seconds=3_600)

    def rest(self):
        """Wait for diagnosis, alerts and the sums by customer too."""
        wait_for(lambda: scalar(f"{CAUGHT_UP} AND {ALL_JUDGED}"), seconds=3_600)

    def load(self, count, seed, span=timedelta(days=90), end=None):
        """Store a simulated history through the API, unless this home already has one."""
        if not scalar("SELECT EXISTS (SELECT FROM usage_event)"):
            with timed(f"Simulating and storing {count:,} events, until every job is done"):
                self.post_all(fleet_batches(count, span, seed, end), clients=2)
                self.rest()
            connection.cursor().execute("VACUUM ANALYZE")
        self.rest()


CAUGHT_UP = """
    SELECT NOT EXISTS (SELECT FROM usage_pendingbatch)
        AND NOT EXISTS (SELECT FROM prices_pricechange WHERE applied_at IS NULL)
        AND NOT EXISTS (SELECT FROM usage_correction WHERE state IN ('running', 'undoing'))
"""
ALL_JUDGED = """
    NOT EXISTS (SELECT FROM diagnosis_slice WHERE is_stale) AND NOT EXISTS (
        SELECT FROM changes_changelogentry WHERE id > (SELECT coalesce(min(position), 0) FROM changes_changelogcursor
            WHERE consumer IN ('alerts', 'customers', 'diagnosis')))
        AND NOT EXISTS (SELECT FROM customers_slice WHERE is_stale)
        AND NOT EXISTS (SELECT FROM alerts_judgement WHERE stale) AND NOT EXISTS (SELECT FROM alerts_stream WHERE stale)
"""


@contextmanager
def serving(*options):
    """`cacheledger serve` with its defaults: embedded PostgreSQL with fsync on, and every job running."""
    server = Server(home)
    with server.serving("serve", *options):
        server.sign_in()
        try:
            yield server
        finally:
            connection.close()
