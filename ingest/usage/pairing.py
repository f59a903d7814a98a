"""Decides which records from different routes are one call, when their ids differ because a tool invented one."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import permutations
from operator import attrgetter
from typing import NamedTuple

from ingest.usage.identity import RecordId

SAME_MOMENT_SECONDS = 2
NEARBY_SECONDS = 120
# Short calls, such as those of a classifier, often have the same counts by chance. Two routes that repeat each other
# leave hardly any records that are alike but minutes apart. Routes with different calls leave many. These are the
# numbers of such distant pairs, for each pair at the same moment, from which the latter are put down to chance.
CHANCE_IN_ONE_GROUP = 0.1
CHANCE_IN_ALL_GROUPS = 4
SAME_DURATION_SECONDS = 0.5  # A proxy or a framework adds a little to the time that a call takes.
ALONE_SECONDS = 30
# LiteLLM's own ids also start with chatcmpl-, but go on with a UUID, whose hyphens no provider uses there.
PROVIDER_ID = re.compile(r"(chatcmpl|cmpl|resp|msg|req|gen)[-_](?![0-9a-f]{8}-[0-9a-f]{4}-)")


class Origin(NamedTuple):
    """Where a record came from. Records of one origin are never paired, however alike they are."""

    routes: int
    id_prefix: str  # Of an id that a provider gave, such as msg. Empty for any other id.
    app: str
    provider: str
    environment: str

    def may_repeat(self, other: "Origin") -> bool:
        """Two ids of the same kind from a provider are two calls."""
        return not self.routes & other.routes and not (self.id_prefix and self.id_prefix == other.id_prefix)

    def surely_repeats(self, other: "Origin") -> bool:
        environments = {self.environment, other.environment} - {""}
        return (
            self.may_repeat(other)
            and (self.app, self.provider) == (other.app, other.provider)
            and len(environments) < 2
        )


class Record(NamedTuple):
    start: float  # Unix time.
    id: RecordId
    seconds: float  # How long the call took, or 0 if that is unknown.
    origin: Origin
    is_new: bool
    has_usage: bool = True


Pair = tuple[Record, Record]


def id_prefix(request_id: str) -> str:
    return found[1] if (found := PROVIDER_ID.match(request_id)) else ""


def pair_up(groups: Iterable[list[Record]]) -> tuple[list[Pair], list[Pair]]:
    """Pair the records of each group, which have the same model and counts. Returns the sure and the possible pairs.

    Each record is in at most one pair. In a sure pair, the record with the provider's id comes first.
    """
    close: list[Pair] = []
    distant: list[Pair] = []
    by_chance: list[Pair] = []
    for records in groups:
        unpaired: dict[Origin, list[Record]] = defaultdict(list)
        for record in sorted(records):
            unpaired[record.origin].append(record)
        own_close = [
            *_take_pairs(unpaired, Origin.surely_repeats, SAME_MOMENT_SECONDS),
            *_take_pairs(unpaired, Origin.may_repeat, SAME_MOMENT_SECONDS),
        ]
        own_distant = list(_take_pairs(unpaired, Origin.may_repeat, NEARBY_SECONDS))
        close += _without_chance(own_close, own_distant, CHANCE_IN_ONE_GROUP, by_chance)
        distant += own_distant
    sure = []
    possible = []
    for a, b in _without_chance(close, distant, CHANCE_IN_ALL_GROUPS, by_chance):
        if a.origin.surely_repeats(b.origin):
            sure.append((a, b) if _rank(a) <= _rank(b) else (b, a))
        else:
            possible.append((a, b))
    # Within one app, a clock may be off, and a real repeat may be among the pairs that chance could explain.
    return sure, possible + [(a, b) for a, b in distant + by_chance if a.origin.app == b.origin.app]


def pair_by_time(records: list[Record]) -> list[Pair]:
    """The sure pairs in which a record has no usage. The records have the same app and model, and all failed or none.

    Any busy route has a call at about the same time. So a pair counts only if that route has no other call nearby
    that is left over, as it has when the two routes carry different calls.
    """
    unpaired: dict[tuple[Origin, bool], list[Record]] = defaultdict(list)
    for record in sorted(records):
        unpaired[record.origin, record.has_usage].append(record)
    pairs = []
    for (origin, has_usage), (other, other_has_usage) in permutations(unpaired, 2):
        if has_usage or not origin.surely_repeats(other):
            continue
        candidates, left = unpaired[other, other_has_usage], []
        for record in unpaired[origin, False]:
            alike = [it for it in _around(candidates, record.start, SAME_MOMENT_SECONDS) if _as_long(record, it)]
            if partner := min(alike, key=lambda it: abs(it.start - record.start), default=None):
                del candidates[bisect_left(candidates, partner)]
                pairs.append((record, partner))
            else:
                left.append(record)
        unpaired[origin, False] = left
    return [
        (a, b) if _rank(a) <= _rank(b) else (b, a)
        for a, b in pairs
        if not _around(unpaired[b.origin, b.has_usage], a.start, ALONE_SECONDS)
    ]


def _around(records: list[Record], moment: float, seconds: float) -> list[Record]:
    start = attrgetter("start")
    return records[
        bisect_left(records, moment - seconds, key=start) : bisect_right(records, moment + seconds, key=start)
    ]


def _as_long(one: Record, other: Record) -> bool:
    return not (one.seconds and other.seconds) or abs(one.seconds - other.seconds) <= SAME_DURATION_SECONDS


def _without_chance(close: list[Pair], distant: list[Pair], ratio: float, by_chance: list[Pair]) -> list[Pair]:
    """Move close pairs to `by_chance` if their origins have at least `ratio` distant pairs for each close one."""
    if not (close and distant):
        return close
    close_counts, distant_counts = Counter(map(_origins, close)), Counter(map(_origins, distant))
    kept: list[Pair] = []
    for pair in close:
        origins = _origins(pair)
        (by_chance if distant_counts[origins] >= ratio * close_counts[origins] else kept).append(pair)
    return kept


def _origins(pair: Pair) -> frozenset[Origin]:
    return frozenset((pair[0].origin, pair[1].origin))


def _rank(record: Record) -> tuple[bool, int]:
    return not record.origin.id_prefix, record.origin.routes


def _take_pairs(
    unpaired: dict[Origin, list[Record]],
    is_compatible: Callable[[Origin, Origin], bool],
    most_seconds: float,
) -> Iterator[Pair]:
    # Starts are compared first. Then ends are, since a record with no time of its own is dated when the call ends.
    for at_end in (False, True):
        for origin, other in permutations(unpaired, 2):
            if is_compatible(origin, other):
                left = []
                for record in unpaired[origin]:
                    moment = record.start + record.seconds * at_end
                    if partner := _take_nearest(unpaired[other], moment, most_seconds):
                        yield record, partner
                    else:
                        left.append(record)
                unpaired[origin] = left


def _take_nearest(records: list[Record], moment: float, most_seconds: float) -> Record | None:
    position = bisect_left(records, moment, key=lambda record: record.start)
    neighbours = range(max(position - 1, 0), min(position + 1, len(records)))
    nearest = min(neighbours, key=lambda index: abs(records[index].start - moment), default=None)
    return (
        records.pop(nearest) if nearest is not None and abs(records[nearest].start - moment) <= most_seconds else None
    )
