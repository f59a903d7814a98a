"""Destinations and rules, managed by API."""

import hashlib
import hmac

import pytest

from dashboard.alerts.models import Alert, Destination
from dashboard.alerts.rules import RULES, rule_settings
from ingest.audit.models import AuditEntry
from tests.support.ledger import api_client

HOOK = {"name": "ops", "kind": "webhook", "url": "http://127.0.0.1:9/t0ps3cret"}


@pytest.fixture
def call(db):
    client = api_client()
    return lambda method, path, body=None: getattr(client, method)(
        f"/api/v1/{path}", body, content_type="application/json"
    )


def audited(noun):
    return [(it.action, it.details) for it in AuditEntry.objects.filter(action__startswith=noun).order_by("pk")]


def test_a_destination_is_added_changed_tested_and_removed_without_showing_its_secrets_again(call, receiver):
    added = call("post", "destinations", HOOK | {"notices": False, "apps": ["shop", "a, b", "shop"]})
    assert added.status_code == 201
    path, secret = f"destinations/{added.json()['id']}", added.json()["signing_secret"]
    listed = call("get", "destinations")
    assert listed.json()["results"] == [
        {"id": added.json()["id"], "name": "ops", "kind": "webhook", "service": "Webhook"}
        | {"notices": False, "apps": ["a, b", "shop"], "teams": [], "digest": False, "needs_secrets": False}
    ]

    moved = call("patch", path, {"url": f"{receiver.url}/t0ps3cret"})
    assert moved.json() == added.json() | {"signing_secret": None}
    for _ in range(2):
        assert call("patch", path, {"apps": [], "notices": True}).json()["apps"] == []
    assert call("post", f"{path}/test").json() == {"sent": True, "error": None}
    ((headers, body),) = receiver.posts
    signed = headers["CacheLedger-Timestamp"].encode() + b"." + body
    assert headers["CacheLedger-Signature"] == hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()
    receiver.status = 500
    assert call("post", f"{path}/test").json() == {"sent": False, "error": "The receiver answered HTTP 500."}

    assert [call("delete", path).status_code for _ in range(2)] == [204, 404]
    entries = audited("destination")
    assert " ".join(action.split(".")[1] for action, _ in entries) == "added changed changed tested tested removed"
    assert entries[2][1] == {"url_replaced": False, "apps": [], "pages_only": False}
    shown = listed.text + moved.text + str(entries)
    assert secret not in shown
    assert "t0ps3cret" not in shown + added.text


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"url": "ftp://t0ps3cret"}, "http or https"),
        ({"kind": "apprise", "url": "t0ps3cret"}, "not understood"),
        ({"url": "http://127.0.0.1/" + "t0ps3cret" * 300}, "at most 2000"),
        ({"url": "http://xn--/t0ps3cret"}, "http or https"),
        ({"kind": "apprise", "url": "json://[t0ps3cret"}, "not understood"),
        ({"name": "taken"}, "already exists"),
        ({"apps": "shop"}, "list"),
        ({"apps": [""]}, "blank"),
        ({"apps": ["a" * 257]}, "at most 256"),
        ({"app": ["shop"]}, "'app' is not known"),
    ],
)
def test_a_bad_destination_is_refused_with_the_cause(call, fields, named):
    call("post", "destinations", HOOK | {"name": "taken", "digest": True})
    answer = call("post", "destinations", HOOK | fields)
    assert (answer.status_code, Destination.objects.count()) == (400, 1)
    assert named in answer.text
    assert "t0ps3cret" not in answer.text


def test_another_kind_needs_another_url(call):
    path = f"destinations/{call('post', 'destinations', HOOK).json()['id']}"
    assert call("patch", path, {"kind": "apprise"}).json() == {"url": ["This change needs the URL too."]}
    assert call("patch", path, {"kind": "apprise", "url": "json://127.0.0.1:9"}).json()["service"] == "JSON"
    assert Destination.objects.get().signing_secret == ""


@pytest.mark.parametrize(
    ("app", "severity", "told"),
    [
        ("shop", "page", ["all", "pages", "shop"]),
        ("shop", "notice", ["all", "shop"]),
        ("search", "page", ["all", "pages"]),
        ("", "notice", ["all"]),
    ],
)
def test_an_alert_goes_to_the_destinations_of_its_app(call, app, severity, told):
    for fields in ({"name": "all"}, {"name": "pages", "notices": False}, {"name": "shop", "apps": ["shop"]}):
        call("post", "destinations", HOOK | fields)
    assert [it.name for it in Destination.objects.all() if it.wants(Alert(app=app, severity=severity))] == told


def test_a_rule_is_changed_in_part(call):
    rules = {rule["kind"]: rule for rule in call("get", "rules").json()["results"]}
    assert rules.keys() == RULES.keys()
    call("patch", "rules/low_hit_rate", {"thresholds": {"hold_minutes": 7}})
    changed = call("patch", "rules/low_hit_rate", {"mode": "page"}).json()
    assert changed["thresholds"] == rules["low_hit_rate"]["thresholds"] | {"hold_minutes": 7}
    assert (rule_settings()["low_hit_rate"].mode, call("get", "rules/low_hit_rate").json()) == ("page", changed)
    assert [action for action, _ in audited("rule")] == ["rule.changed"] * 2


@pytest.mark.parametrize(
    ("kind", "body", "status", "named"),
    [
        ("nothing", {}, 404, "no rule"),
        ("low_hit_rate", {"mode": "loud"}, 400, "mode"),
        ("low_hit_rate", {"thresholds": {"hold_minutes": -1}}, 400, "hold_minutes"),
        ("low_hit_rate", {"thresholds": {"hold_minutes": "nan"}}, 400, "hold_minutes"),
        ("low_hit_rate", {"thresholds": {"hold": 1}}, 400, "no threshold 'hold'"),
        ("low_hit_rate", {"hold_minutes": 1}, 400, "not known"),
    ],
)
def test_a_bad_rule_is_refused_with_the_cause(call, kind, body, status, named):
    answer = call("patch", f"rules/{kind}", body)
    assert (answer.status_code, named in answer.text, audited("rule")) == (status, True, [])
