from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Max, Q

from dashboard.alerts.models import Alert, Delivery, RuleSetting


class AlertingHealth(NamedTuple):
    last_evaluated_at: datetime | None
    firing: int
    deliveries_waiting: int
    deliveries_failed: int
    deliveries_sent: int


def last_evaluation() -> datetime | None:
    """Some rules run every few seconds even when nothing arrives, so this is the evaluator's heartbeat."""
    return RuleSetting.objects.aggregate(at=Max("evaluated_at"))["at"]


def alerting_health() -> AlertingHealth:
    deliveries = Delivery.objects.aggregate(
        deliveries_waiting=Count("due_at"),
        deliveries_failed=Count("pk", filter=Q(due_at=None, sent_at=None)),
        deliveries_sent=Count("sent_at"),
    )
    return AlertingHealth(last_evaluation(), Alert.objects.firing().count(), **deliveries)
