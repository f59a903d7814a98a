"""Decides which months are frozen and lose their raw events."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.dispatch import receiver
from django.utils import timezone

from dashboard.customers import jobs as customers
from dashboard.finance.models import ExpiringMonth, closed_months
from dashboard.finance.months import MONTH, month_of
from ingest.audit.models import AuditEntry
from ingest.calendar import day_of, midnight
from ingest.prices.models import Term
from ingest.prices.signals import warnings_wanted
from ingest.rollups.freezing import drop_frozen_events, freeze
from ingest.rollups.models import SummaryMonthSum
from ingest.usage.models import FrozenMonth

# Time to close an open month, or to finish importing its history and entering its prices.
OPEN_MONTH_NOTICE = timedelta(days=60)


def apply_retention() -> None:
    closed = set(closed_months())
    expired = _past_retention(closed)
    ExpiringMonth.objects.exclude(month__in=expired - closed).delete()
    for month in sorted(expired):
        if month in closed or _notice_for(month).freezes_at <= timezone.now():
            customers.catch_up(until=midnight(month + MONTH))  # Its sums can be made only from the events.
            freeze(month)
    if settings.RETENTION_DAYS:
        drop_frozen_events()


def _past_retention(closed: set[date]) -> set[date]:
    """The months that are closed or have usage, and are not yet frozen."""
    if not settings.RETENTION_DAYS:
        return set()
    starts = SummaryMonthSum.objects.filter(requests__gt=0).values_list("start", flat=True).distinct()
    months = closed.union(map(month_of, starts)).difference(FrozenMonth.objects.values_list("month", flat=True))
    return {month for month in months if (timezone.now() - midnight(month + MONTH)).days >= settings.RETENTION_DAYS}


def _notice_for(month: date) -> ExpiringMonth:
    defaults = {"freezes_at": timezone.now() + OPEN_MONTH_NOTICE}
    notice, is_new = ExpiringMonth.objects.get_or_create(month=month, defaults=defaults)
    if is_new:
        AuditEntry.record("retention", "month.expiring", notice, freezes_on=f"{day_of(notice.freezes_at)}")
    return notice


@receiver(warnings_wanted)
def name_frozen_months(terms: Sequence[Term], **signal: Any) -> list[str]:
    months = [
        f"{frozen.month:%B %Y}"
        for frozen in FrozenMonth.objects.order_by("month")
        if any(term.starts < frozen.end and frozen.start < term.ends for term in terms)
    ]
    return [f"Not repriced, since retention has frozen them: {', '.join(months)}."] if months else []
