"""Each tool's span costs what the provider's own block costs, or is marked as an estimate."""

import itertools
import random

import pytest

from ingest.formats.tokens import ESTIMATED_IF
from ingest.usage.models import Event, Problem
from tests.support.ledger import event
from tests.support.otlp import PROTOBUF, START, as_json, as_protobuf, export, span
from tests.support.sources import MARKER, counts, database_text
from tests.support.tool_spans import CLAUDE_CODE, SDK, SONNET, TOOL_SPANS, USUAL, WITHHELD, gen_ai, prefixed

REPORTED = {
    "the SDK's split": (
        gen_ai("anthropic", SONNET, input_tokens=50020, output_tokens=100, cache_write__input_tokens=50000)
        | prefixed("anthropic.usage.cache_creation.", ephemeral_5m_input_tokens=0, ephemeral_1h_input_tokens=50000),
        ((1, 20, 0, 50000, 100), "0.30156", 0),
    ),
    "the SDK's compaction": (
        gen_ai("anthropic", "claude-opus-4-6", input_tokens=200, output_tokens=10)
        | prefixed("anthropic.usage.compaction.", input_tokens=55000, output_tokens=120),
        ((1, 55200, 0, 0, 130), "0.27925", 1),
    ),
    "Claude Code's names": (
        dict(zip(CLAUDE_CODE, (SONNET, 10, 240, 16000, 900), strict=True)),
        ((1, 10, 16000, 900, 240), "0.011805", 1),
    ),
    "short names of the cache counts": (
        gen_ai("anthropic", SONNET, input_tokens=130213, cache_read_tokens=128955, cache_write_tokens=1253),
        ((1, 5, 128955, 1253, 0), "0.04340025", 1),
    ),
}


@pytest.mark.parametrize("tool", TOOL_SPANS)
def test_a_tools_span_costs_what_the_providers_block_costs(ledger, tool):
    library, attributes, native, is_exact, name = TOOL_SPANS[tool]
    body = as_protobuf(span(attributes, name=name), library=library, resource={"service.name": "traced"} | USUAL)
    assert export(ledger.client, body, PROTOBUF).content == b""
    ledger.send([event(**native, app="native", timestamp=START / 1e9 + 600)])
    traced, sent = ledger.totals(app="traced"), ledger.totals(app="native")
    assert (counts(traced), traced["cost"], traced["unpriced_requests"]) == (counts(sent), sent["cost"], 0)
    assert traced["estimated_requests"] == (not is_exact)
    assert not Problem.objects.exclude(kind="withheld", field="counts").exists()
    assert MARKER not in database_text()


@pytest.mark.parametrize("tool", TOOL_SPANS)
def test_what_a_tool_withholds_is_named_and_makes_an_estimate(ledger, tool):
    library, attributes, _, is_exact, name = TOOL_SPANS[tool]
    export(ledger.client, as_json(span(attributes, name=name), library=library))
    assert sorted(Problem.objects.values_list("field", flat=True)) == WITHHELD.get(tool, "").split()
    assert ledger.totals()["estimated_requests"] == (tool in WITHHELD or not is_exact)


@pytest.mark.parametrize("case", REPORTED)
def test_a_span_that_was_once_misread_has_its_list_price(ledger, case):
    attributes, expected = REPORTED[case]
    export(
        ledger.client, as_json(span(attributes, name="claude_code.llm_request" if "model" in attributes else "chat"))
    )
    totals = ledger.totals()
    assert (counts(totals), totals["cost"], totals["estimated_requests"]) == expected


def test_a_count_that_no_reader_used_is_kept_and_named(ledger):
    export(ledger.client, as_json(span(SDK | {"gen_ai.usage.video_seconds": 12}), resource={"service.name": "clips"}))
    assert Event.objects.get().leftovers == {"gen_ai.usage.video_seconds": 12}
    assert list(Problem.objects.values_list("app", "field")) == [("clips", "gen_ai.usage.video_seconds")]


def test_a_refusal_before_any_output_is_free(ledger):
    refused = SDK | {"gen_ai.usage.output_tokens": 0, "anthropic.message.stop_reason": "refusal"}
    export(ledger.client, as_json(span(refused)))
    assert Event.objects.get().charge == 0


def variations(attributes, dice):
    """The attributes with one count renamed or added, and whether the usage is still what it was."""
    names = [name for name, value in attributes.items() if type(value) is int and "token" in name.lower()]
    for name in names:
        others = {key: value for key, value in attributes.items() if key != name}
        prefix = name[: name.rfind(".") + 1]
        for renamed in (f"{name}_v2", f"{prefix}new_tokens", "vendor.usage.units"):
            yield others | {renamed: attributes[name]}, True
    known = ("gen_ai.usage.cache_read_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens")
    unknown = (
        "gen_ai.usage.cache_write_24h.input_tokens",
        "llm.token_count.search",
        "ai.usage.toolTokens",
        "tool_tokens",
    )
    for name in (*known, *unknown):
        if name not in attributes:
            yield attributes | {name: dice.randrange(1, 40)}, name in known


@pytest.mark.parametrize("tool", TOOL_SPANS)
def test_a_span_with_one_count_renamed_or_added_is_right_flagged_or_refused(ledger, tool):
    library, attributes, _, _, name = TOOL_SPANS[tool]
    attributes = attributes | USUAL | {"cacheledger.cache_ttl": "5m"}  # So that nothing else makes it an estimate.
    cases = [(attributes, True), *variations(attributes, random.Random(tool))]
    numbers = itertools.count()
    spans = [span(changed | {"gen_ai.response.id": str(next(numbers))}, name=name) for changed, _ in cases]
    answer = export(ledger.client, as_json(*spans, library=library)).json()
    stored = {int(call.request_id): call for call in Event.objects.all()}
    assert len(stored) + int(answer.get("partialSuccess", {}).get("rejectedSpans", 0)) == len(cases)
    for number, call in stored.items():
        changed, may_be_same = cases[number]
        is_right = may_be_same and call.tokens == stored[0].tokens
        if not stored[0].cache_read and (added := changed.get("gen_ai.usage.cache_read_tokens")):
            is_right = call.cache_read == added and call.input in (stored[0].input, stored[0].input - added)
        assert is_right or call.flags & ESTIMATED_IF, changed
