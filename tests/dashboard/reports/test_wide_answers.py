"""Rows are worked out as columns. They must be what the plain sums of each group give."""

import csv
import math
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from django.http import QueryDict

from dashboard.reports.figures import FIGURES, figures_of
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import build_report
from ingest.prices.models import ExchangeRate
from ingest.rollups import histograms
from ingest.rollups.sums import read_sums, read_timings
from ingest.rollups.totals import total_of
from ingest.usage.access import FULL_ACCESS
from tests.support.ledger import event, usage

MODELS = {"in-euros": "own", "no-price": "own", "gpt-realtime": "openai", "sonar": "perplexity"}


def odd_call(rng):
    """With media, fees, stated charges, and counts or prices that are missing."""
    model, cached = rng.choice(list(MODELS)), rng.choice([0, rng.randrange(9_000)])
    details = {"cached_tokens": cached, "audio_tokens": rng.randrange(40) * (model == "gpt-realtime")}
    block = {"prompt_tokens": cached + 50, "completion_tokens": rng.randrange(99), "prompt_tokens_details": details}
    call = {"provider": MODELS[model], "model": model, "usage": rng.choice([None, block, block, block | {"cost": 0.7}])}
    return event(
        **rng.choice([call, call, {"usage": usage(10, cached, rng.randrange(900), 5)}]),
        timestamp=datetime(2026, 10, 29, tzinfo=UTC) + timedelta(hours=rng.randrange(120)),
        prompt=rng.choice([None, "a", "B", "é"]),
        quality=rng.choice([None, 0.25]),
    )


def test_each_row_is_what_the_sums_of_its_group_give(ledger):
    rng = random.Random(1)
    ledger.add_price(provider="own", model="in-euros", currency="EUR", input="1.1", cache_read="0.3", output="7")
    for day, rate in (("2026-10-31", "1.25"), ("2026-11-02", "1.6")):
        ExchangeRate.objects.create(day=day, base="EUR", quote="USD", rate=Decimal(rate))
    ledger.send(odd_call(rng) for _ in range(400))
    ledger.roll_up()

    for currency in ("USD", "EUR", "JPY"):
        for grouping in ("", "group_by=prompt,model", "group_by=model&interval=hour", "interval=day"):
            params = QueryDict(f"from=2026-10-28&to=2026-11-04&currency={currency}&{grouping}")
            query = UsageQuery.from_params(FULL_ACCESS, params)
            groups = read_sums(query.selection, query.group_by, query.interval, currency)

            report = build_report(query)

            assert report.sums == total_of(groups.values())
            assert report.rows == [
                {"period": group.period, **dict(zip(query.group_by, group.labels, strict=True))} | figures_of(sums)
                for group, sums in sorted(groups.items())
            ]


def test_only_the_figures_that_are_asked_for_are_given(ledger):
    ledger.send([event(prompt="timed", ttft_ms=200), event(prompt="not timed")])
    whole, asked = ledger.metrics(group_by="prompt"), {"group_by": "prompt", "figures": "ttft_p95_ms, cost"}

    answer = ledger.get("metrics", **asked).json()

    assert answer["totals"] == {name: whole["totals"][name] for name in ("cost", "ttft_p95_ms")}
    assert answer["rows"] == [
        {name: row[name] for name in ("period", "prompt", *answer["totals"])} for row in whole["rows"]
    ]
    assert [row["ttft_p95_ms"] for row in answer["rows"]] == [None, pytest.approx(200, rel=0.02)]
    header = next(csv.reader(ledger.get("metrics.csv", **asked).text.splitlines()))
    assert header == ["prompt", "currency", "cost", "ttft_p95_ms"]


def test_a_figure_alone_is_what_it_is_among_all(ledger):
    rng = random.Random(2)
    ledger.send(odd_call(rng) | {"status": rng.choice(["ok", "error"])} for _ in range(100))
    ledger.send([event(usage=usage(write=2_000)), event(usage=usage(1) | {"unheard_of_tokens": 5})])
    whole = ledger.metrics()["totals"]

    assert {name: ledger.get("metrics", figures=name).json()["totals"][name] for name in FIGURES} == whole


def test_a_count_is_read_from_its_first_use(ledger, monkeypatch):
    monkeypatch.setattr("ingest.rollups.sums._in_use", {"requests"})
    ledger.send([event()])
    assert ledger.metrics()["totals"]["cost"] == "0.00528"

    ledger.send([event(usage=usage(write=100_000))])

    assert ledger.metrics()["totals"]["cost"] == "0.38028"


def test_percentiles_of_many_histograms_are_those_of_their_sorted_entries():
    rng, shares = np.random.default_rng(1), [0.5, 0.95]
    samples = [rng.integers(300, 600, size) for size in [*rng.integers(0, 40, 256), 9_000, 0, 30_000]]
    taken_back = np.array([5, 5 + histograms.RETRACTION], ">u2").tobytes()

    found = histograms.percentiles([bins.astype(">u2").tobytes() + taken_back for bins in samples], shares)

    assert found == [
        [
            histograms.MILLISECONDS[np.sort(bins)[math.ceil(len(bins) * round(share * 100) / 100) - 1]]
            if len(bins)
            else None
            for bins in [*samples, np.concatenate(samples)]
        ]
        for share in shares
    ]


def test_a_stored_histogram_does_not_grow_with_its_requests(ledger):
    rng = random.Random(1)
    for _ in range(4):
        ledger.send(event(ttft_ms=rng.uniform(200, 900)) for _ in range(1_000))
        ledger.roll_up()

    query = UsageQuery.from_params(FULL_ACCESS, QueryDict(), "all")
    [stored] = read_timings(query.selection, "ttft_ms").values()
    assert (histograms.counts(stored).sum(), len(stored) < 600) == (4_000, True)
