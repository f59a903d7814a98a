from datetime import date, timedelta

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from ingest.rollups import freezing
from ingest.usage.models import Event, FrozenMonth, KnownId
from tests.support.ledger import event, usage

OCTOBER, NOVEMBER = date(2026, 10, 1), date(2026, 11, 1)


def stored_ids():
    assert KnownId.objects.count() == Event.objects.count()
    return set(Event.objects.values_list("request_id", flat=True))


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(freezing, "GRACE", timedelta())


def test_a_frozen_month_loses_its_events_and_keeps_its_sums_whatever_comes_later(ledger, no_grace):
    ledger.send([event(id="old", timestamp="2026-10-05T00:00:00Z", ttft_ms=80), event(id="new")])
    before = ledger.totals("2026-10-01", "2026-11-01")
    freezing.freeze(OCTOBER)
    freezing.drop_frozen_events()
    assert stored_ids() == {"new"}

    [rejection] = ledger.post("events", [event(timestamp="2026-10-31T23:59:59Z")]).json()["rejected"]
    assert "October 2026 is past retention" in rejection["reason"]
    ledger.add_price(input="1", cache_read="1", output="1")
    assert ledger.totals("2026-10-01", "2026-11-01") == before
    assert ledger.totals("2026-12-01")["cost"] == "0.00245"


def test_a_repeat_with_a_new_time_cannot_change_a_frozen_month(ledger):
    ledger.send([event(id="old", timestamp="2026-10-05T00:00:00Z", usage=usage(100, output=1))])
    before = ledger.totals("2026-10-01", "2026-11-01")
    freezing.freeze(OCTOBER)
    assert ledger.send([event(id="old", usage=usage(100, output=9_000))])["duplicates"] == 1
    assert ledger.totals("2026-10-01", "2026-11-01") == before


def test_events_that_a_backup_is_reading_go_in_a_later_run(transactional_db, ledger, no_grace):
    ledger.send([event(id="old", timestamp="2026-10-05T00:00:00Z")])
    ledger.roll_up()
    freezing.freeze(OCTOBER)
    with psycopg.connect(**connection.get_connection_params()) as backup:
        backup.execute("SELECT count(*) FROM usage_event")
        freezing.drop_frozen_events()
        assert stored_ids() == {"old"}
    freezing.drop_frozen_events()
    assert stored_ids() == set()


def test_nothing_goes_before_it_is_rolled_up_and_the_grace_period_is_over(ledger):
    ledger.send([event(id="old", timestamp="2026-10-05T00:00:00Z")])
    freezing.freeze(OCTOBER)
    assert not FrozenMonth.objects.exists()
    ledger.roll_up()
    freezing.freeze(OCTOBER)
    freezing.drop_frozen_events()
    assert (FrozenMonth.objects.count(), stored_ids()) == (1, {"old"})


def test_a_partition_waits_for_every_local_month_in_it_and_the_zone_is_then_fixed(ledger, settings, no_grace):
    settings.TIME_ZONE = "Asia/Kolkata"
    ledger.send(
        [event(id="october", timestamp="2026-10-05T00:00:00Z"), event(id="november", timestamp="2026-10-31T19:00:00Z")]
    )
    ledger.roll_up()
    for month, kept in ((OCTOBER, {"october", "november"}), (NOVEMBER, set())):
        freezing.freeze(month)
        freezing.drop_frozen_events()
        assert stored_ids() == kept

    settings.TIME_ZONE = "UTC"
    with pytest.raises(ImproperlyConfigured, match="must stay Asia/Kolkata"):
        ledger.roll_up()
