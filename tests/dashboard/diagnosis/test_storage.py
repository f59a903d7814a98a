"""The tables of results: what they hold, and that longer periods give what their slices do."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from random import Random

import numpy as np
import pytest
from psycopg.sql import SQL

from bench.misses.workloads import troubled
from dashboard.cache.causes import Cause
from dashboard.demo.simulator import Workload, simulate
from dashboard.diagnosis import slices
from dashboard.diagnosis.findings.prefixes import busiest_prefixes
from dashboard.diagnosis.models import TOPICS, Miss, Period, PrefixSum
from dashboard.diagnosis.reading import Reading
from dashboard.diagnosis.storage import results
from ingest.db import fetch
from ingest.usage.access import Access
from ingest.usage.models import Event
from tests.support.diagnosis import ALL, SIZE, START, causes, cold, diagnose, hit
from tests.support.manual import blocks

HOUR, DAY = 3_600, 86_400
NOVEMBER = -30 * DAY


def test_the_manuals_query_counts_each_miss_once(ledger):
    diagnose(ledger, [cold(NOVEMBER + day * DAY) for day in range(30)])
    assert Period.objects.get(parent=None).grain == "month"
    assert fetch(SQL(blocks("docs/misses.md", "sql")[0])) == [
        ("support", Cause.TTL_EXPIRED, 29 * SIZE),
        ("support", Cause.FIRST_USE, SIZE),
    ]


def test_a_miss_has_its_events_key_to_the_microsecond(ledger):
    diagnose(ledger, [cold(n * 900.000_007) for n in range(50)])
    assert set(Miss.objects.values_list("pk", flat=True)) == set(Event.objects.values_list("pk", flat=True))


def test_longer_periods_give_what_their_slices_do_in_every_topic(ledger, monkeypatch):
    dice = Random(3)
    workloads = [replace(troubled(dice, f"prompt-{n}"), repeats=0.2) for n in range(8)]
    workloads.append(Workload(per_hour=9, ttl="1h", prefix_scope="private", tenant_groups={"a": 1, "b": 1}, turns=2))
    events = [call.event for call in simulate(workloads, START, START + timedelta(hours=4), seed=3)]
    events += [cold(n * HOUR, prompt="trial", cohort="control", prefix=f"p{n}") for n in range(4)]
    monkeypatch.setattr(slices, "MOST_EVENTS", len(events) // 12)
    monkeypatch.setattr(slices, "EVENTS_AFTER_CUT", len(events) // 14)
    monkeypatch.setattr("dashboard.diagnosis.storage.periods.LEAST_SUMMARISED", 1)
    diagnose(ledger, events)

    def everything():
        found = {topic: Reading(ALL).rows(topic, "prompt") for topic in TOPICS}
        found["by group"] = Reading(ALL).rows("replay", "tenant_group")
        found["of a group"] = Reading(replace(ALL, filters={"tenant_group": ["b"]})).rows("replay", "prompt")
        for row in found["cohorts"]:  # The last digits of a sum of floats depend on its order.
            row.cost, row.ttft_ms, row.quality = np.float32([row.cost, row.ttft_ms, row.quality]).tolist()
        return found

    assert set(Period.objects.values_list("grain", flat=True)) >= {"slice", "hour", "day", "summary"}
    added_up = everything()
    Period.objects.exclude(grain="slice").delete()
    assert added_up == everything()
    assert [topic for topic, rows in added_up.items() if not rows] == []


def test_any_range_of_hours_counts_the_misses_within_it(ledger):
    hours = range(0, 24 * 24, 7)
    diagnose(ledger, [cold(NOVEMBER + hour * HOUR) for hour in hours])
    dice, first = Random(1), START + timedelta(seconds=NOVEMBER)
    for start, end in [(0, 1), (1, 7), *(sorted(dice.sample(range(-30, 600), 2)) for _ in range(20))]:
        selection = replace(ALL, start=first + timedelta(hours=start), end=first + timedelta(hours=end))
        rows = Reading(selection).rows("misses")
        assert sum(row.requests for row in rows) == sum(start <= hour < end for hour in hours)


def test_a_late_event_reaches_the_periods_that_were_already_added_up(ledger):
    days = [day for day in range(30) if day != 20]
    assert causes(ledger, [cold(NOVEMBER + day * DAY) for day in days]) == {"first_use": 1, "ttl_expired": 28}
    late = [cold(NOVEMBER + 3 * DAY + HOUR), cold(NOVEMBER + 20 * DAY)]
    assert causes(ledger, late) == {"first_use": 1, "ttl_expired": 30}
    assert Period.objects.get(parent=None).requests == 31


def test_a_reader_gets_only_the_apps_that_it_may_see(ledger):
    diagnose(ledger, [cold(day * DAY, app=app, prefix=app) for day in range(9) for app in ("ours", "theirs")])
    ours = replace(ALL, access=Access(frozenset({"ours"})), start=START)
    assert {row.app for topic in TOPICS for row in Reading(ours).rows(topic, "app")} == {"ours"}
    assert [prefix.name for prefix in busiest_prefixes(ours)[0]] == ["ours"]


def test_a_longer_period_keeps_only_its_busiest_prefixes(ledger, monkeypatch):
    monkeypatch.setattr(results, "PREFIXES_KEPT", 2)
    steady = [hit(day * DAY + n) for day in range(7) for n in range(3)]
    diagnose(ledger, [*steady, *(cold(day * DAY + 9, prefix=f"p{day}") for day in range(7)), cold(20, prefix="p0")])
    found = [(prefix.name, prefix.requests) for prefix in busiest_prefixes(ALL)[0]]
    assert found == [("a", 21), ("Other prefixes", 6), ("p0", 2)]
    assert PrefixSum.objects.filter(period__grain="week").count() == 3


def test_prefixes_that_were_used_once_share_a_row_and_do_not_crowd_out_others(ledger):
    drifting = [cold(n * 3_600, prefix=f"p{n}") for n in range(60)]
    diagnose(ledger, [*drifting, cold(5), hit(9), cold(7, prompt="rare", prefix="lone")])
    found, has_more = busiest_prefixes(ALL)
    assert [(it.name, it.requests) for it in found] == [("60 prefixes, each used once", 60), ("a", 2), ("lone", 1)]
    assert (found[0].savings, has_more) == (60 * Decimal("-0.0075"), False)


def test_a_name_that_is_cut_within_a_character_is_stored_without_it(ledger):
    diagnose(ledger, [cold(0, prefix="x" + "é" * 20), cold(1, prefix="tab\tand\\")])
    assert set(PrefixSum.objects.values_list("text", flat=True)) == {"x" + "é" * 15, "tab\tand\\"}


def test_a_column_that_the_model_lacks_is_an_error():
    columns = {name: np.ones(1, int) for name in [*TOPICS["drift"].fields_by_name(), "novel"]}
    with pytest.raises(ValueError, match=r"DriftSum .*\['novel'\]"):
        results.sum_topic("drift", columns)
