"""Follows corrections of usage, which are the only changes that can take a stream's traffic away."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard.alerts.models import Alert, Judgement, Stream
from dashboard.alerts.traffic import Subject
from ingest import calendar
from ingest.calendar import INSTANT
from ingest.changes.log import Entries
from ingest.changes.models import ChangeKind
from ingest.db import compose, fetch, sql_of
from ingest.formats.tokens import Flag
from ingest.releases.models import Release
from ingest.rollups.sums import read_sums
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import EventQuery
from ingest.usage.models import Correction, FrozenMonth
from ingest.usage.selection import Selection

EVIDENCE_SPAN = timedelta(days=1)  # Rules read this much traffic from before a breach.
STREAM_LABELS = {"app": "app", "environment": "environment", "prompt": "prompt", "version": "prompt_version"}
MARK_STREAMS = """
    UPDATE alerts_stream stream SET stale = true, corrected_until = greatest(corrected_until, until)
    FROM ({changed}) changed WHERE (stream.app, stream.environment, stream.prompt, stream.version)
        = (changed.app, changed.environment, changed.prompt, changed.version)
"""


def mark_alerts(entries: Entries) -> None:
    """Note the open alerts that a correction took evidence from. What is left may look like a recovery."""
    removals = entries.filter(kind=ChangeKind.CORRECTION, requests__lt=0)
    for alert in Alert.objects.open().exclude(app="", prompt="") if removals.exists() else ():
        labels = {"series__app": alert.app, "series__environment": alert.environment, "series__prompt": alert.prompt}
        of_subject = removals.filter(**{name: value for name, value in labels.items() if value})
        if of_subject.filter(latest__gte=alert.began_at - EVIDENCE_SPAN).exists():
            Alert.objects.filter(pk=alert.pk).update(corrected_at=timezone.now())


def mark_streams(entries: Entries) -> None:
    """Note the streams that may have lost events. Each is refitted when its prompt next has its turn."""
    in_corrected_time = Exists(Correction.objects.filter(start__lte=OuterRef("latest"), end__gt=OuterRef("earliest")))
    changed = entries.filter(in_corrected_time, kind__in=[ChangeKind.USAGE, ChangeKind.CORRECTION])
    labels = {field: F(f"series__{label}") for field, label in STREAM_LABELS.items()}
    fetch(compose(MARK_STREAMS, changed=sql_of(changed.values(**labels).annotate(until=Max("latest")).order_by())))


def corrected_streams(subject: Subject) -> QuerySet[Stream]:
    return Stream.objects.filter(**subject.labels, corrected_until__isnull=False)


def refit_streams(subject: Subject) -> bool:
    """Shrink a prompt's corrected streams to the events that they still have. Returns whether there were any."""
    streams = list(corrected_streams(subject))
    for stream in streams:
        selection = subject.selection(FULL_ACCESS, stream.first_seen, stream.last_seen, stream.version)
        _refit(stream, stream.corrected_until or stream.last_seen, selection)
    return bool(streams)


def _within_days_of_use(selection: Selection) -> Selection:
    """The rollups tell on which days to look, which spares a search through all the other prompts' events."""
    if not (days := [group.period for group in read_sums(selection, interval="day") if group.period]):
        return replace(selection, end=selection.start)
    start, end = max(selection.start, min(days)), min(selection.end, calendar.following(max(days), "day"))
    return replace(selection, start=start, end=end)


def _refit(stream: Stream, corrected_until: datetime, selection: Selection) -> None:
    events = EventQuery(_within_days_of_use(selection))
    frozen_until = FrozenMonth.objects.filter(end__gt=stream.first_seen).aggregate(end=Max("end"))["end"]
    of_prompt = Q(app=stream.app, environment=stream.environment)
    judgements = Judgement.objects.filter(of_prompt, release__prompt=stream.prompt)
    own = judgements.filter(release__version=stream.version)
    release = Release.objects.filter(prompt=stream.prompt, version=stream.version, registered_by="")

    if first := events.rows('"timestamp", flags', "oldest first", 1):
        [(first_at, flags)], last = first, events.rows('"timestamp"', "newest first", 1) or first
        stream.first_seen, stream.last_seen = stream.first_seen if frozen_until else first_at, last[0][0]
        release.update(inferred=bool(flags & Flag.INFERRED_VERSION))
    elif frozen_until:  # Its earlier events are not gone, but past retention.
        stream.last_seen = min(stream.last_seen, frozen_until - INSTANT)
    if first or frozen_until:
        span = {"first_seen": stream.first_seen, "last_seen": stream.last_seen}
        Stream.objects.filter(pk=stream.pk).update(**span, corrected_until=None)
        own.update(**span)
        own.filter(recovered_at__lte=corrected_until + EVIDENCE_SPAN).update(recovered_at=None)
    else:
        stream.delete()
        own.delete()

    # A version that was only noticed in traffic dates from its first request, and goes with its last.
    if first_seen := release.aggregate(at=Min("judgements__first_seen"))["at"]:
        release.update(released_at=first_seen)
    else:
        release.filter(revoked_at=None).delete()
    judgements.update(stale=True)
    Stream.objects.filter(of_prompt, prompt=stream.prompt).update(stale=True)
