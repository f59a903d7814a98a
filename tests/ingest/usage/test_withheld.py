"""A fact that a tool withholds makes an estimate, until the app, another route or a correction supplies it."""

from datetime import UTC, datetime, timedelta

import pytest

from dashboard.pages.sources.health import apps_health
from ingest.usage.access import FULL_ACCESS
from ingest.usage.intake import take_in
from ingest.usage.models import Route
from ingest.usage.rows import Sender
from tests.support.corrections import relabel, undo
from tests.support.ledger import event, usage
from tests.support.otlp import START, as_json, export, log, span
from tests.support.tool_spans import CLAUDE_BLOCK, CLAUDE_CODE, GPT, OPUS, OTEL, SDK, SONNET, USUAL, gen_ai

SDK_SPAN = SDK | {"gen_ai.response.id": "msg_1", "anthropic.response.service_tier": "standard"}
NO_REGION = {"model": SONNET, "usage": usage(input=1000) | {"incomplete": ["region"]}, "app": "chat"}
DECEMBER = {"from": "2026-12-01T00:00:00Z", "to": "2026-12-02T00:00:00Z"}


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


def by_route(route, **fields):
    assert not take_in([event(id="msg_1", app="chat", **fields)], Sender("key", route=route)).rejected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("stated", "withheld", "reported", "cost"),
    [
        ({"region": "global"}, ["region"], {"usage": usage(1000) | {"inference_geo": "us"}}, "0.0033"),
        ({"region": "us-east-1"}, [], {"usage": usage(1000) | {"inference_geo": "us"}}, "0.0033"),
        ({"region": "us"}, ["region"], {"region": "us-east-1"}, "0.0033"),
        ({"service_tier": "standard"}, ["fast_mode"], {"service_tier": "fast", "model": OPUS}, "0.01"),
    ],
)
def test_a_usual_label_does_not_hide_what_another_route_reports(ledger, order, stated, withheld, reported, cost):
    reported = {"model": SONNET, "usage": usage(1000)} | reported
    traced = reported | {"usage": usage(1000) | {"incomplete": withheld}} | stated
    for route, fields in [(Route.OTLP, traced), (Route.EVENTS, reported)][::order] * 2:
        by_route(route, **fields)
    assert figures(ledger) == (1, cost, 0)


def test_a_correction_to_a_model_with_the_option_raises_the_doubt(ledger):
    ledger.send([event(**NO_REGION | {"model": "claude-sonnet-4-5"})])
    number = relabel(ledger, {"model": SONNET}, app="chat", **DECEMBER)
    assert figures(ledger) == (1, "0.003", 1)
    undo(ledger, number)
    assert figures(ledger) == (1, "0.003", 0)


def test_a_correction_to_a_model_without_the_option_ends_the_doubt(ledger):
    ledger.send([sent := event(**NO_REGION)])
    relabel(ledger, {"model": "claude-sonnet-4-5"}, app="chat", **DECEMBER)
    assert ledger.send([sent])["duplicates"] == 1
    assert figures(ledger) == (1, "0.003", 0)


@pytest.mark.parametrize(
    ("stated", "cost", "estimated"),
    [
        ({}, "0.003", 1),
        ({"cacheledger.region": "global"}, "0.003", 0),
        ({"cacheledger.region": "us-east5"}, "0.0033", 0),
    ],
)
def test_where_an_app_runs_is_not_the_region_that_it_calls_on_vertex(ledger, stated, cost, estimated):
    call = gen_ai("gcp.vertex_ai", SONNET, input_tokens=1000, output_tokens=0)
    resource = {"cloud.region": "us-central1", "cacheledger.web_searches": 0} | stated
    export(ledger.client, as_json(span(call), library="pydantic-ai", resource=resource))
    assert figures(ledger) == (1, cost, estimated)


def with_side_call(kind, **fields):
    """Sonnet 4.5 answers for $0.003. Opus 4.8 advised it, or began the answer, for $0.0075."""
    side, main = usage(1000, output=100) | {"model": OPUS}, usage(1000) | {"model": "claude-sonnet-4-5"}
    kinds = ("advisor_message", "message") if kind == "advisor" else ("message", "fallback_message")
    return usage(1000) | {"iterations": [side | {"type": kinds[0]}, main | {"type": kinds[1]}]} | fields


@pytest.mark.parametrize("kind", ["advisor", "fallback"])
@pytest.mark.parametrize(
    ("withheld", "stated", "cost", "estimated"),
    [
        (["region"], {}, "0.0105", 1),
        (["region"], {"region": "us"}, "0.01125", 0),
        (["service_tier"], {}, "0.0105", 2),
        (["fast_mode"], {}, "0.0105", 1),
        (["service_tier", "fast_mode"], {"service_tier": "standard"}, "0.0105", 0),
        (["tool_fees"], {}, "0.0105", 1),
    ],
)
def test_a_side_call_is_in_doubt_if_its_own_model_has_the_option(ledger, kind, withheld, stated, cost, estimated):
    ledger.send([event(usage=with_side_call(kind, incomplete=withheld), **stated)])
    assert figures(ledger) == (2, cost, estimated)


def test_a_side_call_takes_the_tier_that_was_served_from_a_repeat(ledger):
    by_route(Route.OTLP, usage=with_side_call("advisor"), service_tier="standard")
    by_route(Route.EVENTS, usage=with_side_call("advisor", service_tier="priority"))
    assert ledger.totals(service_tier="priority")["requests"] == 2


@pytest.mark.parametrize(("fact", "stated"), [("service_tier", "standard"), ("region", "global")])
@pytest.mark.parametrize("is_stated", [False, True])
def test_a_deployments_name_may_stand_for_a_model_with_the_option(ledger, fact, stated, is_stated):
    ledger.post("aliases", {"provider": "openai", "name": "support-prod", "model": GPT})
    block = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 0}}
    labels = {"provider": "openai", "model": "support-prod"} | ({fact: stated} if is_stated else {})
    ledger.send([event(**labels, usage=block | {"incomplete": [fact]})])
    assert figures(ledger) == (1, "0.0025", 0 if is_stated else 1)
