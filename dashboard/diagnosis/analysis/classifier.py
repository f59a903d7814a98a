"""Which requests missed, by how many tokens, and why."""

from typing import NamedTuple

import numpy as np

from dashboard.diagnosis.analysis.precedents import Precedents
from dashboard.diagnosis.analysis.requests import NAME_BYTES
from dashboard.diagnosis.analysis.tables import Column
from dashboard.diagnosis.causes import HISTORY, PROVIDER_REASONS, Cause

LARGEST_MINIMUM = 4_096  # Of any published. A model that publishes none is trusted to cache this much.
REASON_CAUSES = np.array([0, *(cause for cause, _ in PROVIDER_REASONS.values())])
REASON_SEGMENTS = np.array(["", *(segment for _, segment in PROVIDER_REASONS.values())], f"S{NAME_BYTES}")

Rules = list[tuple[Column, Cause | Column]]


class Verdicts(NamedTuple):
    cause: Column  # 0 where nothing was missed.
    tokens: Column  # 0 also for a miss whose size the events do not give.
    detail: Column  # For drift, the segment that changed. For an unexplained miss, the field that would settle it.
    # For drift, the earlier request whose segments it is to be compared with.
    earlier_time: Column
    earlier_fingerprint: Column


def classify(past: Precedents) -> Verdicts:
    requests = past.requests
    by_history = past.previous_prompt > past.prefix_size
    # A conversation's first prompt is new text, but for what it may share with the prompt's other conversations.
    is_new_text = past.in_session & ~past.turn.found & past.is_undeclared & ~(past.cold & past.family.found)
    reusable = np.maximum(past.previous_prompt, past.prefix_size) * ~is_new_text
    missed = requests.fell_short_of(reusable) | (past.cold & (reusable == 0) & ~is_new_text)

    version_changed = np.where(by_history, past.thread.version != requests.profile.version, past.is_rollout)
    stated = REASON_CAUSES[requests.reason]
    cause = _first_that_holds(
        [
            (~missed, np.zeros_like(stated)),
            *_uncached_rules(past, np.where(reusable > 0, reusable, requests.prompt_size)),
            ((stated == Cause.PREFIX_DRIFT) & version_changed, Cause.VERSION_CHANGE),
            (stated > 0, stated),
            (by_history, _first_that_holds(_history_rules(past, version_changed))),
            *_prefix_rules(past),
        ]
    )
    tokens = (reusable - reusable % requests.profile.step - requests.read).clip(min=0) * missed

    drifted, unexplained = cause == Cause.PREFIX_DRIFT, cause == Cause.UNEXPLAINED
    within_thread = by_history & past.thread_changed
    details: list[tuple[Column, Column | bytes]] = [
        (drifted & (stated > 0), REASON_SEGMENTS[requests.reason]),
        (drifted & by_history & ~past.thread_changed, HISTORY.encode()),
        (unexplained & by_history & _may_have_read_all_it_shares(past), b"prefix_tokens"),
        (unexplained & ~past.has_fingerprint, b"prefix"),
        (unexplained & (reusable == 0), b"prefix_tokens"),
        (unexplained, b"response"),  # The whole response carries the provider's own reason.
    ]
    return Verdicts(
        cause.astype(np.uint8),
        tokens,
        np.select([holds for holds, _ in details], [detail for _, detail in details], b""),
        np.where(within_thread, past.thread.time, past.line.time),
        np.where(within_thread, past.thread.fingerprint, past.line.fingerprint),
    )


def _first_that_holds(rules: Rules) -> Column:
    return np.select([holds for holds, _ in rules], [cause for _, cause in rules], Cause.UNEXPLAINED)


def _uncached_rules(past: Precedents, reusable: Column) -> Rules:
    profile = past.requests.profile
    was_cached = past.counts_writes & past.thread.found & ~past.thread.bare  # Which beats any published minimum.
    return [
        (profile.is_control, Cause.CACHING_OFF),
        (past.cold & (reusable < profile.minimum) & ~was_cached, Cause.BELOW_MINIMUM),
        (past.bare & (profile.minimum == 0) & (reusable < LARGEST_MINIMUM), Cause.UNEXPLAINED),
        (past.bare, Cause.CACHING_OFF),
    ]


def _history_rules(past: Precedents, version_changed: Column) -> Rules:
    requests, thread = past.requests, past.thread
    # A session may be a run of unrelated questions on a prefix that all sessions share, until it reads more than that.
    may_be_questions = past.is_undeclared & (thread.read <= past.prefix_size) & (past.cold | ~past.counts_writes)
    # Nor does a shorter prompt show a rewrite, unless text that was known to be cached is gone.
    lost_text = (requests.prompt_size < thread.read) | (~past.cold & requests.fell_short_of(thread.read))
    was_rewritten = past.shrank & (past.counts_writes | (requests.prefix_tokens > 0) | lost_text)
    return [
        (past.moved, Cause.SCOPE_SPLIT),
        (version_changed & (past.thread_changed | ~past.has_fingerprint), Cause.VERSION_CHANGE),
        (past.thread_changed, Cause.PREFIX_DRIFT),
        (thread.bare | ~requests.fell_short_of(past.thread_kept), Cause.CACHING_OFF),
        (~past.history_is_live & past.prefix_is_live & may_be_questions, Cause.UNEXPLAINED),
        (~past.history_is_live, Cause.TTL_EXPIRED),
        (was_rewritten & requests.fell_short_of(past.history_size), Cause.PREFIX_DRIFT),
        (past.races_thread, Cause.CONCURRENT_COLD_START),
    ]


def _may_have_read_all_it_shares(past: Precedents) -> Column:
    """It read no less than the session's previous request, and nothing shows that the rest was ever cached."""
    requests = past.requests
    return ~past.cold & ~past.counts_writes & (requests.prefix_tokens == 0) & ~requests.fell_short_of(past.thread.read)


def _prefix_rules(past: Precedents) -> Rules:
    requests, entry, line = past.requests, past.entry, past.line
    line_is_live = line.idle < past.prefix_lifetime
    # Equal fingerprints do not show that two tenants share a cache, so a tenant's own timing comes first.
    is_apart = requests.is_private & past.prefix_is_live & (entry.tenant != requests.tenant)
    is_warm_elsewhere = (past.anywhere.idle < past.anywhere.lifetime) & (past.anywhere.scope != past.scope)
    return [
        (past.follows & ~requests.fell_short_of(past.opener.read), Cause.CONCURRENT_COLD_START),
        (is_apart & past.has_fingerprint & ~line.found, Cause.FIRST_USE),
        (is_apart & past.has_fingerprint & ~line_is_live, Cause.TTL_EXPIRED),
        (past.prefix_is_live, Cause.UNEXPLAINED),
        (past.line_changed & (~entry.found | line_is_live), Cause.PREFIX_DRIFT),
        (past.is_rollout, Cause.VERSION_CHANGE),
        (entry.found, Cause.TTL_EXPIRED),
        (is_warm_elsewhere, Cause.SCOPE_SPLIT),
        (~entry.found, Cause.FIRST_USE),
    ]
