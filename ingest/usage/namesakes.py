"""Among the calls that share an id, finds the one that a record repeats.

An id normally names one call, so nearly any record with it is a repeat. Some servers give every call the same id. Such
a *constant* id says nothing, and its records are told apart by their times and counts.
"""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from msgspec.structs import replace

from ingest.formats.blocks import HAS_USAGE
from ingest.usage.identity import STREAM_WINDOW, by_different_routes, labels_known_to
from ingest.usage.models import FOLDED
from ingest.usage.rows import APP, MODEL, PROVIDER, EventRow

FEW_CALLS = 4  # An id with more calls than this is constant.
MANY_SNAPSHOTS = 100  # More than a stream has that do not add to its output.
NEAREST = 8  # How many calls on either side in time a record is compared with, under a constant id.
START_OUTPUT = 10  # The most output that the first snapshot of a stream reports.
PROMPT_REVISION = 1.25  # A stream's first count of its prompt can be an estimate, and this much too high.
RETRY_WINDOW = timedelta(minutes=10)  # For a record with a constant id and no time of its own.
RANDOM_ID = re.compile(r"(?=[a-z]*\d)[a-z\d]{12}", re.IGNORECASE)  # As providers make them.

Marks = tuple[int | None, ...]


class Namesakes:
    """The known calls with one id. Under a constant id, finding a record's call does not depend on their number."""

    def __init__(self, calls: Iterable[EventRow], is_constant: bool) -> None:
        self.is_constant = is_constant
        self.calls: dict[int, EventRow] = {}
        self._by_size: dict[int, list[tuple[datetime, int]]] = defaultdict(list)
        self._by_time: dict[datetime, int] = {}
        self._by_counts: dict[tuple[int, int], int] = {}
        self._by_marks: dict[tuple[datetime, int, Marks], int] = {}
        for call in calls:
            self.put(call)

    def put(self, call: EventRow) -> None:
        """Add a call, or replace it with its updated self."""
        self.calls[call.key] = call
        if self.is_constant:
            for moment in _times_of(call):
                insort(self._by_size[call.tokens.prompt], (moment, call.key))
                self._by_time[moment] = call.key
            self._by_counts[call.tokens.prompt, call.output] = call.key
            self._by_marks[call.timestamp, call.tokens.prompt, _marks(call)] = call.key
        elif len(self.calls) > FEW_CALLS:
            self.is_constant = True
            for each in list(self.calls.values()):
                self.put(each)

    def find(self, record: EventRow, keep_apart: Callable[[EventRow, EventRow], bool]) -> EventRow | None:
        """The call that the record repeats, if any."""
        candidates = self._near(record) if self.is_constant else self.calls.values()
        repeats = _repeats_under_constant_id if self.is_constant else _repeats
        as_sent = (replace(it, labels=labels_known_to(record, it)) if it.corrected else it for it in candidates)
        with_its_id = (call for call in as_sent if _has_id_of(record, call))
        matches = [call for call in with_its_id if repeats(record, call) and not keep_apart(record, call)]
        return self.calls[min(matches, key=lambda call: _unlikeness(record, call)).key] if matches else None

    def _near(self, record: EventRow) -> list[EventRow]:
        size = record.tokens.prompt
        keys = [
            self._by_time.get(record.timestamp),
            self._by_counts.get((size, record.output)),
            self._by_marks.get((record.timestamp, size, _marks(record))),
        ]
        for times in (self._by_size[size], self._by_size[0]):
            middle = bisect_left(times, (record.timestamp,))
            keys += [key for _, key in times[max(middle - NEAREST, 0) : middle + NEAREST]]
        return [self.calls[key] for key in dict.fromkeys(keys) if key is not None]


