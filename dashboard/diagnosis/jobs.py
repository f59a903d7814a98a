"""Analyses stale slices, earliest first, since each builds on the memory of those before it."""

from datetime import date
from time import monotonic

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from dashboard.diagnosis import slices
from dashboard.diagnosis.analysis import topics
from dashboard.diagnosis.analysis.classifier import classify
from dashboard.diagnosis.analysis.precedents import Precedents
from dashboard.diagnosis.analysis.scenarios import Replay
from dashboard.diagnosis.analysis.tables import Packed, pack
from dashboard.diagnosis.analysis.timeline import Timeline
from dashboard.diagnosis.blocks import rebuild_blocks
from dashboard.diagnosis.events import load_requests, name_changed_segments
from dashboard.diagnosis.models import Slice, StaleSpan
from dashboard.diagnosis.pricing import approximate_costs
from ingest.locks import lock, try_lock
from ingest.prices.models import PriceChange
from ingest.usage.models import PendingBatch

ROUND_SECONDS = 5  # Results are committed this often during a long catch-up.
PEAK_BACKLOG = 20_000  # More events than this waiting for the rollups mean that intake needs the machine.
LOCK = "diagnosis"


def catch_up() -> None:
    """Analyse everything that the rollups have reported, in this process."""
    while _has_work():
        with transaction.atomic():
            lock(LOCK)
            _work_for(ROUND_SECONDS)


def work_while_intake_is_calm() -> None:
    """At a peak, do one slice and leave the rest for later: database time is not covered by a worker's priority."""
    while _has_work():
        at_peak = (PendingBatch.objects.aggregate(events=Sum("events"))["events"] or 0) > PEAK_BACKLOG
        at_peak |= PriceChange.objects.filter(applied_at=None).exists()  # Someone is waiting for the new figures.
        with transaction.atomic():
            if not try_lock(LOCK):
                return
            is_done = _work_for(0 if at_peak else ROUND_SECONDS)
        if at_peak or is_done:
            return


def _has_work() -> bool:
    return StaleSpan.objects.values("pk").union(Slice.objects.filter(is_stale=True).order_by().values("pk")).exists()


def _work_for(seconds: float) -> bool:
    """Returns whether no stale slice is left."""
    deadline = monotonic() + seconds
    days: set[date] = set()
    slices.mark_changed_slices()
    stale = Slice.objects.filter(is_stale=True).defer("misses", "sums")
    while (slice_ := stale.first()) and not (days and monotonic() > deadline):
        if not slices.frozen_slices().filter(pk=slice_.pk).exclude(analysed_at=None).update(is_stale=False):
            _analyse(slice_)
        days.add(slice_.day)
    rebuild_blocks(days)
    return slice_ is None


def _analyse(slice_: Slice) -> None:
    slices.cut_to_size(slice_)
    memories = slices.memories_before(slice_)
    requests = load_requests(slice_.starts, slice_.ends)
    everything = Timeline(requests.time, memories)
    repeats = topics.sum_repeats(requests, everything)

    calls = requests.only(requests.has_usage & requests.profile.is_provider_call)
    judged = calls.only(calls.reports_reads & (calls.prompt_size > 0))
    timeline = Timeline(judged.time, memories)
    past = Precedents(judged, timeline)
    verdicts = classify(past)
    misses = topics.list_misses(past, verdicts._replace(detail=name_changed_segments(judged, verdicts)))
    compared = calls.only(topics.has_control_group(calls))
    slice_.misses = pack({"misses": misses})
    slice_.sums = pack(
        {
            "misses": topics.sum_misses(misses),
            "drift": topics.sum_drift(past),
            "replay": topics.sum_replay(Replay(past, verdicts)),
            "prefixes": topics.sum_prefixes(past, verdicts),
            "isolation": topics.sum_isolation(past),
            "identities": topics.sum_identities(judged),
            "cohorts": topics.sum_cohorts(compared, approximate_costs(compared)),
            "repeats": repeats,
        }
    )

    memory = everything.memory | timeline.memory
    slices.mark_dependants(slice_, Packed(slice_.memory), memory)
    slice_.memory, slice_.is_stale, slice_.analysed_at = pack(memory), False, timezone.now()
    slice_.save()
