import random
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from ingest.calendar import INSTANT
from ingest.corrections import steps
from ingest.corrections.jobs import take_step
from ingest.rollups import jobs, repricing
from ingest.rollups.adding import EventBatch
from ingest.rollups.buckets import buckets_of
from ingest.rollups.models import HourSum
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection
from tests.support.corrections import correct, undo
from tests.support.ledger import event, usage

ADDITIVE = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost", "savings")
FIRST_DAY = date(2026, 10, 29)  # Six days from here cross a month's end, and New York's end of daylight saving.


def random_instant(rng):
    return datetime(2026, 10, 29, 6, tzinfo=UTC) + timedelta(
        minutes=15 * rng.randrange(470), seconds=rng.choice([0, -1])
    )


# Two listed models, as their makers publish them: one with audio and image rates, and one with a fee.
PROVIDERS = {"a": "own", "b": "own", "c": "own", "gpt-realtime": "openai", "sonar": "perplexity"}
LIST_PRICES = {
    "gpt-realtime": {"input": 4, "cache_read": Decimal("0.4"), "cache_write": 4, "output": 16},
    "sonar": {"input": 1, "cache_read": 1, "cache_write": 1, "output": 1},
}
REALTIME_MEDIA = {
    "audio": {"input": 32, "cache_read": Decimal("0.4"), "output": 64},
    "image": {"input": 5, "cache_read": Decimal("0.5")},
}
SONAR_FEE = Decimal("0.012")


def media_of(call, kind, name):
    """Every other call has media: a third of each count is audio, and a fifth of the prompt is images."""
    has_some = int(call["id"]) % 2 and name in REALTIME_MEDIA[kind]
    return call["tokens"][name] // {"audio": 3, "image": 5}[kind] if has_some else 0


def as_sent(call):
    if not int(call["id"]) % 2:
        return call
    tokens = call["tokens"]
    uncached, cached, produced = (
        {f"{kind}_tokens": media_of(call, kind, name) for kind in REALTIME_MEDIA}
        for name in ("input", "cache_read", "output")
    )
    details = {name: uncached[name] + cached[name] for name in cached} | {"cached_tokens_details": cached}
    block = {
        "input_tokens": sum(tokens.values()) - tokens["output"],
        "input_token_details": details
        | {"cached_tokens": tokens["cache_read"], "cache_write_tokens": tokens["cache_write"]},
        "output_tokens": tokens["output"],
        "output_token_details": produced,
    }
    return call | {"tokens": None, "usage": block}


def plain_figures(call, prices):
    """One call's figures, by arithmetic that shares nothing with the product's."""
    tokens = call["tokens"]
    figures = {"requests": 1, **{f"{name}_tokens": count for name, count in tokens.items()}}
    in_force = [
        price for price in prices if price["model"] == call["model"] and price["effective_from"] <= call["timestamp"]
    ]
    price = max(reversed(in_force), key=lambda price: price["effective_from"], default=LIST_PRICES.get(call["model"]))
    if not price:
        return figures | {"unpriced_requests": 1}
    text, parts = dict(tokens), []
    for kind, listed in REALTIME_MEDIA.items() if call["model"] == "gpt-realtime" else ():
        counts = {name: media_of(call, kind, name) for name in listed}
        parts.append((counts, {name: Decimal(rate) * price["input"] / 4 for name, rate in listed.items()}))
        text = {name: count - counts.get(name, 0) for name, count in text.items()}
    cost = uncached = Decimal(0)
    for counts, rates in [*parts, (text, price)]:
        cost += sum(count * rates[name] for name, count in counts.items())
        uncached += sum(count * rates["output" if name == "output" else "input"] for name, count in counts.items())
    fee = SONAR_FEE if call["model"] == "sonar" else 0
    return figures | {"cost": cost / 10**6 + fee, "savings": (uncached - cost) / 10**6}


