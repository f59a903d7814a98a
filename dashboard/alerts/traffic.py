"""Reads a prompt's requests and sums, without the control cohort and the response cache's hits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Max, Min, QuerySet

from dashboard.alerts.evidence.calls import NO_CHAIN, Call, Place, in_order
from dashboard.alerts.evidence.sequential import BASELINE_REQUESTS
from dashboard.alerts.models import Judgement, Stream
from dashboard.cache.requests import WRITES
from dashboard.diagnosis.events import COLUMNS, FINGERPRINT, TIME
from dashboard.links.evidence import EVIDENCE_OF_EVENT, evidence_from
from ingest.calendar import INSTANT
from ingest.formats.tokens import METERS, Flag
from ingest.rollups.guided_query import GuidedQuery
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.event_query import PROMPT_TOKENS, WRITTEN_TOKENS, EventQuery, Order
from ingest.usage.models import Series
from ingest.usage.models.events import Status
from ingest.usage.selection import Selection

# The fields of `Call`, with the series in place of the version, the place and the TTL.
CALL_COLUMNS = f"""
    {TIME}, series_id,
    CASE WHEN flags & {Flag.REPORTS_READS:d} > 0 THEN {PROMPT_TOKENS} ELSE 0 END,
    cache_read,
    CASE WHEN flags & {Flag.REPORTS_WRITES:d} > 0 THEN {WRITTEN_TOKENS} END,
    CASE WHEN {WRITTEN_TOKENS} > 0 THEN ARRAY[{", ".join(METERS[WRITES])}] END,
    flags & {Flag.ASSUMED_TTL:d} > 0, ttft_ms, latency_ms, session, cache_key, tenant,
    {COLUMNS["is_private"][0]}, {COLUMNS["is_public"][0]}, prefix, {FINGERPRINT}, prefix_tokens, {COLUMNS["reason"][0]},
    status = {Status.ERROR:d}, quality::text::float8, {EVIDENCE_OF_EVENT}
"""
CONTROL_COHORT = "control"
OTHER_BASELINE = timedelta(days=1)  # How far before a break other prompts are read, to learn how they usually hit.
OTHER_PROMPTS = 5  # The busiest few are enough to show a fault that prompts share.
OTHER_CALLS = 600  # Of each of them, on either side of a break.


def moment(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)


class Subject(NamedTuple):
    """What a rule checks: one app's prompt in one environment, or its requests that name no prompt."""

    environment: str
    prompt: str
    app: str

    @classmethod
    def of(cls, judgement: Judgement) -> "Subject":
        return cls(judgement.environment, judgement.release.prompt, judgement.app)

    def __str__(self) -> str:
        return self.prompt or self.app

    @property
    def labels(self) -> dict[str, str]:
        return self._asdict()

    def judgements(self) -> QuerySet[Judgement]:
        return Judgement.objects.filter(release__prompt=self.prompt, environment=self.environment, app=self.app)

    def selection(self, access: Access, start: datetime, end: datetime, version: str | None = None) -> Selection:
        """Its rollups from `start` through `end`."""
        labels = self.labels | ({} if version is None else {"prompt_version": version})
        filters = {label: [value] for label, value in labels.items()}
        return Selection(access, start, end + INSTANT, filters, excluded={"cohort": [CONTROL_COHORT]})


class Traffic:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    @cached_property
    def series(self) -> dict[int, tuple[str, Place, str]]:
        """The version, place and TTL of each series, by its id."""
        series = self.subject.selection(FULL_ACCESS, moment(0), moment(0)).series()
        rows = series.values_list("pk", "prompt_version", "cache_ttl", *Place.__struct_fields__)
        return {pk: (version, Place(*place), ttl) for pk, version, ttl, *place in rows}

    @cached_property
    def versions(self) -> set[str]:
        return {version for version, _, _ in self.series.values()}

    def first(self, count: int, start: datetime, end: datetime, versions: Iterable[str] | None = None) -> list[Call]:
        """The first requests from `start` through `end`."""
        return list(self._calls("oldest first", count, start, end, versions))

    def last(self, count: int, start: datetime, end: datetime, versions: Iterable[str] | None = None) -> list[Call]:
        return list(self._calls("newest first", count, start, end, versions))[::-1]

    def of_other_prompts(self, since: float, until: float) -> Iterator[list[Call]]:
        """For each of the environment's busiest other prompts in this span, its calls in it and in the day before."""
        start, end = moment(since), moment(until)
        environment = {"environment": [self.subject.environment]}
        selection = Selection(FULL_ACCESS, start, end + INSTANT, environment, excluded={"cohort": [CONTROL_COHORT]})
        events = EventQuery(selection).where("series_id <> ALL({own}::int[])", own=list(self.series))
        series_ids = [pk for (pk,) in events.rows("series_id", "oldest first", OTHER_PROMPTS * OTHER_CALLS)]
        subject_of = {
            pk: Subject(self.subject.environment, prompt, app)
            for pk, prompt, app in Series.objects.filter(pk__in=set(series_ids)).values_list("pk", "prompt", "app")
        }
        busiest = Counter(subject_of[pk] for pk in series_ids).most_common(OTHER_PROMPTS)
        for subject in (subject for subject, requests in busiest if requests > 1):  # One request shows no break.
            # Looking for calls outside the time in which a prompt ran would read through everyone else's.
            ran = Stream.objects.filter(**subject.labels).aggregate(first=Min("first_seen"), last=Max("last_seen"))
            first, last = ran["first"] or start - OTHER_BASELINE, ran["last"] or end
            other = Traffic(subject)
            before = other.last(OTHER_CALLS, max(start - OTHER_BASELINE, first), start - INSTANT)
            if len(before) >= BASELINE_REQUESTS:  # With fewer, no break can be shown.
                yield in_order(before, other.first(OTHER_CALLS, start, min(end, last)))

    def _calls(
        self, order: Order, count: int, start: datetime, end: datetime, versions: Iterable[str] | None
    ) -> Iterator[Call]:
        if start > end:
            return
        wanted = self.versions if versions is None else set(versions)
        if not (ids := [pk for pk, (version, _, _) in self.series.items() if version in wanted]):
            return
        events = GuidedQuery(Selection(FULL_ACCESS, start, end + INSTANT), series_ids=ids)
        for at, series_id, size, read, written, *rest, link in events.rows(CALL_COLUMNS, order, count):
            version, place, ttl = self.series[series_id]
            rest.append(evidence_from(link) if link else NO_CHAIN)
            yield Call(at, version, place, size, read, written, ttl, *rest)
