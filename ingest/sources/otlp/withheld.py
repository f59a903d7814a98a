"""What a tool's span leaves unsaid. Intake then decides which of it could change the price."""

import re
from typing import Any

from ingest.formats.names import HAS_FAST_MODE
from ingest.formats.withheld import COUNTS, FAST_MODE, OPTIONS, REGION, SERVICE_TIER, TOOL_FEES
from ingest.prices.rates import Product
from ingest.sources.otlp.call import Call
from ingest.usage.withheld import left_open

# Any other span is taken for the app's own, which says as much as an event does.
TRACING_TOOLS = re.compile(
    r"pydantic-ai|strands|(ai|gen_ai)$|openinference\.|com\.anthropic\.|opentelemetry\.(instrumentation|util)\."
    r"|litellm|logfire|openlit|langsmith|langfuse"
)


def stated_tier(call: Call) -> Any:
    """Anthropic's responses call the tier of a fast call standard too, so that word does not settle its price."""
    tier = _tier(call)
    return None if tier == "standard" and HAS_FAST_MODE.match(str(call.facts.get("model"))) else tier


def withheld_by(call: Call, seller: str) -> int:
    unsaid = OPTIONS & ~_shown(call, seller) if TRACING_TOOLS.match(call.span.library) else 0
    return unsaid | (COUNTS if call.is_incomplete else 0) | (TOOL_FEES if call.ran_paid_tool else 0)


def hides_vertex_region(call: Call, seller: str) -> bool:
    """Whether the price depends on an endpoint that the span does not name."""
    product = Product(seller, str(call.facts.get("model")))
    return seller == "vertex" and bool(left_open(withheld_by(call, seller) & REGION, product))


def _shown(call: Call, seller: str) -> int:
    facts, shown = call.facts, call.shows
    if call.has_providers_block:
        # It is as complete here as in an event. Only Claude's block counts the searches and names the region.
        shown |= SERVICE_TIER | FAST_MODE | (TOOL_FEES if "claude" in str(facts.get("model")) else 0)
    if call.has_providers_block if seller == "anthropic" else facts.get("host"):
        shown |= REGION
    if "web_searches" in call.counts or str(facts.get("id")).startswith("chatcmpl-"):  # That API runs no tools.
        shown |= TOOL_FEES
    return shown | (SERVICE_TIER if _tier(call) else 0) | (FAST_MODE if "speed" in facts else 0)


def _tier(call: Call) -> Any:
    return call.facts.get("tier") or (call.response or {}).get("service_tier")