def numbers(row):
    return {name: Decimal(row[name]) for name in (*ADDITIVE, "unpriced_requests") if row[name] and Decimal(row[name])}


def total(rows):
    sums = defaultdict(int)
    for row in rows:
        for name, value in row.items():
            sums[name] += value
    return {name: value for name, value in sums.items() if value}


class Corrections:
    """Orders random corrections, and does to `calls` what each should do. A call keeps the labels it was sent with."""

    def __init__(self, ledger, rng, calls):
        self.ledger, self.rng, self.calls, self.standing = ledger, rng, calls, {}

    def as_labelled(self, call):
        labelled = dict(call)
        for labels, selected in self.standing.values():
            if labels and any(call is each for each in selected.values()):
                labelled |= labels
        return labelled

    def order(self, labels):
        start, end = sorted(self.rng.sample([call["timestamp"] for call in self.calls.values()], 2))
        some = self.as_labelled(self.rng.choice(list(self.calls.values())))
        ids = [str(number) for number in self.rng.sample(range(200), 60)]
        select, is_selected = self.rng.choice(
            [
                ({"from": start, "to": end + INSTANT}, lambda call: start <= call["timestamp"] <= end),
                ({"model": some["model"]}, lambda call: call["model"] == some["model"]),
                ({"ids": [some["id"], *ids]}, lambda call: call["id"] in (some["id"], *ids)),
            ]
        )
        selected = {key: call for key, call in self.calls.items() if is_selected(self.as_labelled(call))}
        preview = self.ledger.post("corrections?dry_run=true", {"action": "delete", "select": select}).json()
        assert preview["requests"] == len(selected)
        action, reason = "relabel" if labels else "delete", str(self.rng.random())
        self.standing[correct(self.ledger, action, select, labels, reason, run=False)] = labels, selected
        return selected

    def delete(self):
        for key in self.order(None):
            del self.calls[key]

    def relabel(self):
        model = self.rng.choice(list(PROVIDERS))
        self.order(self.rng.choice([{"prompt": self.rng.choice("qr")}, {"model": model, "provider": PROVIDERS[model]}]))

    def undo(self):
        if self.standing:
            undo(self.ledger, number := self.rng.choice(list(self.standing)), run=False)
            labels, selected = self.standing.pop(number)
            later = [calls for other, (changes, calls) in self.standing.items() if other > number and not changes]
            for key, call in () if labels else selected.items():
                if not any(key in calls for calls in later):  # One that was sent again stays as it is, even deleted.
                    self.calls.setdefault(key, call)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
