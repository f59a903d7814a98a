"""Pydantic AI 1 and 2, which repeat the provider's own counts as details beside their totals."""

from ingest.formats.withheld import TOOL_FEES
from ingest.sources.otlp.call import Call
from ingest.sources.records import dig

DETAILS = "gen_ai.usage.details."
# Anthropic's counts. The totals include these and those of any compaction.
ANTHROPIC_COUNTS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_input_tokens": "read",
    "cache_creation_input_tokens": "write",
}
OTHER_READS = ("cached_content_tokens", "prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens")
REPEATED = ("prompt_cache_miss_tokens", "message_iterations", "compaction_iterations")
PARAMETERS = "model_request_parameters"
FREE_TOOLS = ("web_fetch", "url_context", "memory", "computer", "mcp_server", "tool_search")

LIBRARIES = ("pydantic-ai",)
ATTRIBUTES = frozenset(DETAILS + name for name in (*ANTHROPIC_COUNTS, *OTHER_READS)) | {PARAMETERS}


def adapt(call: Call) -> None:
    call.shows |= TOOL_FEES if _counts_every_fee(call) else 0
    leftovers = call.leftovers
    for name in REPEATED:
        leftovers.pop(DETAILS + name, None)
    for name in OTHER_READS:
        call.take(DETAILS + name, "read")
    call.add("write_1h", leftovers.pop(f"{DETAILS}compaction_ephemeral_1h_input_tokens", 0))
    for name, count in ANTHROPIC_COUNTS.items():
        compacted = leftovers.pop(f"{DETAILS}compaction_{name}", 0)
        if DETAILS + name in leftovers:
            leftovers[DETAILS + name] += compacted
        if count == "input":
            leftovers.pop(DETAILS + name, None)  # It leaves out the cache, and the total does not.
        else:
            call.take(DETAILS + name, count)


def _counts_every_fee(call: Call) -> bool:
    """The span lists the provider's tools that were offered. Version 2 calls them native, and counts web searches."""
    parameters = call.json_in(PARAMETERS)
    tools = parameters.get("native_tools", parameters.get("builtin_tools"))
    known = (*FREE_TOOLS, "web_search") if "native_tools" in parameters else FREE_TOOLS
    return isinstance(tools, list) and all(dig(tool, "kind") in known for tool in tools)
