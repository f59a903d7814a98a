"""Two versions of a file have different ids, so only a check here keeps an undoing from making both count."""

from typing import Any

import numpy as np
from django.db.models import Min, QuerySet

from ingest.corrections.orders import Refused
from ingest.sources.files.versions.comparison import compare
from ingest.sources.files.versions.earlier import EarlierFiles
from ingest.sources.files.versions.outlines import Outline, outline_stored
from ingest.sources.files.versions.replacing import candidates_for
from ingest.usage.models import Correction, DeletedEvent, Event, UsageImport

State = Correction.State


def refuse_two_versions(deletion: Correction, **signal: Any) -> None:
    standing = Correction.objects.filter(action=Correction.Action.DELETE, state__in=[State.RUNNING, State.DONE])
    if later := UsageImport.objects.filter(corrections__contains=[deletion.pk]).first():
        own = {"import_id": later.pk, "timestamp__range": (later.earliest, later.latest)}
        if later.stored and any(calls.filter(**own).exists() for calls in _stored_or_returning()):
            if standing.filter(select={"import_id": later.pk}).exists():
                return  # That import is being undone, and files since then were compared with its calls.
            raise Refused(f"These calls would count twice, since {later} replaced them. Undo that import instead.")
    deleted = DeletedEvent.objects.filter(correction_id=deletion.pk)
    for record in UsageImport.objects.filter(pk__in=deleted.values("import_id").distinct()):
        if standing.filter(pk__in=record.corrections).count() < len(record.corrections):
            raise Refused(f"The calls that {record} replaced are back, and would count twice. Import the file again.")
        _refuse_other_form(record, deleted.filter(import_id=record.pk))


def _stored_or_returning() -> tuple[QuerySet[Event], QuerySet[DeletedEvent]]:
    undoing = Correction.objects.filter(state=State.UNDOING).values_list("pk", flat=True)
    return Event.objects.all(), DeletedEvent.objects.filter(correction_id__in=list(undoing))


def _refuse_other_form(record: UsageImport, deleted: QuerySet[DeletedEvent]) -> None:
    """A file that was imported while these calls were deleted could not be compared with them then."""
    gone = Outline(*outline_stored(deleted), record.name, record.stored == record.undated)
    deleted_in = deleted.aggregate(batch=Min("batch"))["batch"]
    stored, returning = _stored_or_returning()
    for file in candidates_for(gone, EarlierFiles(), record.lacks_ids):
        for calls in (stored.filter(batch__gt=deleted_in), returning):
            others = calls.filter(file.own_calls).exclude(import_id=record.pk)
            other = Outline(*outline_stored(others), file.name, file.is_undated)
            like = compare(gone, other, np.zeros(len(gone.rows), bool), set()) if len(other.rows) else None
            if like and len(like.changed):
                raise Refused(
                    f"These calls would count twice, since {file} has {len(like.changed):,} of them in another form. "
                    "Undo that import first."
                )
