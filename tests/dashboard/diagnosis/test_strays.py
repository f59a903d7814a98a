"""The nearly empty days that a sender with a wrong clock leaves."""

from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from dashboard.diagnosis import jobs, strays
from dashboard.diagnosis.reading import Reading
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection
from tests.support.alerts import ago
from tests.support.diagnosis import cold


@pytest.fixture(autouse=True)
def short_backlog(monkeypatch):
    monkeypatch.setattr(strays, "LONG_BACKLOG", 3)


def store(ledger, days_ago):
    ledger.send(cold(0, timestamp=ago(days=days)) for days in days_ago)
    ledger.roll_up()


def test_the_last_thirty_days_are_not_pending_while_strays_wait(ledger, monkeypatch):
    store(ledger, [100, 200, 300, 400, 37, 5])
    monkeypatch.setattr(jobs, "STRAYS_PER_ROUND", 1)
    jobs.work_while_intake_is_calm()
    now = timezone.now()
    assert not Reading(Selection(FULL_ACCESS, now - timedelta(days=30), now)).pending
    assert Reading(Selection(FULL_ACCESS, now - timedelta(days=150), now)).pending


def test_at_a_peak_a_round_takes_one_slice_even_of_strays(ledger, monkeypatch):
    store(ledger, [100, 200, 300, 400, 500])
    monkeypatch.setattr(jobs, "intake_is_busy", lambda: True)
    monkeypatch.setattr(jobs, "analyse", analyse := Mock(wraps=jobs.analyse))
    jobs.work_while_intake_is_calm()
    assert analyse.call_count == 1
