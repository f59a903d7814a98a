"""Carries out corrections and their undoing, one at a time and in the order in which they were asked for.

Each step is one transaction that changes some events and notes how far it got, so a worker may be killed at any point.
"""

from django.db import OperationalError, connection, transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from psycopg.errors import DeadlockDetected, LockNotAvailable

from ingest.corrections import deleting, relabelling, sent_again
from ingest.corrections.criteria import Criteria
from ingest.corrections.steps import Step
from ingest.db import compose
from ingest.locks import lock, try_lock
from ingest.rollups.transactions import LOCK as ROLLUPS_LOCK
from ingest.usage.models import Correction, DeletedEvent, Event
from ingest.usage.models.corrections import UNDO_PERIOD
from ingest.usage.signals import dropping_events

Action, State = Correction.Action, Correction.State

LOCK = "corrections"
NOT_FROZEN = 'NOT EXISTS (SELECT FROM usage_frozenmonth WHERE "timestamp" >= start AND "timestamp" < "end" OFFSET 0)'
DELETED_BY = "SELECT * FROM usage_deletedevent WHERE correction_id = {number}"
RELABELLED_BY = "SELECT * FROM usage_event WHERE corrected IS NOT NULL AND corrected -> 'by' ? {number}::text"


def catch_up() -> None:
    """Finish all outstanding work in this process, waiting for any worker that is in the middle of a step."""
    if connection.in_atomic_block:  # The first step keeps the change log locked, and the rollups' lock comes before it.
        lock(LOCK)
        lock(ROLLUPS_LOCK)
    while take_step(wait=True):
        pass


def take_step(wait: bool = False) -> bool:
    """Returns whether there may be more to do."""
    if not Correction.objects.waiting().exists():
        return False
    try:
        with transaction.atomic():
            if wait:
                lock(LOCK)
            elif not try_lock(LOCK):
                return False
            if correction := Correction.objects.waiting().order_by("queued_at").select_for_update().first():
                _advance(correction)
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):  # It gave way, and is tried again.
            raise
    return True


def _advance(correction: Correction) -> None:
    if correction.state == State.RUNNING:
        events = Criteria.from_json(correction.select).events(correction.start, correction.end).where(NOT_FROZEN)
        step = Step.next_of(correction, events.sql("*"))
        correction.changed += step.run(deleting.delete if correction.action == Action.DELETE else relabelling.relabel)
        if step.is_last:
            correction.state, correction.finished_at = State.DONE, timezone.now()
    else:
        is_deletion = correction.action == Action.DELETE
        if is_deletion and not correction.reached_at:
            sent_again.drop_superseded(correction)
        step = Step.next_of(correction, compose(DELETED_BY if is_deletion else RELABELLED_BY, number=correction.pk))
        correction.restored += step.run(deleting.restore if is_deletion else relabelling.drop_undone)
        if step.is_last:
            correction.state, correction.undone_at = State.UNDONE, timezone.now()
    correction.save()


@transaction.atomic
def drop_expired_events() -> None:
    """Deleted events go for good once their correction can no longer be undone."""
    expired = Correction.objects.filter(state=State.DONE, finished_at__lt=timezone.now() - UNDO_PERIOD)
    events = DeletedEvent.objects.filter(correction_id__in=[each.pk for each in expired.select_for_update()])
    if events.exists():
        same_call = Q(timestamp=OuterRef("timestamp"), key=OuterRef("key"))
        is_gone = Q(Exists(events.filter(same_call)), ~Exists(Event.objects.filter(same_call)))
        dropping_events.send(sender=None, times=is_gone)
        events.delete()
