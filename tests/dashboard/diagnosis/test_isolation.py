from dataclasses import replace

import pytest

from dashboard.diagnosis.findings.isolation import check_isolation, findings
from ingest.usage.access import Access
from tests.support.diagnosis import ALL, call, cold, diagnose, hit

A = {"tenant_group": "a", "tenant": "a-1", "prefix_scope": "private"}
B = {"tenant_group": "b", "tenant": "b-1", "prefix_scope": "private"}
A2 = A | {"tenant": "a-2"}
PUBLIC = {"prefix_scope": "public"}
DAY = 86_400


def found(ledger, events):
    diagnose(ledger, events)
    return [(each.kind, each.tenant_group, each.other_groups, each.requests) for each in findings(ALL)]


def test_reading_what_only_another_group_wrote_is_flagged_until_the_groups_own_write(ledger):
    events = [cold(0, **A), hit(30, **B), hit(60, **B), cold(900, **B), hit(930, **B), hit(960, **A)]
    assert found(ledger, events) == [("cross_read", "b", ("a",), 2)]


@pytest.mark.parametrize("group", ["a", None])
def test_tenants_that_read_one_tenants_private_prefix_are_flagged_within_a_group_or_without_one(ledger, group):
    readers = [hit(30 + n, **A | {"tenant": f"reader-{n}", "tenant_group": group}) for n in range(30)]
    events = [cold(0, **A | {"tenant_group": group}), *readers, hit(90, **A | {"tenant_group": group})]
    assert found(ledger, events) == [("cross_read", group or "", (), 30)]
    assert "another tenant had written" in findings(ALL)[0].evidence


def test_a_tenant_whose_own_copy_has_long_expired_is_flagged_for_reading_anothers(ledger):
    events = [cold(0, **A2), cold(7_200, **A), hit(7_230, **A2), hit(7_260, **A2)]
    assert found(ledger, events) == [("cross_read", "a", (), 2)]


def test_a_group_of_an_app_that_the_reader_may_not_see_is_not_named(ledger):
    events = [cold(0, app="theirs", **A), hit(30, app="ours", **B)]
    assert found(ledger, events) == [("cross_read", "b", ("a",), 1)]
    [finding] = findings(replace(ALL, access=Access(frozenset(["ours"]))))
    assert (finding.tenant_group, finding.other_groups) == ("b", ())


def test_groups_are_told_apart_without_tenants(ledger):
    events = [cold(0, **A | {"tenant": None}), hit(30, **B | {"tenant": None})]
    assert found(ledger, events) == [("cross_read", "b", ("a",), 1)]


OWN_COPIES = [cold(0, **A), cold(30, **B), hit(60, **A), hit(90, **B)]
COVERAGE = {
    "every request": (OWN_COPIES, 4, 0),
    "beside public prefixes and failures": ([*OWN_COPIES, hit(9, **PUBLIC), call(9, usage=None, status="error")], 4, 0),
    "beside prefixes of no stated scope": ([*OWN_COPIES, hit(9, tenant="c", prefix="c")], 4, 1),
    "beside calls that report no reads": ([*OWN_COPIES, call(9, tokens={"input": 9}, **A)], 4, 1),
    "only tenant names": ([cold(0, tenant="a"), hit(30, tenant="b")], 0, 2),
    "only a group": ([cold(0, **A | {"tenant": None}), hit(30, **A | {"tenant": None})], 0, 2),
    "a placeholder for a tenant": ([cold(0, **A | {"tenant": "default"}), hit(30, **A | {"tenant": "default"})], 0, 2),
    "a copy of its own that may have expired": ([cold(0, **B), cold(900, **A), hit(930, **B)], 2, 1),
    "no write in sight": ([hit(0, **A), hit(30, **B), hit(60, **B)], 0, 3),
}


