"""Threads: runs of requests that share one cached prefix, such as a conversation or a tenant's system prompt.

Every thread starts cold once on a new version. Events with a `session` name their thread. For the others it is
inferred from token counts, and a doubtful miss goes to a thread that has yet to warm up, where it does not count.
"""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, deque
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from dashboard.alerts.evidence.calls import Call
from ingest.formats.cache_rules import cache_rules

UNSTATED_SECONDS = 3.0  # How long a cold write takes when the event has no timing.
BLOCK_TOKENS = 512  # Caches that report no writes read in whole blocks, up to this size.
GROWTH_TOKENS, GROWTH_SHARE = 8_000, 0.25  # The most that one turn plausibly adds to a conversation.
CANDIDATES = 200  # Threads tried for one request, which bounds the work under heavy traffic.
RECENT = 40  # Requests.
CANARY_CALLS = 4
CONVERSATIONAL_SHARE = 0.1
FULL_READ = 0.8  # Of the share of a prompt that is usually read.


@dataclass(slots=True)
class Entry:
    """What one version of a thread has in the cache."""

    call: Call
    ready: float
    expires: float
    ttl: str


@dataclass(slots=True, eq=False)
class Thread:
    entries: dict[str, Entry] = field(default_factory=dict)
    stored: int = 0
    size: int = 0
    expires: float = 0

    def entry_for(self, call: Call) -> Entry | None:
        """The entry that the call should be able to read."""
        entry = self.entries.get(call.version)
        return entry if entry and entry.ready <= call.at <= entry.expires else None

    def extend(self, call: Call) -> None:
        before = self.entries.get(call.version)
        if before and before.expires < call.at:
            before = None
        ttl = call.ttl or (before.ttl if before else "")
        ready = before.ready if before else call.at + (UNSTATED_SECONDS if call.seconds is None else call.seconds)
        self.expires = call.at + cache_rules(call.place.provider, call.place.model).lifetime(ttl)
        self.entries[call.version] = Entry(call, ready, self.expires, ttl)
        self.stored, self.size = call.stored, call.size


class Link(NamedTuple):
    thread: Thread
    entry: Entry | None  # What the call should have read.
    pause: float | None = None  # In an inferred conversation: the longest that it may have been idle before a hit.


_stored = attrgetter("stored")


class InferredThreads:
    """The threads of one cache, for requests that name none."""

    def __init__(self) -> None:
        self.by_stored: list[Thread] = []
        self.by_prefix: dict[tuple[str, str | int | None], Thread] = {}
        self.last_hit: dict[str, Thread] = {}  # By version.
        self.tokens_read = self.tokens_offered = 0  # Of the requests that read anything.
        self.latest: deque[Call] = deque(maxlen=10 * RECENT)
        self.opening_reads: deque[int] = deque(maxlen=RECENT)  # Of requests that continued no thread.
        self.reads: Counter[bool] = Counter()  # By whether they carried a conversation on.

    @property
    def conversational(self) -> bool:
        return self.reads[True] > CONVERSATIONAL_SHARE * self.reads.total()

    def follow(self, call: Call) -> Link:
        """Add the call to its likeliest thread."""
        continued = self._continued(call)
        thread = min(continued, key=lambda thread: abs(thread.stored - call.read), default=None)
        idle = max((call.at - thread.entries[call.version].call.at for thread in continued), default=0)
        if call.read:
            self.tokens_read += call.read
            self.tokens_offered += call.size
            self.reads[thread is not None and call.read > thread.entries[call.version].call.read] += 1
        self.latest.append(call)
        if not self.conversational:
            thread = self._sharing_prefix(call)
        elif thread is None:
            thread = self._opened_or_missed(call)
        entry = thread.entry_for(call)
        if thread.entries:
            self._drop(thread)
        thread.extend(call)
        insort(self.by_stored, thread, key=_stored)
        return Link(thread, entry, idle if self.conversational else None)

    def _continued(self, call: Call) -> list[Thread]:
        """The threads whose last request stored just what this one read."""
        slack = 0 if call.written is not None else BLOCK_TOKENS
        nearby = self._live(call, call.read - slack, call.read + slack) if call.read else []
        return [thread for thread in nearby if call.version in thread.entries and thread.size <= call.size]

    def _opened_or_missed(self, call: Call) -> Thread:
        growth = max(GROWTH_TOKENS, int(GROWTH_SHARE * call.size))
        nearby = self._live(call, call.size - growth, call.size + growth)
        warm = [thread for thread in nearby if thread.entry_for(call)]
        if warm and self._canary_lost_shared_prefix(call):
            return self._likeliest(call, warm)
        self.opening_reads.append(call.read)
        # Threads only grow, but a new version may itself be shorter than the old.
        return self._likeliest(call, [it for it in nearby if it.size <= call.size or call.version not in it.entries])

    def _canary_lost_shared_prefix(self, call: Call) -> bool:
        """A canary never runs out of cold threads. But if it fails to read even what an opening request reads, and
        more often than conversations open, then warming up is not the reason."""
        own = [it for it in self.latest if it.version == call.version]
        since_first = sum(it.at >= own[0].at for it in self.latest)
        if len(own) > since_first / 3 or len(own) < CANARY_CALLS or len(self.opening_reads) < RECENT:
            return False
        shared = sorted(self.opening_reads)[RECENT // 5] / 2
        lost = sum(it.read < shared for it in own) / len(own)
        return call.read < shared and lost > self.reads[False] / self.reads.total() + 0.15

    def _sharing_prefix(self, call: Call) -> Thread:
        """Outside conversations, a prefix is known by its fingerprint or else by the length that is read in full."""
        read_in_full = call.read > FULL_READ * call.size * self.tokens_read / (self.tokens_offered or 1)
        name = call.prefix or (call.read if read_in_full else None)
        thread = self.by_prefix.get((call.version, name))
        if thread is None:
            thread = Thread() if read_in_full else self._likeliest(call, self._live(call, 0, 4 * call.size))
            # A miss that no cold thread explains interrupts the run of hits, rather than forming a run of its own.
            hitting = self.last_hit.get(call.version)
            if hitting and hitting.entry_for(call) and thread.entry_for(call):
                thread = hitting
        if read_in_full:
            self.last_hit[call.version] = thread
        if name:
            self.by_prefix[call.version, name] = thread
        return thread

    @staticmethod
    def _likeliest(call: Call, threads: list[Thread]) -> Thread:
        def blame(thread: Thread) -> tuple[bool, int]:
            return thread.entry_for(call) is not None, abs(call.size - thread.size)

        return min(threads, key=blame, default=None) or Thread()

    def _live(self, call: Call, least: int, most: int) -> list[Thread]:
        first, last = bisect_left(self.by_stored, least, key=_stored), bisect_right(self.by_stored, most, key=_stored)
        nearby = self.by_stored[max(first, last - CANDIDATES) : last]
        live = [thread for thread in nearby if thread.expires >= call.at]
        if len(live) < len(nearby):
            self.by_stored[last - len(nearby) : last] = live
        return live

    def _drop(self, thread: Thread) -> None:
        first = bisect_left(self.by_stored, thread.stored, key=_stored)
        last = bisect_right(self.by_stored, thread.stored, key=_stored)
        self.by_stored[first:last] = [other for other in self.by_stored[first:last] if other is not thread]
