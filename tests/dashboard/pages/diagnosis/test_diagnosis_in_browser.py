"""Every diagnosis page in Chromium, on traffic that the real worker has analysed."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from dashboard.demo.simulator import Segment, Workload, simulate

START = datetime(2026, 10, 6, tzinfo=UTC)
RANGE = "from=2026-10-06&to=2026-10-07"
MARKUP = "<img src=x onerror=alert(1)>"
OPTIONAL = ("prompt", "prompt_version", "tenant", "prefix", "prefix_tokens", "prefix_scope", "segments", "ttft_ms")


@pytest.fixture(scope="module")
def analysed(live):
    full = Workload(app="diagnosis-full", per_hour=30)
    workloads = [
        replace(full, prompt="batch", every_seconds=1_800, segments=(Segment("system", 90_000),)),
        replace(full, prompt=MARKUP, segments=(Segment("tools", 2_000), Segment(MARKUP, 6_000, drift="request"))),
        replace(full, prompt="lookup", prefix_scope="private", tenant_groups={"gold": 1, "free": 1}),
        replace(full, prompt="tested", per_hour=60, control=0.4, quality=0.8),
        replace(full, prompt="faq", repeats=0.6, response_cache="semantic", shadow=True),
        Workload(app="diagnosis-bare", per_hour=30, evictions=0.3, omit=OPTIONAL),
    ]
    events = [call.event for call in simulate(workloads, START, START + timedelta(hours=4))]
    assert live.api.post("events", json=events).json()["accepted"] == len(events)
    live.wait_for(lambda: not live.api.get(f"misses?{RANGE}").json()["pending"])
    return live


@pytest.fixture
def visit(page, analysed):
    def go(path, app="diagnosis-full"):
        page.goto(f"{analysed.url}{path}?{RANGE}&app={app}")
        return page

    return go


def test_misses_name_their_causes_and_what_drifts(visit):
    page = visit("/misses/")
    expect(page.locator("#causes")).to_contain_text("TTL expired")
    expect(page.locator("#drift")).to_contain_text(f"The {MARKUP} segment changes per request.")


def test_the_overview_leads_from_a_fix_to_its_prompt_and_the_change_to_make(visit):
    page = visit("/")
    expect(page.locator("#could-save .stat-value")).to_contain_text("$")
    expect(page.locator("#fixes li").first).to_be_in_viewport()
    fix = page.locator("#fixes li", has_text="batch v1")
    expect(fix.get_by_text("Change the TTL from 5m to 1h")).to_be_visible()
    expect(fix.get_by_text("hit rate would have been")).to_be_hidden()
    fix.get_by_role("link", name="batch v1").click()
    expect(page.locator("h1")).to_have_text("batch")
    expect(page.get_by_text('"cache_control": {"type": "ephemeral", "ttl": "1h"}')).to_be_visible()
    expect(page.locator("#causes")).to_contain_text("TTL expired")
    expect(page.locator("#ttl tr", has_text="cheapest")).to_contain_text("1h TTL")
    expect(page.locator("#ttl tr", has_text="in use")).to_contain_text("5m TTL")

    page.locator("#ttl").get_by_role("link", name="TTL replay").click()
    expect(page.locator(".stat").first).to_contain_text("Could have saved $")
    expect(page.locator(".chart[data-drawn]")).to_be_visible()


def test_a_card_that_does_not_load_says_so(page, visit):
    page.route("**/cards/fixes/*", lambda route: route.fulfill(status=204))
    expect(visit("/").locator("#fixes")).to_contain_text("This did not load")
    expect(page.locator("#could-save .stat-value")).to_have_text("Not loaded")


def test_choosing_a_prefix_charts_its_reuse(visit):
    page = visit("/prefixes/")
    expect(page.locator("#prefixes tr", has_text=MARKUP)).to_contain_text("prefixes, each used once")
    page.locator("#prefixes tr", has_text="batch").get_by_title("Chart it").click()
    expect(page.locator("#chosen")).to_contain_text("0.0% of reuses came within the lifetime of 5 min")
    expect(page.locator(".chart[data-drawn]")).to_be_visible()


def test_isolation_control_group_and_response_caches_show_their_findings(visit):
    expect(visit("/isolation/").locator(".finding").first).to_contain_text("read a private prefix that another tenant")
    expect(visit("/control-group/").locator("tr", has_text="Cost per request")).to_contain_text("Better")
    page = visit("/response-caches/")
    expect(page.locator("#kinds")).to_contain_text("Semantic")
    expect(page.locator("#repeats")).to_contain_text("faq")


def test_without_the_optional_fields_each_page_says_what_to_send(visit):
    for path, text in {
        "/misses/": "Send the fields “prefix” and “segments”",
        "/prefixes/": "No fingerprint sent",
        "/ttl-replay/": "Keep-warm pings",
        "/isolation/": "Nothing could be checked",
        "/control-group/": "No control group",
        "/response-caches/": "Send request_hash",
    }.items():
        expect(visit(path, "diagnosis-bare").locator("main")).to_contain_text(text)
