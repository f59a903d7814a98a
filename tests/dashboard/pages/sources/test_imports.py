"""Importing usage files, and undoing that, on the page and through the API."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.pages.sources.health import apps_health
from ingest.audit.models import AuditEntry
from ingest.corrections.jobs import catch_up
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models import Correction, UsageImport

HEADER = "timestamp,input_tokens,output_tokens\n"
ROWS = "".join(f"2026-12-01T09:3{n}:07Z,1000000,{n}\n" for n in range(4))
CLAUDE = {"provider": "anthropic", "model": "claude-haiku-4-5"}


def file(content=HEADER + ROWS):
    return SimpleUploadedFile("usage.csv", content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("content", "given", "advice"),
    [
        (HEADER + ROWS, {}, "State one under Provider, such as anthropic"),
        (HEADER + ROWS, {"provider": "anthropic"}, "under Model"),
        (HEADER + ROWS.replace("Z", ""), CLAUDE, "under Zone, such as UTC"),
        (HEADER + ",5,5\n", CLAUDE, "under Time, such as 2026-12-01T09:30Z"),
        ("input_tokens,output_tokens\n5,5\n", CLAUDE, "under Time, such as 2026-12-01T09:30Z, or the word now"),
        ("input_tokens,output_tokens\n5,5\n", CLAUDE | {"time": "now"}, "dated now: 1"),
        (HEADER + ROWS.replace("1000000", "1.200"), CLAUDE, "under Decimal mark, with “Comma: 1.200,5”"),
        (b'{"provider": "\xfc"}\n', CLAUDE, "the encoding option"),
    ],
)
def test_the_page_names_its_own_fields_and_no_flags(signed_in, content, given, advice):
    page = signed_in("admin").post("/sources/import/", {"uploads": file(content), **given}).text
    assert advice in page
    assert "as in --" not in page


def test_an_import_is_listed_and_undone_once_after_its_cost_is_shown(ledger, signed_in):
    admin = signed_in("admin")
    admin.post("/sources/import/", {"uploads": file(HEADER + ROWS + "2026-12-01T10:00Z,many,1\n"), **CLAUDE})
    url = f"/sources/import/{UsageImport.objects.get().pk}/undo/"
    assert url in admin.get("/sources/import/").text
    assert apps_health(FULL_ACCESS)[0].findings[0].title == "Incomplete import"
    assert "$4.00" in admin.get(url).text
    assert "required" in admin.post(url, {"reason": ""}).text
    for _ in range(2):
        assert admin.post(url, {"reason": "Wrong app"}).status_code == 302
        catch_up()
    assert (Correction.objects.get().reason, ledger.totals()["requests"]) == ("Wrong app", 0)
    assert AuditEntry.objects.filter(action__in=["usage.imported", "import.undone"]).count() == 2
    assert url not in admin.get("/sources/import/").text
    assert not apps_health(FULL_ACCESS)


def test_the_api_imports_asks_replaces_and_undoes(ledger):
    def post(**given):
        return ledger.client.post("/api/v1/imports", {"file": file(), **CLAUDE, **given})

    first = post(app="chat").json()
    assert (first["stored"], post(app="chat").json()["repeated"]) == (4, 4)
    asked = post(app="search")
    assert (asked.status_code, asked.json()["stored"]) == (409, 0)
    second = post(app="search", if_similar="replace").json()
    assert (second["replaced"], ledger.totals(app="search")["requests"]) == (4, 4)
    listed = [(each["id"], each["state"]) for each in ledger.get("imports").json()["results"]]
    assert listed == [(second["id"], "imported"), (first["id"], "replaced")]

    assert ledger.client.delete(f"/api/v1/imports/{first['id']}").status_code == 400
    assert ledger.client.delete(f"/api/v1/imports/{second['id']}").json()["state"] == "undoing"
    catch_up()
    assert (ledger.totals(app="chat")["requests"], ledger.totals()["requests"]) == (4, 4)


def test_the_api_names_its_own_fields(ledger):
    assert ledger.client.post("/api/v1/imports", {}).json() == {"file": ["This field is required."]}
    answer = ledger.client.post("/api/v1/imports", {"file": file()})
    assert answer.status_code == 400
    assert "as in provider=anthropic; model is not given" in answer.json()["rejections"][0]["reason"]
