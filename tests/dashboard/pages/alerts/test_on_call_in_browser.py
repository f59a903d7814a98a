import re

from playwright.sync_api import expect

from dashboard.alerts.models import Destination
from tests.support.alerts import Receiver, release, webhook
from tests.support.browser import tab_to


def test_a_page_leads_to_the_verdict_and_is_acknowledged_on_a_phone(live, page):
    with Receiver() as receiver:
        with live.orm():
            webhook(receiver.url, name="phone")
        live.api.post("events", json=release(app="on-call", prompt="paged")).raise_for_status()
        (message,) = live.wait_for(lambda: [it for it in receiver.messages if it["alert"]["prompt"] == "paged"])
        with live.orm():
            Destination.objects.filter(name="phone").delete()

    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(re.search(r"http\S+", message["text"])[0])
    expect(page.locator("#verdict h2")).to_contain_text("Regressed")
    expect(page.locator("#verdict h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    tab_to(page.get_by_role("button", name="Acknowledge")).press("Enter")
    expect(page.get_by_text("Acknowledged by")).to_be_visible()
    (alert,) = live.api.get("alerts", params={"prompt": "paged"}).json()["results"]
    assert alert["acknowledged_at"]


def test_a_release_page_refreshes_itself_but_not_while_a_form_is_in_use(live, page):
    live.api.post("releases", json={"prompt": "watched", "version": "v2"}).raise_for_status()
    page.add_init_script("const wait = setTimeout; setTimeout = (run, ms) => wait(run, ms === 15000 ? 1500 : ms)")
    page.goto(live.api.get("releases/watched/v2").json()["page"])
    page.get_by_text("Revoke this version").click()
    page.get_by_label("Reason").fill("Half a reas")
    live.api.post("events", json=release(app="on-call", prompt="watched")).raise_for_status()
    live.wait_for(lambda: live.api.get("releases/watched/v2").json()["verdict"] == "regressed")
    page.wait_for_timeout(2_000)
    expect(page.get_by_label("Reason")).to_have_value("Half a reas")

    page.get_by_text("Revoke this version").click()
    page.locator("h1").click()
    expect(page.locator("#verdict h2")).to_contain_text("Regressed", timeout=30_000)
    expect(page.locator("#miss-causes")).to_be_visible()
    by_minute = page.locator("section.card", has_text="Hit rate by minute")
    expect(by_minute.locator(".chart[data-drawn]")).to_have_count(1, timeout=30_000)


def test_a_long_prompt_name_leaves_the_verdict_on_a_phones_screen(live, page):
    name = "summarise_" * 20
    live.api.post("events", json=release(app="on-call", prompt=name)).raise_for_status()
    live.wait_for(lambda: live.api.get("alerts", params={"prompt": name}).json()["results"])
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(f"{live.url}/releases/?q={name}")
    expect(page.get_by_text("Regressed")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name=f"{name} v2").click()
    expect(page.locator("#verdict .badge")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
