"""Prometheus metrics. They are read from the database, so every web process gives the same answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Sum
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dashboard.alerts.health import alerting_health
from dashboard.runtime.models import Job
from dashboard.runtime.monitoring import jobs
from ingest.rollups import freshness
from ingest.rollups.models import MonthSum
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.access import Access
from ingest.usage.models import PendingBatch, Problem
from ingest.usage.selection import Selection

LABELS = ("app", "environment", "provider", "model")
# Senders choose these labels. The first combinations seen keep their names for good, so no counter ever jumps.
NAMED_COMBINATIONS = 200
OTHER = ("(other)",) * len(LABELS)


def family(kind: Any, name: str, text: str, labels: Iterable[str], values: dict[tuple[str, ...], Any]) -> Metric:
    metric = kind(f"cacheledger_{name}", text, labels=list(labels))
    for key, value in values.items():
        if value is not None:  # Unknown is absent, not zero.
            metric.add_metric(key, value.timestamp() if isinstance(value, datetime) else float(value))
    return metric


def counter(name: str, text: str, values: Any, labels: Iterable[str] = ()) -> Metric:
    return family(CounterMetricFamily, name, text, labels, values if labels else {(): values})


def gauge(name: str, text: str, values: Any, labels: Iterable[str] = ()) -> Metric:
    return family(GaugeMetricFamily, name, text, labels, values if labels else {(): values})


def intake_metrics() -> Iterator[Metric]:
    # Counting what is rolled up, and not what waits, keeps the counter from falling between two reads.
    stored = MonthSum.objects.aggregate(events=Sum("requests", default=0))["events"]
    waiting = PendingBatch.objects.aggregate(events=Sum("events", default=0))["events"]
    problems = dict(Problem.objects.values_list("kind").annotate(total=Sum("count")))
    yield counter("events", "Events stored and rolled up.", stored)
    yield gauge("events_waiting", "Events stored but not yet rolled up.", waiting)
    by_kind = {(kind,): problems.get(kind, 0) for kind in Problem.Kind.values}
    yield counter("event_problems", "Events that were rejected, or kept with a flaw.", by_kind, ["kind"])


def job_metrics() -> Iterator[Metric]:
    succeeded = {(job.name,): job.succeeded_at for job in Job.objects.all()}
    yield gauge("rollup_lag_seconds", "Age of the oldest change not yet rolled up.", freshness.lag().total_seconds())
    yield gauge("job_last_success_timestamp_seconds", "When a periodic task last succeeded.", succeeded, ["task"])
    yield gauge("jobs_stalled", "Periodic tasks that are overdue.", jobs.stalled().count())


def alert_metrics() -> Iterator[Metric]:
    health = alerting_health()
    deliveries = {(state,): getattr(health, f"deliveries_{state}") for state in ("waiting", "failed", "sent")}
    yield gauge("alerts_last_evaluation_timestamp_seconds", "When rules last ran.", health.last_evaluated_at)
    yield gauge("alerts_firing", "Alerts that are firing.", health.firing)
    yield gauge("alert_deliveries", "Notifications, by what became of them.", deliveries, ["state"])


def bounded_sums(access: Access) -> dict[tuple[str, ...], Sums]:
    groups = Selection(access, with_response_cache_hits=True).groups(*LABELS)
    oldest_first = groups.examples.argsort()  # So a combination that has a name keeps it.
    named = {groups.labels[number] for number in oldest_first[:NAMED_COMBINATIONS]}
    bounded: dict[tuple[str, ...], Sums] = defaultdict(Sums)
    for group, sums in read_sums(Selection(access, *freshness.stored_range()), LABELS).items():
        bounded[group.labels if group.labels in named else OTHER] += sums
    return bounded


def cache_metrics(access: Access) -> Iterator[Metric]:
    sums = bounded_sums(access)
    tokens = {
        (*labels, kind): getattr(total.tokens, kind)
        for labels, total in sums.items()
        for kind in ("input", "cache_read", "cache_write", "output")
    }
    yield counter("tokens", "Tokens, by disjoint kind.", tokens, [*LABELS, "kind"])
    for name, field, text in (
        ("requests", "requests", "Provider calls."),
        ("hit_requests", "hits", "Calls that read from the cache."),
        ("cold_write_requests", "cold_writes", "Calls that wrote to the cache and read nothing."),
        ("reported_prompt_tokens", "prompt_tokens_reporting_reads", "Prompt tokens of calls that report reads."),
    ):
        yield counter(name, text, {labels: getattr(total, field) for labels, total in sums.items()}, LABELS)
    # Gauges, because a price change moves them either way.
    priced = {labels: total for labels, total in sums.items() if total.priced}
    charged = {labels: total.cost for labels, total in sums.items() if total.priced or total.unknown_savings}
    yield gauge("cost", "Cost in the reporting currency.", charged, LABELS)
    yield gauge("savings", "Net savings in the reporting currency.", {k: s.savings for k, s in priced.items()}, LABELS)
    yield gauge("unpriced_requests", "Calls that cost leaves out.", {k: s.unpriced for k, s in sums.items()}, LABELS)


@dataclass
class LedgerCollector(Collector):
    access: Access

    def collect(self) -> Iterator[Metric]:
        if not self.access.is_limited:
            for part in (intake_metrics(), job_metrics(), alert_metrics()):
                yield from part
        yield from cache_metrics(self.access)
