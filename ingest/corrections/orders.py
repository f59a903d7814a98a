"""Orders a correction, or its undoing. A worker does the rest; see `jobs`."""

from collections.abc import Mapping
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from ingest import calendar
from ingest.audit.models import AuditEntry
from ingest.corrections.criteria import Criteria
from ingest.corrections.preview import Preview, preview
from ingest.locks import lock
from ingest.usage.models import Correction
from ingest.usage.models.corrections import UNDO_PERIOD

LOCK = "corrections.orders"

# Sent with `deletion`, a correction, before its undoing is recorded. A receiver may raise Refused.
undoing_deletion = Signal()


class Refused(ValueError):
    """The message says why, in words for the person who asked."""


def checked_preview(criteria: Criteria) -> Preview:
    if not criteria.to_json():
        raise Refused("Say which requests you mean: by time, label, id or import.")
    found = preview(criteria)
    if frozen := found.frozen_months:
        raise Refused(
            f"Some of these requests are in {frozen[-1]}, which is past retention, so its figures are "
            f"final. Select from {calendar.day_of(frozen[-1].end)} on."
        )
    return found


def submit(
    actor: object,
    action: str,
    criteria: Criteria,
    reason: str,
    labels: Mapping[str, str] | None = None,
    previewed_at: datetime | None = None,
) -> Correction:
    """Raises Refused. A repeat of an order gives the correction that the first one made."""
    order = {"action": action, "select": criteria.to_json(), "labels": dict(labels or {}), "reason": reason}
    same = Correction.objects.undoable().filter(**order)
    if repeated := same.waiting().first() or same.filter(created_at__gt=previewed_at or timezone.now()).first():
        return repeated
    newest = Correction.objects.order_by("queued_at").last()
    found = checked_preview(criteria)
    with transaction.atomic():
        lock(LOCK)
        if (earlier := same.first()) and not _has_more_to_do(earlier, newest, found):
            return earlier
        if not found.days:
            raise Refused("No stored request matches, so there is nothing to correct.")
        span = criteria.selection(found.days[0], calendar.following(found.days[-1], "day"))
        correction = Correction.objects.create(
            **order,
            created_by=str(actor),
            start=span.start,
            end=_without_new_traffic(criteria, span.end),
            requests=found.total.requests,
            cost=found.cost,
            currency=settings.REPORTING_CURRENCY,
        )
        _audit(actor, "correction.ordered", correction)
        return correction


def _has_more_to_do(earlier: Correction, newest: Correction | None, found: Preview) -> bool:
    """Whether an order that was given before would change anything now. `newest` is from before the preview."""
    if not found.days or newest is None or earlier.queued_at > newest.queued_at:
        return False
    if earlier.action == Correction.Action.DELETE:
        return True  # The calls were sent again.
    return earlier != newest or earlier.requests != found.total.requests


def _without_new_traffic(criteria: Criteria, end: datetime) -> datetime:
    """The end of the range, brought forward to now unless selected events are dated later."""
    now = timezone.now()
    if end <= now:
        return end
    ahead = criteria.events(now, end).rows('"timestamp"', "newest first", 1)
    return ahead[0][0] + calendar.INSTANT if ahead else now


@transaction.atomic
def undo(actor: object, correction: Correction) -> None:
    """Raises Refused. One that is still running stops, and what it did so far is taken back."""
    lock(LOCK)
    correction.refresh_from_db()
    if correction.undo_until and correction.action == Correction.Action.DELETE:
        undoing_deletion.send(sender=None, deletion=correction)
    changes = {"state": Correction.State.UNDOING, "undone_by": str(actor), "queued_at": timezone.now()}
    is_new = Correction.objects.undoable().filter(pk=correction.pk).update(**changes, reached_at=None, reached_key=None)
    correction.refresh_from_db()
    if is_new:
        _audit(actor, "correction.undone", correction)
    elif correction.state == Correction.State.DONE:
        raise Refused(f"A correction can be undone for {UNDO_PERIOD.days} days, and this one is older.")


def _audit(actor: object, action: str, correction: Correction) -> None:
    select = correction.select | ({"ids": len(correction.select["ids"])} if "ids" in correction.select else {})
    details = {"select": select, "set": correction.labels, "requests": correction.requests, "reason": correction.reason}
    subject = f"{correction} ({correction.action})"
    AuditEntry.record(actor, action, subject, **{name: value for name, value in details.items() if value})
