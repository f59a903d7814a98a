"""A real `cacheledger serve` for tests: web server, workers, beat and broker."""

import os
import re
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from django.conf import settings
from django.db import connections
from django.test import Client

MANAGE = Path(__file__).resolve().parents[2] / "manage.py"
TESTS_ONLY = {"DATABASE_URL", "DJANGO_ALLOW_ASYNC_UNSAFE", "DJANGO_SETTINGS_MODULE"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s."
        time.sleep(0.1)
    return value


def run_bench(*arguments):
    result = subprocess.run([sys.executable, "-m", *arguments], cwd=MANAGE.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def database_admin():
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


@contextmanager
def scratch_database(options=""):
    """The URL of a new database on the tests' server. It is empty unless the options name a template."""
    parts, name = urlsplit(os.environ["DATABASE_URL"]), f"scratch_{uuid.uuid4().hex}"
    with database_admin() as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}".rstrip("?")
        finally:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def migrated_template():
    """The name of a database to copy, since migrating takes seconds. The first worker that needs it makes it."""
    name = os.environ["TEMPLATE_DATABASE"]
    with database_admin() as admin:
        admin.execute("SELECT pg_advisory_lock(hashtext(%s))", [name])
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            with scratch_database() as url, TemporaryDirectory() as home:
                Installation(home, DATABASE_URL=url).run("migrate", "--skip-checks")
                admin.execute(f"ALTER DATABASE {urlsplit(url).path[1:]} RENAME TO {name}")
    return name


def drop_template():
    with database_admin() as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {os.environ['TEMPLATE_DATABASE']} WITH (FORCE)")


class Installation:
    """A home and its settings. Without a DATABASE_URL among them, it has an embedded PostgreSQL."""

    program = (sys.executable, MANAGE)

    def __init__(self, home, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if name not in TESTS_ONLY}
        self.env = {**inherited, "CACHELEDGER_HOME": str(home), **variables}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = self.home / "output.log"

    def run(self, *arguments, check=True, timeout=300):
        """Run a command to its end. The result has `stdout`, `stderr` and `returncode`."""
        command = [*self.program, *map(str, arguments)]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=timeout)
        assert not (check and result.returncode), result.stderr
        return result

    @contextmanager
    def serving(self, command="serve", *arguments):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.program, command, f"--port={self.port}", *arguments],
                env=self.env,
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(lambda: self.process.poll() is not None or "Ctrl-C" in self.log.read_text(), seconds=300)
            assert self.process.poll() is None, self.log.read_text()
            yield self
        finally:
            self.process.terminate()
            self.process.wait(60)

    @property
    def link(self):
        """The link printed at start: the first admin's, or the demo's."""
        return re.search(r"^  (http\S+)", self.log.read_text(), re.MULTILINE)[1]


class Live(Installation):
    """One server that many tests share, so each should use labels of its own.

    `api` is an httpx client under /api/v1/ with the admin key `key`.
    """

    wait_for = staticmethod(wait_for)

    def __init__(self, home, database_url, blocker, **variables):
        super().__init__(home, DATABASE_URL=database_url, CACHELEDGER_SECRET_KEY=settings.SECRET_KEY, **variables)
        self.blocker = blocker

    @contextmanager
    def orm(self):
        """Inside this block, models read and write the server's database."""
        usual = connections["default"]
        name = urlsplit(self.env["DATABASE_URL"]).path[1:]
        connections["default"] = type(usual)({**usual.settings_dict, "NAME": name})
        with self.blocker.unblock():
            try:
                yield
            finally:
                connections["default"].close()
                connections["default"] = usual

    def create_key(self, scope, name="tests", **fields):
        from ingest.usage.models import ApiKey

        with self.orm():
            return ApiKey(name=name, scope=scope, **fields).issue("tests")

    def keep_prices_current(self):
        """However long after the bundled prices the tests run, requests that are dated now stay exact."""
        from ingest.prices.updates import assume_bundled_current

        with self.orm():
            assume_bundled_current("tests")

    def session_cookie(self, role="admin"):
        from dashboard.accounts.models import User

        client = Client()
        with self.orm():
            client.force_login(User.objects.get_or_create(username=role, role=role)[0])
        name = settings.SESSION_COOKIE_NAME
        return {"name": name, "value": client.cookies[name].value, "url": self.url}

    def metrics(self, **parameters):
        """The answer of /metrics once the workers have caught up."""

        def settled():
            answer = self.api.get("metrics", params=parameters).raise_for_status().json()
            return not answer["pending"] and answer

        return wait_for(settled)


@contextmanager
def live_server_in(home, blocker, kind=Live, first_start=False):
    with scratch_database("" if first_start else f"TEMPLATE {migrated_template()}") as url:
        server = kind(home, url, blocker)
        with server.serving("serve", "--web-processes=1"):
            server.key = server.create_key("admin")
            server.keep_prices_current()
            headers = {"Authorization": f"Bearer {server.key}"}
            with httpx.Client(base_url=f"{server.url}/api/v1/", headers=headers, timeout=60) as server.api:
                yield server


@pytest.fixture(scope="session")
def live(tmp_path_factory, django_db_blocker):
    with live_server_in(tmp_path_factory.mktemp("live"), django_db_blocker) as server:
        yield server
