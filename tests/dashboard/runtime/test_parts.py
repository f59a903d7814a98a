import os
import signal
from queue import SimpleQueue

import pytest
from celery import beat, signals

from dashboard.runtime.server import parts


@pytest.mark.parametrize(
    ("wanted", "started"),
    [(["worker", "beat"], ["worker", "bulk worker"]), (["worker"], ["worker", "bulk worker"]), (["beat"], ["beat"])],
)
def test_beat_has_a_process_only_where_there_is_no_worker(db, wanted, started):
    assert list(parts.processes(wanted, None, 1)) == started


def test_a_failed_beat_stops_its_worker_so_that_both_are_restarted(monkeypatch, caplog):
    sent = SimpleQueue()
    monkeypatch.setattr(signals, "worker_ready", type(signals.worker_ready)(name="ready"))
    monkeypatch.setattr(beat.Service, "start", lambda service: 1 / 0)
    monkeypatch.setattr(os, "kill", lambda *arguments: sent.put(arguments))

    parts.run_beside_beat(lambda: signals.worker_ready.send(sender=None))

    assert sent.get(timeout=60) == (os.getpid(), signal.SIGTERM)
    assert "Beat has failed." in caplog.text
