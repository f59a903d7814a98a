"""Releases and alerts, as marks for time charts."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from django.db.models import Exists, OuterRef
from django.urls import reverse

from dashboard.alerts.models import Alert, Severity, Stream
from dashboard.alerts.verdicts.listing import visible_releases
from ingest.releases.models import Release
from ingest.usage.selection import Selection

MOST_OF_A_KIND = 20


class ReleaseOrAlert(NamedTuple):
    at: datetime
    kind: Literal["release", "alert"]
    label: str
    url: str


def marks_between(selection: Selection) -> list[ReleaseOrAlert]:
    """The latest releases and paging alerts of the filtered traffic, in order of time."""
    (start, end), filters, access = selection.bounds, dict(selection.filters), selection.access
    if "team" in filters:
        filters["app"] = [app for (app,) in selection.groups("app").labels]

    def among(**fields: str) -> dict[str, Sequence[str]]:
        return {f"{field}__in": filters[label] for field, label in fields.items() if label in filters}

    releases = visible_releases(access).filter(released_at__gte=start, released_at__lt=end)
    alerts = Alert.objects.filter(fired_at__gte=start, fired_at__lt=end, severity=Severity.PAGE)
    releases = releases.filter(**among(prompt="prompt", version="prompt_version"))
    alerts = alerts.filter(**among(prompt="prompt", prompt_version="prompt_version", environment="environment"))
    alerts = access.limit(alerts.filter(**among(app="app")))
    if where := among(app="app", environment="environment"):
        streams = Stream.objects.filter(prompt=OuterRef("prompt"))
        of_version = streams.filter(version=OuterRef("version"))
        is_awaited = Exists(streams.filter(**where)) & ~Exists(of_version)
        releases = releases.filter(Exists(of_version.filter(**where)) | is_awaited)
    # A prompt's first sight in traffic is where the data begins, not a release.
    follows_another = Exists(Release.objects.filter(prompt=OuterRef("prompt"), released_at__lt=OuterRef("released_at")))
    releases = releases.exclude(~follows_another, registered_by="")
    return sorted(
        [
            ReleaseOrAlert(release.released_at, "release", f"{release} released", reverse("release", args=[release.pk]))
            for release in releases.order_by("-released_at")[:MOST_OF_A_KIND]
        ]
        + [
            ReleaseOrAlert(it.fired_at or it.began_at, "alert", it.title, it.get_absolute_url())
            for it in alerts[:MOST_OF_A_KIND]
        ]
    )
