"""Sources never says "Complete" of an app whose usage was turned away, whatever the route and the key."""

import json
import re
from contextlib import suppress

import httpx
import pytest
from django.test import Client
from django.utils import timezone

from dashboard.pages.sources.health import apps_health
from ingest import limits
from ingest.sources import keys
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.models import ApiKey, Problem
from tests.support.ledger import api_client, event, usage

ROUTES = ["/api/v1/events", "/api/v1/litellm", "/v1/traces", "/v1/logs"]


def call(app, **fields):
    return event(timestamp=timezone.now().isoformat(), app=app, prompt_version="v1", prefix="f1", **fields)


def post(client, body, path="/api/v1/events"):
    return client.post(path, body if isinstance(body, str) else json.dumps(body), content_type="application/json")


def found(ledger, access=FULL_ACCESS):
    ledger.roll_up()
    return {app.name: " ".join(f"{one.title}: {one.evidence}" for one in app.findings) for app in apps_health(access)}


@pytest.fixture
def shared(ledger):
    """A key of two apps, beside an app with a key of its own."""
    client = api_client("ingest", "shared")
    post(client, [call("chat"), call("search")])
    ledger.send([call("other")])
    assert found(ledger) == {"chat": "", "search": "", "other": ""}
    return client


def bad_call_of_chat(route):
    if route == "/api/v1/events":
        return [call("chat", usage=usage(input=-1))]
    if route == "/api/v1/litellm":
        return [{"id": "a", "custom_llm_provider": "openai", "metadata": {"user_api_key_alias": "chat"}}]
    values = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", "gen_ai.usage.input_tokens": "many"}
    attributes = [{"key": name, "value": {"stringValue": value}} for name, value in values.items()]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "chat"}}]}
    record = {"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": attributes}
    if route == "/v1/traces":
        return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [record]}]}]}
    record["eventName"] = "gen_ai.client.inference.operation.details"
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}


@pytest.mark.parametrize("route", ROUTES)
def test_a_rejection_through_a_shared_key_is_listed_under_its_own_app(ledger, shared, route):
    post(shared, bad_call_of_chat(route), route)
    apps = found(ledger)
    assert apps.pop("chat").startswith("Rejected events")
    assert apps == {"search": "", "other": ""}


@pytest.mark.parametrize("route", ROUTES)
def test_a_refused_batch_is_listed_under_every_app_of_its_key(ledger, shared, route):
    assert post(shared, '[{"id": ', route).status_code == 400
    apps = found(ledger)
    assert re.match(r"Refused batches: body: .*the key shared", apps["chat"])
    assert apps == {"chat": apps["chat"], "search": apps["chat"], "other": ""}
    assert list(found(ledger, Access(frozenset({"chat"})))) == ["chat"]


@pytest.mark.parametrize(
    ("path", "meant"),
    [("/api/v1/events/", "/api/v1/events"), ("/events", "/api/v1/events"), ("/api/v1/v1/traces", "/v1/traces")],
)
def test_a_batch_sent_to_nearly_the_right_address_is_listed(ledger, shared, path, meant):
    assert post(shared, [call("chat")], path).status_code == 404
    assert found(ledger)["chat"].startswith(f"Refused batches: There is nothing at {path}. Use {meant}. ")


def test_a_wrong_address_is_shown_escaped_and_short(ledger, shared):
    assert post(shared, [call("chat")], f"/%00%20{'x' * 500}/events").status_code == 404
    assert re.search(r"nothing at /%00%20x{1,40}…\. Use /api/v1/events\. ", found(ledger)["chat"])


def test_a_batch_sent_with_another_method_is_listed(ledger, shared):
    assert shared.put("/api/v1/events", [call("chat")], content_type="application/json").status_code == 405
    assert re.match("Refused batches: Method .* Use POST", found(ledger)["chat"])


def test_other_wrong_calls_lose_no_usage(ledger, shared):
    assert post(shared, {}, "/v1/metrics").status_code == shared.get("/api/v1/events/").status_code == 404
    assert post(Client(), [call("chat")], "/api/v1/events/").status_code == 404
    assert shared.delete("/api/v1/events").status_code == 405
    assert found(ledger) == {"chat": "", "search": "", "other": ""}


def test_a_body_that_the_web_server_turned_away_is_listed(live):
    headers = {"Authorization": f"Bearer {live.create_key('ingest', 'endless')}", "Content-Type": "application/json"}
    with suppress(httpx.TransportError):  # The server may hang up before the answer is read.
        httpx.post(f"{live.url}/v1/traces", content=iter([b" " * (limits.BODY_BYTES + 1)]), headers=headers)
    with live.orm():
        assert "32 MiB" in live.wait_for(Problem.objects.filter(app="endless", kind="refused").first).reason


