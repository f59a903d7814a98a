"""What came before each request: the facts that both the classifier and the replay reason from."""

import numpy as np

from dashboard.diagnosis.analysis.requests import TTL_LIFETIMES, TTLS, WRITES, Requests
from dashboard.diagnosis.analysis.tables import mix
from dashboard.diagnosis.analysis.timeline import Timeline

PAUSE_SECONDS = 60  # A request after this much quiet may open a burst. Shorter than any TTL.
USUAL_WRITE_SECONDS = 10  # How long a write takes to become readable, where the event has no timings.
CLOCK_SLACK_SECONDS = 1
ROLLOUT_REQUESTS = 100  # A version that comes back after this many requests on another was rolled out again.
UNCACHED_TAIL_TOKENS = 1_024  # Less than this after the last cache marker is the question, not forgotten history.


class Precedents:
    """Each attribute has one value per request. Those from `Timeline.before` describe an earlier request.

    Three layers of a prompt can be cached, each within the next: the conversation's `history`; the `prefix`; and
    the `stem`, which is the leading segments that different prefixes of one prompt have in common.
    """

    def __init__(self, requests: Requests, timeline: Timeline) -> None:
        self.requests, self.timeline = requests, timeline
        self.cold = requests.read == 0
        self.has_fingerprint = requests.fingerprint != 0
        self.is_undeclared = ~self.has_fingerprint & (requests.prefix_tokens == 0)  # Nothing describes its prefix.
        self.scope = mix(requests.profile.cache, requests.cache_key)
        seconds = np.where(np.isnan(requests.ttft_ms), requests.latency_ms, requests.ttft_ms) / 1000
        self.write_seconds = (np.nan_to_num(seconds, nan=USUAL_WRITE_SECONDS) + CLOCK_SLACK_SECONDS).astype(np.float32)
        self._settle_lifetimes()
        self._follow_prefixes()
        self._follow_versions()
        self._follow_conversations()
        self._size_layers()

    def _settle_lifetimes(self) -> None:
        """A read does not say which TTL it renews, so that is taken from the prompt's last write."""
        requests, profile = self.requests, self.requests.profile
        writes, wrote = requests.tokens[:, WRITES], requests.written > 0
        main_ttl = (writes.argmax(axis=1) + 1) * wrote
        longest_ttl = (len(TTLS) - (writes[:, ::-1] > 0).argmax(axis=1)) * wrote
        key = mix(profile.prompt, profile.version, profile.model)
        last_write = self.timeline.before("write", key, among=wrote, ttl=main_ttl)
        last_cold_write = self.timeline.before("cold write", key, among=wrote & self.cold, ttl=longest_ttl)

        inherits = last_write.found & ~profile.ttl_is_stated
        self.ttl = np.select([wrote, inherits], [main_ttl, last_write.ttl], profile.ttl)
        self.lifetime = np.where(self.ttl > 0, TTL_LIFETIMES[self.ttl], profile.lifetime)
        # One request may buy an hour for its prefix and five minutes for its history.
        prefix_ttl = np.where(wrote & self.cold, longest_ttl, last_cold_write.ttl)
        self.prefix_lifetime = np.maximum(self.lifetime, TTL_LIFETIMES[prefix_ttl])

        self.counts_writes = requests.reports_writes & (self.ttl > 0)
        cached = requests.read + requests.written
        self.bare = profile.is_control | (self.counts_writes & (cached == 0))  # Certainly left nothing in the cache.
        self.kept = np.where(self.counts_writes & ~self.bare, cached, requests.prompt_size)  # At most.

    def _follow_prefixes(self) -> None:
        """Bare requests warm nothing, so they are followed apart, as the traffic that they would be if they did."""
        requests, profile, before = self.requests, self.requests.profile, self.timeline.before
        # Without a fingerprint, a version is taken to have one prefix.
        text = np.where(self.has_fingerprint, mix(requests.fingerprint), mix(profile.prompt, profile.version))
        entry_key = mix(text, self.scope, self.bare)
        self.family_key = mix(profile.prompt, self.scope, self.bare)
        tag = requests.key.astype(np.uint16)  # Enough to tell the requests of one instant apart.
        self.entry = before(
            "entry", entry_key, lifetime=self.prefix_lifetime, cold=self.cold, tenant=requests.tenant, tag=tag
        )
        self.anywhere = before("anywhere", text, among=~self.bare, lifetime=self.prefix_lifetime, scope=self.scope)
        self.family = before("family", self.family_key, lifetime=self.prefix_lifetime, version=profile.version)

        # Requests that start before a burst's first answer find the cache as its opener did.
        self.opener = before(
            "opener",
            entry_key,
            among=(self.entry.idle > PAUSE_SECONDS) | (self.cold & ~self.entry.cold),
            seconds=self.write_seconds,
            read=requests.read,
            tag=tag,
            entry_idle=self.entry.idle.astype(np.float32),
            family_idle=self.family.idle.astype(np.float32),
        )
        in_flight = self.opener.idle < self.opener.seconds
        self.follows = in_flight & (requests.read <= self.opener.read)
        self.prefix_idle = np.where(self.follows, self.opener.entry_idle, self.entry.idle)
        self.stem_idle = np.where(self.follows, self.opener.family_idle, self.family.idle)
        self.prefix_is_live = self.prefix_idle < self.entry.lifetime
        self.stem_is_live = self.stem_idle < self.family.lifetime

    def _follow_versions(self) -> None:
        """A `line` is the requests that should all send one fingerprint: a version's, or one tenant's of a version."""
        requests, profile, before = self.requests, self.requests.profile, self.timeline.before
        version_key = mix(self.family_key, profile.version)
        self.version = before("version", version_key)
        run = self.timeline.streak(
            "rollout", self.family_key, profile.version, where=profile.version != 0, limit=ROLLOUT_REQUESTS
        )
        is_switch = self.family.found & (self.family.version != profile.version)
        self.is_rollout = is_switch & (~self.version.found | (run.length >= ROLLOUT_REQUESTS))

        # A prefix that is not declared public may hold the tenant's own data, unless tenants were seen to share one.
        shares = self.has_fingerprint & self.entry.found & (self.entry.tenant != requests.tenant)
        is_shared = requests.is_public | (before("shared", profile.prompt, among=shares).found & ~requests.is_private)
        line_key = mix(version_key, requests.tenant * ~is_shared, profile.group * requests.is_private)
        self.is_fresh = self.has_fingerprint & ~self.entry.found
        self.line = before(
            "line", line_key, where=self.has_fingerprint, fingerprint=requests.fingerprint, was_fresh=self.is_fresh
        )
        self.line_changed = self.line.found & (self.line.fingerprint != requests.fingerprint)
        self.last_change = before("change", line_key, where=self.line_changed & self.is_fresh)

    def _follow_conversations(self) -> None:
        """`turn` is the conversation's previous request, and `thread` its previous one in this scope."""
        requests, profile, before = self.requests, self.requests.profile, self.timeline.before
        self.in_session = requests.session != 0
        conversation, size = mix(requests.session, profile.prompt), requests.prompt_size.astype(np.int32)
        self.turn = before("turn", conversation, where=self.in_session, prompt_size=size, scope=self.scope)
        self.thread = thread = before(
            "thread",
            mix(conversation, self.scope),
            where=self.in_session,
            prompt_size=size,
            uncached=(size - self.kept).astype(np.int32),
            # Proof that more than the prefix was being cached.
            had_history=np.where(self.counts_writes, self.kept * ~self.bare, requests.read) > requests.prefix_tokens,
            bare=self.bare,
            lifetime=self.lifetime,
            fingerprint=requests.fingerprint,
            version=profile.version,
            read=requests.read.astype(np.int32),
            seconds=self.write_seconds,
        )
        # It found the cache just as the previous request did, which had not finished writing.
        self.races_thread = (thread.idle < thread.seconds) & (requests.read == thread.read)
        self.thread_kept = thread.prompt_size - thread.uncached
        self.shrank = size < thread.prompt_size
        self.thread_changed = self.has_fingerprint & (thread.fingerprint != 0)
        self.thread_changed &= thread.fingerprint != requests.fingerprint
        self.history_is_live = (thread.idle < thread.lifetime) & ~self.thread_changed
        self.moved = self.turn.found & (self.turn.scope != self.scope)
        self.moved &= (thread.prompt_size < self.turn.prompt_size) & (self.turn.prompt_size <= size)

        # A session may be a run of unrelated questions. Beside a declared prefix, its history needs evidence.
        may_have_history = (thread.bare | ~self.counts_writes) & ~self.shrank & ~(self.history_is_live & ~self.cold)
        has_history = (requests.prefix_tokens == 0) | thread.had_history | may_have_history
        self.history_size = np.minimum(self.thread_kept, self.kept) * has_history
        forgets_history = (requests.prefix_tokens == 0) & (thread.uncached >= UNCACHED_TAIL_TOKENS) & ~self.shrank
        self.previous_prompt = np.select(
            [self.moved, forgets_history], [self.turn.prompt_size, thread.prompt_size], self.history_size
        )

    def _size_layers(self) -> None:
        """Sizes that were not declared are taken from what the layer gave the last time that it alone was live."""
        requests, before = self.requests, self.timeline.before
        from_prefix = ~self.cold & ~self.history_is_live
        prompt = mix(requests.profile.prompt, requests.profile.model)
        usual = before("prefix size", prompt, among=from_prefix & self.prefix_is_live, read=requests.read)
        from_stem = from_prefix & ~self.prefix_is_live & self.has_fingerprint & self.stem_is_live
        self.stem_size = before("stem size", self.family_key, among=from_stem, read=requests.read).read

        # Outside a conversation, all that a request caches is its prefix.
        shows_size = self.counts_writes & ~self.bare & ~self.thread.found & (self.has_fingerprint | ~self.in_session)
        self.prefix_size = np.select(
            [requests.prefix_tokens > 0, from_prefix & self.prefix_is_live, shows_size],
            [requests.prefix_tokens, requests.read, self.kept],
            usual.read,
        ).clip(max=requests.prompt_size)
