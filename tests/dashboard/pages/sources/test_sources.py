import json
import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from dashboard.pages.sources.health import apps_health
from ingest import limits
from ingest.audit.models import AuditEntry
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models import ApiKey, Series
from tests.support.chained import Claude
from tests.support.ledger import event, usage
from tests.support.sources import MARKER, database_text


def recent(ago=timedelta(minutes=10), **fields):
    return event(**{"timestamp": timezone.now() - ago, "prompt_version": "v1", "prefix": "f1"} | fields)


def findings(ledger, events):
    ledger.post("events", events)
    ledger.roll_up()
    [app] = apps_health(FULL_ACCESS)
    return [finding.title for finding in app.findings]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"status": "fine"}, ["Rejected events"]),
        ({"quality": 7}, ["Values that were left out"]),
        ({"usage": usage(9) | {"new_tokens": 5}}, ["Unread counts", "Estimated costs"]),
        ({"usage": usage(9, write=2000)}, ["Estimated costs"]),
        ({"usage": None}, ["Missing usage"]),
        ({"usage": None, "status": "error"}, []),
        ({"model": "my-deployment"}, ["Unpriced models"]),
        ({"model": "claude-haiku-4-5", "usage": {"input_tokens": 9}}, ["Cache fields never reported"]),
        ({"usage": {"input_tokens": 9}}, []),
        ({"prompt_version": None}, ["No prompt version"]),
        ({"prefix": None}, ["No fingerprint"]),
        ({"ago": timedelta(hours=-2)}, ["Clock skew"]),
        ({"id": "first", "usage": usage(9), "ago": timedelta(hours=2)}, ["Id collisions"]),
    ],
)
def test_each_fault_of_an_app_is_named(ledger, fields, expected):
    now = timezone.now()
    first = recent(id="first", timestamp=now)
    assert findings(ledger, [first, recent(**fields if "ago" in fields else fields | {"timestamp": now})]) == expected


def test_an_app_that_sends_its_requests_needs_no_fingerprint(ledger):
    app = Claude(start=timezone.now() - timedelta(minutes=10), prompt="chat", prompt_version="v1", cache_ttl="5m")
    app.converse(0, "olga")
    assert findings(ledger, app.events) == []


def test_an_exploding_label_is_named_and_loses_no_money(ledger):
    count = limits.LABEL_VALUES + 500
    assert findings(ledger, [recent(prompt_version=f"req-{n}") for n in range(count)]) == ["A label's values explode"]
    assert Series.objects.count() == limits.LABEL_VALUES + 1
    assert ledger.totals()["cost"] == "7.92"


def test_a_silent_app_shows_its_last_call(ledger, signed_in):
    last = timezone.now() - timedelta(days=40)
    ledger.send([recent(timedelta(days=50), app="<b>old</b>"), recent(timestamp=last.isoformat(), app="<b>old</b>")])
    ledger.roll_up()
    assert apps_health(FULL_ACCESS)[0].latest.at == last
    page = signed_in("viewer").get("/sources/").text
    assert "Silent" in page
    assert "&lt;b&gt;old" in page


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r'id="secret">.*?<pre>(\S+?)<', response.text)[1]


def can_send(secret):
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    return client.post("/api/v1/events", event(), content_type="application/json").status_code == 200


def test_a_rotated_key_works_until_it_is_revoked(signed_in):
    admin = signed_in("admin")
    old = secret_in(admin.post("/sources/keys/", {"name": "helpdesk", "scope": "ingest", "app": "helpdesk"}))
    url = f"/sources/keys/{ApiKey.objects.get().pk}"
    new = secret_in(admin.post(f"{url}/rotate/"))
    assert (can_send(old), can_send(new)) == (True, True)
    admin.post(f"{url}/revoke/")
    assert (can_send(old), can_send(new)) == (False, True)
    assert ApiKey.objects.working().get().app == "helpdesk"
    assert admin.post(f"{url}/rotate/").status_code == 404
    assert {"key.created", "key.rotated", "key.revoked"} <= set(AuditEntry.objects.values_list("action", flat=True))
    assert new not in database_text() + admin.get("/sources/keys/").text


def test_a_read_key_cannot_pretend_to_be_bound(signed_in):
    response = signed_in("admin").post("/sources/keys/", {"name": "team", "scope": "read", "app": "helpdesk"})
    assert "Only an ingest key can be bound" in response.text
    for binding in ("--app", "--tenant-group"):
        with pytest.raises(CommandError, match="Only an ingest key can be bound"):
            call_command("key", "create", "team", "--scope", "read", binding, "helpdesk")
    assert not ApiKey.objects.exists()


def test_an_upload_keeps_the_usage_and_no_text(ledger, signed_in):
    lines = [json.dumps(event(messages=MARKER)), f'{{"broken": {MARKER}}}', ""]
    files = [SimpleUploadedFile("a.jsonl", "\n".join(lines).encode()), SimpleUploadedFile("b.txt", MARKER.encode())]
    page = signed_in("admin").post("/sources/import/", {"uploads": files, "app": "uploaded"}).text
    assert "line 2" in page
    assert "b.txt: No usage was found" in page
    assert ledger.totals(app="uploaded")["requests"] == 1
    assert MARKER not in database_text() + page


def test_an_upload_past_the_limit_names_it(signed_in, monkeypatch):
    monkeypatch.setattr(limits, "USAGE_UPLOAD_BYTES", limits.MIB)
    file = SimpleUploadedFile("a.jsonl", b" " * (limits.MIB + 1))
    assert "over 1 MiB" in signed_in("admin").post("/sources/import/", {"uploads": file}).text


def test_an_app_is_not_listed_once_its_scores_have_joined_the_calls_of_another(ledger):
    ledger.send([recent(id="scored", app="scorer", usage=None, quality=0.5)])
    ledger.roll_up()
    ledger.send([recent(id="scored", app="chat")])
    ledger.roll_up()
    assert [app.name for app in apps_health(FULL_ACCESS)] == ["chat"]
