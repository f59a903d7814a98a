"""Analyses stale slices, earliest first, since each builds on the memory of those before it."""

from datetime import datetime, timedelta
from time import monotonic

from django.db import transaction
from django.utils import timezone

from dashboard.diagnosis import memories, slices
from dashboard.diagnosis.analysis import topics
from dashboard.diagnosis.analysis.classifier import classify
from dashboard.diagnosis.analysis.precedents import Precedents
from dashboard.diagnosis.analysis.requests import Requests
from dashboard.diagnosis.analysis.scenarios import Replay
from dashboard.diagnosis.analysis.tables import Table, pack
from dashboard.diagnosis.analysis.timeline import Recall, Timeline
from dashboard.diagnosis.blocks import rebuild_blocks
from dashboard.diagnosis.events import load_requests, name_changed_segments
from dashboard.diagnosis.models import Slice, StaleSpan
from dashboard.diagnosis.pricing import approximate_costs
from ingest.heap import release_free_memory
from ingest.locks import lock, try_lock
from ingest.prices.models import PriceChange
from ingest.rollups.freshness import intake_is_busy

ROUND_SECONDS = 5  # Results are committed this often during a long catch-up.
BUSY_SLICE = timedelta(minutes=2)  # Slices that fill faster than this are a sign of heavy live traffic...
REST = timedelta(seconds=25)  # ...whose newest events are redone in every round, so rounds are spaced out.
LOCK = "diagnosis"


def catch_up() -> None:
    """Analyse everything that the rollups have reported, in this process."""
    while _has_work():
        with transaction.atomic():
            lock(LOCK)
            _work_for(ROUND_SECONDS)


def work_while_intake_is_calm() -> None:
    """At a peak, do one slice and leave the rest for later: database time is not covered by a worker's priority."""
    if not _has_work() or _is_resting():
        return
    is_done = at_peak = False
    while not (is_done or at_peak):
        # After a price change, someone is waiting for the new figures.
        at_peak = intake_is_busy() or PriceChange.objects.filter(applied_at=None).exists()
        with transaction.atomic():
            is_done = not try_lock(LOCK) or _work_for(0 if at_peak else ROUND_SECONDS)
    release_free_memory()


def _is_resting() -> bool:
    now = timezone.now()
    return Slice.objects.filter(starts__range=(now - BUSY_SLICE, now), analysed_at__gt=now - REST).exists()


def _has_work() -> bool:
    return StaleSpan.objects.values("pk").union(Slice.objects.filter(is_stale=True).order_by().values("pk")).exists()


def _work_for(seconds: float) -> bool:
    """Returns whether no stale slice is left."""
    deadline = monotonic() + seconds
    done: set[datetime] = set()
    slices.mark_changed_slices()
    stale = Slice.objects.filter(is_stale=True).only("day", "starts", "ends")
    while (slice_ := stale.first()) and not (done and monotonic() > deadline):
        if not slices.frozen_slices().filter(pk=slice_.pk).exclude(analysed_at=None).update(is_stale=False):
            _analyse(slice_)
        done.add(slice_.starts)
    rebuild_blocks(done)
    return slice_ is None


def _analyse(slice_: Slice) -> None:
    slices.cut_to_size(slice_)
    recall = memories.recall_before(slice_)
    judged, sums, memory = _sum_all_requests(load_requests(slice_.starts, slice_.ends), recall)
    timeline = Timeline(judged.time, recall)
    past = Precedents(judged, timeline)
    verdicts = classify(past)
    misses = topics.list_misses(past, verdicts._replace(detail=name_changed_segments(judged, verdicts)))
    sums |= {
        "drift": topics.sum_drift(past),
        "replay": topics.sum_replay(Replay(past, verdicts)),
        "prefixes": topics.sum_prefixes(past, verdicts),
        "isolation": topics.sum_isolation(past),
        "identities": topics.sum_identities(judged),
    }
    slice_.misses, slice_.miss_sums = pack({"misses": misses}), pack({"misses": topics.sum_misses(misses)})
    slice_.sums = pack(sums)

    memory |= timeline.memory
    memories.mark_dependants(slice_, memory)
    memories.remember(slice_, memory)
    slice_.is_stale, slice_.analysed_at = False, timezone.now()
    slice_.save()


def _sum_all_requests(requests: Requests, recall: Recall) -> tuple[Requests, dict[str, Table], dict[str, Table]]:
    """Sums and memory of the topics that cover every request. Only those that can be judged are kept beyond this."""
    timeline = Timeline(requests.time, recall)
    is_call = requests.has_usage & requests.profile.is_provider_call
    compared = requests.only(topics.has_control_group(requests, among=is_call))
    sums = {
        "repeats": topics.sum_repeats(requests, timeline),
        "cohorts": topics.sum_cohorts(compared, approximate_costs(compared)),
    }
    return requests.only(is_call & requests.reports_reads & (requests.prompt_size > 0)), sums, timeline.memory
