"""A sender with a wrong clock scatters its events over thousands of days, and each day is a slice to work through.

The jobs take only a few of those in a round, so that they do not keep a core from everyone else for minutes.
"""

from typing import Any

from django.db.models import QuerySet

from dashboard.diagnosis.events import all_events

LONG_BACKLOG = 400  # Slices. A year of history that was imported on purpose stays under it.
FEW_EVENTS = 100
STRAYS_PER_ROUND = 8


def is_stray(slice_: Any, stale: QuerySet[Any]) -> bool:
    """Whether it is nearly empty, and one of very many that wait. It may be a slice of any job."""
    if stale.count() <= LONG_BACKLOG:
        return False
    return len(all_events(slice_.starts, slice_.ends).rows("key", "oldest first", FEW_EVENTS)) < FEW_EVENTS
