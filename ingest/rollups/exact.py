"""Sums between any two instants. The rollups alone answer only for whole hours."""

from dataclasses import replace

from ingest import calendar
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.usage.selection import Selection


def read_exact_sums(selection: Selection, currency: str | None = None) -> Sums:
    """Whole hours come from the rollups, and the part of an hour at either end from the events."""
    first, last = calendar.ceiling(selection.start, "hour"), calendar.floor(selection.end, "hour")
    exact = replace(selection, precision="instant")
    parts = [exact]
    if first < last:
        parts = [replace(exact, end=first), replace(selection, start=first, end=last), replace(exact, start=last)]
    return total_of(sums for part in parts for sums in read_sums(part, currency=currency).values())
