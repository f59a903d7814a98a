"""Trials: the requests that should have hit, each with how much of the cached prompt it read."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from statistics import fmean, mode

from msgspec import Struct

from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.reuse import Reuse, learn_reuse
from dashboard.alerts.evidence.threads import Thread

SESSIONS_RECUR = 0.1  # Under this share of returning sessions, a session id says nothing about the cache.
SHARING_CALLS, SHARING_SESSIONS, MOSTLY_SHARED = 200, 20, 0.9
MOSTLY_CACHEABLE = 0.95
CONVERSATIONAL = 0.1  # Under this share of hits, nothing but the prefix is cached.
CROWDED_PREFIXES, CROWDED_SECONDS, FLOODED_SECONDS = 50, 300, 10


class Trial(Struct, gc=False):
    call: Call
    thread: Hashable
    offered: int  # The most it could have read: what it has in common with the request before, at best.
    warmth: float | None = None  # Set if it names no session, and so may be a cold start: see `Thread.warmth`.

    @property
    def expected(self) -> float:
        """The share of the usual hits that is expected of it."""
        return 1 if self.warmth is None else self.warmth

    @property
    def share(self) -> float:
        return min(self.call.read / self.offered, 1)

    @property
    def unread(self) -> int:
        return max(self.offered - self.call.read, 0)


def find_trials(calls: Sequence[Call], usual: Sequence[Call], version: str | None = None) -> list[Trial]:
    """The calls, given in time order, that follow another of their thread and version within its lifetime.

    The `usual` calls show how soon the cache is reused. Prompts too short to cache are left out, unless `version` is
    what made them too short.
    """
    measured = [call for call in calls if call.size]
    before = [call for call in measured if call.version != version]
    shrunk = sum(map(_cacheable, before)) > MOSTLY_CACHEABLE * len(before)
    eligible = [call for call in measured if _cacheable(call) or (shrunk and call.version == version)]
    # The oldest version's earliest calls, since a break hides what the sessions share.
    sound = [call for call in eligible[:SHARING_CALLS] if call.version == eligible[0].version]
    by_session = _sessions_recur(eligible) and not _sessions_share_prefix(sound)
    unnamed = [call for call in usual if call.size and _cacheable(call) and (call.session is None or not by_session)]
    return list(_follow(eligible, learn_reuse(unnamed), by_session))


def is_crowded(calls: Sequence[Call]) -> bool:
    """Whether a full window of calls passes too quickly to show which of them follow one another."""
    seconds = calls[-1].at - calls[0].at
    many_prefixes = len({call.read for call in calls}) > CROWDED_PREFIXES
    return seconds < (CROWDED_SECONDS if many_prefixes else FLOODED_SECONDS) and not _sessions_recur(calls)


def crowd_trials(calls: Sequence[Call]) -> list[Trial]:
    """In a crowd that has warmed up every request is a trial, and the baseline allows for those that open a thread."""
    return [Trial(call, object(), call.size) for call in calls if call.size]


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
    return call.read > 0 or call.size >= (call.rules.minimum or 0)


def _follow(calls: Sequence[Call], reuse: Reuse, by_session: bool) -> Iterator[Trial]:
    threads: dict[Hashable, Thread] = {}
    for call in calls:
        is_named = by_session and call.session is not None
        key = is_named, call.place, call.session if is_named else call.owner, call.version
        thread = threads.get(key)
        if thread is None or thread.expires < call.at:
            threads[key] = Thread(call)
            continue
        if thread.ready <= call.at and is_named:
            yield Trial(call, key, min(call.size, thread.sizes[-1]))
        elif thread.ready <= call.at:
            cached = call.prefix_tokens if call.prefix_tokens and reuse.conversational < CONVERSATIONAL else call.size
            yield Trial(call, key, min(call.size, cached, max(thread.sizes)), thread.warmth(call, reuse))
        thread.extend(call)
