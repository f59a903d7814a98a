"""The usage block of a span: the provider's own where the span holds it, or else its counts in OpenAI's shape."""

import re

from ingest.formats.withheld import names_of
from ingest.sources.otlp.call import Call, is_number
from ingest.sources.otlp.withheld import withheld_by
from ingest.sources.records import Record, stated, without_implied_ttl

# These libraries leave out a cache count of zero, and these models always report theirs.
OMIT_ZERO_COUNTS = ("pydantic-ai", "strands")
REPORTS_READS = re.compile(r"claude|gpt-(?!oss)|gemini|nova|deepseek-(chat|reasoner)")

ANTHROPIC_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
RARE_COUNTS = frozenset(
    {"write_5m", "write_1h", "reasoning", "audio_input", "audio_output", "image_output", "web_searches"}
)


def block_of(call: Call, seller: str) -> Record | None:
    """Intake judges the counts. Those that nothing here has used go along under the names of their attributes."""
    if call.block:
        call.is_incomplete = False  # Whatever the span's own counts lack, the block has.
        call.ran_paid_tool &= "server_tool_use" not in call.block
        block = _providers_block(call, call.block)
    elif any(call.counts.values()) or any(call.leftovers.values()):  # Some tools write zeros when they saw no usage.
        block = without_implied_ttl(_block_of_counts(call))
    else:
        return None
    if (withheld := withheld_by(call, seller)) or call.block:
        block["incomplete"] = names_of(withheld)
    for name, count in call.leftovers.items():
        if count:
            block[name if "." in name else f"attribute {name}"] = count  # A bare name could be a field of the block.
    return block


def _providers_block(call: Call, given: Record) -> Record:
    block, counts = dict(given), call.counts
    if "cache_creation_input_tokens" not in block or "input_tokens" not in block or "prompt_tokens" in block:
        return block
    # In a stream, Anthropic's block may be the one from before the answer, or have nulls from the last event.
    uncached = counts["input"] - call.cached if "input" in counts else None
    for name, count in zip(ANTHROPIC_INPUTS, (uncached, counts.get("read"), counts.get("write")), strict=True):
        if block.get(name) is None:
            block[name] = count
    if not block.get("iterations"):  # With those, the span's counts include compaction and the block's do not.
        if is_number(output := block.get("output_tokens") or 0):
            block["output_tokens"] = max(output, counts.get("output", 0))
        if (surplus := counts.get("input", 0) - sum(filter(is_number, map(block.get, ANTHROPIC_INPUTS)))) > 0:
            block["input beyond the response"] = surplus
    elif given["input_tokens"] is None:
        call.is_incomplete = True
    return block


def _block_of_counts(call: Call) -> Record:
    counts, facts = call.counts, call.facts
    prompt_details: Record = {"cached_tokens": counts.get("read"), "cache_write_tokens": counts.get("write")}
    block = {
        "prompt_tokens": counts.get("input", call.cached),
        "completion_tokens": counts.get("output"),
        "total_tokens": counts.get("total"),
        "prompt_tokens_details": prompt_details,
    }
    if "speed" in facts:
        block["speed"] = facts["speed"]
    if "inference_geo" in facts:
        block["inference_geo"] = facts["inference_geo"]
    if not RARE_COUNTS.isdisjoint(counts):
        _add_rare_counts(call, block)
    if call.span.library.startswith(OMIT_ZERO_COUNTS) and REPORTS_READS.search(str(facts.get("model"))):
        prompt_details["cached_tokens"] = counts.get("read", 0)
    call.is_incomplete |= "input" not in counts or _lacks_output(call)
    return block


def _lacks_output(call: Call) -> bool:
    """A stream that was closed early has no output count, but its output is billed. An embedding has no output."""
    if "output" in call.counts or "total" in call.counts:
        return False
    return "embed" not in f"{call.facts.get('kind')} {call.facts.get('model')}".lower()


def _add_rare_counts(call: Call, block: Record) -> None:
    count = call.counts.get
    if count("write_5m") or count("write_1h"):
        # What is not kept for an hour is kept for five minutes. A stream's writes can grow after they were split.
        for_1h = count("write_1h", 0)
        written = count("write") or count("write_5m", 0) + for_1h
        split = {
            "ephemeral_1h_input_tokens": for_1h,
            "ephemeral_5m_input_tokens": max(written - for_1h, count("write_5m", 0)),
        }
        block["prompt_tokens_details"] |= {"cache_write_tokens": written, "cache_creation": split}
    block["prompt_tokens_details"]["audio_tokens"] = count("audio_input")
    block["completion_tokens_details"] = stated(
        reasoning_tokens=count("reasoning"), audio_tokens=count("audio_output"), image_tokens=count("image_output")
    )
    block["server_tool_use"] = {"web_search_requests": count("web_searches")}
    if count("reasoning", 0) > count("output", 0) and "total" not in call.counts:
        block["reasoning beyond the output"] = count("reasoning")
