import gc
import tracemalloc
from dataclasses import replace
from datetime import timedelta
from random import Random

import numpy as np
import pytest
from django.utils import timezone

from bench.misses.workloads import troubled
from dashboard.demo.simulator import Workload, simulate
from dashboard.diagnosis import jobs, slices
from dashboard.diagnosis.findings.isolation import findings
from dashboard.diagnosis.findings.prefixes import busiest_prefixes
from dashboard.diagnosis.findings.response_caches import repeats
from dashboard.diagnosis.models import IndexedAnswer, Period, PrefixSum, Slice
from dashboard.diagnosis.storage import neighbours, results
from dashboard.diagnosis.storage.memories import remembered
from ingest.calendar import day_of
from ingest.changes.models import ChangeLogCursor
from ingest.rollups.freshness import BUSY_BACKLOG
from ingest.usage.erasure import erase_tenant
from ingest.usage.hashing import identity_hasher
from ingest.usage.models import Event, FrozenMonth, PendingBatch
from ingest.usage.series_table import forget_series_table
from tests.support.diagnosis import ALL, START, causes, cold, diagnose, hit, misses

DAY = 86_400


def analysed():
    return dict(Slice.objects.values_list("day", "analysed_at"))


def test_a_late_event_corrects_its_neighbour_across_midnight(ledger):
    midnight = 15 * 3_600
    assert causes(ledger, [cold(0), cold(midnight + 30)]) == {"first_use": 1, "ttl_expired": 1}
    assert causes(ledger, [cold(midnight - 30)]) == {"first_use": 1, "ttl_expired": 1, "unexplained": 1}


def test_a_late_event_redoes_only_the_days_that_it_bears_on(ledger):
    diagnose(ledger, [cold(day * DAY + n * 70) for day in range(6) for n in range(120)])
    before = analysed()
    diagnose(ledger, [cold(DAY + 1_010), cold(3 * DAY + 9_000)])
    assert [day.day for day, at in analysed().items() if at != before[day]] == [2, 4, 5]


