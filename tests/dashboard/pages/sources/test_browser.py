import subprocess

from playwright.sync_api import expect


def test_an_engineer_wires_in_an_app_and_imports_its_history(live, page, tmp_path):
    page.goto(f"{live.url}/sources/keys/")
    page.get_by_label("Name").fill("wired-app")
    page.get_by_role("button", name="Create key").click()
    subprocess.run(page.locator("pre", has_text="curl").inner_text(), shell=True, check=True, capture_output=True)

    history = tmp_path / "history.csv"
    history.write_text("fingerprint,input_tokens,cache_read_tokens,cache_write_tokens\nf1,50,2100,0\nf1,many,0,0\n")
    page.get_by_role("link", name="Import files").click()
    page.get_by_label("Files").set_input_files(history)
    page.get_by_text("Supply what the files lack").click()
    for label, value in {"App": "wired-app", "Provider": "anthropic", "Model": "my-deployment"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("row", name="line 3")).to_contain_text("is not a number")

    assert live.metrics(app="wired-app")["totals"]["cache_read_tokens"] == 21_000 + 2_100
    page.get_by_role("link", name="Apps").click()
    expect(page.get_by_role("row", name="wired-app")).to_contain_text("Unpriced models")
