"""Takes one slice from its events to what is stored of it."""

from django.utils import timezone

from dashboard.cache.columns import Table
from dashboard.cache.misses import find_misses
from dashboard.cache.requests import Requests
from dashboard.cache.state import CacheState
from dashboard.cache.timeline import Recall, Timeline
from dashboard.diagnosis.analysis import topics
from dashboard.diagnosis.analysis.scenarios import Replay
from dashboard.diagnosis.analysis.tables import Columns
from dashboard.diagnosis.analysis.tenants import find_cross_reads
from dashboard.diagnosis.events import name_changed_segments
from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.pricing import approximate_costs
from dashboard.diagnosis.storage.memories import remember
from dashboard.diagnosis.storage.neighbours import mark_dependants, recall_before
from dashboard.diagnosis.storage.results import replace_results, sum_topic


def analyse(slice_: Slice, requests: Requests) -> None:
    recall = recall_before(slice_)
    count = len(requests.time)
    judged, sums, memory = _sum_all_requests(requests, recall)
    del requests
    timeline = Timeline(judged.time, recall)
    state = CacheState(judged, timeline)
    results = find_misses(state)
    misses = topics.list_misses(state, results._replace(detail=name_changed_segments(judged, results)))
    cross_reads = find_cross_reads(state)
    sums |= {
        "misses": sum_topic("misses", topics.sum_misses(misses)),
        "drift": sum_topic("drift", topics.sum_drift(state)),
        "replay": sum_topic("replay", topics.sum_replay(Replay(state, results))),
        "prefixes": sum_topic("prefixes", topics.sum_prefixes(state, results)),
        "isolation": sum_topic("isolation", topics.sum_isolation(state, cross_reads)),
        "identities": sum_topic("identities", topics.sum_identities(judged, cross_reads)),
    }
    replace_results(slice_, count, misses, sums)

    memory |= timeline.memory
    mark_dependants(slice_, memory)
    remember(slice_, memory)
    slice_.is_stale, slice_.analysed_at = False, timezone.now()
    slice_.save(update_fields=["is_stale", "analysed_at"])


def _sum_all_requests(requests: Requests, recall: Recall) -> tuple[Requests, dict[str, Columns], dict[str, Table]]:
    """Sums and memory of the topics that cover every request. Only those that can be judged are kept beyond this."""
    timeline = Timeline(requests.time, recall)
    is_call = requests.has_usage & requests.profile.is_provider_call
    compared = requests.only(topics.has_control_group(requests, among=is_call))
    sums = {
        "repeats": sum_topic("repeats", topics.sum_repeats(requests, timeline)),
        "cohorts": sum_topic("cohorts", topics.sum_cohorts(compared, approximate_costs(compared))),
    }
    return requests.only(requests.can_be_judged), sums, timeline.memory
