"""Pairs a file's rows with the calls of an earlier file, and says how sure it is that they are the same calls.

Rows with the same id are repeats. The others are twins if their counts and times agree, as far as the coarser of the
two files states its times.

Files have millions of rows. So columns are taken one at a time, and the rows are never copied whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest.sources.files.versions.outlines import Outline
from ingest.usage.models import LABELS, Labels

Numbers = NDArray[np.int64]
Positions = NDArray[np.int32]
Rows = NDArray[np.void]

SECOND = 10**6
MINUTE, DAY = 60 * SECOND, 86_400 * SECOND
ANY_TIME = 2**60
ZONE_STEP, WIDEST_ZONE_GAP = 15 * MINUTE, 15 * 60 * MINUTE
COUNTS = ("input", "cache_read", "prompt", "output")
SOME_COUNTS = (("input", "cache_read"), ("prompt", "output"), ("input", "output"))
FEW = 0.1  # Of the rows that agree. If more have other counts at the same time, they may be other calls.
TELLING = 3  # So many different sets of counts do not agree by chance.
MIX = 6364136223846793005
PARTS = 13  # Sorting takes many times the memory of the values, so they are sorted a part at a time.


class Pairs(NamedTuple):
    """Positions in the new rows and in the old ones."""

    new: Positions
    old: Positions

    @property
    def size(self) -> int:
        return len(self.new)

    def plus(self, more: "Pairs") -> "Pairs":
        return Pairs(np.concatenate([self.new, more.new]), np.concatenate([self.old, more.old]))


NO_PAIRS = Pairs(np.empty(0, np.int32), np.empty(0, np.int32))


@dataclass(frozen=True)
class Likeness:
    """`changed` and `dropped` hold keys of the earlier file's calls."""

    repeated: int
    changed: Numbers  # The new file has them in another form.
    changed_rows: Positions  # The positions of that form in the new file.
    dropped: Numbers  # The new file lacks them, though it is not just about a later or earlier time.
    added: int  # Rows of the new file that are not in the earlier one.
    other_labels: list[str]  # Those that a changed row contradicts.
    is_sure: bool  # That the changed rows are the same calls.
    shares_ids: bool  # Some changed rows have the very id of their earlier form.


def repeated_rows(new: Outline, old: Outline, given: set[str]) -> Positions:
    """The positions of the new rows that are calls of the earlier file, unchanged."""
    same_id, is_moved = _same_ids(new, old, given)
    return same_id.new[~is_moved]


def _same_ids(new: Outline, old: Outline, given: set[str]) -> tuple[Pairs, NDArray[np.bool_]]:
    """The rows with the same id, and which of them an option gives another label."""
    pairs = _equal(new.rows["key"], old.rows["key"])
    return pairs, _contradictions(new, old, pairs, given)[0]


def compare(new: Outline, old: Outline, known: NDArray[np.bool_], given: set[str]) -> Likeness | None:
    """None if the files are not versions of one another.

    `known` marks the new rows that any earlier file has unchanged. `given` names the labels of new options.
    """
    same_id, is_moved = _same_ids(new, old, given)
    moved = Pairs(same_id.new[is_moved], same_id.old[is_moved])
    free = _without(Pairs(_positions(~known), np.arange(len(old.rows), dtype=np.int32)), same_id)
    match = Matcher(new, old, same_id, free).best()
    if not (match or moved.size):
        return None
    twins, times, is_sure = match or Match(NO_PAIRS, _times(new), is_sure=True)

    changed = twins.plus(moved)
    differs, other_labels = _contradictions(new, old, changed, set(LABELS))
    dropped, old_times = _without(free, twins).old, _times(old)
    # An export of the last 30 days says nothing about the days before them.
    is_timed = not (new.is_undated or old.is_undated)
    if is_timed and (times.max() > old_times.max() + MINUTE or times.min() < old_times.min() - MINUTE):
        dropped = dropped[_within(old_times[dropped], times, margin=-MINUTE)]
    keys = old.rows["key"]
    added = len(free.new) - twins.size
    return Likeness(
        same_id.size - moved.size,
        keys[changed.old],
        changed.new,
        keys[dropped],
        added,
        other_labels,
        is_sure and not differs.any(),
        bool(moved.size),
    )


