"""Runs the text of each recipe with the real tool, and checks the manual's table of what comes out exact.

A case is named FEATURE.MODE. The features "hour" and "tier-…" stand for the table's two columns.
"""

import json
import re
import shutil
import sys
from collections import defaultdict
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

import pytest

from dashboard.pages.sources.recipes import recipes
from tests.support.llama import MODEL
from tests.support.sources import MARKER, database_text

HERE = Path(__file__).parent
CASE = re.compile(r"\b((?:hour|tier|record|async)[a-z-]*\.(?:plain|stream))\b")
PROVIDERS = {"messages": "anthropic", "gemini": "google", "converse": "bedrock"}
COUNTS = ("input", "cache_read", "cache_write", "output")


def raw_events(provider):
    """For each case, the provider's own responses as events."""
    events = defaultdict(list)
    for call in provider.calls:
        event = {"id": call.id, "provider": PROVIDERS.get(call.api, "openai"), "response": call.response}
        if call.api == "converse":
            event |= {"model": call.body["model"], "region": "us-east-1"}
        events[CASE.search(json.dumps(call.body))[1]].append(event)
    return events


def priced(live, events):
    return live.api.post("events", params={"dry_run": "true"}, json=events).raise_for_status().json()["events"]


def outcome(live, events, reported):
    """Whether the reported calls are "exact" or "estimated". A wrong cost that is shown as exact fails."""
    raw = priced(live, events)
    assert reported["requests"] == len(raw)
    assert [reported[f"{name}_tokens"] for name in COUNTS] == [sum(e["tokens"][name] for e in raw) for name in COUNTS]
    if reported["estimated_requests"] > sum(event["estimated"] for event in raw):
        return "estimated"
    assert Decimal(reported["cost"]) == sum(Decimal(event["cost"]) for event in raw) > 0
    return "estimated" if reported["estimated_requests"] else "exact"


def check(name, live, app, provider, is_stated=False):
    outcomes, recipe = {}, recipes()[name]
    for case, events in raw_events(provider).items():
        outcomes[case] = outcome(live, events, live.metrics(app=app, prompt=case)["totals"])
        sent = json.dumps(events)
        # The case must really have had what it is named for.
        assert "hour" not in case or re.search(r'"ephemeral_1h_input_tokens": [1-9]|"ttl": "1h"', sent), case
        assert not re.search("tier|fast|flex", case) or re.search(r'": "(fast|flex)"', sent), case

    def column(feature):
        results = {result for case, result in outcomes.items() if case.startswith(feature)}
        return "estimated" if "estimated" in results else "exact" if results else "not offered"

    meaning = {"estimated until stated": "exact" if is_stated else "estimated"}
    expected = [meaning.get(cell, cell) for cell in (recipe.hour_write, recipe.tier)]
    assert [column("hour"), column("tier")] == expected, outcomes
    assert live.metrics(app=app)["totals"]["requests"] == len(provider.calls)
    with live.orm():
        assert MARKER not in database_text()
    return outcomes


@pytest.fixture
def run_python(shell, recipe_text, tmp_path):
    def run(code, function):
        (tmp_path / "recipe.py").write_text(code)
        shell(f"{recipe_text.settings}'{sys.executable}' '{HERE / 'python_app.py'}' recipe.py {function}")

    return run


@pytest.mark.parametrize(
    ("name", "module", "function", "cases"),
    [
        ("LangChain", "langchain_anthropic", "langchain", 18),
        ("OpenAI Agents", "agents", "openai_agents", 2),
        ("Pydantic AI", "pydantic_ai", "pydantic_ai", 14),
        ("google-genai", "google.genai", "google_genai", 2),
        ("boto3", "boto3", "boto3", 4),
    ],
    ids=["langchain", "openai_agents", "pydantic_ai", "google_genai", "boto3"],
)
def test_python(live, app, provider, recipe_text, run_python, name, module, function, cases):
    if not find_spec(module):
        pytest.skip("The clients group is not installed")
    provider.repeats_counts = True
    run_python(recipe_text(name), function)

    outcomes = check(name, live, app, provider)
    assert len(outcomes) == cases
    # The cases outside the table are exact, except where `record` gets only a framework's summary of Claude's usage.
    estimated = {case for case, result in outcomes.items() if result == "estimated" and not case.startswith("tier")}
    modes = {"LangChain": ["stream"], "Pydantic AI": ["plain", "stream"]}.get(name, [])
    assert estimated == {f"record-{feature}.{mode}" for feature in ("hour", "fast") for mode in modes}


