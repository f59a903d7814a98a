from collections import Counter
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import connection

from ingest.usage.models import Event, KnownId
from ingest.usage.partitions import empty_partitions, ensure_partitions
from tests.support.ledger import event

EARLY = [event(timestamp=f"{year}-{month:02}-15T00:00:00Z") for year in range(2000, 2024) for month in (1, 12)]


def partitions_in_use():
    with connection.cursor() as cursor:
        return [name for (name,) in cursor.execute("SELECT DISTINCT tableoid::regclass::text FROM usage_event")]


def test_early_years_share_a_partition_from_which_retention_drops_only_its_months(ledger):
    ledger.send(EARLY)
    assert partitions_in_use() == ["usage_event_early"]
    empty_partitions([(datetime(2010, 1, 1, tzinfo=UTC), datetime(2010, 2, 1, tzinfo=UTC))])
    assert Event.objects.count() == KnownId.objects.count() == len(EARLY) - 1
    assert not Event.objects.filter(timestamp__year=2010, timestamp__month=1).exists()


def test_a_process_looks_for_the_shared_partition_once(
    db, django_capture_on_commit_callbacks, django_assert_num_queries
):
    with django_capture_on_commit_callbacks(execute=True):
        ensure_partitions([date(2010, 5, 17)])
    with django_assert_num_queries(0):
        ensure_partitions([date(2000, 1, 1), date(2023, 12, 31)])


def test_an_early_month_that_has_its_own_partition_keeps_it(ledger):
    with connection.cursor() as cursor:
        bounds = "FROM ('2000-01-01 00:00Z') TO ('2000-02-01 00:00Z')"
        cursor.execute(f"CREATE TABLE usage_event_2000_01 PARTITION OF usage_event FOR VALUES {bounds}")
    ledger.send(EARLY[:2])
    assert sorted(partitions_in_use()) == ["usage_event_2000_01", "usage_event_2000_12"]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_events_that_are_decades_apart_are_added_to_their_own_days(ledger, settings, zone):
    settings.TIME_ZONE = zone
    moments = [datetime(year, 3, 5, hour, tzinfo=UTC) for year in (2001, 2019, 2026) for hour in (1, 23)]
    ledger.send([event(timestamp=moment) for moment in moments])
    days = {row["period"]: row["requests"] for row in ledger.metrics(interval="day")["rows"] if row["requests"]}
    assert days == Counter(str(moment.astimezone(ZoneInfo(zone)).date()) for moment in moments)
