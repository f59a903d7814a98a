"""Threads: one version's requests in a session or, where they name none, in a whole cache.

A request that names no session may be the cold start of one more conversation or prefix. Its *warmth* is the share
of the usual hits that can be expected of it all the same, given what the thread has cached so far.
"""

from bisect import bisect_left, bisect_right
from collections import deque

from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.reuse import Reuse

UNSTATED_SECONDS = 3.0  # How long a cold write takes when the event has no timing.
RECENT_CALLS = 10
LONGEST_MOMENT = 30  # Seconds over which arrivals are set against the turns that are due.
# Later turns may arrive at twice the rate that is due, and a few seconds' worth at once. A surge beyond that is of
# new conversations.
SURGE_RATE, SURGE_SECONDS, SURGE_CALLS = 2, 3, 1.5


class Thread:
    """A run of requests, each within the lifetime of the one before."""

    __slots__ = ("allowance", "lifetime", "ready", "sizes", "starts", "ttl")

    def __init__(self, first: Call) -> None:
        self.ready = first.at + _writing_seconds(first)
        self.ttl = ""
        self.starts: list[float] = []
        self.sizes: deque[int] = deque(maxlen=RECENT_CALLS)
        self.allowance = 1.0  # How many more later turns can plausibly arrive at this moment.
        self.extend(first)

    @property
    def expires(self) -> float:
        return self.starts[-1] + self.lifetime

    def extend(self, call: Call) -> None:
        self.ttl = call.ttl or self.ttl
        self.lifetime = call.rules.lifetime(self.ttl)
        self.starts.append(call.at)
        self.sizes.append(call.size)

    def warmth(self, call: Call, reuse: Reuse) -> float:
        """To be asked once for each call, before it extends the thread."""
        shared = self._prefix_warmth(call, reuse)
        if not reuse.pauses:
            return shared
        come_back = bisect_right(reuse.pauses, call.at - self.starts[0]) / len(reuse.pauses)
        returning = self._returning_share(call.at, reuse, come_back)
        if reuse.conversational < 0.5:  # Among many shared prefixes, a few hits pass for later turns by coincidence.
            returning = min(returning, shared)
        warmth = reuse.conversational * returning + (1 - reuse.conversational) * shared
        # Once the older version's conversations have all come back, the other requests open new ones.
        return warmth + (1 - warmth) * come_back * reuse.opening_hit_rate * shared

    def _prefix_warmth(self, call: Call, reuse: Reuse) -> float:
        """The chance that the last use of its prefix is among the requests that are written and not yet expired."""
        written = bisect_right(self.starts, call.at - _writing_seconds(call))
        live = written - bisect_left(self.starts, call.at - self.lifetime)
        return bisect_right(reuse.gaps, max(live, 1)) / len(reuse.gaps)

    def _returning_share(self, now: float, reuse: Reuse, come_back: float) -> float:
        """The earlier requests whose next turn is due about now, for each request that is arriving."""
        starts, moment = self.starts, min(reuse.pauses[0], LONGEST_MOMENT)
        early, late = now - moment / 2, now + moment / 2
        counts = [bisect_right(starts, late - pause) - bisect_right(starts, early - pause) for pause in reuse.pauses]
        arrived = 1 + len(starts) - bisect_right(starts, now - moment)
        # This request is itself likely to be due if it comes alone, or once the warm-up is over.
        due = max(1 / arrived, come_back**2) + sum(counts) / len(counts)
        rate = due / moment
        self.allowance = min(
            self.allowance + SURGE_RATE * rate * (now - starts[-1]), SURGE_CALLS + SURGE_SECONDS * rate
        )
        share = min(due / arrived, self.allowance, 1)
        self.allowance -= share
        return share


def _writing_seconds(call: Call) -> float:
    return UNSTATED_SECONDS if call.seconds is None else call.seconds
