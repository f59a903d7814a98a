import openpyxl
from playwright.sync_api import expect

from tests.support.browser import tab_to
from tests.support.ledger import event, usage

# The bill charges 90% of the list price for both days, and adds tax.
BILL = """day,model,input_tokens,cost,currency,kind
2023-05-10,claude-sonnet-4-5,1000000,2.70,USD,
2023-05-11,claude-sonnet-4-5,2000000,5.40,USD,
2023-05-11,,,1.00,USD,tax
"""


def calls(day, count, tenant_group):
    labels = {"timestamp": f"2023-05-{day}T12:00:00Z", "provider": "vertex", "tenant_group": tenant_group}
    return [event(id=f"month-end-{day}-{number}", usage=usage(input=100_000), **labels) for number in range(count)]


def test_a_controller_goes_from_the_upload_to_the_signed_statement_by_keyboard(live, visitor):
    page, month = visitor, {"from": "2023-05-01", "to": "2023-06-01"}
    page.context.add_cookies([live.session_cookie("finance")])
    live.api.post("events", json=calls(10, 10, "retail") + calls(11, 20, "wholesale")).raise_for_status()
    assert live.metrics(**month)["totals"]["cost"] == "9"

    def tab_to_action(name):
        return tab_to(page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first)

    def press(name):
        keyboard = tab_to_action(name)
        with page.expect_navigation():
            keyboard.press("Enter")

    page.goto(live.url + "/bills/")
    page.set_input_files("[type=file]", {"name": "may.csv", "mimeType": "text/csv", "buffer": BILL.encode()})
    tab_to(page.get_by_text("if the file does not say")).press("Enter")
    tab_to(page.get_by_label("Provider")).type("vertex")
    press("Preview")
    expect(page.locator(".stats")).to_contain_text("$9.10")
    press("Import")

    page.goto(live.url + "/reconciliation/?provider=vertex&from=2023-05-01&to=2023-06-01")
    press("Use as contract price")
    tab_to(page.get_by_label("Until")).type("2023-06-01")
    press("Preview the effect")
    expect(page.get_by_role("row", name="May 2023").last).to_contain_text("−$0.90")
    press("Apply and reprice")
    assert live.metrics(**month)["totals"]["cost"] == "8.1"

    press("Finance")
    press("May 2023")
    expect(page.locator(".stat", has_text="Spend reconciled")).to_contain_text("100.0%")
    expect(page.locator(".stat", has_text="Billed")).to_contain_text("$8.10 was metered")
    press("Does the bill agree?")
    expect(page.get_by_role("heading", level=1)).to_have_text("Reconciliation, May 2023")
    page.go_back()
    tab_to(page.get_by_label("Note")).type("Agreed with invoice 4711")
    press("Close May 2023")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Closed")

    with page.expect_download() as download:
        tab_to_action("Download XLSX").press("Enter")
    assert download.value.suggested_filename == "statement-2023-05-revision-1.xlsx"
    with download.value.path().open("rb") as file:
        workbook = openpyxl.load_workbook(file)
    assert dict(workbook["Statement"].values)["Note"] == "Agreed with invoice 4711"
    assert dict(workbook["Summary"].values)["Cost"] == 8.1
    charged = [row[:2] for row in workbook["Chargeback by tenant group"].values][1:]
    assert charged == [("wholesale", 5.4), ("retail", 2.7), ("Unallocated", 1)]
