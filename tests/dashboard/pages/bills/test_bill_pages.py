import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from dashboard.pages.bills.ranges import range_of
from ingest.billing.models import Bill, LineMapping
from tests.support.bills import as_csv, upload
from tests.support.ledger import event

HOSTILE = "=cmd()<script>"
DECEMBER = {"provider": "anthropic", "from": "2026-12-01", "to": "2027-01-01"}


def bill_file(cost="4", **columns):
    row = {"day": "2026-12-01", "provider": "anthropic", "model": "claude-sonnet-4-5", "cost": cost, "currency": "USD"}
    return as_csv(row | columns)


def submit(client, content):
    return client.post("/bills/upload/", {"file": SimpleUploadedFile("december.csv", content.encode())}, follow=True)


def test_a_replacement_that_drops_a_workspace_needs_its_box_ticked(ledger, signed_in):
    upload(ledger, bill_file(workspace="Research"))
    client = signed_in("finance")
    assert "lacks its workspace Research" in submit(client, bill_file(workspace="Sales")).text
    bill = Bill.objects.first()

    assert "Nothing was imported" in client.post(f"/bills/{bill.pk}/confirm/", follow=True).text
    client.post(f"/bills/{bill.pk}/confirm/", {"replace": "on"})
    assert "Replaced" in client.get("/bills/").text
    assert b"".join(client.get(f"/bills/{bill.pk}/file/").streaming_content).decode() == bill_file(workspace="Sales")

    client.post(f"/bills/{bill.pk}/undo/")
    assert "Replaced" not in client.get("/bills/").text


def test_a_replaced_file_that_is_uploaded_again_can_be_imported_again(ledger, signed_in):
    right, _ = upload(ledger, bill_file("4"))["id"], upload(ledger, bill_file("40"))
    client = signed_in("finance")
    assert "Import again" in submit(client, bill_file("4")).text
    page = client.post(f"/bills/{right}/confirm/", follow=True).text
    assert ("In force" in page, "Import again" in page) == (True, False)


def test_a_bad_file_is_explained_beside_the_form(signed_in):
    assert (
        "Line 2: cost &quot;lots&quot; is not a number. Nothing was stored."
        in submit(signed_in("finance"), bill_file("lots")).text
    )


def test_a_viewer_reads_and_changes_nothing(ledger, signed_in):
    pk, client = upload(ledger, bill_file())["id"], signed_in("viewer")
    assert "Undo" not in client.get(f"/bills/{pk}/").text
    for path in ("upload", f"{pk}/confirm", f"{pk}/undo", "mappings/model/add", "mappings/model/1/remove"):
        assert client.post(f"/bills/{path}/").status_code == 403


@pytest.mark.parametrize("path", ["/reconciliation/", "/bills/lines/"])
def test_labels_stay_text_on_pages_and_in_exports(ledger, signed_in, path):
    upload(ledger, bill_file(model=HOSTILE))
    client = signed_in("viewer")
    assert "=cmd()&lt;script&gt;" in client.get(path, DECEMBER).text
    exported = client.get(path, DECEMBER | {"format": "csv"}).text
    assert f",'{HOSTILE}," in exported
    assert ",=" not in exported


def test_a_bills_own_name_for_a_model_can_be_mapped(ledger, signed_in):
    ledger.send([event(tokens={"output": 100_000})])
    ledger.roll_up()
    upload(ledger, bill_file("1.5", model="Sonnet, the usual"))
    client = signed_in("finance")
    assert "Billed, not logged" in client.get("/reconciliation/day/", {"day": "2026-12-01"}).text

    mapping = {"provider": "anthropic", "billed_as": "Sonnet, the usual", "model": "claude-sonnet-4-5"}
    assert "claude-sonnet-4-5" in client.get("/bills/mappings/model/add/", {"provider": "anthropic"}).text
    assert "Sonnet, the usual" in client.post("/bills/mappings/model/add/", mapping, follow=True).text
    assert "Agrees" in client.get("/reconciliation/").text

    client.post(f"/bills/mappings/model/{LineMapping.objects.get().pk}/remove/")
    assert "Agrees" not in client.get("/reconciliation/").text


def test_empty_and_mistaken_views_say_so(signed_in):
    client = signed_in("viewer")
    assert "No bills yet" in client.get("/reconciliation/").text
    assert "Nothing to compare for anthropic" in client.get("/reconciliation/", DECEMBER).text
    assert client.get("/reconciliation/", {"from": "soon"}).status_code == 400


def test_reconciliation_opens_on_all_providers_with_the_largest_unexplained_difference_first(ledger, signed_in):
    bills = {"agreeing": ("10", "USD"), "in-yen": ("3000", "JPY"), "over": ("15", "USD"), "under": ("1", "USD")}
    ledger.post("exchange-rates", {"date": "2026-12-01", "base": "USD", "quote": "JPY", "rate": "250"})
    for provider in [*bills, "unbilled"]:
        ledger.add_price(provider=provider, model="m", output="10")
        ledger.send([event(provider=provider, model="m", tokens={"output": 1_000_000})])
    for provider, (cost, currency) in bills.items():
        upload(ledger, bill_file(cost, provider=provider, model="m", currency=currency))
    ledger.roll_up()
    page = signed_in("viewer").get("/reconciliation/").text
    assert re.findall(r'<a href="\?provider=([\w-]+)', page) == ["under", "over", "in-yen", "agreeing", "unbilled"]
    assert (page.count("Needs attention"), "−$9.00" in page, "+¥500" in page) == (3, True, True)
    assert re.findall(r'>([\w-]+)</a><small><span class="good">Usage agrees', page) == ["agreeing"]
    ledger.send([event(provider="over", model="m", tokens={"output": 500_000})])
    assert "still being added up" in signed_in("viewer").get("/reconciliation/").text
    ledger.roll_up()
    assert signed_in("viewer").get("/reconciliation/").text.count("Needs attention") == 2


def test_days_that_differ_only_by_rounding_are_one_line(ledger, signed_in):
    days = [f"2026-12-{day:02}" for day in range(1, 21)]
    ledger.send(event(timestamp=f"{day}T12:00:00Z", tokens={"output": 100_100}) for day in days)
    ledger.roll_up()
    row = {"provider": "anthropic", "model": "claude-sonnet-4-5", "currency": "USD"}
    upload(ledger, as_csv(*(row | {"day": day, "cost": "4.00" if day == days[4] else "1.50"} for day in days)))
    client = signed_in("viewer")
    page = client.get("/reconciliation/", DECEMBER).text
    assert (page.count("/reconciliation/day/"), ">19 days</a>" in page, "$28.53" in page) == (1, True, True)
    assert client.get("/reconciliation/", DECEMBER | {"days": "all"}).text.count("/reconciliation/day/") == 20


def test_reconciliation_opens_on_the_last_billed_month_that_is_over(ledger, signed_in):
    this_month = timezone.localdate().replace(day=1)
    last_month = (this_month - timedelta(days=1)).replace(day=1)
    viewer = signed_in("viewer")
    for newly_billed, opens_on in ((this_month, this_month), (last_month, last_month)):
        upload(ledger, bill_file(day=newly_billed.isoformat()))
        assert range_of(viewer.get("/reconciliation/").wsgi_request).start == opens_on
