"""Decides who is told what, by comparing the present state of the alerts with the messages stored so far.

It remembers nothing else. So a new destination, the end of a silence and a worker that comes back are all one case:
something is firing, and a destination has not been told.
"""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef

from dashboard.alerts.activity import FRESH
from dashboard.alerts.delivery.messages import Event, alert_message
from dashboard.alerts.models import Alert, Delivery, Destination, Severity, State
from dashboard.alerts.models.alerts import AlertQuerySet
from ingest.iterables import grouped_by

REMIND_AFTER = timedelta(hours=4)


def notify(alerts: AlertQuerySet, now: datetime) -> None:
    """Queue every message that is owed about these alerts. Call it with the "alerts" lock held."""
    _report_endings(alerts, now)
    destinations = list(Destination.objects.all())
    firing = alerts.firing().filter(improving=False).exclude(silenced_until__gt=now)
    stored = Delivery.objects.filter(alert__incident__in=firing.values("incident")).select_related("alert")
    told = grouped_by(lambda it: (it.alert and it.alert.incident, it.destination_id), stored)
    # Pages go first, and then the oldest alert, which is the one that explains the incident.
    for alert in sorted(firing, key=lambda it: (it.severity != Severity.PAGE, it.pk)):
        for destination in destinations:
            messages = told.setdefault((alert.incident, destination.pk), [])
            if destination.wants(alert) and (event := _owed(alert, messages, now)):
                messages.append(_queue(alert, event, destination, now))


def _report_endings(alerts: AlertQuerySet, now: datetime) -> None:
    """Whoever heard of an alert hears that it ended, even under a silence, so that a pager closes its incident."""
    of_ended = Delivery.objects.filter(alert__in=alerts.filter(state=State.RESOLVED))
    closing = Delivery.objects.filter(
        alert=OuterRef("alert"), destination=OuterRef("destination"), message__event="resolved"
    )
    unclosed = of_ended.filter(~Exists(closing)).select_related("alert", "destination").order_by("pk")
    for alert, destination in dict.fromkeys((it.alert, it.destination) for it in unclosed if it.alert):
        _queue(alert, "resolved", destination, now)


def _owed(alert: Alert, messages: list[Delivery], now: datetime) -> Event | None:
    """`messages` are all that one destination has had about the alert's incident."""
    is_page = alert.severity == Severity.PAGE
    # A notice is no stand-in for a page.
    sufficient = [it for it in messages if not is_page or it.message["severity"] == Severity.PAGE]
    if own := [it.created_at for it in sufficient if it.alert_id == alert.pk]:
        return "reminder" if is_page and not alert.acknowledged_at and now - max(own) >= REMIND_AFTER else None
    if any(it.alert and _speaks_for(it.alert, alert) for it in sufficient):
        return None
    return "firing" if alert.breached_at > now - FRESH or alert.notified_at else None


def _speaks_for(told: Alert, other: Alert) -> bool:
    """One alert stands for its whole incident, until it has ended and another is seen to go on."""
    return told.resolved_at is None or (told.key != other.key and other.breached_at <= told.resolved_at)


def _queue(alert: Alert, event: Event, destination: Destination, now: datetime) -> Delivery:
    if event != "resolved":
        alert.notified_at = now
        alert.save(update_fields=["notified_at"])
    message = alert_message(alert, event)
    return Delivery.objects.create(destination=destination, alert=alert, message=message, created_at=now, due_at=now)
