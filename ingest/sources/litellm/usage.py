"""LiteLLM's usage object, which has OpenAI's shape and keeps some of the provider's own fields beside it."""

from ingest.formats.withheld import FAST_MODE, REGION, SERVICE_TIER, TOOL_FEES, names_of
from ingest.sources.records import Record, dig, part, stated, without_implied_ttl

WRITE_SPLIT = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
# Anthropic sends this header whenever a request may be served from a Priority Tier commitment.
PRIORITY_HEADER = "llm_provider-anthropic-priority-input-tokens-limit"


def usage_of(payload: Record) -> Record | None:
    given = part(payload, "metadata", "usage_object") or part(payload, "hidden_params", "usage_object")
    if not given:  # Older versions state the sums in the payload, and spend logs keep the details apart.
        sums = {name: payload.get(name) for name in ("prompt_tokens", "completion_tokens")}
        # With no details at all, the cached share is unknown. An unknown count makes the request estimated.
        unknown = {"prompt_tokens_without_cache_counts": sums["prompt_tokens"]}
        given = (part(payload, "metadata", "additional_usage_values") or unknown) | sums
    if not given.get("prompt_tokens") and not given.get("completion_tokens"):
        return None  # LiteLLM writes zeros where it has no counts.
    # LiteLLM puts its own estimate where OpenRouter states a charge.
    block = {name: value for name, value in given.items() if name != "cost"}
    if isinstance(steps := block.get("iterations"), list):
        block |= _answering_models_counts(list(map(part, steps)))
    searches = (part(block, name).get("web_search_requests") for name in ("server_tool_use", "prompt_tokens_details"))
    if dig(payload, "cost_breakdown", "tool_usage_cost") and not any(searches):
        # LiteLLM saw a paid tool in the answer, such as OpenAI's web search, but does not log how often it ran.
        block["uncounted_tool_usage"] = 1
    if not block.get("speed") and dig(payload, "model_parameters", "speed") == "fast":
        block["speed"] = "fast"
    if withheld := _withheld(payload, block):
        block["incomplete"] = names_of(withheld)
    # Only OpenAI's Responses API has 12-hour writes, and older versions drop their count.
    return without_implied_ttl(block) if "responses" in str(payload.get("call_type")) else block


def _withheld(payload: Record, block: Record) -> int:
    """What older versions, or the spend logs, leave out."""
    if payload.get("custom_llm_provider") != "anthropic":
        if part(payload, "cost_breakdown"):  # It has the tier that was served and the fees for tools.
            return 0
        return SERVICE_TIER | (TOOL_FEES if "responses" in str(payload.get("call_type")) else 0)
    withheld = SERVICE_TIER if _may_be_priority_tier(payload) else 0  # Version 1.108 drops the tier of a stream.
    if not block.get("inference_geo"):  # Every response names it, so this version does not pass it on.
        withheld |= REGION if "model_parameters" in payload else REGION | FAST_MODE
    return withheld


def _may_be_priority_tier(payload: Record) -> bool:
    if dig(payload, "model_parameters", "service_tier") == "standard_only":
        return False
    headers = part(payload, "hidden_params", "additional_headers")
    return PRIORITY_HEADER in headers or not any(name.startswith("llm_provider-anthropic-") for name in headers)


def _answering_models_counts(steps: list[Record]) -> Record:
    """LiteLLM's sums for Claude can include other models' steps, which the intake prices as calls of their own."""
    fallback = next((step.get("model") for step in reversed(steps) if step.get("type") == "fallback_message"), None)
    own = [
        step
        for step in steps
        if step.get("type") != "advisor_message"
        and not (fallback and step.get("type") == "message" and step.get("model") not in (None, fallback))
    ]
    if not own or len(own) == len(steps):
        return {}

    def total(*path: str) -> int:
        return sum(count for step in own if isinstance(count := dig(step, *path), int))

    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    prompt, output = total("input_tokens") + read + written, total("output_tokens")
    split = {name: count for name in WRITE_SPLIT if (count := total("cache_creation", name))}
    return {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "prompt_tokens_details": stated(cache_creation_token_details=split or None),
    }
