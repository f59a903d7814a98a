"""Many releases with their verdicts, for the same few queries however many are listed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, Subquery, TextField, Value

from dashboard.alerts.models import Stream, Verdict
from dashboard.alerts.traffic import CONTROL_COHORT
from dashboard.alerts.verdicts.causes import diagnosed_cause
from dashboard.alerts.verdicts.status import deciding
from dashboard.diagnosis.findings.misses import Misses, misses_by
from ingest.calendar import INSTANT
from ingest.releases.models import Release
from ingest.usage.access import Access
from ingest.usage.selection import Selection


class ListedRelease(NamedTuple):
    release: Release
    app: str | None  # None until a request carries the version.
    verdict: Verdict = Verdict.INSUFFICIENT_DATA
    cause: str | None = None
    drifting_segment: str | None = None
    drifting_block: str | None = None


def visible_releases(access: Access) -> QuerySet[Release]:
    """A release names no app. It is seen by those whose apps send it, or who alone send its prompt."""
    if access.apps is None:
        return Release.objects.all()
    own, others = _visible_streams(access), Stream.objects.exclude(app__in=access.apps)
    is_sent = Exists(own.filter(prompt=OuterRef("prompt"), version=OuterRef("version")))
    is_own_prompt = Exists(own.filter(prompt=OuterRef("prompt"))) & ~Exists(others.filter(prompt=OuterRef("prompt")))
    return Release.objects.filter(is_sent | is_own_prompt)


def releases_by_app(access: Access, app: str | None = None, prompt: str | None = None) -> QuerySet[Any]:
    """A row of release time, release id and app for each app that has sent each version, newest first."""
    releases = visible_releases(access) if prompt is None else visible_releases(access).filter(prompt=prompt)
    same_version = {"prompt": OuterRef("prompt"), "version": OuterRef("version")}
    own = releases.filter(**same_version)
    streams = _visible_streams(access) if app is None else _visible_streams(access).filter(app=app)
    sent = streams.annotate(released_at=Subquery(own.values("released_at")), release=Subquery(own.values("pk")))
    unsent = releases.none() if app is not None else releases.exclude(Exists(Stream.objects.filter(**same_version)))
    return (
        sent.filter(release__isnull=False)
        .values_list("released_at", "release", "app")
        .distinct()
        .union(unsent.annotate(app=Value(None, TextField())).values_list("released_at", "pk", "app"))
        .order_by("-released_at", "-release", "app")
    )


def with_verdicts(access: Access, rows: Iterable[tuple[Any, int, str | None]]) -> list[ListedRelease]:
    """Takes rows of `releases_by_app`. Each app has its own verdict."""
    rows = list(rows)
    releases = Release.objects.prefetch_related("judgements").in_bulk({pk for _, pk, _ in rows})
    names = {"prompt__in": {it.prompt for it in releases.values()}}
    streams = list(_visible_streams(access).filter(**names, version__in={it.version for it in releases.values()}))
    misses = _misses_of(access, streams)

    def listed(release: Release, app: str | None) -> ListedRelease:
        judgement = deciding(release.judgements.all(), app=app)
        if judgement is None:
            return ListedRelease(release, app)
        found = misses.get((app or "", judgement.environment, release.prompt, release.version))
        return ListedRelease(release, app, judgement.verdict, **(diagnosed_cause(judgement, found) if found else {}))

    return [listed(releases[pk], app) for _, pk, app in rows]


def _visible_streams(access: Access) -> QuerySet[Stream]:
    return access.limit(Stream.objects.all())


def _misses_of(access: Access, streams: list[Stream]) -> dict[tuple[str, ...], Misses]:
    if not streams:
        return {}
    start, end = min(it.first_seen for it in streams), max(it.last_seen for it in streams) + INSTANT
    filters = {"prompt": list({it.prompt for it in streams}), "prompt_version": list({it.version for it in streams})}
    selection = Selection(access, start, end, filters, excluded={"cohort": [CONTROL_COHORT]})
    return misses_by(selection, "app", "environment")
