"""An installation from its first start, through kill -9, to a move onto an external database."""

import json
import signal
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.embedded.valkey import Valkey
from dashboard.runtime.home import Home
from tests.support.ledger import event
from tests.support.services import Installation, scratch_database, wait_for

EVENTS = [event(tenant="acme", timestamp=f"2026-{month}-01T09:30:00Z") for month in (10, 11, 12)]
MISTAKE = event(app="mistake", tenant="acme")
CORRECTIONS = [
    {"action": "relabel", "select": {"app": "mistake"}, "set": {"region": "eu"}},
    {"action": "delete", "select": {"app": "mistake"}},
]


def api(installation, key):
    return httpx.Client(base_url=f"{installation.url}/api/v1/", headers={"Authorization": f"Bearer {key}"}, timeout=60)


def figures(client):
    query = {"from": "2026-01-01", "to": "2027-01-01", "interval": "month", "group_by": "model"}
    return wait_for(lambda: not (answer := client.get("metrics", params=query).json())["pending"] and answer)


def services_of(installation):
    return [service(Home(installation.home)) for service in (Postgres, Valkey)]


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """A stopped installation that holds EVENTS. No Unix socket could be named after its home."""
    installation = Installation(tmp_path_factory.mktemp("serve") / ("a long name, " * 8 + "end"))
    printed = installation.run("key", "create", "shop", "--scope", "admin").stdout
    assert not any(service.is_running() for service in services_of(installation))
    (installation.key,) = printed.splitlines()
    with installation.serving("serve", "--web-processes=1"), api(installation, installation.key) as client:
        chunks = (json.dumps(each).encode() + b"\n" for each in EVENTS)  # Sent with no Content-Length.
        assert client.post("events", content=chunks).json()["accepted"] == len(EVENTS)
        client.post("events", json=[MISTAKE])
        for order in CORRECTIONS:
            assert client.post("corrections", json=order | {"reason": "A mistake"}).status_code == 201
        installation.figures = figures(client)
        installation.run("backup", installation.home / "backup.zip")
        installation.refusal = installation.run("restore", installation.home / "backup.zip", "--replace", check=False)
    return installation


def test_the_workers_roll_up_what_is_posted(embedded):
    assert embedded.figures["totals"]["requests"] == len(EVENTS)


def test_a_long_home_needs_nothing_outside_itself_and_outlives_the_command_that_started_it(embedded):
    postgres = services_of(embedded)[0]
    with ExitStack() as later:
        with embedded.serving("serve", "--only=web", "--web-processes=1"):
            later.enter_context(postgres.in_use())
        with psycopg.connect(postgres.url) as database:
            assert database.execute("SELECT count(*) FROM usage_event").fetchone() == (len(EVENTS),)
    links = [link for link in Path("/tmp").glob("cacheledger-*") if link.is_symlink()]
    assert embedded.home / "private" not in map(Path.resolve, links)


def test_only_the_owner_can_reach_the_services_or_read_a_backup(embedded):
    assert stat.S_IMODE((embedded.home / "private").stat().st_mode) == 0o700
    assert stat.S_IMODE((embedded.home / "backup.zip").stat().st_mode) == 0o600


def test_a_start_after_kill_9_recovers_and_ctrl_c_stops_everything(embedded, visitor):
    with embedded.serving("serve", "--web-processes=1"):
        orphans = [p for p in psutil.Process(embedded.process.pid).children(recursive=True) if "python" in p.exe()]
        embedded.process.kill()
        psutil.Process(services_of(embedded)[0].pid()).kill()
        wait_for(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in orphans))

    with embedded.serving("serve", "--web-processes=1"), api(embedded, embedded.key) as client:
        assert figures(client) == embedded.figures
        assert "Cannot listen" in embedded.run("serve", f"--port={embedded.port}", check=False).stderr
        create_the_first_admin(visitor, embedded.link)
        embedded.process.send_signal(signal.SIGINT)
        assert embedded.process.wait(30) == 0
    assert not any(service.is_running() for service in services_of(embedded))
    assert "Traceback" not in embedded.log.read_text()


def create_the_first_admin(page, link):
    page.goto(link)
    page.get_by_label("Username").fill("owner")
    for field in page.locator("[type=password]").all():
        field.fill("plum-orchard-ladder")
    page.get_by_role("button", name="Create and sign in").click()
    page.get_by_role("link", name="Settings").first.click()
    page.get_by_role("link", name="API reference").click()
    page.get_by_text("/api/v1/events", exact=True).first.click()
    page.get_by_role("button", name="Try it out").wait_for()


def test_a_backup_moves_to_an_external_database_and_still_recognises_repeats_and_undoes_corrections(embedded, tmp_path):
    with scratch_database() as url:
        moved = Installation(tmp_path, DATABASE_URL=url)
        elsewhere = Installation(tmp_path, DATABASE_URL=url, CACHELEDGER_TIME_ZONE="Asia/Tokyo")
        assert "CACHELEDGER_TIME_ZONE=UTC" in elsewhere.run("restore", embedded.home / "backup.zip").stdout
        assert "--replace" in moved.run("restore", embedded.home / "backup.zip", check=False).stderr
        moved.run("restore", embedded.home / "backup.zip", "--replace")
        with moved.serving("serve", "--web-processes=1"), api(moved, embedded.key) as client:
            assert figures(client) == embedded.figures
            receipt = client.post("events", json=[*EVENTS, event(tenant="acme")]).json()
            assert (receipt["duplicates"], receipt["accepted"]) == (len(EVENTS), 1)
            assert figures(client)["totals"]["requests"] == len(EVENTS) + 1
            for correction in client.get("corrections").json()["results"]:
                client.delete(f"corrections/{correction['id']}")
            assert figures(client)["totals"]["requests"] == len(EVENTS) + 2
            assert client.post("events", json=[MISTAKE]).json()["duplicates"] == 1
        with psycopg.connect(url) as database:
            assert database.execute("SELECT count(DISTINCT tenant) FROM usage_event").fetchone() == (1,)
            assert database.execute("SELECT count(corrected) FROM usage_event").fetchone() == (0,)


def test_a_restore_is_refused_under_a_running_server(embedded):
    assert "Stop it first" in embedded.refusal.stderr


def test_a_damaged_backup_changes_nothing(embedded, tmp_path):
    with zipfile.ZipFile(embedded.home / "backup.zip") as whole, zipfile.ZipFile(tmp_path / "cut.zip", "w") as cut:
        for name in whole.namelist()[:-1]:
            cut.writestr(name, whole.read(name))
    with services_of(embedded)[0].in_use() as postgres:
        assert "damaged" in embedded.run("restore", tmp_path / "cut.zip", "--replace", check=False).stderr
        with psycopg.connect(postgres.url) as database:
            assert database.execute("SELECT count(*) FROM usage_event").fetchone() == (len(EVENTS),)


def test_two_migrations_at_once_do_no_harm(tmp_path):
    with scratch_database() as url, ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda name: Installation(tmp_path / name, DATABASE_URL=url).run("migrate").stdout, "ab")
        assert sorted("No migrations to apply" in output for output in outputs) == [False, True]


def test_a_script_in_the_working_folder_is_not_taken_for_a_package(tmp_path, monkeypatch):
    (tmp_path / "ingest.py").write_text("raise SystemExit('The script ran.')")
    monkeypatch.chdir(tmp_path)
    assert "no issues" in Installation(tmp_path / "home").run("check").stdout