@pytest.mark.usefixtures("node_modules")
@pytest.mark.parametrize("stated", ["", "cacheledger.region=global"], ids=["unstated", "stated"])
def test_vercel(live, app, provider, recipe_text, shell, tmp_path, stated):
    (tmp_path / "recipe.mjs").write_text(recipe_text("Vercel AI SDK"))
    shutil.copy(HERE / "node" / "vercel_app.mjs", tmp_path)
    shell(f"OTEL_RESOURCE_ATTRIBUTES={stated} node vercel_app.mjs")

    outcomes = check("Vercel AI SDK", live, app, provider, bool(stated))
    assert len(outcomes) == 6
    assert outcomes["tier-fast.plain"] == outcomes["tier-fast.stream"] == "exact"


@pytest.mark.usefixtures("node_modules")
def test_vercel_without_recording_is_estimated(live, app, provider, recipe_text, shell, tmp_path):
    (tmp_path / "recipe.mjs").write_text(recipe_text("Vercel AI SDK"))
    code = (HERE / "node" / "vercel_app.mjs").read_text()
    (tmp_path / "app.mjs").write_text(
        code.replace("functionId:", "recordInputs: false, recordOutputs: false, functionId:")
    )
    shell("node app.mjs")

    cases = raw_events(provider).items()
    outcomes = [outcome(live, events, live.metrics(app=app, prompt=case)["totals"]) for case, events in cases]
    assert outcomes == ["estimated"] * 6


@pytest.mark.usefixtures("node_modules")
@pytest.mark.parametrize("stated", ["", "cacheledger.service_tier=standard,"], ids=["unstated", "stated"])
def test_claude_code(live, app, provider, recipe_text, shell, stated):
    claude = "node node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs --model claude-opus-4-8 --print"
    shell(f"""{recipe_text("Claude Code")}
        OTEL_RESOURCE_ATTRIBUTES={stated}cacheledger.prompt=hour.stream ENABLE_PROMPT_CACHING_1H=1 {claude} hour.stream
        export DISABLE_PROMPT_CACHING=1 CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK=1
        export OTEL_RESOURCE_ATTRIBUTES={stated}cacheledger.prompt=tier.stream
        {claude} tier.stream --settings '{{"fastMode": true}}'
    """)

    assert len(check("Claude Code", live, app, provider, bool(stated))) == 2


def test_self_hosted(live, app, recipe_text, run_python, llama):
    run_python(recipe_text("Self-hosted server").replace("http://127.0.0.1:8080", llama.url), "self_hosted")
    uncached, output = llama.counted()

    totals = live.metrics(app=app, provider="self-hosted")["totals"]
    assert (totals["requests"], totals["unpriced_requests"]) == (4, 4)
    assert (totals["input_tokens"], totals["output_tokens"]) == (uncached, output)
    assert totals["cache_read_tokens"] >= 2 * 1000  # The second call of each case reads its whole system prompt.

    price = {"provider": "self-hosted", "model": MODEL, "effective_from": "2020-01-01T00:00:00Z", "currency": "USD"}
    live.api.post("prices", json=price | {"input": "10", "cache_read": "1", "output": "100"}).raise_for_status()
    live.wait_for(lambda: not live.metrics(app=app)["totals"]["unpriced_requests"])
    cost = Decimal(10 * uncached + totals["cache_read_tokens"] + 100 * output) / 1_000_000
    assert Decimal(live.metrics(app=app)["totals"]["cost"]) == cost
    assert (recipes()["Self-hosted server"].hour_write, recipes()["Self-hosted server"].tier) == ("not offered",) * 2
