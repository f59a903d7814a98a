"""How a prompt reuses what it caches, learned from the token counts of requests that name no session.

A hit either carries a conversation on, and reads what one earlier request stored, or reads a prefix that many share.
Nothing says where a miss belongs, but the hits show how soon each kind of reuse comes round.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.pauses import fit_pauses

BLOCK_TOKENS = 512  # A cache that reports no writes reads whole blocks. This size is assumed where none is published.
USUAL_LIFETIME = 300  # Seconds. How far before the first call a hit's source is supposed to lie, at most.
MOST_SOURCES = 50  # Of one hit, which bounds the work.


class Reuse(Struct):
    conversational: float = 0  # The share of hits that carry a conversation on. The rest read a shared prefix.
    pauses: Sequence[float] = ()  # Evenly spaced quantiles of the seconds between a conversation's turns.
    gaps: Sequence[int] = (1,)  # Requests from one use of a prefix to the next, sorted. A canary leaves them unchanged.
    opening_hit_rate: float = 0  # At least this share of the requests that carry nothing on read a shared prefix.


def learn_reuse(calls: Sequence[Call]) -> Reuse:
    turns, gaps = _trace_hits(calls) if calls else ([], [])
    if not turns:
        return Reuse(gaps=gaps or (1,))
    return Reuse(
        conversational=len(turns) / (len(turns) + len(gaps)),
        pauses=fit_pauses(turns),
        gaps=gaps or (1,),
        opening_hit_rate=len(gaps) / (len(gaps) + 1 + sum(not call.read for call in calls)),
    )


def _entry(call: Call, tokens: int, shift: int = 0) -> Hashable:
    """All that token counts tell of which cache entry this is."""
    block = 1 if call.written is not None else call.rules.step if call.rules.step > 1 else BLOCK_TOKENS
    return call.cache, call.version, call.prefix, tokens // block + shift


def _trace_hits(calls: Sequence[Call]) -> tuple[list[list[float]], list[int]]:
    """For each later turn of a conversation, the pauses that it may have followed. For each other hit, its gap."""
    surplus: Counter[Hashable] = Counter()  # How many more times each entry was read than added.
    stored_at: defaultdict[Hashable, list[float]] = defaultdict(list)
    for call in calls:
        read, stored = _entry(call, call.read), _entry(call, call.stored)
        surplus[read] += 1
        surplus[stored] -= stored != read
        if call.stored > call.read:
            stored_at[stored].append(call.at)

    last_use: dict[Hashable, tuple[float, int]] = {}
    positions: Counter[Hashable] = Counter()
    turns, gaps = [], []
    for call in calls:
        entry = _entry(call, call.read or call.written or 0)
        position = positions[call.cache, call.version] = positions[call.cache, call.version] + 1
        # A conversation adds to the cache with each turn, and reads each entry once.
        reads_prefix = call.written == 0 or call.read <= (call.prefix_tokens or 0)
        if call.read and (reads_prefix or surplus[entry] > 1):
            if (used := last_use.get(entry)) and call.at - used[0] <= call.lifetime:
                gaps.append(position - used[1])
        elif call.read and (pauses := _possible_pauses(call, stored_at, calls[0].at, calls[-1].at)):
            turns.append(pauses)
        last_use[entry] = call.at, position
    return turns, sorted(gaps)


def _possible_pauses(hit: Call, stored_at: Mapping[Hashable, list[float]], start: float, end: float) -> list[float]:
    """The time since each request that stored what the hit read."""
    times = stored_at.get(_entry(hit, hit.read), [])
    pauses = [hit.at - at for at in times[bisect_left(times, hit.at - hit.lifetime) : bisect_left(times, hit.at)]]
    # A short run of calls shows only short pauses. So add those from before its start, as many as similar lengths have.
    if (unseen := USUAL_LIFETIME - (hit.at - start)) > 0:
        similar = fmean(len(stored_at.get(_entry(hit, hit.read, shift), ())) for shift in (-2, -1, 1, 2))
        count = min(round(similar * unseen / max(end - start, 1)), 10 * MOST_SOURCES) or (not pauses)
        pauses += [USUAL_LIFETIME - unseen * (number + 0.5) / count for number in range(count)]
    return pauses[:: len(pauses) // MOST_SOURCES + 1]
