import pytest
from django.urls import reverse

from tests.dashboard.site.test_access import RULES
from tests.support.form_sender import stored
from tests.support.ledger import event

TERM = {"provider": "anthropic", "effective_from": "2026-01-01"}
NOWHERE = "http://127.0.0.1:9"
CREATIONS = {
    "teams": {"name": "Retail", "apps": ["shop"]},
    "budgets": {"name": "Shop", "amount": "100.50", "filters": {"app": ["shop"]}},
    "destinations": {"name": "ops", "kind": "webhook", "url": NOWHERE, "apps": ["shop"], "notices": False},
    "connections": {"name": "costs", "kind": "anthropic", "secret": "sk-ant-admin-0123456789", "base_url": NOWHERE},
    "corrections": {"action": "delete", "select": {"app": "shop"}, "reason": "A test"},
    "prices": TERM | {"model": "claude-sonnet-4-5", "input": "2", "output": "10"},
    "discounts": TERM | {"percent": "10"},
    "aliases": TERM | {"name": "prod", "model": "claude-sonnet-4-5"},
    "exchange-rates": {"date": "2026-01-01", "base": "EUR", "quote": "USD", "rate": "1.1"},
    "releases": {"app": "shop", "prompt": "support", "version": "v2"},
}


def test_every_collection_is_listed():
    collections = [name for name, (_, writers) in RULES.items() if name.startswith("api:") and writers]
    paths = {reverse(name).removeprefix("/api/v1/") for name in collections if name.endswith("-list")}
    assert paths <= CREATIONS.keys()


@pytest.mark.parametrize("path", CREATIONS)
def test_repeating_a_creation_changes_nothing_and_answers_the_same_row(ledger, path):
    ledger.send([event(app="shop")])
    first = ledger.post(path, CREATIONS[path])
    assert first.status_code == 201, first.text
    once, repeat = stored(), ledger.post(path, CREATIONS[path])
    assert repeat.status_code in (200, 201), repeat.text
    assert repeat.json().get("id") == first.json().get("id")
    assert repeat.json().get("signing_secret") is None
    assert stored() == once


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("teams", {"apps": []}),
        ("destinations", {"url": f"{NOWHERE}/other"}),
        ("destinations", {"notices": True}),
        ("connections", {"secret": "sk-ant-admin-9876543210"}),
        ("connections", {"kind": "openai"}),
    ],
)
def test_another_row_with_the_same_name_is_no_repeat(ledger, path, change):
    ledger.post(path, CREATIONS[path])
    answer = ledger.post(path, CREATIONS[path] | change)
    assert (answer.status_code, "name" in answer.text.lower()) == (400, True)
