"""Claude Code's `llm_request` spans and its `api_request` and `api_error` log events."""

from datetime import UTC, datetime

from ingest.formats.tokens import TTL_SECONDS, Tokens
from ingest.formats.withheld import REGION, TOOL_FEES
from ingest.prices.catalogue import bundled
from ingest.prices.list_prices import list_price
from ingest.prices.rates import Product, cost_of
from ingest.sources.otlp.call import Call, is_number
from ingest.sources.records import as_number, stated, version_of

CALLS = ("llm_request", "api_request", "api_error")
HOSTS = {"bedrock": "bedrock", "vertex": "vertex", "foundry": "azure"}
COUNTS = {
    "output_tokens": "output",
    "cache_read_tokens": "read",
    "cache_creation_tokens": "write",
    "cache_creation_5m_tokens": "write_5m",
    "cache_creation_1h_tokens": "write_1h",
}
# The first version whose `cost_usd` was seen to include US-only inference and web searches.
FULL_COST_SINCE = (2, 1, 358)
SEARCH_FEE, ROUNDING = 0.01, 1e-9  # US dollars.

LIBRARIES = ("com.anthropic.claude_code",)
ATTRIBUTES = frozenset({"model", "request_id", "speed", "cache_ttl", "duration_ms", "anthropic.provider", "cost_usd"})


def adapt(call: Call) -> None:
    span, facts, attributes = call.span, call.facts, call.span.attributes
    is_own_event = span.name == "api_request" and "cache_creation_tokens" in attributes
    if not (is_own_event or span.library.startswith(LIBRARIES) or span.name.startswith("claude_code.")):
        return
    name = span.name.removeprefix("claude_code.")
    if name not in CALLS:
        facts["kind"] = "task"
        call.leftovers.clear()  # The others give the sizes of tool results and summaries, which are not billed.
        return

    facts["kind"] = "chat"
    facts.setdefault("model", attributes.get("model"))
    host = attributes.get("anthropic.provider")
    facts["provider"] = HOSTS.get(str(host)) or facts.get("provider", "anthropic")
    # Its `prompt.id` is different for each message that the user types, so it names no prompt.
    facts["prompt"] = attributes.get("gen_ai.prompt.name") or attributes.get("gen_ai.agent.name")
    # The request id is the only one that the log event and the span share.
    facts |= stated(id=attributes.get("request_id"), speed=attributes.get("speed"))
    if attributes.get("cache_ttl") in TTL_SECONDS:
        facts["cache_ttl"] = attributes["cache_ttl"]
    if name == "api_error":
        facts["error"] = True
    if not span.span_id and is_number(duration := as_number(attributes.get("duration_ms"))) and 0 <= duration < 1e12:
        call.span = span._replace(start_ns=span.start_ns - int(duration * 1e6), end_ns=span.start_ns)
    _read_counts(call)
    if facts["provider"] == "anthropic" and version_of(facts.get("service_version")) >= FULL_COST_SINCE:
        _read_cost(call)


def _read_counts(call: Call) -> None:
    """Its own input count leaves out the cache. Newer spans have the GenAI counts too, where the input includes it."""
    for attribute, count in COUNTS.items():
        call.take(attribute, count)
    if "input_tokens" in call.leftovers:
        call.leftovers["input_tokens"] += call.cached
        call.take("input_tokens", "input")


def _read_cost(call: Call) -> None:
    """Only its own cost, which is at list prices, shows the region and the searches. One reading must explain it."""
    stated_cost, readings = as_number(call.span.attributes.get("cost_usd")), dict[int, str]()
    for region in ("global", "us") if is_number(stated_cost) and 0 < stated_cost < 1e6 else ():
        if (for_tokens := _list_cost(call, region)) is not None:
            searches = round((stated_cost - for_tokens) / SEARCH_FEE)
            if searches >= 0 and abs(for_tokens + searches * SEARCH_FEE - stated_cost) < ROUNDING:
                readings.setdefault(searches, region)  # Older models cost the same in both regions.
    if len(readings) == 1:
        [(searches, region)] = readings.items()
        call.shows |= REGION | TOOL_FEES
        call.counts["web_searches"] = searches
        call.facts |= {"inference_geo": "us"} if region == "us" else {}


def _list_cost(call: Call, region: str) -> float | None:
    facts, count = call.facts, call.counts.get
    for_1h = count("write_1h", count("write", 0) if facts.get("cache_ttl") == "1h" else 0)
    tokens = Tokens(count("input", 0) - call.cached, count("read", 0), count("write", 0) - for_1h, write_1h=for_1h)
    tokens.output = count("output", 0)
    product = Product("anthropic", str(facts["model"]), region, "fast" if facts.get("speed") == "fast" else "")
    listed, when = list_price(bundled(), product), datetime.fromtimestamp(call.span.start_ns / 1e9, UTC)
    cost = cost_of(tokens, listed.rates(when, tokens.prompt).rates()) if listed else None
    return float(cost.total) if cost else None