@pytest.mark.parametrize("seed", range(3))
def test_rollups_equal_a_plain_calculation_after_repeats_late_events_price_changes_and_corrections(
    ledger, settings, monkeypatch, zone, seed
):
    settings.TIME_ZONE = zone
    monkeypatch.setattr(jobs, "EVENTS_PER_STEP", 20)
    rng, calls, prices = random.Random(f"{zone}{seed}"), {}, []
    corrections = Corrections(ledger, rng, calls)
    monkeypatch.setattr(steps, "EVENTS_PER_STEP", 15)
    for _ in range(40):
        batch = []
        for call_id in rng.sample(range(200), 12):
            tokens = {name: rng.choice([0, rng.randrange(9000)]) for name in ("input", "cache_read", "cache_write")}
            model = list(PROVIDERS)[call_id % len(PROVIDERS)]
            fresh = event(id=str(call_id), provider=PROVIDERS[model], model=model, timestamp=random_instant(rng))
            call = calls.setdefault(call_id, fresh | {"tokens": tokens | {"output": 0}, "usage": None, "prompt": None})
            repeat = {
                "tokens": call["tokens"] | {"output": rng.randrange(1, 500)},
                "prompt": rng.choice([None, "p", "q"]),
            }
            batch.append(call | repeat | ({"timestamp": random_instant(rng)} if call["tokens"]["output"] else {}))
            call["tokens"] = max(call["tokens"], repeat["tokens"], key=lambda tokens: tokens["output"])
            call["prompt"] = call["prompt"] or repeat["prompt"]
        ledger.send(map(as_sent, batch))
        if rng.random() < 0.25:
            rates = {name: Decimal(rng.randrange(1, 9999)) / 1000 for name in call["tokens"]}
            model = rng.choice(["a", "b", *LIST_PRICES])
            prices.append(
                {"provider": PROVIDERS[model], "model": model, "effective_from": random_instant(rng), **rates}
            )
            ledger.add_price(**prices[-1])
        if rng.random() < 0.3:
            rng.choice([corrections.delete, corrections.relabel, corrections.undo])()
            while take_step():
                if rng.random() < 0.3:
                    rng.choice([jobs.add_new_events, repricing.reprice_one_day])()
        rng.choice([jobs.add_new_events, jobs.add_new_events, repricing.reprice_one_day, lambda: None])()

    expected = defaultdict(list)
    for call in map(corrections.as_labelled, calls.values()):
        day = call["timestamp"].astimezone(ZoneInfo(zone)).date()
        expected[str(day), call["prompt"]].append(plain_figures(call, prices))
    rows = ledger.metrics(interval="day", group_by="prompt")["rows"]
    assert {(row["period"], row["prompt"]): numbers(row) for row in rows} == {
        key: total(each) for key, each in expected.items()
    }

    overall = total(figures for each in expected.values() for figures in each)
    days = [FIRST_DAY + timedelta(days=offset) for offset in range(6)]
    assert total(numbers(ledger.totals(day, day + timedelta(days=1))) for day in days) == overall
    assert numbers(ledger.totals(days[0], days[-1] + timedelta(days=1))) == overall
    assert numbers(ledger.totals("2026-10-01", "2026-12-01")) == overall
    assert total(map(numbers, ledger.metrics("2026-10-28", "2026-11-05", interval="hour")["rows"])) == overall


@pytest.mark.parametrize("interval", ["hour", "day", "month"])
def test_each_summary_answers_as_the_series_do(ledger, interval):
    rng, labels = random.Random(7), {"prompt": "pq", "region": "rs", "tenant_group": "tu", "environment": "ef"}
    ledger.send(
        event(timestamp=random_instant(rng), ttft_ms=rng.randrange(9000), **{k: rng.choice(labels[k]) for k in labels})
        for _ in range(300)
    )
    span = ("2026-10-26", "2026-11-08") if interval == "hour" else ("2026-10-01", "2026-12-01")
    for label in labels:
        rows = ledger.metrics(*span, interval=interval, group_by=label)["rows"]
        by_series = ledger.metrics(*span, interval=interval, group_by=label, prompt=["p", "q"], region=["r", "s"])
        assert rows == by_series["rows"]
        assert sum(row["requests"] for row in rows) == 300


def test_a_job_that_dies_midway_leaves_its_work_for_the_next(ledger, monkeypatch):
    def die(batch):
        raise SystemExit

    ledger.send([event(), event()])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(EventBatch, "add_timings", die)
        jobs.add_new_events()

    assert not HourSum.objects.exists()
    assert ledger.get("metrics").json()["pending"] is True
    assert ledger.totals()["requests"] == 2


def test_only_a_range_with_stale_rollups_is_pending(ledger):
    def pending(start):
        return ledger.get("metrics", **{"from": start}).json()["pending"]

    ledger.send([event(timestamp="2026-11-15T00:00:00Z")])
    assert (pending("2026-11-01"), pending("2026-12-01")) == (True, False)
    ledger.roll_up()
    assert not pending("2026-11-01")
    ledger.add_price(input="1", output="1")
    assert pending("2026-11-01")