class Match(NamedTuple):
    """One way to see two files as related."""

    twins: Pairs
    times: Numbers  # Of the new rows, as it takes them.
    is_sure: bool


class Matcher:
    """`free` holds the rows of each side that no id has paired."""

    def __init__(self, new: Outline, old: Outline, same_id: Pairs, free: Pairs) -> None:
        self.new, self.old, self.same_id, self.free = new.rows, old.rows, same_id, free
        self.new_times, self.old_times = _times(new), _times(old)
        self.smaller, self.larger = sorted((len(new.rows), len(old.rows)))
        self.has_same_name = new.name == old.name
        self.precision = max(_precision(new), _precision(old))
        # Days begin at the midnight of the file that has only dates.
        self.origin = int(_times(max(new, old, key=_precision))[0]) if self.precision == DAY else 0

    def best(self) -> Match | None:
        if self.precision == ANY_TIME:
            return self._by_counts()
        by_counts = map(self._by_time_and_counts, _retimings(self.new_times, self.old_times))
        best = None
        for match in filter(None, chain(by_counts, map(self._by_time_and_some_counts, SOME_COUNTS))):
            if not best or match.twins.size > best.twins.size:
                best = match
            if best.twins.size == min(map(len, self.free)):
                break
        return best

    def _by_counts(self) -> Match | None:
        twins = self._pair(self.new_times, self.free, COUNTS)
        alike, smaller, larger = twins.plus(self.same_id), self.smaller, self.larger
        is_whole = alike.size == smaller and (smaller * 2 >= larger if self.has_same_name else smaller == larger > 1)
        if not (is_whole or self.same_id.size * 2 >= smaller or (alike.size * 2 > smaller and self._is_telling(alike))):
            return None
        keeps_time = np.array_equal(np.unique(self.new_times[twins.new]), np.unique(self.old_times[twins.old]))
        return Match(twins, self.new_times, not twins.size or (keeps_time and self.has_same_name))

    def _by_time_and_counts(self, times: Numbers) -> Match | None:
        twins = self._pair(times, self.free, COUNTS)
        alike, is_as_written = twins.plus(self.same_id), times is self.new_times
        is_telling = self._is_telling(alike)
        in_common_time = min(_within(times, self.old_times).sum(), _within(self.old_times, times).sum())
        if not alike.size or alike.size * 2 < (in_common_time if is_telling else self.smaller):
            return None
        is_convincing = is_telling or (self.has_same_name and alike.size * 2 >= len(self.new))
        if not (is_as_written or (twins.size and is_convincing)):
            return None
        corrected = self._pair(times, _without(self.free, twins), ())  # Other counts at the same time.
        # Where one export ends and the next begins, each may have calls of that minute that the other lacks.
        overlap = min(times.max(), self.old_times.max()) - max(times.min(), self.old_times.min())
        are_few = corrected.size <= (max(1, alike.size * FEW) if is_telling and overlap >= self.precision else 0)
        is_sure = is_as_written and is_convincing and are_few and self.precision < DAY
        return Match(twins.plus(corrected), times, is_sure or not (twins.size or corrected.size))

    def _by_time_and_some_counts(self, columns: tuple[str, ...]) -> Match | None:
        """A column of counts that was added or corrected changes every row, but not the rest of it."""
        twins = self._pair(self.new_times, self.free, columns)
        is_related = twins.size * 2 > self.larger and (self.has_same_name or self._is_telling(twins))
        return Match(twins, self.new_times, is_sure=False) if is_related else None

    def _pair(self, times: Numbers, among: Pairs, columns: tuple[str, ...]) -> Pairs:
        pairs = NO_PAIRS
        for start in (self.origin, self.origin - self.precision // 2):  # A spreadsheet cuts a time off, or rounds it.
            rest = _without(among, pairs)
            new = _mixed((times[rest.new] - start) // self.precision, self.new, rest.new, columns)
            old = _mixed((self.old_times[rest.old] - start) // self.precision, self.old, rest.old, columns)
            left, right = _equal(new, old)
            pairs = pairs.plus(Pairs(rest.new[left], rest.old[right]))
        return pairs

    def _is_telling(self, pairs: Pairs) -> bool:
        counts = np.sort(_mixed(0, self.new, pairs.new, COUNTS))
        return bool(np.count_nonzero(counts[1:] != counts[:-1]) + 1 >= TELLING)


def _retimings(new: Numbers, old: Numbers) -> Iterator[Numbers]:
    """The times as they are, as if read in another time zone, and as if day and month had been swapped."""
    yield new
    for shift in {round(int(gap) / ZONE_STEP) * ZONE_STEP for gap in (old.min() - new.min(), old.max() - new.max())}:
        if 0 < abs(shift) <= WIDEST_ZONE_GAP:
            yield new + shift
    if (swapped := with_day_and_month_swapped(new)) is not None:
        yield swapped


def with_day_and_month_swapped(times: Numbers) -> Numbers | None:
    """None if some day is past the 12th."""
    days = times.astype("datetime64[us]").astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    day, month = (days - months).astype(np.int64), months.astype(np.int64) % 12
    if day.max() >= 12:
        return None
    swapped: Numbers = ((months - month + day).astype("datetime64[D]") + month).astype(np.int64) * DAY + times % DAY
    return swapped


def _times(outline: Outline) -> Numbers:
    return outline.rows["time"]


def _precision(outline: Outline) -> int:
    """The unit in which a file states its times. If they are all the same, they say nothing."""
    times = _times(outline)
    if outline.is_undated or (len(times) > TELLING and times.min() == times.max()):
        return ANY_TIME
    if len(times) > TELLING and not ((times - times[0]) % DAY).any():
        return DAY
    return SECOND if (times % MINUTE).any() else MINUTE


def _within(times: Numbers, span: Numbers, margin: int = MINUTE) -> NDArray[np.bool_]:
    within: NDArray[np.bool_] = (times > span.min() - margin) & (times < span.max() + margin)
    return within


def _mixed(start: Numbers | int, rows: Rows, positions: Positions, columns: tuple[str, ...]) -> Numbers:
    """A hash of each of these rows."""
    mixed = np.full(len(positions), start, np.int64)
    for column in columns:
        mixed *= MIX
        mixed += rows[column][positions]
    return mixed


def _equal(new: Numbers, old: Numbers) -> Pairs:
    """One to one: the second of equal values goes with the second on the other side."""
    new_parts, old_parts, pairs = (new % PARTS).astype(np.int8), (old % PARTS).astype(np.int8), NO_PAIRS
    for part in range(PARTS):
        some = Pairs(_positions(new_parts == part), _positions(old_parts == part))
        _, left, right = np.intersect1d(_numbered(new[some.new]), _numbered(old[some.old]), return_indices=True)
        pairs = pairs.plus(Pairs(some.new[left], some.old[right]))
    return pairs


def _numbered(values: Numbers) -> Numbers:
    """A hash of each value and of how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return values * MIX + ranks


def _without(positions: Pairs, taken: Pairs) -> Pairs:
    return Pairs(*(each[~np.isin(each, gone, kind="table")] for each, gone in zip(positions, taken, strict=True)))


def _positions(is_chosen: NDArray[np.bool_]) -> Positions:
    return np.flatnonzero(is_chosen).astype(np.int32)


def _contradictions(new: Outline, old: Outline, pairs: Pairs, names: set[str]) -> tuple[NDArray[np.bool_], list[str]]:
    """Which pairs differ in one of these labels, other than by filling it in, and in which labels they do."""
    labels = new.rows["labels"][pairs.new].astype(np.int64) << 32 | old.rows["labels"][pairs.old]
    both = np.unique(labels)
    differing = [_differing(new.labels[each >> 32], old.labels[each & 0xFFFFFFFF]) & names for each in both.tolist()]
    differs = np.array(list(map(bool, differing)), bool)[np.searchsorted(both, labels)]
    owners = old.rows["owner"][pairs.old]
    other_owner = (owners != 0) & (owners != new.rows["owner"][pairs.new])
    found = sorted(set().union(*differing)) + ["session or tenant"] * bool(other_owner.any())
    return differs | other_owner, found


def _differing(new: Labels, old: Labels) -> set[str]:
    return {name for name, now, before in zip(LABELS, new, old, strict=True) if before and before != now}
