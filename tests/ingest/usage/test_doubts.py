"""Usage that leaves a doubt is stored and marked as estimated, in the rollups as in a dry run."""

from decimal import Decimal
from itertools import permutations

import pytest

from ingest import limits
from ingest.usage.models import Event, Problem
from tests.support.ledger import event, usage

WRITES = usage(input=10, write=1000, output=5)
SPLIT = WRITES | {"cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 0}}
NEW_COUNT = usage(input=10, output=5) | {"server_tool_use": {"image_search_requests": 3}}
CHAT = {"prompt_tokens": 1000, "completion_tokens": 10}
STEPS = {"inputTokens": 240_000, "inputTokenDetails": {"cacheReadTokens": 0}, "outputTokens": 0}
VERCEL_5 = {"inputTokens": 100, "cachedInputTokens": 60, "outputTokens": 0, "totalTokens": 100}
LANGCHAIN = {"input_tokens": 1000, "output_tokens": 0, "input_token_details": {"cache_read": 0}}
WHOLE = {"incomplete": []}
OPUS = {"model": "claude-opus-4-8"}  # It has a fast mode.
GPT = {"provider": "openai", "model": "gpt-5"}
GEMINI = {"provider": "google", "model": "gemini-2.5-flash"}
GROUNDED = {
    "usageMetadata": {"promptTokenCount": 1000},
    "candidates": [{"groundingMetadata": {"webSearchQueries": ["weather"]}}],
}
SEARCHED = {"usage": CHAT, "output": [{"type": "web_search_call"}, {"type": "message"}]}


def priced(ledger, sent):
    """The cost and whether it is estimated, on which the dry run and the rollups must agree."""
    [call] = ledger.post("events?dry_run=true", [sent]).json()["events"]
    ledger.send([sent])
    totals = ledger.totals()
    assert (Decimal(totals["cost"]), totals["estimated_requests"]) == (Decimal(call["cost"]), call["estimated"])
    return Decimal(call["cost"]), call["estimated"]


CASES = {
    "a new count": ({"usage": NEW_COUNT}, "0.000105", True),
    "a total below its parts": (GPT | {"usage": CHAT | {"total_tokens": 900}}, "0.00135", True),
    "a total above its parts": (GPT | {"usage": CHAT | {"total_tokens": 1020}}, "0.00145", True),
    "timings, ids and zeros": (
        GPT | {"usage": CHAT | {"latencyMs": 31, "request_id": "7", "new_tokens": 0, "estimated_cost": 0.1}},
        "0.00135",
        False,
    ),
    "writes of unknown lifetime": ({"usage": WRITES}, "0.003855", True),
    "writes with a label": ({"usage": WRITES, "cache_ttl": "1h"}, "0.006105", False),
    "writes with a split": ({"usage": SPLIT}, "0.003855", False),
    "LangChain's summary, which may hide searches": ({"usage": LANGCHAIN, "service_tier": "standard"}, "0.003", True),
    "LangChain's summary that hides nothing": ({"usage": LANGCHAIN | WHOLE}, "0.003", False),
    "LangChain's summary, which may hide fast mode": (OPUS | {"usage": LANGCHAIN}, "0.005", True),
    "LangChain's summary with a tier": (
        OPUS | {"usage": LANGCHAIN | {"incomplete": ["fast_mode"]}, "service_tier": "standard"},
        "0.005",
        False,
    ),
    "Vercel's summary, which may hide fast mode": (OPUS | {"usage": STEPS | {"inputTokens": 1000}}, "0.005", True),
    "grounding with Google Search": (GEMINI | {"response": GROUNDED}, "0.0003", True),
    "grounding that did not search": (
        GEMINI | {"response": GROUNDED | {"candidates": [{"groundingMetadata": {}}]}},
        "0.0003",
        False,
    ),
    "a search that is not counted": (GPT | {"response": SEARCHED}, "0.00135", True),
    "a search that is counted": (
        GPT | {"response": SEARCHED | {"tool_usage": {"web_search": {"num_requests": 1}}}},
        "0.01135",
        False,
    ),
    "a redacted answer": (GPT | {"response": SEARCHED | {"output": ["redacted", None]}}, "0.00135", False),
    "a search model": (GPT | {"model": "gpt-4o-search-preview", "usage": CHAT}, "0.0026", True),
    "one long call": ({"usage": STEPS | WHOLE | {"summed_calls": 1}}, "1.44", False),
    "one long step": ({"usage": STEPS | {"raw": usage(input=240_000)}}, "1.44", False),
    "a long sum of steps": ({"usage": STEPS | WHOLE}, "0.72", True),
    "a short sum of steps": ({"usage": STEPS | WHOLE | {"inputTokens": 100_000}}, "0.3", False),
    "a long sum at a flat price": (GPT | {"usage": STEPS}, "0.3", False),
    "a pydantic ai run": (
        {"usage": {"input_tokens": 300_000, "cache_read_tokens": 200_000, "details": {}, "requests": 3} | WHOLE},
        "0.36",
        True,
    ),
    "vercel 5 on openai": (GPT | {"usage": VERCEL_5}, "0.0000575", False),
    "vercel 5 on anthropic": ({"usage": VERCEL_5 | WHOLE}, "0.000318", True),
    "vercel 5 with its writes": ({"usage": VERCEL_5 | WHOLE | {"cacheCreationInputTokens": 0}}, "0.000318", False),
    "a relay whose prompt count excludes the cache": (
        {"usage": {"prompt_tokens": 10, "completion_tokens": 0, "cache_read_input_tokens": 9000}},
        "0.00273",
        False,
    ),
    "a relay that may count either way": ({"usage": CHAT | {"cache_read_input_tokens": 600}}, "0.00153", True),
}


@pytest.mark.parametrize(("fields", "cost", "estimated"), CASES.values(), ids=CASES)
def test_a_cost_is_exact_only_where_the_usage_leaves_no_doubt(ledger, fields, cost, estimated):
    assert priced(ledger, event(**fields)) == (Decimal(cost), estimated)


@pytest.mark.parametrize("others", [0, 1])  # A lone event is written by another statement than a batch.
def test_an_unread_count_is_kept_and_named(ledger, others):
    receipt = ledger.send([event(id="new", app="search", usage=NEW_COUNT), *[event() for _ in range(others)]])
    assert Event.objects.get(request_id="new").leftovers == {"server_tool_use.image_search_requests": 3}
    assert receipt["warnings"][0].startswith("server_tool_use.image_search_requests: ")
    assert list(Problem.objects.values_list("app", "field")) == [("search", "server_tool_use.image_search_requests")]


def test_a_sender_cannot_make_leftovers_or_problems_grow_without_bound(ledger):
    for batch in range(4):
        counts = {f"{batch}-{number}\0{'x' * 500}": 10**18 for number in range(40)}
        ledger.send([event(usage=usage(input=1) | counts)])
    for stored in Event.objects.all():
        assert [len(name) for name in stored.leftovers] == [limits.LEFTOVER_NAME_LENGTH] * limits.LEFTOVERS
    assert Problem.objects.count() == limits.PROBLEM_FIELDS + 1


@pytest.mark.parametrize(
    ("blocks", "estimated"),
    [
        ((WRITES, SPLIT), 0),
        ((NEW_COUNT, usage(input=10, output=5)), 1),
        ((usage(input=900) | {"cache_hits": 800}, usage(input=100, read=800)), 0),
    ],
    ids=["a split settles the lifetime", "dropping a count does not settle it", "reading a count does"],
)
def test_a_repeat_removes_only_the_doubt_that_it_answers(ledger, blocks, estimated):
    for number, order in enumerate(permutations(blocks)):
        for block in order:
            ledger.send([event(id=f"call-{number}", prompt=f"order-{number}", usage=block)])
        totals = ledger.totals(prompt=f"order-{number}")
        assert (totals["requests"], totals["estimated_requests"]) == (1, estimated)


@pytest.mark.parametrize(("field", "value"), [("latency_ms", "n/a"), ("ttft_ms", -1), ("quality", 1.5)])
def test_a_bad_measurement_is_lost_but_not_its_call(ledger, field, value):
    receipt = ledger.send([event(**{"latency_ms": 20, "ttft_ms": 20, field: value})])
    stored = Event.objects.get()
    assert (getattr(stored, field), stored.output) == (None, 300)
    assert 20 in (stored.latency_ms, stored.ttft_ms)
    assert receipt["warnings"] == [f"{field}: The value cannot be read, so the event was stored without it"]
