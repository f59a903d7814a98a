"""What each request would have read and written had something been different.

Only timing decides whether an entry has expired. Where a layer was live under the real TTL, the request keeps the
read that it really had, so a miss that no TTL explains is a miss in every scenario.
"""

from typing import NamedTuple

import numpy as np

from dashboard.diagnosis.analysis.classifier import LARGEST_MINIMUM, Verdicts
from dashboard.diagnosis.analysis.precedents import Precedents
from dashboard.diagnosis.analysis.requests import TTL_LIFETIMES, TTLS
from dashboard.diagnosis.analysis.tables import Column
from dashboard.diagnosis.causes import HISTORY, Cause

PING_LEAD_SECONDS = 20  # A keep-warm ping comes this long before the entry would expire...
KEEP_WARM_SECONDS = 3_600  # ...until the prefix has had no real request for this long.


class Layer(NamedTuple):
    size: Column
    idle: Column
    lifetime: Column


class Replay:
    """Each scenario is three columns: uncached, read and written tokens."""

    def __init__(self, past: Precedents, verdicts: Verdicts) -> None:
        self.past, self.verdicts, self.requests = past, verdicts, past.requests
        requests, profile = past.requests, past.requests.profile
        # A prompt's first conversation opens with no miss, but with caching on it would pay for the first write.
        minimum = np.where(profile.minimum > 0, profile.minimum, LARGEST_MINIMUM)
        could_write = (verdicts.cause == 0) & (requests.prompt_size >= minimum)
        self.is_off = past.bare & ((verdicts.cause == Cause.CACHING_OFF) | could_write) & ~profile.is_control
        would_keep = np.where(past.in_session, requests.prompt_size, past.prefix_size)
        self.kept = past.kept * ~past.bare
        self.kept_if_on = np.where(self.is_off, would_keep, self.kept)

        history = past.history_size * ~past.thread_changed * ~past.shrank * (past.thread.bare == past.bare)
        # History cannot be read without its prefix, so no lifetime helps a request that missed a live one.
        self.lost_prefix = past.cold & ~past.bare & past.prefix_is_live & past.has_fingerprint & ~requests.is_private
        history *= ~self.lost_prefix
        # What a live layer really gave replaces what it should have given. Bare requests never asked.
        seen = ~past.bare & (past.history_is_live | past.prefix_is_live | past.stem_is_live)
        gave_history = seen & past.history_is_live
        gave_prefix = seen & past.prefix_is_live & ~gave_history
        gave_stem = seen & ~gave_history & ~gave_prefix

        def layer(size: Column, gave: Column, is_live: Column, idle: Column, lifetime: Column) -> Layer:
            return Layer(
                np.select([gave, seen & is_live], [requests.read, size.clip(max=requests.read)], size), idle, lifetime
            )

        self.history = layer(history, gave_history, past.history_is_live, past.thread.idle, past.thread.lifetime)
        self.prefix = layer(past.prefix_size, gave_prefix, past.prefix_is_live, past.prefix_idle, past.entry.lifetime)
        self.stem = layer(past.stem_size, gave_stem, past.stem_is_live, past.stem_idle, past.family.lifetime)
        # With no earlier request to time it from, a read came from traffic that was not sent here.
        self.unseen_read = requests.read * (np.isinf(past.prefix_idle) & np.isinf(past.stem_idle) & ~past.thread.found)
        # A provider that sells no TTL promises no expiry either, so there is no timing to model.
        self.read = np.where(past.ttl > 0, self._read(), requests.read).clip(max=self.kept)

    def scenarios(self) -> dict[str, Column]:
        return {
            "modelled": self._split(self.read, self.kept),
            "off": self._split(self.read * 0, self.kept * 0),
            **{ttl: self._under_ttl(number) for number, ttl in enumerate(TTLS, start=1)},
            "keep_warm": self._keep_warm(),
            "stable_prefix": self._stable_prefix(),
            "warm_up": self._warm_up(),
            "padded": self._padded(),
        }

    def missed_while_live(self) -> Column:
        """Misses that no lifetime would have prevented."""
        past = self.past
        is_live = np.where(past.previous_prompt > past.prefix_size, past.history_is_live, past.prefix_is_live)
        return (self.verdicts.tokens > 0) & (is_live | self.lost_prefix) & ~past.bare

    def _read(self, lifetime: Column | int | None = None, prefix_lifetime: Column | None = None) -> Column:
        def gives(layer: Layer, lifetime: Column | int | None) -> Column:
            return layer.size * (layer.idle < (layer.lifetime if lifetime is None else lifetime))

        shared = lifetime if prefix_lifetime is None else prefix_lifetime
        layers = gives(self.history, lifetime), gives(self.prefix, shared), gives(self.stem, shared)
        return np.maximum.reduce([*layers, self.unseen_read])

    def _split(self, read: Column, kept: Column, extra_reads: Column | int = 0) -> Column:
        read = np.minimum(read, kept)
        return np.column_stack([self.requests.prompt_size - kept, read + extra_reads, kept - read])

    def _under_ttl(self, number: int) -> Column:
        is_sold = (self.requests.profile.ttls_sold >> number & 1).astype(bool)
        if not is_sold.any():
            return self._split(self.read * 0, self.kept * 0)
        return self._split(self._read(TTL_LIFETIMES[number]), self.kept_if_on)

    def _keep_warm(self) -> Column:
        """The default TTL, with pings that read the prefix or, where no prefix is known, the whole conversation."""
        past, sold = self.past, self.requests.profile.ttls_sold
        lifetime = np.where(sold > 0, TTL_LIFETIMES[np.log2(sold & -sold | (sold == 0)).astype(int)], past.lifetime)
        interval = lifetime - PING_LEAD_SECONDS
        most_pings = KEEP_WARM_SECONDS // interval
        reach = most_pings * interval + lifetime

        pings_history = past.in_session & past.is_undeclared
        size = np.where(pings_history, self.kept_if_on, past.prefix_size.clip(max=self.kept_if_on))
        idle = np.where(pings_history, past.thread.idle, past.entry.idle)
        # Nobody knows that a request is the last, so each run of requests ends with the full round of pings.
        # The run's first request pays for that round, and later ones for their own gap and for any growth.
        in_run = idle < reach
        size_before = np.where(pings_history, past.thread_kept * (self.is_off | ~past.thread.bare), size) * in_run
        pings_before = np.minimum(np.where(in_run, idle, 0) // interval, most_pings).astype(np.int64)
        ping_tokens = pings_before * size_before + most_pings * (size - size_before)
        read = self._read(np.where(pings_history, reach, lifetime), prefix_lifetime=reach)
        return self._split(read, self.kept_if_on, ping_tokens)

    def _stable_prefix(self) -> Column:
        """As if each line had kept one fingerprint."""
        past, verdicts = self.past, self.verdicts
        history = past.history_size * (past.thread_changed & (past.thread.version == self.requests.profile.version))
        prefix = past.prefix_size * (past.line_changed & ~past.prefix_is_live)
        on_timing = np.maximum(
            history * (past.thread.idle < past.thread.lifetime), prefix * (past.line.idle < past.prefix_lifetime)
        )
        on_providers_word = (verdicts.cause == Cause.PREFIX_DRIFT) & ~past.has_fingerprint & (self.requests.reason > 0)
        on_providers_word &= verdicts.detail != HISTORY.encode()  # A compaction is no mistake to put right.
        read = np.maximum(on_timing, (self.requests.read + verdicts.tokens) * on_providers_word)
        return self._split(np.maximum(self.read, read), self.kept)

    def _warm_up(self) -> Column:
        """One call ahead of each cold burst does the opener's write, so that the whole burst reads."""
        past = self.past
        raced = self.verdicts.cause == Cause.CONCURRENT_COLD_START
        second_of_burst = raced & (past.entry.time == past.opener.time) & (past.entry.tag == past.opener.tag)
        read = np.maximum(self.read, past.prefix_size * raced)
        return self._split(read, self.kept, extra_reads=past.prefix_size * second_of_burst)

    def _padded(self) -> Column:
        """A short prefix, lengthened to the minimum."""
        past, requests = self.past, self.requests
        minimum = requests.profile.minimum
        padding = (minimum - requests.prefix_tokens).clip(min=0) * (requests.prefix_tokens > 0)
        padding *= ~requests.profile.is_control
        kept = np.where(past.in_session, requests.prompt_size + padding, minimum)
        history = (past.thread.prompt_size + padding) * past.history_is_live
        read = np.maximum(history, minimum * past.prefix_is_live).clip(max=kept)
        padded = np.column_stack([requests.prompt_size + padding - kept, read, kept - read])
        return np.where(padding[:, None] > 0, padded, self._split(self.read, self.kept))
