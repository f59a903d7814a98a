from dataclasses import replace
from datetime import timedelta

from django.contrib import messages
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.alerts import incidents
from dashboard.alerts.health import alerting_health
from dashboard.alerts.models import Alert, Destination, Judgement, Severity, State
from dashboard.alerts.models.alerts import AlertQuerySet
from dashboard.alerts.traffic import Subject
from dashboard.pages.alerts.forms import SilenceForm
from dashboard.pages.alerts.story import RELEASE_ALERTS, alert_context, release_story
from dashboard.pages.alerts.timeline import timelines_around
from dashboard.pages.components import paginate
from ingest.iterables import grouped_by

DAY = timedelta(days=1)
MOST_OPEN = 200
ALREADY_ENDED = "This alert had already ended."


def _alerts(request: HttpRequest) -> AlertQuerySet:
    return Alert.objects.seen_by(access_of(request))


def alert_list(request: HttpRequest) -> HttpResponse:
    urgency = Case(When(state=State.PENDING, then=2), When(severity=Severity.NOTICE, then=1), default=0)
    open_alerts = _alerts(request).open().order_by(urgency, "-began_at")[:MOST_OPEN]
    context = {
        "incidents": grouped_by(lambda alert: alert.incident, open_alerts).values(),
        "page": paginate(request, _alerts(request).filter(state=State.RESOLVED).order_by("-resolved_at", "-pk")),
        "health": alerting_health(),
        "has_destination": Destination.objects.exists(),
        "destinations_needing_secrets": [it for it in Destination.objects.all() if it.needs_secrets],
    }
    return render(request, "alerts/alerts.html", context)


def alert_detail(request: HttpRequest, pk: int) -> HttpResponse:
    alert = get_object_or_404(_alerts(request).select_related("release"), pk=pk)
    judgement = Judgement.objects.filter(release=alert.release_id, app=alert.app, environment=alert.environment).first()
    if judgement and alert.kind in RELEASE_ALERTS:
        return release_story(request, judgement.release, judgement, alert)
    context = alert_context(access_of(request), alert) | {"release": alert.release, "judgement": judgement}
    if alert.prompt and alert.hit_rate_after is not None:
        subject, end = Subject(alert.environment, alert.prompt, alert.app), alert.resolved_at or alert.breached_at
        start = max(alert.began_at, end - 2 * DAY)
        context["selection"] = selection = subject.selection(access_of(request), start, end)
        context["timelines"] = timelines_around(replace(selection, start=alert.began_at), alert.prompt_version)
    return render(request, "alerts/alert.html", context)


@require_POST
@requires(Role.ON_CALL)
def acknowledge_alert(request: HttpRequest, pk: int) -> HttpResponse:
    alert = get_object_or_404(_alerts(request), pk=pk)
    if not incidents.acknowledge(request.user, alert) and alert.resolved_at:
        messages.info(request, ALREADY_ENDED)
    return redirect(alert)


@require_POST
@requires(Role.ON_CALL)
def resolve_alert(request: HttpRequest, pk: int) -> HttpResponse:
    alert = get_object_or_404(_alerts(request), pk=pk)
    if incidents.resolve(request.user, alert):
        messages.success(request, "Resolved. If later requests show the problem again, a new alert will fire.")
    else:
        messages.info(request, ALREADY_ENDED)
    return redirect("alerts" if alert.state == State.PENDING else alert)  # A pending alert leaves no trace.


@require_POST
@requires(Role.ON_CALL)
def silence_alert(request: HttpRequest, pk: int) -> HttpResponse:
    alert, form = get_object_or_404(_alerts(request), pk=pk), SilenceForm(request.POST)
    if not form.is_valid():
        messages.error(request, "Choose how long the silence lasts.")
    elif duration := form.cleaned_data["hours"]:
        incidents.silence(request.user, alert, duration)
    else:
        incidents.end_silence(request.user, alert)
    return redirect(alert)