def test_a_line_that_is_not_json_may_be_of_any_app_of_its_key(ledger, shared):
    post(shared, json.dumps(call("chat")) + '\n{"app": "sea')
    assert {app for app, text in found(ledger).items() if "Rejected events" in text} == {"chat", "search"}


@pytest.mark.parametrize("route", ROUTES)
def test_a_revoked_key_shows_before_and_after_it_is_tried(ledger, shared, route):
    keys.revoke(ApiKey.objects.get(name="shared"), "test")
    assert found(ledger)["chat"].startswith("Key revoked: The key shared")
    assert post(shared, [call("chat")], route).status_code == 401
    ledger.send([call("chat")])
    apps = found(ledger)
    assert re.fullmatch(r"Refused batches: The key shared \S+ is revoked\. This happened once.*them\.", apps["chat"])
    assert ("Key revoked" in apps["search"], apps["other"]) == (True, "")


def test_a_key_that_another_took_over_from_is_no_fault(ledger, shared):
    old = ApiKey.objects.get(name="shared")
    post(Client(headers={"Authorization": f"Bearer {keys.rotate(old, 'test')}"}), [call("chat"), call("search")])
    keys.revoke(old, "test")
    assert not any(found(ledger).values())


def test_a_key_of_the_wrong_scope_and_a_bad_query_are_named(ledger):
    post(api_client("read", "reader"), [call("chat")])
    post(ledger.client, [{}], "/api/v1/litellm?response_cache=fuzzy")
    apps = found(ledger)
    assert "needs a key with the ingest scope" in apps["reader"]
    assert "response_cache: Must be exact or semantic" in apps["test-app"]


def test_dry_runs_and_unknown_keys_leave_no_trace(ledger):
    post(ledger.client, "[{", "/api/v1/events?dry_run=true")
    assert post(Client(headers={"Authorization": "Bearer cl_unknown"}), [call("chat")]).status_code == 401
    assert post(Client(), [call("chat")]).status_code == 401
    assert not Problem.objects.exists()


def test_a_bound_key_cannot_spoil_the_state_of_another_app(ledger, shared):
    post(api_client("ingest", "mine", app="mine"), [call("chat")])
    apps = found(ledger)
    assert ("bound to another app" in apps["mine"], apps["chat"]) == (True, "")


@pytest.mark.parametrize(
    ("fields", "evidence"),
    [
        ({"status": "xyzzy - at `$.id`"}, "status: Must be one of "),
        ({"prefix_scope": 5}, "prefix_scope: Must be one of private, public"),
        ({"response_cache": {"kind": "xyzzy", "result": "hit"}}, "response_cache.kind: Must be one of exact, semantic"),
        ({"response_cache": {"kind": "exact"}}, "response_cache.result: This field is required"),
        ({"tokens": {"cache_write_by_ttl": {"xyzzy": 1}}}, "tokens.cache_write_by_ttl: Each key must be one of 12h"),
        ({"tokens": {"reads": 5}}, "tokens.reads: Unknown field. The known ones are input, cache_read, "),
        ({"usage": usage(read=-1)}, "usage.cache_read_input_tokens: Expected int >= 0"),
    ],
)
def test_a_reason_names_the_field_and_what_it_allows_but_not_the_value(ledger, fields, evidence):
    answer = ledger.post("events", [call("chat", **fields)]).json()["rejected"][0]
    assert evidence in f"{answer['field']}: {answer['reason']}"
    assert evidence in found(ledger)["chat"]
    assert "xyzzy" not in found(ledger)["chat"]


def test_ids_as_apps_or_fields_make_few_rows_and_hide_no_known_app(ledger, shared):
    answer = post(shared, [call(f"app-{n}", status="lost") for n in range(limits.PROBLEM_APPS + 50)])
    assert "Over 100 apps" in answer.json()["warnings"][0]
    assert Problem.objects.count() == limits.PROBLEM_APPS + 1
    assert Problem.objects.get(app="shared").count == 50
    post(shared, [call("search", tokens={f"field-{n}": 1}) for n in range(limits.PROBLEM_FIELDS + 50)])
    assert Problem.objects.filter(app="search").count() == limits.PROBLEM_FIELDS + 1


def test_the_example_event_is_a_new_call_each_time_it_is_shown(signed_in):
    viewer = signed_in("viewer")
    assert len({re.search(r"test-\w+", viewer.get("/sources/set-up/?route=http").text)[0] for _ in range(2)}) == 2
