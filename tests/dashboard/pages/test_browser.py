"""The pages in Chromium. The fixtures fail any test that logs a console error or requests anything from outside."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ingest.usage.models import DIMENSIONS
from tests.support.ledger import event
from tests.support.services import Installation

MARKUP = "<a href=/x><b>%{y}&amp;</script>"


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    """It asks for the browser first, so that it is not built for tests that will be skipped."""
    with Installation(tmp_path_factory.mktemp("demo")).serving("demo", "--web-processes=1") as running:
        yield running


def charts_drawn(page):
    page.wait_for_load_state()
    expect(page.locator(".chart:not([data-drawn])")).to_have_count(0, timeout=30_000)
    return page.locator(".chart .main-svg").count() > 0


def headline(page, title):
    return page.locator(".stat", has=page.get_by_text(title, exact=True)).locator(".stat-value span")


def test_forward_pressed_while_the_page_loads_shows_what_the_address_says(demo, visitor):
    page, held = visitor, []
    page.goto(demo.link)
    assert charts_drawn(page)
    page.locator(".ranking a").first.click()
    expect(page.locator(".chip").first).to_be_visible()

    page.route("**/filtering.js*", lambda route: held.append(route), times=1)
    with page.expect_request("**/filtering.js*"):
        page.evaluate("history.back()")
    page.evaluate("history.forward()")
    page.wait_for_function("() => location.search")
    held[0].continue_()
    expect(page.locator(".chip").first).to_be_visible()


def test_the_demo_leads_from_savings_to_the_arithmetic_of_one_request(demo, visitor):
    page = visitor
    page.goto(demo.link)
    assert charts_drawn(page)
    # The live trickle moves today's figures, so the comparisons below are made on last month's.
    page.locator(".filter-bar summary").first.click()
    page.get_by_role("link", name="Last month").click()
    expect(page.locator(".filter-bar summary").first).to_have_text("Last month")
    whole_cost = headline(page, "Cost").inner_text()

    page.get_by_role("link", name="Hit rate", exact=True).click()
    expect(page.get_by_role("heading", name="Hit rate by day")).to_be_visible()

    group = page.locator(".ranking", has_text="Tenant group").locator("tbody tr").first
    name, cost = group.locator("th").inner_text(), group.locator("td").first.inner_text()
    group.get_by_role("link").click()
    expect(page.locator(".chip")).to_contain_text(name)
    assert headline(page, "Cost").inner_text() == cost != whole_cost
    assert charts_drawn(page)
    page.go_back()
    expect(headline(page, "Cost")).not_to_have_text(cost)
    page.go_forward()
    expect(page.locator(".chip")).to_contain_text(name)

    page.get_by_text("Add filter").click()
    page.get_by_label("Label", exact=True).select_option("provider")
    page.get_by_label("Value", exact=True).select_option("anthropic")
    page.get_by_role("button", name="Apply filter").click()
    expect(page.locator(".chip")).to_have_count(2)

    page.get_by_role("navigation", name="Main").get_by_role("link", name="Explore").click()
    expect(page.locator(".chip")).to_have_count(2)
    page.get_by_label("Group by").select_option("region")
    expect(page.get_by_role("columnheader", name="Region")).to_be_visible()
    expect(page.get_by_label("Group by")).to_be_focused()
    assert charts_drawn(page)
    page.locator(".plot label").first.click()
    assert page.locator(".chart").evaluate("chart => chart.data[0].visible") is False

    page.locator("tbody a").first.click()
    page.get_by_role("link", name="Cold writes").click()
    page.locator("tbody a").first.click()
    expect(page.get_by_role("row", name="Net savings")).to_contain_text("−$")


def test_after_back_the_menus_of_explore_name_what_its_chart_shows(demo, visitor):
    page = visitor
    page.goto(demo.link)
    page.goto(f"{demo.url}/explore/?group_by=model")
    page.get_by_label("Group by").select_option("region")
    expect(page.get_by_role("columnheader", name="Region")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("columnheader", name="Model")).to_be_visible()
    expect(page.get_by_label("Group by")).to_have_value("model")


def test_a_phone_shows_the_whole_download_menu_and_control_group(demo, visitor):
    page = visitor
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(demo.link)
    page.goto(f"{demo.url}/explore/")
    page.get_by_text("Download CSV").click()
    expect(page.get_by_role("link", name="Totals for the period")).to_be_in_viewport(ratio=1)
    page.goto(f"{demo.url}/control-group/")
    assert page.locator(".table-wrap").first.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_every_page_of_the_demo_opens_and_fits_a_phone(demo, visitor):
    visitor.set_viewport_size({"width": 390, "height": 800})
    visitor.goto(demo.link)
    visitor.get_by_role("button", name="Menu").click()
    links = visitor.get_by_role("navigation", name="Main").get_by_role("listitem").get_by_role("link")
    paths = [link.get_attribute("href") for link in links.all()]
    assert len(paths) == 10
    for path in paths:
        assert visitor.goto(demo.url + path).ok, path
        charts_drawn(visitor)
        assert visitor.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_markup_in_labels_stays_text_in_pages_and_charts(live, page):
    labels = {name: MARKUP for name in DIMENSIONS if name not in ("cache_ttl", "cohort")}
    at = "2026-06-01T09:00:00Z"
    events = [event(id=MARKUP, timestamp=at, prefix=MARKUP, **labels), event(timestamp=at, app=MARKUP)]
    assert live.api.post("events", json=events).json()["accepted"] == 2
    live.metrics(app=MARKUP)
    view = urlencode({"from": "2026-06-01", "through": "2026-06-01", "interval": "day", "app": MARKUP})

    for path in (f"/?{view}", f"/requests/?{view}", f"/requests/?{urlencode({'id': MARKUP})}"):
        page.goto(live.url + path)
        charts_drawn(page)
        assert page.locator("main").inner_text().count(MARKUP) > 2
        expect(page.locator("main b")).to_have_count(0)

    page.goto(f"{live.url}/explore/?{view}&group_by=prompt&figure=requests")
    assert charts_drawn(page)
    expect(page.locator("figcaption")).to_contain_text(MARKUP)
    page.locator(".chart").hover()
    expect(page.locator(".hoverlayer")).to_contain_text(MARKUP)
    expect(page.locator("main b, .chart a")).to_have_count(0)


def test_an_empty_page_reloads_when_its_first_event_arrives(live, page):
    page.goto(f"{live.url}/?app=newcomer")
    expect(page.locator(".empty")).to_be_visible()
    live.api.post("events", json=event(app="newcomer", timestamp=None)).raise_for_status()
    expect(headline(page, "Requests")).to_have_text("1", timeout=30_000)