def test_neither_the_order_of_arrival_nor_the_cuts_change_any_answer(ledger, monkeypatch):
    dice = Random(7)
    workloads = [replace(troubled(dice, f"prompt-{n}"), repeats=0.2) for n in range(8)]
    workloads.append(Workload(per_hour=6, ttl="1h", prefix_scope="private", tenant_groups={"a": 1, "b": 1}, turns=2))
    events = [call.event for call in simulate(workloads, START, START + timedelta(hours=20), seed=7)]

    def answers():
        return misses(ledger), ledger.get("ttl-replay").json(), findings(ALL), repeats(ALL)

    monkeypatch.setattr(slices, "MOST_EVENTS", len(events) // 6)
    monkeypatch.setattr(slices, "EVENTS_AFTER_CUT", len(events) // 8)
    monkeypatch.setattr(neighbours, "NEAR_SLICES", 3)
    monkeypatch.setattr(neighbours, "SLICES_AT_ONCE", 2)
    dice.shuffle(events)
    for batch in (events[5:], events[:5]):
        diagnose(ledger, batch)
    piecemeal = answers()
    assert Slice.objects.count() > 6
    assert Period.objects.filter(grain="day").exists()
    assert IndexedAnswer.objects.exists()

    monkeypatch.undo()
    ChangeLogCursor.objects.all().delete()  # The whole log is unread again.
    results.delete_all_results()
    Slice.objects.all().delete()
    assert answers() == piecemeal
    assert (Slice.objects.count(), len(piecemeal[0]["causes"]) > 4, bool(piecemeal[2])) == (2, True, True)


def test_more_events_in_one_instant_than_a_slice_holds_are_all_judged(ledger, monkeypatch):
    monkeypatch.setattr(slices, "MOST_EVENTS", 4)
    monkeypatch.setattr(slices, "EVENTS_AFTER_CUT", 3)
    assert causes(ledger, [*(cold(0) for _ in range(9)), hit(9)]) == {"first_use": 1, "concurrent_cold_start": 8}


def test_figures_are_pending_until_both_jobs_have_run(ledger):
    ledger.send([cold(0)])
    seen = [ledger.get("misses").json()["pending"]]
    for job in (ledger.roll_up, jobs.work_while_intake_is_calm):
        job()
        seen.append(ledger.get("misses").json()["pending"])
    assert seen == [True, True, False]


@pytest.mark.parametrize(("posts", "events"), [(1, BUSY_BACKLOG + 1), (1_000, 1)])
def test_at_a_peak_of_intake_the_job_does_one_slice(ledger, posts, events):
    ledger.send([cold(day * DAY) for day in range(3)])
    ledger.roll_up()
    PendingBatch.objects.bulk_create(PendingBatch(earliest=START, latest=START, events=events) for _ in range(posts))
    jobs.work_while_intake_is_calm()
    assert Slice.objects.filter(is_stale=True).count() == 2


def test_the_job_rests_between_rounds_while_slices_fill_fast(ledger):
    diagnose(ledger, [cold(0)])
    now = timezone.now()

    def is_redone(seconds_since_start, seconds_since_analysis):
        starts, analysed_at = (now - timedelta(seconds=ago) for ago in (seconds_since_start, seconds_since_analysis))
        Slice.objects.update(is_stale=True, day=day_of(starts), starts=starts, ends=now, analysed_at=analysed_at)
        jobs.work_while_intake_is_calm()
        return not Slice.objects.get().is_stale

    assert [is_redone(40, 0), is_redone(40, 30), is_redone(600, 0)] == [False, True, True]


@pytest.mark.parametrize(("large_slice", "rests"), [(2, True), (3, False)])
def test_the_job_rests_between_rounds_while_the_live_slice_is_large(ledger, monkeypatch, large_slice, rests):
    diagnose(ledger, [cold(0), cold(1)])
    Period.objects.update(ends=timezone.now() + timedelta(hours=1))
    Slice.objects.update(is_stale=True)
    monkeypatch.setattr(jobs, "LARGE_SLICE", large_slice)
    jobs.work_while_intake_is_calm()
    assert Slice.objects.get().is_stale == rests


def test_the_job_keeps_nothing_of_the_slices_that_it_has_done(ledger):
    def held_after(day):
        ledger.send([cold(day * DAY + n, session=f"{day} {n}") for n in range(3_000)])
        ledger.roll_up()
        jobs.catch_up()
        forget_series_table()  # It has a place for every id that earlier tests have used up.
        gc.collect()
        arrays = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
        return sum(trace.size for trace in arrays.traces)

    tracemalloc.start()
    try:
        assert max(map(held_after, range(3))) < 1_000
    finally:
        tracemalloc.stop()


def test_an_idle_job_costs_one_query(db, django_assert_num_queries):
    with django_assert_num_queries(1):
        jobs.work_while_intake_is_calm()


def test_a_new_price_reprices_the_misses(ledger):
    assert causes(ledger, [cold(0)], "cost") == {"first_use": "0.0345"}
    ledger.add_price(input="2", cache_read="0.5", cache_write="2.5", output="10")
    assert causes(ledger, figure="cost") == {"first_use": "0.02"}


def test_a_new_time_zone_cuts_the_days_again(ledger, settings):
    diagnose(ledger, [cold(hours * 3_600) for hours in range(48)])
    settings.TIME_ZONE = "Asia/Kolkata"
    assert causes(ledger) == {"first_use": 1, "ttl_expired": 47}
    assert causes(ledger, **{"from": "2026-12-01", "to": "2026-12-02"}) == {"first_use": 1, "ttl_expired": 9}


def test_sums_outlive_the_events_that_retention_drops(ledger):
    before = misses(ledger, [cold(0), cold(900)])
    FrozenMonth.objects.create(month="2026-12-01", start="2026-12-01T00:00Z", end="2027-01-01T00:00Z")
    Event.objects.all().delete()
    Slice.objects.update(is_stale=True)
    assert misses(ledger) == before


def test_erasing_a_tenant_removes_its_traces_and_keeps_the_sums(ledger, monkeypatch):
    monkeypatch.setattr(neighbours, "NEAR_SLICES", 1)
    own = {"tenant": "acme", "tenant_group": "a", "session": "s", "prefix": "acme-notes", "prefix_scope": "private"}
    before = misses(ledger, [cold(0, **own), cold(DAY, **own), cold(2 * DAY, **own), cold(60, tenant="other")])
    traces = (identity_hasher()("acme").to_bytes(8, "little", signed=True), b"acme-notes")

    def stored():
        parts = [rows.tobytes() for slice_ in Slice.objects.all() for rows in remembered(slice_).values()]
        parts += IndexedAnswer.objects.values_list("answer", flat=True)
        parts += [text.encode() for text in PrefixSum.objects.values_list("text", flat=True)]
        content = b"".join(parts)
        return [trace in content for trace in traces]

    assert stored() == [True, True]
    erase_tenant("acme", "test")
    assert stored() == [False, False]
    assert misses(ledger) == before


def test_prefixes_beyond_the_limit_are_added_together(ledger, monkeypatch):
    monkeypatch.setattr(results, "PREFIXES_KEPT", 1)
    diagnose(ledger, [cold(0), hit(30), hit(60), cold(90, prefix="b"), cold(120, prefix="c")])
    assert [(prefix.name, prefix.requests) for prefix in busiest_prefixes(ALL)[0]] == [("a", 3), ("Other prefixes", 2)]