def test_a_new_reporting_zone_recuts_the_days(ledger, settings):
    ledger.send([event(id="a", timestamp="2026-11-30T18:45:00Z", ttft_ms=100)])
    assert ledger.metrics(interval="month")["rows"][0]["period"] == "2026-11-01"
    ledger.send([event(id="a", usage=usage(2150, output=999))])

    settings.TIME_ZONE = "Asia/Kolkata"
    [row] = ledger.metrics(interval="month")["rows"]
    assert (row["period"], row["requests"], row["output_tokens"]) == ("2026-12-01", 1, 999)


def test_long_prompts_and_short_ones_in_one_hour_each_get_their_own_rate(ledger):
    ledger.send([event(usage=usage(200_000)), event(usage=usage(1, 200_000))])
    assert ledger.totals()["cost"] == "0.720006"


def test_percentiles_stay_within_two_percent_through_merges_updates_and_compaction(ledger):
    rng = random.Random(5)
    times = [rng.lognormvariate(6, 1.2) for _ in range(3000)]
    events = [event(id=str(n), ttft_ms=ms, latency_ms=ms * 7) for n, ms in enumerate(times)]
    for batch in (events[:1000], events[1000:], [each | {"prompt": "late"} for each in events[:500]]):
        ledger.send(batch)
        ledger.roll_up()

    for selected, params in ((times, {}), (times[500:], {"prompt": ""})):
        ranked, totals = sorted(selected), ledger.totals(**params)
        assert totals["ttft_p50_ms"] == pytest.approx(ranked[len(ranked) // 2 - 1], rel=0.02)
        assert totals["ttft_p95_ms"] == pytest.approx(ranked[len(ranked) * 95 // 100 - 1], rel=0.02)
        assert totals["latency_p95_ms"] == pytest.approx(ranked[len(ranked) * 95 // 100 - 1] * 7, rel=0.02)


def test_a_real_worker_rolls_up_and_reprices_by_itself(live):
    call = event(id="worker-1", provider="worker-test", model="m", usage=usage(1_000_000))
    assert live.api.post("events", json=call).status_code == 200
    assert live.metrics(provider="worker-test")["totals"]["unpriced_requests"] == 1

    price = {"provider": "worker-test", "model": "m", "effective_from": "2026-01-01T00:00:00Z", "currency": "USD"}
    assert live.api.post("prices", json=price | {"input": "1.25", "output": "5"}).is_success
    assert live.metrics(provider="worker-test")["totals"]["cost"] == "1.25"


@pytest.mark.parametrize("interval", ["", "month"])
def test_a_range_of_nearly_whole_months_leaves_out_their_other_days(ledger, interval):
    days = ("10-02", "10-03", "10-31", "11-01", "11-28", "11-29")
    ledger.send(event(timestamp=f"2026-{day}T12:00:00Z", region=day) for day in days)
    answer = ledger.metrics("2026-10-03", "2026-11-29", group_by="region", interval=interval)
    assert [(row["region"], row["cost"]) for row in answer["rows"]] == [(day, "0.00528") for day in days[1:-1]]


def test_a_summary_is_read_through_one_series_for_each_of_its_keys(ledger):
    for regions in (["a", "b"], ["c"]):
        ledger.send(event(prompt=prompt, region=region) for prompt in "pq" for region in regions)
        ledger.roll_up()

    assert buckets_of(Selection(FULL_ACCESS), "sum", "month", ["prompt"]).labels == [("p",), ("q",)]
    assert [row["requests"] for row in ledger.metrics(group_by="prompt")["rows"]] == [3, 3]


@pytest.mark.parametrize("few", [1, 2, 3])
def test_a_filter_counts_every_series_whether_they_are_few_or_many(ledger, monkeypatch, few):
    monkeypatch.setattr("ingest.usage.series_sets.FEW", few)
    ledger.send(event(prompt=prompt, region="a", account=account) for prompt in "pq" for account in "xyz")

    assert ledger.totals("2026-11-30", "2026-12-03", prompt="p", region="a")["requests"] == 3
