"""A fact that a tool withholds makes an estimate, until the app, another route or a correction supplies it."""

from datetime import UTC, datetime, timedelta

import pytest

from dashboard.pages.sources.health import apps_health
from ingest.usage.access import FULL_ACCESS
from tests.support.corrections import relabel, undo
from tests.support.ledger import event, usage
from tests.support.otlp import START, as_json, export, log, span
from tests.support.tool_spans import CLAUDE_BLOCK, CLAUDE_CODE, GPT, OTEL, SDK, SONNET, USUAL, gen_ai

SDK_SPAN = SDK | {"gen_ai.response.id": "msg_1", "anthropic.response.service_tier": "standard"}
NO_REGION = {"model": SONNET, "usage": usage(input=1000) | {"incomplete": ["region"]}, "app": "chat"}


def figures(ledger):
    totals = ledger.totals()
    return totals["requests"], totals["cost"], totals["estimated_requests"]


def missing_facts():
    return [found for app in apps_health(FULL_ACCESS) for found in app.findings if found.title == "Unknown region"]


@pytest.mark.parametrize(
    ("stated", "cost", "estimated"),
    [
        ({}, "0.005505", 1),
        ({"cacheledger.region": "us"}, "0.0060555", 1),
        ({"cacheledger.web_searches": "0", "cloud.region": "us-east-1"}, "0.005505", 1),
        ({"cacheledger.web_searches": "0", "cacheledger.region": "us"}, "0.0060555", 0),
        ({"cacheledger.web_searches": 2, "cacheledger.region": "global"}, "0.025505", 0),
    ],
)
def test_an_app_states_the_facts_on_its_resource(ledger, stated, cost, estimated):
    export(ledger.client, as_json(span(SDK_SPAN), library="com.anthropic.sdk.python", resource=stated))
    assert figures(ledger) == (1, cost, estimated)


def test_the_usual_region_does_not_hide_the_address_that_was_called(ledger):
    call = gen_ai("openai", GPT, input_tokens=1000, output_tokens=0) | {"server.address": "eu.api.openai.com"}
    export(ledger.client, as_json(span(call), library=OTEL + "openai_v2", resource=USUAL))
    assert figures(ledger) == (1, "0.00275", 0)


@pytest.mark.parametrize("order", [1, -1])
def test_the_providers_block_by_another_route_supplies_them(ledger, order):
    block = CLAUDE_BLOCK | {"inference_geo": "us", "server_tool_use": {"web_search_requests": 1}}
    traced = as_json(span(SDK_SPAN), library="com.anthropic.sdk.python", resource={"cloud.region": "eu-west-1"})
    sent = event(id="msg_1", model=SONNET, usage=block)
    for send in [lambda: export(ledger.client, traced), lambda: ledger.send([sent])][::order]:
        send()
    assert figures(ledger) == (1, "0.0160555", 0)


@pytest.mark.parametrize(
    ("cost_usd", "cost", "estimated"),
    [(0.005055, "0.005055", 0), (0.0255605, "0.0255605", 0), (0.004, "0.005055", 1)],
    ids=["list price", "US inference and two searches", "a price that nothing explains"],
)
def test_claude_codes_own_cost_shows_its_region_and_searches(ledger, cost_usd, cost, estimated):
    record = CLAUDE_CODE | {"event.name": "api_request", "cache_ttl": "5m", "cost_usd": cost_usd}
    resource = {"service.version": "2.1.358", "cacheledger.service_tier": "standard"}
    body = as_json(log(record), logs=True, library="com.anthropic.claude_code.events", resource=resource)
    export(ledger.client, body, logs=True)
    assert figures(ledger) == (1, cost, estimated)


def test_sources_names_the_fact_until_a_correction_supplies_it(ledger):
    now = datetime.now(UTC)
    ledger.send([event(**NO_REGION, timestamp=now - timedelta(hours=2))])
    assert figures(ledger) == (1, "0.003", 1)
    [finding] = missing_facts()
    assert ("a region that costs more" in finding.evidence, "cacheledger.region" in finding.fix) == (True, True)

    number = relabel(ledger, {"region": "us"}, app="chat", **{"from": now - timedelta(days=1), "to": now})
    assert (figures(ledger), missing_facts()) == ((1, "0.0033", 0), [])
    undo(ledger, number)
    assert figures(ledger) == (1, "0.003", 1)


def test_a_fact_that_cannot_change_the_price_raises_no_doubt(ledger):
    ledger.send([event(**NO_REGION | {"model": "claude-sonnet-4-5"}, timestamp=START / 1e9)])
    assert (figures(ledger), missing_facts()) == ((1, "0.003", 0), [])
