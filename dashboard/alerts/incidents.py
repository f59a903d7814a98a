"""What people do to incidents and rules. Each action returns whether it changed anything, and is logged if it did.

An incident can span apps. Someone who is limited to teams acts only on the alerts of their own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.alerts import clock, states
from dashboard.alerts.models import Alert, Ending, RuleSetting
from dashboard.alerts.rules import rule_settings
from dashboard.alerts.rules.base import Rule
from ingest.audit.models import AuditEntry
from ingest.locks import lock
from ingest.usage.access import Access


@contextmanager
def _between_rounds() -> Iterator[datetime]:
    """Waits for the evaluator, so that neither overwrites the other's change. Gives the time."""
    with transaction.atomic():
        lock("alerts")
        yield timezone.now()


def acknowledge(actor: object, alert: Alert) -> bool:
    """Take on the whole incident, which stops its reminders."""
    with _between_rounds() as now:
        unclaimed = _open_members(actor, alert).filter(acknowledged_at=None)
        if changed := unclaimed.update(acknowledged_at=now, acknowledged_by=str(actor)):
            AuditEntry.record(actor, "alert.acknowledged", alert)
        return bool(changed)


def resolve(actor: object, alert: Alert) -> bool:
    """End the whole incident. If later requests show that it goes on, a new alert fires."""
    with _between_rounds() as now:
        if not Alert.objects.open().filter(pk=alert.pk).exists():
            return False
        AuditEntry.record(actor, "alert.resolved", alert)
        for member in _open_members(actor, alert):
            states.end(member, Ending.RESOLVED_BY_PERSON, now, by=str(actor))
        return True


def silence(actor: object, alert: Alert, duration: timedelta) -> bool:
    """Mute the incident, with any alert that joins it later or fires again."""
    with _between_rounds() as now:
        until = now + duration
        muted = _sharing_a_silence(actor, alert)
        if changed := muted.update(silenced_until=until, silence_is_limited=Access.of(actor).is_limited):
            AuditEntry.record(actor, "alert.silenced", alert, until=until)
        return bool(changed)


def end_silence(actor: object, alert: Alert) -> bool:
    with _between_rounds() as now:
        if changed := _sharing_a_silence(actor, alert).filter(silenced_until__gt=now).update(silenced_until=now):
            AuditEntry.record(actor, "alert.unsilenced", alert)
        return bool(changed)


def _open_members(actor: object, alert: Alert) -> QuerySet[Alert]:
    return Alert.objects.seen_by(Access.of(actor)).open().filter(incident=alert.incident)


def _sharing_a_silence(actor: object, alert: Alert) -> QuerySet[Alert]:
    """The alert may have ended and fired again since its page was loaded, so its successor's incident counts too."""
    itself_or_successor = Alert.objects.filter(key=alert.key, pk__gte=alert.pk)
    members = Alert.objects.filter(Q(incident=alert.incident) | Q(incident__in=itself_or_successor.values("incident")))
    return Alert.objects.seen_by(Access.of(actor)).filter(key__in=members.values("key"))


def configure(actor: object, rule: Rule, mode: str, **thresholds: float) -> None:
    """Raises ValidationError if the thresholds contradict each other."""
    rule.validate(thresholds)
    edited = {name: value for name, value in thresholds.items() if value != rule.all_thresholds[name].default}
    with _between_rounds() as now:
        setting, _ = RuleSetting.objects.update_or_create(
            kind=rule.kind, defaults={"mode": mode, "thresholds": edited, "evaluated_at": None}
        )
        AuditEntry.record(actor, "rule.changed", setting, mode=mode, **thresholds)
        for alert in Alert.objects.open().filter(kind=rule.kind):
            clock.advance(alert, rule_settings()[rule.kind], now)
