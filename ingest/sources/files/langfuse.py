"""Langfuse's observations: from its pages and API in camelCase, and from its export to blob storage in snake_case."""

import json

from ingest.formats.withheld import FAST_MODE, OPTIONS, TOOL_FEES, names_of
from ingest.sources.files.counts import chat_block
from ingest.sources.records import PAID_TOOL, Record, as_number, embedded_json, ms_between, part, stated, unix_time
from ingest.tables import column_key

TIMES = ("startTime", "endTime", "completionStartTime")
COUNT_COLUMNS = ()
TEXT_COLUMNS = (
    *("id", "type", "name", "level", "model", "providedModelName", "modelParameters", "metadata", "environment"),
    *("usageDetails", "providedUsageDetails", "promptName", "promptVersion", "sessionId", "userId", "output"),
)
REQUIRED_COLUMNS = ("type", "startTime", "usageDetails")
NAMES = {column_key(name): name for name in (*TIMES, *TEXT_COLUMNS, "usage")}

MODEL_CALLS = ("GENERATION", "EMBEDDING")
# These may repeat the usage of the calls inside them.
OTHER_TYPES = ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "GUARDRAIL")
# Langfuse counts each token under one name. The names depend on the integration that sent the call.
SPELLINGS = {
    "input": ("input", "input_tokens"),
    "output": ("output", "output_tokens"),
    "total": ("total", "total_tokens"),
    "reasoning": ("output_reasoning_tokens", "output_reasoning"),
    "cache_read": ("input_cached_tokens", "input_cache_read", "cache_read_input_tokens"),
    "cache_write": (
        *("input_cache_creation", "input_cache_write", "input_cache_write_tokens", "cache_creation_input_tokens"),
    ),
    "5m": ("input_cache_creation_5m", "input_ephemeral_5m_input_tokens"),
    "1h": ("input_cache_creation_1h", "input_ephemeral_1h_input_tokens"),
}
MEANINGS = {spelling: meaning for meaning, spellings in SPELLINGS.items() for spelling in spellings}


def matches(record: Record) -> bool:
    is_observation = str(record.get("type")).isupper() or "usageDetails" in record
    return is_observation and "type" in record and ("startTime" in record or "start_time" in record)


def to_event(record: Record, labels: Record) -> Record | None:
    if (kind := str(record["type"]).upper()) in OTHER_TYPES:
        return None
    if kind not in MODEL_CALLS:
        raise ValueError("type is not one of Langfuse's types of observation")
    row = {NAMES[key]: value for name, value in record.items() if (key := column_key(name)) in NAMES}
    start, end, first_token = (unix_time(row.get(name)) for name in TIMES)
    if not start:
        raise ValueError("startTime is empty")
    assumed = {"provider": _optional(row, "metadata").get("ls_provider") or "langfuse", "app": "langfuse"}
    parameters = _optional(row, "modelParameters")
    facts = stated(
        id=row.get("id"),
        timestamp=start,
        model=row.get("model") or row.get("providedModelName"),
        usage=_usage(row),
        service_tier=_tier_asked_for(parameters),
        region=parameters.get("inference_geo"),
        status="error" if row.get("level") == "ERROR" else None,
        environment=None if row.get("environment") == "default" else row.get("environment"),
        prompt=row.get("promptName"),
        prompt_version=str(row.get("promptVersion") or ""),
        session=row.get("sessionId"),
        tenant=row.get("userId"),
        latency_ms=ms_between(start, end),
        ttft_ms=ms_between(start, first_token),
    )
    event: Record = assumed | labels | facts
    if "usage" in event:
        event["usage"] |= {"incomplete": names_of(_withheld(parameters, row.get("output")))}
    return event


def _tier_asked_for(parameters: Record) -> object:
    """`auto` and Anthropic's `standard_only` say how to choose a tier. They must not hide a stated one."""
    tier = "fast" if parameters.get("speed") == "fast" else parameters.get("service_tier")
    return None if tier in ("auto", "standard_only") else tier


def _withheld(parameters: Record, answer: object) -> int:
    """An observation has what was asked for and the answer, and nothing else of the provider's response."""
    text = answer if isinstance(answer, str) else json.dumps(answer, default=str)
    shown = (FAST_MODE if "speed" in parameters else 0) | (TOOL_FEES if answer and not PAID_TOOL.search(text) else 0)
    return OPTIONS & ~shown


def _optional(row: Record, name: str) -> Record:
    try:
        return part(embedded_json(row, name))
    except ValueError:
        return {}  # Langfuse allows any text here.


def _usage(row: Record) -> Record | None:
    details = part(embedded_json(row, "usageDetails"))
    details = details or {name: count for name, count in part(row, "usage").items() if name in MEANINGS}
    counts: dict[str, int] = {}
    others: Record = {}
    for name, given in stated(**details).items():
        if not isinstance(count := as_number(given), int | float):
            raise ValueError(f"usageDetails.{name[:60]} is not a number")
        if name in MEANINGS and MEANINGS[name] not in counts:
            counts[MEANINGS[name]] = int(count)
        elif count:
            others[f"usageDetails.{name}"] = count
    if not any(counts.values()) and not others:
        return None
    if "input" not in counts:
        raise ValueError("usageDetails has no input count")
    if "providedUsageDetails" in row and not _optional(row, "providedUsageDetails"):
        others["tokens_counted_by_langfuse"] = counts["input"]  # It ran a tokenizer, and knows nothing of the cache.
    return others | _block(counts)


def _block(counts: dict[str, int]) -> Record:
    split = {ttl: counts[ttl] for ttl in ("5m", "1h") if counts.get(ttl)}
    tokens: Record = counts | {"cache_write_by_ttl": split}
    tokens["output"] = counts.get("output", 0) + counts.get("reasoning", 0)
    if split:
        tokens["cache_write"] = counts.get("cache_write", 0) + sum(split.values())
    cached = tokens.get("cache_read", 0) + tokens.get("cache_write", 0)
    if counts.get("total") == counts["input"] + tokens["output"] and cached <= counts["input"]:
        tokens["input"] -= cached  # The total shows that this integration left the cached tokens in the input.
    return chat_block(tokens) | stated(total_tokens=counts.get("total"))
