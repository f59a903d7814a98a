import json
import logging
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from dashboard.diagnosis import jobs as diagnosis
from dashboard.runtime import tasks
from dashboard.runtime.logs import JsonFormatter, WithoutRepeats
from dashboard.runtime.models import Job
from dashboard.runtime.monitoring import jobs, prometheus
from dashboard.runtime.scheduling import periodic_tasks
from ingest.rollups import jobs as rollups
from tests.support.ledger import event

ROLL_UP = "ingest.rollups.tasks.roll_up"
DIAGNOSE = "dashboard.diagnosis.tasks.diagnose"


def scrape(ledger):
    answer = ledger.client.get("/metrics", headers={"Accept": "application/openmetrics-text;version=1.0.0"})
    return [sample for family in text_string_to_metric_families(answer.text) for sample in family.samples]


def total(samples, name, **labels):
    found = [s.value for s in samples if s.name == f"cacheledger_{name}" and labels.items() <= s.labels.items()]
    return sum(found) if found else None


def stall(name):
    jobs.expect(periodic_tasks())
    Job.objects.filter(name=name).update(stalled_at=timezone.now() - timedelta(seconds=1))


def test_prometheus_follows_events_from_intake_to_the_rollups(ledger):
    ledger.post("events", [event(tenant="acme", prefix="fingerprint"), event(), event(timestamp="yesterday")])
    waiting = scrape(ledger)
    assert (total(waiting, "events_waiting"), total(waiting, "events_total")) == (2, 0)
    assert total(waiting, "rollup_lag_seconds") > 0
    assert total(waiting, "event_problems_total", kind="rejected") == 1

    ledger.roll_up()
    samples = scrape(ledger)
    assert (total(samples, "events_waiting"), total(samples, "events_total")) == (0, 2)
    assert total(samples, "tokens_total", kind="cache_read", model="claude-sonnet-4-5") == 4200
    assert total(samples, "savings") == pytest.approx(4200 * 2.7 / 1e6)
    assert {label for sample in samples for label in sample.labels} <= {*prometheus.LABELS, "kind", "task", "state"}


def test_labels_past_the_bound_are_summed_as_other_and_unknown_cost_is_absent(ledger, monkeypatch):
    monkeypatch.setattr(prometheus, "NAMED_COMBINATIONS", 2)
    for model in ("z-first", 'quo"te\\d', "a-third", "a-fourth"):
        ledger.send([event(model=model)])
    ledger.roll_up()
    samples = scrape(ledger)
    requests = {s.labels["model"]: s.value for s in samples if s.name == "cacheledger_requests_total"}
    assert requests == {"z-first": 1, 'quo"te\\d': 1, "(other)": 2}
    assert total(samples, "cost") is None


def test_a_stalled_job_shows_on_pages_and_probes_until_it_succeeds(signed_in, monkeypatch):
    client = signed_in("viewer")
    stall(ROLL_UP)
    assert "Background jobs have stalled" in client.get("/audit-log/").text
    assert client.get("/healthz").json()["jobs"] == "stalled"

    monkeypatch.setattr(jobs, "_written_at", {})
    periodic_tasks()[ROLL_UP].apply()
    assert "Background jobs have stalled" not in client.get("/audit-log/").text
    assert client.get("/healthz").json()["jobs"] == "running"


@pytest.mark.parametrize(
    ("name", "module", "step", "has_more"),
    [(ROLL_UP, rollups, "add_new_events", True), (DIAGNOSE, diagnosis, "_work_for", False)],
    ids=["rollups", "diagnosis"],
)
def test_a_running_job_is_stalled_until_it_finishes_a_step(db, monkeypatch, name, module, step, has_more):
    task, was_stalled = periodic_tasks()[name], []

    def take_step(*args, **kwargs):
        task.apply(throw=True)  # The next message, which finds the job running.
        was_stalled.append(jobs.stalled().filter(name=name).exists())
        return has_more if len(was_stalled) == 1 else not has_more

    monkeypatch.setattr(module, step, take_step)
    monkeypatch.setattr(diagnosis, "_has_work", lambda: True)
    monkeypatch.setattr(jobs, "_written_at", {})
    stall(name)
    task.apply(throw=True)
    assert was_stalled == [True, False]


def test_the_heartbeat_url_is_called_only_while_every_job_runs(db, settings, monkeypatch):
    calls = []
    settings.HEARTBEAT_URL = "http://127.0.0.1/ping"
    monkeypatch.setattr(tasks.httpx, "get", lambda url, timeout: calls.append(url) or Mock())
    stall(tasks.call_heartbeat_url.name)  # As after any long stop.
    tasks.call_heartbeat_url()
    stall(ROLL_UP)
    tasks.call_heartbeat_url()
    assert calls == [settings.HEARTBEAT_URL]


def failure(task_id, at):
    error = ValueError("the same\ncause")
    fields = {"msg": f"Task {task_id} failed", "levelno": logging.ERROR, "created": at}
    return logging.makeLogRecord({**fields, "exc_info": (ValueError, error, None)})


def test_a_repeated_failure_is_logged_once_a_minute():
    without_repeats = WithoutRepeats()
    assert [at for at in range(0, 180, 2) if without_repeats.filter(failure(at, at))] == [0, 60, 120]


def test_a_json_log_entry_is_one_line():
    (line,) = JsonFormatter().format(failure(7, at=0)).splitlines()
    assert json.loads(line)["message"] == "Task 7 failed"
    assert "the same\ncause" in json.loads(line)["exception"]