@pytest.mark.parametrize("case", COVERAGE)
def test_traffic_is_cleared_only_if_all_of_it_was_checked(ledger, signed_in, case):
    events, checked, unchecked = COVERAGE[case]
    diagnose(ledger, events)
    result = check_isolation(ALL)
    assert (result.findings, result.checked_requests, result.unchecked_requests) == ([], checked, unchecked)
    assert ("No sign of a leak" in signed_in("viewer").get("/isolation/?period=all").text) == (not unchecked)


def test_traffic_is_not_cleared_while_events_wait_to_be_analysed(ledger):
    diagnose(ledger, OWN_COPIES)
    assert check_isolation(ALL).is_clear
    ledger.send([hit(100, **A2)])
    assert not check_isolation(ALL).is_clear


def test_a_late_write_of_its_own_clears_a_group(ledger):
    assert found(ledger, [cold(0, **A), hit(30, **B)])
    assert found(ledger, [cold(10, **B)]) == []


INNOCENT = {
    "a public prefix": [cold(0, **A | PUBLIC, cache_key="k"), hit(30, **B | PUBLIC, cache_key="k")],
    "equal fingerprints in separate caches": [cold(0, **A), cold(30, **B), hit(60, **A), hit(90, **B)],
    "tenants of one group with a copy each": [cold(0, **A), cold(30, **A2), hit(60, **A), hit(90, **A2)],
    "a request of the writer's group that names no tenant": [cold(0, **A), hit(30, **A | {"tenant": None})],
    "a read of only the shared tools": [cold(0, **A), call(30, read=2_000, write=8_000, **B)],
    "the same without a declared size": [
        cold(0, **A, prefix_tokens=None),
        call(30, read=2_000, write=8_000, **B, prefix_tokens=None),
        hit(60, **B, prefix_tokens=None),
    ],
    "a write from before the first event": [hit(0, **A), hit(30, **B)],
    "an own write from long ago": [cold(0, **B), hit(6 * DAY, **B), cold(12 * DAY, **A), hit(12 * DAY + 9, **B)],
    "a cache key for each group": [cold(0, **A, cache_key="a"), cold(30, **B, cache_key="b")],
    "a tenant that changes its plan": [hit(n, tenant="t", tenant_group="ab"[n > 15]) for n in range(30)],
    "an app that never named tenants": [hit(n, tenant="default") for n in range(40)],
    "some signed-out visitors": [hit(n, tenant="anonymous" if n % 5 else f"t{n}") for n in range(60)],
}


@pytest.mark.parametrize("case", INNOCENT)
def test_nothing_is_raised_for(ledger, case):
    assert found(ledger, INNOCENT[case]) == []


def test_one_cache_key_for_several_groups_is_flagged(ledger):
    events = [cold(0, **A, cache_key="k"), cold(30, **B, cache_key="k", prefix="b")]
    assert found(ledger, events) == [("shared_cache_key", "", ("a", "b"), 1)]


def test_tenants_that_turn_into_a_placeholder_are_flagged(ledger):
    events = [hit(n, tenant=f"t{n}" if n < 10 else "default") for n in range(35)]
    assert found(ledger, events) == [("collapsed_tenants", "", (), 5)]


def test_one_tenant_value_in_several_groups_is_flagged(ledger):
    events = [hit(n, tenant="our-gateway", tenant_group="ab"[n % 2]) for n in range(12)]
    assert found(ledger, events) == [("collapsed_tenants", "", ("a", "b"), 11)]


def test_the_api_lists_findings_and_what_was_checked(ledger):
    ledger.send([cold(0, **A), hit(30, **B)])
    assert ledger.get("isolation", period="all").json()["pending"]
    diagnose(ledger)
    answer = ledger.get("isolation").json()
    assert [(it["kind"], it["prompt"], it["requests"]) for it in answer["findings"]] == [("cross_read", "support", 1)]
    assert (answer["pending"], answer["checks"][0]) == (False, {"kind": "cross_read", "requests": 2, "findings": 1})
    assert ledger.get("isolation", prompt="another").json()["findings"] == []
