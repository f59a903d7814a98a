"""Trials: the requests that should have hit, each with how much of the cached prompt it read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, mode

from msgspec import Struct

from dashboard.alerts.evidence.calls import Call, Place
from dashboard.alerts.evidence.threads import InferredThreads, Link, Thread
from ingest.formats.cache_rules import cache_rules

SESSIONS_RECUR = 0.1  # Under this share of returning sessions, a session id says nothing about the cache.
SHARING_CALLS, SHARING_SESSIONS, MOSTLY_SHARED = 200, 20, 0.9
MOSTLY_CACHEABLE = 0.95
CROWDED_PREFIXES, CROWDED_SECONDS, FLOODED_SECONDS = 50, 150, 10


class Trial(Struct, gc=False):
    call: Call
    thread: Thread
    offered: int  # The most it could have read: what it has in common with the request before, at best.
    pause: float | None  # Set if the conversation was inferred, so that this may be the start of another.

    @property
    def share(self) -> float:
        return min(self.call.read / self.offered, 1)

    @property
    def unread(self) -> int:
        return max(self.offered - self.call.read, 0)


def find_trials(calls: Sequence[Call], version: str | None = None) -> list[Trial]:
    """The calls, given in time order, that follow another of their thread and version within its lifetime.

    Prompts too short to cache are left out, unless `version` is what made them too short.
    """
    measured = [call for call in calls if call.size]
    before = [call for call in measured if call.version != version]
    shrunk = sum(map(_cacheable, before)) > MOSTLY_CACHEABLE * len(before)
    eligible = [call for call in measured if _cacheable(call) or (shrunk and call.version == version)]
    # The oldest version's earliest calls, since a break hides what the sessions share.
    sound = [call for call in eligible[:SHARING_CALLS] if call.version == eligible[0].version]
    return list(_follow(eligible, by_session=_sessions_recur(eligible) and not _sessions_share_prefix(sound)))


def is_crowded(calls: Sequence[Call]) -> bool:
    """Whether a full window of calls passes too quickly to show which of them follow one another."""
    seconds = calls[-1].at - calls[0].at
    many_prefixes = len({call.read for call in calls}) > CROWDED_PREFIXES
    return seconds < (CROWDED_SECONDS if many_prefixes else FLOODED_SECONDS) and not _sessions_recur(calls)


def crowd_trials(calls: Sequence[Call]) -> list[Trial]:
    """In a crowd that has warmed up every request is a trial, and the baseline allows for those that open a thread."""
    return [Trial(call, Thread(), call.size, None) for call in calls if call.size]


def _sessions_recur(calls: Sequence[Call]) -> bool:
    sessions = Counter(call.session for call in calls if call.session is not None)
    return sessions.total() - len(sessions) > SESSIONS_RECUR * sessions.total()


def _sessions_share_prefix(calls: Sequence[Call]) -> bool:
    """Whether many sessions read one prefix and nothing else, from their first request on. None is then cold."""
    openers = list({call.session: call for call in reversed(calls)}.values())
    if len(openers) < SHARING_SESSIONS or not (usual := mode(call.read for call in calls)):
        return False
    return all(fmean(call.read == usual for call in group) >= MOSTLY_SHARED for group in (calls, openers))


def _cacheable(call: Call) -> bool:
    return call.read > 0 or call.size >= (cache_rules(call.place.provider, call.place.model).minimum or 0)


def _follow(calls: Sequence[Call], by_session: bool) -> Iterator[Trial]:
    named: defaultdict[tuple[Place, int], Thread] = defaultdict(Thread)
    inferred: defaultdict[tuple[Place, int | None], InferredThreads] = defaultdict(InferredThreads)
    for call in calls:
        most = call.size
        if by_session and call.session is not None:
            thread = named[call.place, call.session]
            link = Link(thread, thread.entry_for(call))
            thread.extend(call)
        else:
            link = inferred[call.place, call.owner].follow(call)
            if call.prefix_tokens and link.pause is None:
                most = min(most, call.prefix_tokens)
        if link.entry:
            yield Trial(call, link.thread, min(link.entry.call.size, most), link.pause)
