from datetime import datetime
from typing import NamedTuple

from django.dispatch import Signal


class Change(NamedTuple):
    """One series' events that changed within one hourly bucket or, when repriced, within one day."""

    series_id: int
    earliest: datetime
    latest: datetime


# Sent inside the rollup transaction with `changes: list[Change]` and `repriced: bool`. A receiver only notes
# what is stale, in a few statements, and leaves the work to its own task.
rollups_changed = Signal()
