"""Evidence, never proof, that tenants are not kept apart in the provider's cache."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from dashboard.diagnosis.analysis.tenants import Sign
from dashboard.diagnosis.reading import Reading, Row
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import total_of
from ingest.usage.access import Access
from ingest.usage.selection import Selection

KINDS = {
    Sign.CROSS_READ: "cross_read",
    Sign.SHARED_CACHE_KEY: "shared_cache_key",
    Sign.TENANT_IN_TWO_GROUPS: "collapsed_tenants",
    Sign.PLACEHOLDER_TENANT: "collapsed_tenants",
}
LEAST_REQUESTS = {Sign.TENANT_IN_TWO_GROUPS: 10}  # A tenant that changes its plan is in two groups once or twice.
CHECKED_BY = {"cross_read": "tenant_checked", "shared_cache_key": "with_cache_key", "collapsed_tenants": "with_tenant"}
TITLES = {
    "cross_read": "A tenant read another tenant’s private prefix",
    "shared_cache_key": "One cache key serves several groups",
    "collapsed_tenants": "Tenants have collapsed into one value",
}
ACTIONS = {
    "cross_read": (
        "If the prefix holds no tenant data, declare it public. Otherwise start the prefix with a tenant id, "
        "or give each tenant an account of its own."
    ),
    "shared_cache_key": "Put the tenant or its group into the cache key, or declare the prefix public.",
    "collapsed_tenants": "Check that the app still passes the real tenant on, to the provider’s cache key too.",
}


@dataclass
class Finding:
    kind: str
    app: str
    environment: str
    prompt: str
    tenant_group: str  # Only for a cross read: the group that read.
    prompt_version: str  # The latest that shows it.
    other_groups: tuple[str, ...]
    requests: int
    first_seen: datetime
    last_seen: datetime
    is_placeholder: bool
    is_within_group: bool  # Some of the requests clash with an earlier one of their own group.

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def action(self) -> str:
        return ACTIONS[self.kind]

    @property
    def evidence(self) -> str:
        groups = ", ".join(f"“{group}”" for group in self.other_groups)
        if self.kind == "cross_read":
            reader = f"Tenants in group “{self.tenant_group}”" if self.tenant_group else "Tenants"
            writer = f"a tenant in {groups}" if groups and not self.is_within_group else "another tenant"
            return f"{reader} read a private prefix that {writer} had written, while they had no copy of their own."
        if self.kind == "shared_cache_key":
            return f"The same cache key was sent for {groups}."
        if self.is_placeholder:
            return "Requests used to name their tenants, and now carry a placeholder such as “default”."
        return f"One tenant value was sent for {groups} in turn."


def findings(selection: Selection) -> list[Finding]:
    """One for each kind and prompt, and for a cross read each reading group. The most recent comes first."""
    rows = Reading(selection).rows("isolation", "app", "environment", "prompt", "prompt_version", "tenant_group")
    start, end = selection.start.timestamp(), selection.end.timestamp()
    rows = [row for row in rows if row.last >= start and row.first < end]
    group_of = _tenant_groups(selection.access, {row.other_series for row in rows})
    cases: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        reader = row.tenant_group if row.sign == Sign.CROSS_READ else ""
        cases[KINDS[row.sign], row.app, row.environment, row.prompt, reader].append(row)

    found = []
    for (kind, app, environment, prompt, reader), case in cases.items():
        requests = sum(row.requests for row in case)
        if requests >= min(LEAST_REQUESTS.get(row.sign, 1) for row in case):
            groups = {group for row in case for group in (row.tenant_group, group_of[row.other_series])}
            latest = max(case, key=lambda row: row.last)
            found.append(
                Finding(
                    kind,
                    app,
                    environment,
                    prompt,
                    reader,
                    latest.prompt_version,
                    tuple(sorted(groups - {reader, ""})),
                    requests,
                    first_seen=datetime.fromtimestamp(min(row.first for row in case), UTC),
                    last_seen=datetime.fromtimestamp(latest.last, UTC),
                    is_placeholder=any(row.sign == Sign.PLACEHOLDER_TENANT for row in case),
                    is_within_group=any(row.tenant_group == group_of[row.other_series] for row in case),
                )
            )
    return sorted(found, key=lambda finding: finding.last_seen, reverse=True)


def _tenant_groups(access: Access, series_ids: set[int]) -> dict[int, str]:
    """It is "" for a series that the reader may not see."""
    readable, [groups] = Selection(access, with_response_cache_hits=True).series_with("tenant_group")
    ids = readable[np.isin(readable, list(series_ids))]
    names = [groups.values[code] for code in groups.codes[ids].tolist()]
    return defaultdict(str, zip(ids.tolist(), names, strict=True))


class Check(Struct):
    kind: str
    requests: int  # That had the fields which the check needs.
    findings: int


@dataclass
class Isolation:
    pending: bool
    findings: list[Finding]
    checks: list[Check]
    checked_requests: int  # Those that are known either to have read another tenant's private prefix, or not to.
    unchecked_requests: int  # The others, leaving out failed calls and prefixes that are declared public.

    @property
    def is_clear(self) -> bool:
        return self.checked_requests > 0 and not (self.pending or self.findings or self.unchecked_requests)


def check_isolation(selection: Selection) -> Isolation:
    reading = Reading(selection)
    pending, rows = reading.pending, reading.rows("identities")
    found = findings(reading.whole_days)
    checks = [
        Check(kind, sum(getattr(row, column) for row in rows), sum(finding.kind == kind for finding in found))
        for kind, column in CHECKED_BY.items()
    ]
    # Requests that report no cache reads are never analysed, so only the rollups know of them.
    traffic = total_of(read_sums(reading.whole_days).values())
    answered = traffic.requests - min(traffic.errors, traffic.missing_usage)
    checked, public = sum(row.tenant_checked for row in rows), sum(row.public for row in rows)
    return Isolation(pending, found, checks, checked, max(0, answered - checked - public))
