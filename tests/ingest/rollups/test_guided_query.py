import random
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from ingest import calendar
from ingest.corrections.jobs import take_step
from ingest.rollups.guided_query import GuidedQuery
from ingest.rollups.models import HourSum
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import EventQuery
from ingest.usage.selection import Selection
from tests.support.ledger import event, usage

START = datetime(2026, 11, 29, 16, tzinfo=UTC)
SPAN = timedelta(days=3)


def scattered(rng, count):
    """Some lie on the very edge of a minute."""
    minutes = (START + timedelta(minutes=rng.randrange(SPAN.days * 1_440)) for _ in range(count))
    times = (at + timedelta(microseconds=rng.choice([0, -1, rng.randrange(60_000_000)])) for at in minutes)
    return [event(timestamp=at, app=rng.choice(["quiet", "busy", "busy"])) for at in times]


def assert_finds_what_a_scan_does(rng):
    for filters in ({}, {"app": ["quiet"]}, {"app": ["absent"]}):
        parts = [(START + SPAN * rng.random(), START + SPAN * rng.random()) for _ in range(4)]
        for start, end in [(START - SPAN, START + 2 * SPAN), *parts]:
            selection = Selection(FULL_ACCESS, start, end, filters)
            for asked in [("key", order, limit) for order in ("oldest first", "newest first") for limit in (7, 1_000)]:
                assert GuidedQuery(selection).rows(*asked) == EventQuery(selection).rows(*asked)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_it_finds_what_a_scan_does_however_far_the_rollups_are(ledger, settings, zone):
    settings.TIME_ZONE, rng = zone, random.Random(zone)
    ledger.send(scattered(rng, 200))
    ledger.roll_up()
    assert_finds_what_a_scan_does(rng)

    for late in scattered(rng, 10):
        ledger.send([late])
    assert_finds_what_a_scan_does(rng)

    HourSum.objects.filter(start__lt=START + SPAN / 2).update(minutes=None)  # As an upgrade leaves them.
    ledger.send(scattered(rng, 200))
    ledger.roll_up()
    assert_finds_what_a_scan_does(rng)

    ledger.add_price(input="1", output="2")
    ledger.roll_up()
    assert_finds_what_a_scan_does(rng)

    settings.TIME_ZONE = "America/St_Johns"
    assert_finds_what_a_scan_does(rng)


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Chatham"])
def test_a_range_of_decades_costs_only_the_days_that_have_events(ledger, settings, monkeypatch, zone):
    settings.TIME_ZONE = zone
    everything = Selection(FULL_ACCESS)

    def check():
        for selection in (everything, Selection(FULL_ACCESS, end=START, filters={"app": ["quiet"]})):
            for asked in [("key", order, limit) for order in ("oldest first", "newest first") for limit in (2, 100)]:
                with monkeypatch.context() as patch:
                    patch.setattr(calendar, "following", days_listed := Mock(wraps=calendar.following))
                    assert GuidedQuery(selection).rows(*asked) == EventQuery(selection).rows(*asked)
                assert days_listed.call_count < 200

    check()
    ages = [timedelta(days=days, microseconds=nudge) for days in (0, 30, 1_000, 1_030, 2_000) for nudge in (0, 1)]
    ledger.send(event(timestamp=START - age, app=app) for age in ages for app in ("quiet", "busy"))
    assert len(EventQuery(everything).rows("key")) == 20
    check()
    ledger.roll_up()
    check()


def test_an_hour_notes_the_minutes_of_its_events(ledger):
    for minute in (0, 59, 7):
        ledger.send([event(timestamp=START + timedelta(minutes=minute, seconds=59))])
        ledger.roll_up()
    assert HourSum.objects.get().minutes == 1 | 1 << 7 | 1 << 59


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Pacific/Chatham"])
def test_it_finds_what_a_scan_does_after_each_step_of_repeats_and_corrections(ledger, settings, zone):
    settings.TIME_ZONE, rng = zone, random.Random(zone)

    def check_around_the_rollups():
        while take_step():
            pass
        assert_finds_what_a_scan_does(rng)
        ledger.roll_up()
        assert_finds_what_a_scan_does(rng)

    def correct(**order):
        response = ledger.post("corrections", order | {"reason": "test"})
        assert response.status_code < 300, response.content
        check_around_the_rollups()
        return response.json()["id"]

    ledger.send(sent := scattered(rng, 100))
    ledger.roll_up()
    ledger.send(it | {"timestamp": it["timestamp"] - timedelta(seconds=61), "usage": usage(output=900)} for it in sent)
    check_around_the_rollups()
    correct(action="relabel", select={"app": "busy", "to": START + SPAN / 2}, set={"app": "quiet"})
    deletion = correct(action="delete", select={"app": "quiet"})
    assert ledger.client.delete(f"/api/v1/corrections/{deletion}").status_code < 300
    check_around_the_rollups()
