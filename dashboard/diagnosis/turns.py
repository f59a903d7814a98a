"""Lets several workers take the stale slices one after another.

Each reads its own slice's events while the others work. It then waits for the earlier slices, since it builds on their
memories. So the results are those of one worker.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from dashboard.diagnosis import slices
from dashboard.diagnosis.models import Slice
from ingest.locks import held, held_if_free, lock

TAKING, ANALYSING = "diagnosis.taking", "diagnosis.analysing"
MOST_WORKERS = 8  # Any more would only wait for the earlier slices.


@dataclass
class Turn:
    slice: Slice
    earlier: list[int]  # The slices that other workers have in hand.
    is_frozen: bool = False
    cut_at: datetime | None = None  # It must still be cut, in the transaction that replaces its results.

    def wait(self) -> None:
        """Call it in the transaction that analyses the slice."""
        for pk in self.earlier:
            with held(_lock_of(pk), shared=True):
                pass
        lock(ANALYSING)


@contextmanager
def next_turn(stale: QuerySet[Slice]) -> Iterator[Turn | None]:
    """Holds the earliest of these slices that no other worker has."""
    with ExitStack() as claims:
        with held(TAKING):
            if turn := _claim(stale, claims):
                turn.is_frozen = _is_frozen(turn.slice)
                if not turn.is_frozen:
                    _cut_if_new(turn)
        yield turn


def _claim(stale: QuerySet[Slice], claims: ExitStack) -> Turn | None:
    earlier = []
    for pk in stale.values_list("pk", flat=True)[:MOST_WORKERS]:
        if not claims.enter_context(held_if_free(_lock_of(pk))):
            earlier.append(pk)
        elif slice_ := stale.filter(pk=pk).first():
            return Turn(slice_, earlier)
        else:  # Its worker has just finished, and may have made other slices stale.
            claims.close()
            return _claim(stale, claims)
    return None


def _is_frozen(slice_: Slice) -> bool:
    """Whether it has results that must stay, because retention drops its events."""
    return slice_.analysed_at is not None and slices.frozen_slices().filter(pk=slice_.pk).exists()


def _cut_if_new(turn: Turn) -> None:
    """A new slice has no results, so it is cut at once and the next worker can take the rest."""
    slice_ = turn.slice
    turn.cut_at = slices.place_to_cut(slice_)
    if turn.cut_at and not slice_.analysed_at:
        slices.cut(slice_, turn.cut_at)
        turn.cut_at = None


def _lock_of(pk: int) -> str:
    return f"diagnosis of slice {pk}"
