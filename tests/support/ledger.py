"""The API as a test uses it, in this process."""

import gzip
import itertools
import json

from django.test import Client

from ingest.rollups.jobs import catch_up
from ingest.usage.models import ApiKey

_numbers = itertools.count()


def event(**fields):
    """An Anthropic call at list prices of $3 input, $0.30 read, $3.75 write and $15 output. None drops a field."""
    base = {
        "id": f"msg_{next(_numbers)}",
        "timestamp": "2026-12-01T09:30:00Z",
        "provider": "anthropic",
        "model": "claude-sonnet-4-5",
    }
    if not {"tokens", "response"} & fields.keys():
        base["usage"] = usage(input=50, read=2100, output=300)
    return {name: value for name, value in (base | fields).items() if value is not None}


def usage(input=0, read=0, write=0, output=0):
    return {
        "input_tokens": input,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
        "output_tokens": output,
    }


def read_json_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def trace_events(samples, name, **labels):
    """A recorded trace as events. A sub-agent is a conversation of its own."""
    return [
        {
            "id": row["id"],
            "timestamp": row["ts"],
            "session": f"{row['session']}/{row.get('subagent', '')}",
            **{field: row[field] for field in ("provider", "model", "usage")},
            **labels,
        }
        for row in read_json_lines(samples / "traces" / f"{name}.jsonl.gz")
    ]


def api_client(scope="admin", name="test-app", **binding):
    secret = ApiKey(name=name, scope=scope, **binding).issue("test")
    return Client(headers={"Authorization": f"Bearer {secret}"})


class Ledger:
    def __init__(self):
        self.client = api_client()

    def get(self, path, **params):
        return self.client.get(f"/api/v1/{path}", params)

    def post(self, path, body, **options):
        body = body if isinstance(body, bytes) else json.dumps(body, default=str)
        return self.client.post(f"/api/v1/{path}", body, content_type="application/json", **options)

    def send(self, events):
        """Post events that are all expected to be valid. Returns the receipt."""
        response = self.post("events", list(events))
        assert response.status_code == 200, response.content
        assert response.json()["rejected"] == []
        return response.json()

    def add_price(self, **fields):
        price = {"provider": "anthropic", "model": "claude-sonnet-4-5", "effective_from": "2020-01-01T00:00:00Z"}
        response = self.post("prices", price | {"currency": "USD"} | fields)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def roll_up(self):
        catch_up()

    def metrics(self, start=None, end=None, **params):
        """Roll up, then read. The default range is all time."""
        self.roll_up()
        response = self.get("metrics", **params, **{name: at for name, at in (("from", start), ("to", end)) if at})
        assert response.status_code == 200, response.content
        return response.json()

    def totals(self, *args, **params):
        return self.metrics(*args, **params)["totals"]
