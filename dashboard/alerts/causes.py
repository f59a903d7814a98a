"""Says why a prompt's latest requests miss. It asks the cache model directly, so a page need not wait for diagnosis."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from django.utils import timezone

from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.expected_hits import ModelledCalls
from dashboard.alerts.traffic import moment
from dashboard.cache.causes import Cause
from dashboard.cache.changes import HISTORY, SYSTEM, TOOLS, ChangedBlock
from dashboard.cache.columns import Column
from dashboard.diagnosis.events import name_changed_segments
from dashboard.diagnosis.findings.misses import describe_main_cause
from ingest.wording import counted

SEGMENT_NAMES = {SYSTEM: "The system prompt", TOOLS: "The list of tools", HISTORY: "The history", "": "The prefix"}
LEAST_REQUESTS = 3
WARM_UP_SECONDS = 60


def is_settled(cause: Cause, requests: int, rival_requests: int, seconds: float) -> bool:
    """Whether a main cause is unlikely to change. The first moments of any break look like a warm-up."""
    if cause.is_normal or (cause == Cause.CONCURRENT_COLD_START and seconds < WARM_UP_SECONDS):
        return False
    return requests >= max(LEAST_REQUESTS, 2 * rival_requests)


class RecentMisses:
    """The misses among some calls in time order, of one version and from one moment on."""

    def __init__(self, calls: Sequence[Call], version: str, since: float, ignoring: Collection[Cause] = ()) -> None:
        self.model = model = ModelledCalls(calls)
        self.is_wanted = model.where(lambda call: call.version == version and call.at >= since)
        self.starts_late = bool(calls) and calls[0].at > since  # There were more requests than these.
        counted = self.is_wanted & (model.results.cause > 0)
        self.tokens = _totals(model.results.cause[counted], model.results.missed[counted])
        requests = Counter(model.results.cause[counted].tolist())
        causes = [cause for cause in map(Cause, requests) if cause not in ignoring]
        main = max(causes, key=lambda it: (not it.is_normal, self.tokens[it], requests[it]), default=None)
        seconds = calls[-1].at - max(since, calls[0].at) if calls else 0
        rivals = sum(requests[cause] for cause in causes if cause != main and not cause.is_normal)
        self.main = main if main and is_settled(main, requests[main], rivals, seconds) else None

    @property
    def summary(self) -> str:
        if self.main is None:
            return ""
        main_cause = describe_main_cause(self.main, self.tokens[self.main], self.tokens.total())
        return f"{main_cause} {self._describe_drift()}" if self.main == Cause.PREFIX_DRIFT else main_cause

    @cached_property
    def change(self) -> ChangedBlock:
        """If the main cause is drift, the commonest change in the segment that changes most often."""
        [(segment, _)] = Counter(it.segment for it in self._changes.values()).most_common(1)
        [(change, _)] = Counter(it for it in self._changes.values() if it.segment == segment).most_common(1)
        return change

    @cached_property
    def _changes(self) -> dict[int, ChangedBlock]:
        """By the position of each request that drifted."""
        drifted = np.flatnonzero(self.is_wanted & (self.model.results.cause == Cause.PREFIX_DRIFT)).tolist()
        details = name_changed_segments(self.model.requests, self.model.results)
        return {index: ChangedBlock.parse(details[index].decode(errors="ignore")) for index in drifted}

    def _describe_drift(self) -> str:
        requests, change, segment = self.model.requests, self.change, self.change.segment
        changed = [index for index, it in self._changes.items() if it.segment == segment]
        first = changed[0]
        later_causes = self.model.results.cause[first:][self.is_wanted[first:]]
        # A conversation's first request on the new version has changed too.
        count = len(changed) + int((later_causes == Cause.VERSION_CHANGE).sum())
        total = len(later_causes)
        if self.starts_late:
            how_often = f"on {count:,} of the last {counted(total, 'request')}"
        else:
            share = "every request" if count == total else f"{count:,} of {counted(total, 'request')}"
            how_often = f"on {share} since {timezone.localtime(moment(requests.time[first])):%H:%M %Z}"
        return f"{SEGMENT_NAMES.get(segment, f'The {segment} segment')} has changed {how_often}.{change.location}"


def _totals(keys: Column, values: Column) -> Counter[int]:
    return Counter({key: int(values[keys == key].sum()) for key in np.unique(keys).tolist()})
