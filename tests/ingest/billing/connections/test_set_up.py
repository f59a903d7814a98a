"""Adding and changing connections, and what becomes of their secrets."""

import socket

import pytest
from django.urls import reverse

from dashboard.runtime.scheduling import periodic_tasks
from ingest.audit.models import AuditEntry
from ingest.billing.connections.kinds.anthropic import Anthropic
from ingest.billing.connections.models import Connection
from tests.support.billing_apis import SECRET, BillingApis
from tests.support.connections import change, connect, connection_to, pull
from tests.support.ledger import event


@pytest.fixture
def apis():
    with BillingApis() as server:
        yield server


@pytest.mark.parametrize(
    "wrong",
    [
        {"kind": "acme"},
        {"secret": ""},
        {"secret": "sk-one\ntwo"},
        {"secret": "sk-é"},
        {"secret": "k" * 10_001},
        {"since": "last week"},
        {"since": "2100-01-01"},
        {"base_url": "ftp://127.0.0.1"},
        {"base_url": "http://user:password@127.0.0.1"},
        {"base_url": "http://127.0.0.1/?key=secret"},
        {"base_url": "http://127.0.0.1:port"},
        {"settings": {"bucket": "bills"}},
    ],
)
def test_a_wrong_field_is_named_and_nothing_is_stored(ledger, apis, wrong):
    response = ledger.post("connections", connection_to(apis) | wrong)
    assert (response.status_code, response.json().keys()) == (400, wrong.keys())
    assert not Connection.objects.exists()


def test_a_call_sent_twice_adds_one_connection(ledger, apis):
    first, second = (ledger.post("connections", connection_to(apis)) for _ in range(2))
    assert (first.status_code, second.status_code, second.json()["id"]) == (201, 200, first.json()["id"])


@pytest.mark.parametrize(("kind", "path"), [("anthropic", "/v1/"), ("openai", "/v1"), ("openrouter", "/api/v1")])
def test_the_test_passes_with_the_right_key_and_gives_the_reason_with_a_wrong_one(ledger, apis, kind, path):
    connection = ledger.post("connections", connection_to(apis, kind, base_url=apis.url + path)).json()
    assert ledger.post(f"connections/{connection['id']}/test", {}).json() == {"ok": True, "error": None}
    change(ledger, connection, secret="sk-wrong")
    error = "127.0.0.1 answered HTTP 401: Incorrect API key provided: [secret]"
    assert ledger.post(f"connections/{connection['id']}/test", {}).json() == {"ok": False, "error": error}


def test_another_address_needs_the_secret_again(ledger, apis):
    connection = connect(ledger, apis)
    with BillingApis() as other:
        assert change(ledger, connection, base_url=other.url).json().keys() == {"secret"}
        assert change(ledger, connection, name="Renamed").json()["state"] == "ok"
        assert (pull(ledger, connection)["state"], other.requests) == ("ok", [])

        assert change(ledger, connection, base_url=other.url, secret="sk-other").status_code == 200
        pull(ledger, connection)
        assert [headers["x-api-key"] for _, _, headers in other.requests] == ["sk-other"]
    assert "sk-" not in str(list(AuditEntry.objects.values()))


def test_a_redirect_is_not_followed(ledger, apis):
    with BillingApis() as other:
        apis.fail_next((307, {"Location": f"{other.url}/v1/organizations/analytics/cost"}))
        assert "a redirect, which is not followed" in connect(ledger, apis)["error"]
        assert other.requests == []


def test_a_secret_under_another_key_is_named_and_can_be_entered_again(ledger, apis, settings):
    connection = connect(ledger, apis)
    settings.SECRET_KEY = "another"
    ledger, asked = type(ledger)(), len(apis.requests)
    assert "another CACHELEDGER_SECRET_KEY" in pull(ledger, connection)["error"]
    assert len(apis.requests) == asked
    change(ledger, connection, secret=SECRET)
    assert pull(ledger, connection)["state"] == "ok"


def test_a_bug_fails_the_pull_and_is_logged_without_the_secret(ledger, apis, monkeypatch, caplog):
    monkeypatch.setattr(Anthropic, "fetch", lambda self, *args: {}[self.connection.secret])
    assert "(KeyError)" in connect(ledger, apis)["error"]
    assert "KeyError: '[secret]'" in caplog.text


def test_only_a_connection_makes_a_request(ledger, signed_in, apis, monkeypatch):
    """PostgreSQL's client has sockets of its own. Python's reach nothing here: the attempt is only noted."""
    attempts = []

    def refuse(*args, **kwargs):
        attempts.append(args)
        raise ConnectionRefusedError

    def use_the_product():
        for task in periodic_tasks().values():
            task()
        for page in ("overview", "bills", "connections", "reconciliation", "prices"):
            assert signed_in().get(reverse(page)).status_code == 200

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    ledger.send([event()])
    use_the_product()
    assert attempts == []
    ledger.post("connections", connection_to(apis))
    use_the_product()
    assert [attempt[:2] for attempt in attempts] == [("127.0.0.1", apis.server_port)]
