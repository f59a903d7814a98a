"""One page tells what a release did and what its alert says, whichever of the two was opened."""

from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from dashboard.accounts.access import access_of
from dashboard.alerts.models import Alert, Judgement, State
from dashboard.alerts.verdicts.status import NO_TRAFFIC
from dashboard.pages.alerts.evidence import Evidence
from dashboard.pages.alerts.forms import SILENCES, RevocationForm
from dashboard.pages.alerts.timeline import is_recent
from dashboard.pages.components import NOT_SET, Link
from dashboard.reports import numbers
from ingest.releases.models import Release
from ingest.usage.access import Access

RELEASE_ALERTS = ("release_regressed", "costs_more")  # The kinds that are a release's verdict. The first is worse.
DAY = timedelta(days=1)
MORNING = time(9)
OTHER_ALERTS = 10


def release_story(
    request: HttpRequest, release: Release, judgement: Judgement | None, alert: Alert | None
) -> HttpResponse:
    access = access_of(request)
    judgements = list(access.limit(release.judgements.order_by("app", "environment")))
    of_app = [it for it in judgements if judgement and it.app == judgement.app]
    alerts = release.alerts.filter(app=judgement.app) if judgement else access.limit(release.alerts.all())
    is_shared = access.is_shared(prompt=release.prompt, prompt_version=release.version)
    context: dict[str, Any] = {
        "release": release,
        "environments": [Link(it.environment or NOT_SET, it.get_absolute_url(), it == judgement) for it in of_app],
        "apps": [
            Link(app or NOT_SET, reverse("release", args=[release.pk], query={"app": app}), app == of_app[0].app)
            for app in sorted({it.app for it in judgements if of_app})
        ],
        "app_fingerprints": sorted(pair for pair in release.app_fingerprints.items() if access.allows(pair[0])),
        "judgement": judgement,
        "evidence": judgement and Evidence(access, judgement),
        "refreshes": is_recent(judgement.last_seen if judgement else None),
        "no_traffic": NO_TRAFFIC,
        "revocation": None if is_shared else RevocationForm(),
    }
    others = alerts.exclude(state=State.PENDING).order_by("state", "-severity", "-began_at")
    if alert:
        context |= alert_context(access, alert)
        others = others.exclude(pk__in=[it.pk for it in (alert, *context["related"])])
    return render(request, "alerts/release.html", context | {"other_alerts": others[:OTHER_ALERTS]})


def firing_alert_of(judgement: Judgement) -> Alert | None:
    alerts = judgement.release.alerts.filter(app=judgement.app, environment=judgement.environment)
    firing = alerts.filter(state=State.FIRING, kind__in=RELEASE_ALERTS)
    return min(firing, key=lambda alert: RELEASE_ALERTS.index(alert.kind), default=None)


def alert_context(access: Access, alert: Alert) -> dict[str, Any]:
    incident = Alert.objects.seen_by(access).filter(incident=alert.incident).exclude(pk=alert.pk)
    return {
        "alert": alert,
        "related": list((incident if alert.resolved_at else incident.open())[:OTHER_ALERTS]),
        "deliveries": alert.deliveries.select_related("destination").defer("destination__url")[:20],
        "silences": SILENCES,
        "refreshes": is_recent(alert.resolved_at),
        "cost_of_waiting": cost_of_waiting(alert, timezone.localtime()),
    }


def cost_of_waiting(alert: Alert, now: datetime) -> str:
    """What an open incident adds at its present rate until the next morning, in the zone of `now`."""
    if alert.resolved_at or not alert.cost_per_hour or alert.cost_per_hour < 0:
        return ""
    morning = datetime.combine(now.date() + (now.time() >= MORNING) * DAY, MORNING, now.tzinfo)
    hours = Decimal(morning.timestamp() - now.timestamp()) / 3600  # Real hours, also when the clocks change.
    return f"About {numbers.about(alert.cost_per_hour * hours, alert.currency)} more by {morning:%H:%M %Z}"
