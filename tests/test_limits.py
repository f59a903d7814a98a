"""Limits that several routes share. bench.limits sends input past all of them to a real server."""

import pytest

from bench.limits.cases import limits_without_a_case
from ingest import limits
from ingest.usage.models import ApiKey

JSON, PROTOBUF = "application/json", "application/x-protobuf"
DEEP = b"[" * 100_000 + b"]" * 100_000
SPANS = b'{"resourceSpans": [{"scopeSpans": [{"spans": [%b{}]}]}]}'
CASES = {
    "nested price": ("/api/v1/prices", JSON, DEEP, 400, "nested too deeply"),
    "nested release": ("/api/v1/releases", JSON, DEEP, 400, "nested too deeply"),
    "large price": ("/api/v1/prices", JSON, b" " * (limits.FORM_BYTES + 1), 413, "2.5 MiB"),
    "lines ended by CR": ("/api/v1/events", JSON, b"{}\r" * (limits.BODY_VALUES + 2), 413, "3,000,000 JSON values"),
    "empty spans": ("/v1/traces", JSON, SPANS % (b"{}," * limits.BATCH_EVENTS), 413, "50,000 spans"),
    "tiny fields": ("/v1/traces", PROTOBUF, b"\x0a\x00" * (limits.PROTOBUF_FIELDS + 1), 413, "2,000,000 protobuf"),
}


@pytest.fixture
def headers(db):
    return {"Authorization": f"Bearer {ApiKey(name='tests', scope='admin').issue('tests')}"}


@pytest.mark.parametrize(("path", "content_type", "body", "status", "named"), CASES.values(), ids=CASES)
def test_input_past_a_limit_is_refused_by_name(client, headers, path, content_type, body, status, named):
    response = client.post(path, body, content_type, headers=headers)
    assert response.status_code == status
    assert named.encode() in response.content


def test_an_upload_is_refused_by_its_declared_size(client, headers):
    response = client.post("/api/v1/bills", {}, headers=headers, CONTENT_LENGTH=str(2 * limits.BILL_BYTES))
    assert (response.status_code, response.json()) == (413, {"detail": "An upload may have at most 1,000 MiB."})


def test_the_benchmark_has_a_case_for_every_limit(monkeypatch):
    monkeypatch.setattr(limits, "NEW_LIMIT", 1, raising=False)
    assert limits_without_a_case() == {"NEW_LIMIT"}
