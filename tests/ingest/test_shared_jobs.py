import socket
from unittest.mock import Mock

import pytest
from celery import Celery

from ingest.shared_jobs import COPIES, SharedJob


def job_on(broker, work):
    @Celery(broker=broker, set_as_current=False).task(base=SharedJob, shared=False)
    def job():
        work()

    return job


def test_a_worker_drops_a_message_for_a_job_that_it_is_running():
    job = job_on("memory://", work := Mock())
    work.side_effect = job
    job()
    assert work.call_count == 1


def test_a_job_runs_again_after_a_fault():
    job = job_on("memory://", work := Mock(side_effect=[ValueError, None]))
    with pytest.raises(ValueError):  # noqa: PT011
        job()
    job()
    assert work.call_count == 2


def test_calls_for_help_do_not_flood_the_broker(monkeypatch):
    job = job_on("memory://", Mock())
    monkeypatch.setattr("ingest.shared_jobs.monotonic", lambda: 0)
    monkeypatch.setattr(job, "apply_async", send := Mock())
    for _ in range(10):
        job.call_for_help()
    assert send.call_count == COPIES


@pytest.mark.parametrize("scheme", ["redis", "amqp"])
def test_a_job_carries_on_without_the_broker(scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound and not listening, so it refuses every connection.
        job_on(f"{scheme}://127.0.0.1:{closed.getsockname()[1]}", Mock()).call_for_help()
