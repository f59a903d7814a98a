import subprocess

from django.utils import timezone
from playwright.sync_api import expect

from tests.support.ledger import event, usage


def test_an_engineer_wires_in_an_app_and_imports_its_history(live, page, tmp_path):
    page.goto(f"{live.url}/sources/set-up/")
    page.get_by_role("link", name="Somewhere else").click()
    page.get_by_label("Name of your app").fill("wired-app")
    page.get_by_role("button", name="Create key").click()
    subprocess.run(page.locator("pre", has_text="curl").inner_text(), shell=True, check=True, capture_output=True)
    expect(page.locator("#arrivals")).to_contain_text("Usage from wired-app has arrived", timeout=30_000)
    expect(page.locator("#arrivals")).to_contain_text("No fingerprint")

    history = tmp_path / "history.csv"
    history.write_text("fingerprint,input_tokens,cache_read_tokens,cache_write_tokens\nf1,50,2100,0\nf1,many,0,0\n")
    page.get_by_role("link", name="Import files").click()
    page.get_by_label("Files").set_input_files(history)
    page.get_by_text("Supply what the files lack").click()
    for label, value in {"App": "wired-app", "Provider": "anthropic", "Model": "my-deployment"}.items():
        page.get_by_label(label).fill(value)
    page.locator("[name=time]").fill(timezone.now().isoformat())
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("row", name="line 3")).to_contain_text("is not a number")

    assert live.metrics(app="wired-app")["totals"]["cache_read_tokens"] == 21_000 + 2_100
    page.get_by_role("link", name="Apps", exact=True).click()
    expect(page.get_by_role("row", name="wired-app")).to_contain_text("Incomplete import")
    expect(page.locator("section", has=page.get_by_role("heading", name="wired-app"))).to_contain_text(
        "Unpriced models"
    )


def test_an_unread_count_leads_from_sources_to_its_request(live, page):
    block = usage(input=50, read=2100, output=300) | {"server_tool_use": {"image_search_requests": 3}}
    live.api.post(
        "events", json=[event(id="with-new-count", app="new-fields", usage=block), event(app="new-fields")]
    ).raise_for_status()
    live.metrics(app="new-fields")

    page.goto(f"{live.url}/sources/")
    card = page.locator("section", has=page.get_by_role("heading", name="new-fields"))
    expect(card).to_contain_text("server_tool_use.image_search_requests")
    card.get_by_role("link", name="See the requests").first.click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody tr a").first.click()
    expect(page.locator("main")).to_contain_text("server_tool_use.image_search_requests (3)")


def test_a_question_about_a_file_is_answered_without_choosing_it_again(live, page, tmp_path):
    path = tmp_path / "misfiled.csv"
    rows = (f"2025-03-04T09:3{n}:07Z,anthropic,claude-haiku-4-5,{700 + n},9\n" for n in range(5))
    path.write_text("timestamp,provider,model,input_tokens,output_tokens\n" + "".join(rows))
    page.goto(f"{live.url}/sources/import/")
    page.get_by_label("Files").set_input_files(path)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("row", name="misfiled.csv")).to_contain_text("Undo")
    page.get_by_label("App").fill("refiled")
    page.get_by_role("button", name="Import").click()
    page.get_by_role("button", name="Yes, replace the earlier file").click()
    expect(page.locator("main")).to_contain_text("replaces 5 of its calls")
    assert live.metrics(app="refiled", period="all")["totals"]["requests"] == 5