def show_a_constant_id(records: Sequence[EventRow]) -> bool:
    """Whether these records, which have one id, are too varied or too many to come from one stream."""
    if len(records) <= FEW_CALLS:
        return False
    sizes = {record.tokens.prompt for record in records if record.flags & HAS_USAGE}
    outputs = [output for _, output in sorted({record.timestamp: record.output for record in records}.items())]
    most = MANY_SNAPSHOTS if RANDOM_ID.search(records[0].request_id) else FEW_CALLS
    return (
        len(sizes) > most
        or sum(START_OUTPUT < later < earlier for earlier, later in pairwise(outputs)) > most
        or sum(later <= earlier for earlier, later in pairwise(outputs)) > MANY_SNAPSHOTS
    )


def _has_id_of(record: EventRow, call: EventRow) -> bool:
    providers = record.labels[PROVIDER], call.labels[PROVIDER]
    return record.request_id == call.request_id and (providers[0] == providers[1] or FOLDED in providers)


def _marks(call: EventRow) -> Marks:
    """What every record of a call agrees in, where it has a value."""
    return call.tenant, call.session, call.request_hash, None if call.ttft_ms is None else round(call.ttft_ms)


def _has_other_marks(record: EventRow, call: EventRow) -> bool:
    """Routes may name a session, or measure a time, in ways of their own."""
    pairs = zip(_marks(record), _marks(call), strict=True)
    return any(None not in pair and pair[0] != pair[1] for pair in pairs) and not by_different_routes(record, call)


def _repeats(record: EventRow, call: EventRow) -> bool:
    has_other_answer = min(record.output, call.output) > START_OUTPUT and record.output != call.output
    if has_other_answer and _has_other_marks(record, call) and not RANDOM_ID.search(record.request_id):
        return False
    if call.tokens.prompt == record.tokens.prompt or not call.flags & record.flags & HAS_USAGE:
        return True
    if call.labels[MODEL] != record.labels[MODEL] or _gap(record, call) > STREAM_WINDOW:
        return False
    # A stream's prompt grows when the provider runs a tool. But these may as well be a constant id's first two calls.
    first, last = sorted((record, call), key=lambda it: it.output)
    signs_of_a_stream = (
        first.output < last.output and first.tokens.prompt <= last.tokens.prompt * PROMPT_REVISION,
        first.output <= START_OUTPUT < last.output - first.output,
        _is_dated_as(record, call),
        RANDOM_ID.search(record.request_id) is not None,
    )
    return by_different_routes(record, call) or sum(signs_of_a_stream) >= 2


def _repeats_under_constant_id(record: EventRow, call: EventRow) -> bool:
    if _has_other_marks(record, call):
        return False
    if call.flags & record.flags & HAS_USAGE:
        if (call.tokens.prompt, call.labels[MODEL]) != (record.tokens.prompt, record.labels[MODEL]):
            return False
        is_other_sender = call.labels[APP] != record.labels[APP] and not by_different_routes(record, call)
        if is_other_sender and call.output != record.output:  # The snapshots of a stream come from one app.
            return False
    elif (call.flags | record.flags) & HAS_USAGE:
        return _is_dated_as(record, call)
    if _is_dated_as(record, call):
        return True
    is_near = _gap(record, call) <= STREAM_WINDOW
    if call.output == record.output:
        return is_near and by_different_routes(record, call) if record.is_dated else _gap(record, call) <= RETRY_WINDOW
    return is_near and min(call.output, record.output) <= 1 < max(call.output, record.output)


def _unlikeness(record: EventRow, call: EventRow) -> tuple[bool, bool, timedelta, bool]:
    """Equal prompt size is the strongest sign of a repeat, then the app, then nearness in time."""
    has_other_size = bool(record.flags & HAS_USAGE) and call.tokens.prompt != record.tokens.prompt
    return has_other_size, call.labels[APP] != record.labels[APP], _gap(record, call), not call.flags & HAS_USAGE


def _times_of(call: EventRow) -> list[datetime]:
    return [call.timestamp, call.snapshot_at] if call.snapshot_at else [call.timestamp]


def _is_dated_as(record: EventRow, call: EventRow) -> bool:
    return record.is_dated and record.timestamp in _times_of(call)


def _gap(record: EventRow, call: EventRow) -> timedelta:
    return timedelta() if record.timestamp == call.snapshot_at else abs(call.timestamp - record.timestamp)
