import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from ingest.rollups import compacting, histograms
from ingest.rollups.compacting import compact_days
from ingest.rollups.models import DayTiming
from ingest.rollups.sums import read_timings
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection
from tests.support.ledger import event

MARCH = datetime(2026, 3, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def send(ledger, count, at, **labels):
    ledger.send(
        event(timestamp=at, ttft_ms=200 + 100 * (number % 3), latency_ms=900, **labels) for number in range(count)
    )
    ledger.roll_up()


def stored():
    rows = DayTiming.objects.order_by("start", "series_id").values_list(*histograms.MEASURES)
    return [bytes(histogram) for row in rows for histogram in row]


def test_finished_days_are_compacted_and_keep_their_counts(ledger, monkeypatch):
    monkeypatch.setattr(compacting, "ROWS_PER_STEP", 2)
    monkeypatch.setattr(compacting, "DAYS_PER_RUN", 1)
    for at, prompt in ((MARCH, "a"), (MARCH, "b"), (MARCH, "c"), (MARCH + DAY, "a"), (datetime.now(UTC), "a")):
        send(ledger, 200, at, prompt=prompt)
    before = stored()

    assert [compact_days() for _ in range(3)] == [True, True, False]

    assert [len(histogram) < 40 for histogram in stored()] == [True] * 8 + [False] * 2
    assert np.array_equal(list(map(histograms.counts, stored())), list(map(histograms.counts, before)))


def test_a_day_is_compacted_again_only_after_many_late_events(ledger):
    send(ledger, 600, MARCH)
    compact_days()
    send(ledger, 60, MARCH)
    assert not compact_days()

    send(ledger, 1, MARCH)

    assert compact_days()
    assert [(histograms.counts(it).sum(), len(it) < 40) for it in stored()] == [(661, True)] * 2


@pytest.mark.parametrize("group_by", [["prompt"], ["prompt", "region"]], ids=["summary", "series"])
def test_most_of_a_month_has_the_percentiles_of_its_own_days(ledger, group_by):
    rng = random.Random(1)
    calls = [event(timestamp=MARCH + day * DAY, prompt="all", ttft_ms=rng.uniform(1, 9) * day) for day in range(1, 31)]
    calls += [event(timestamp=MARCH, prompt=prompt, ttft_ms=9_000) for prompt in ("all", "early") for _ in range(800)]
    ledger.send(calls)
    ledger.roll_up()
    selection = Selection(FULL_ACCESS, MARCH + 3 * DAY, MARCH + 29 * DAY)

    whole = {group.labels[0]: it for group, it in read_timings(selection, "ttft_ms", group_by).items()}
    days = list(read_timings(selection, "ttft_ms", group_by, "day").values())

    assert histograms.counts(whole["all"]).sum() == 26
    assert np.array_equal(histograms.counts(whole["all"]), histograms.counts(b"".join(days)))
    [[*_, overall]] = histograms.percentiles(days, [0.95])
    assert histograms.percentiles([whole["all"], whole.get("early", b"")], [0.95]) == [[overall, None, overall]]
