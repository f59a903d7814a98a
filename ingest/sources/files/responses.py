"""Provider responses that were saved whole, and the result files of batch jobs."""

import re

from ingest.sources.records import Record, dig, part, stated

RESPONSE_SIGNS = frozenset({"choices", "stop_reason", "stopReason", "usageMetadata", "candidates", "prompt_eval_count"})
# OpenAI also has objects for files, models and whole batches. Any other object is a call only if it has usage.
CALL_OBJECTS = ("response", "realtime.response", "interaction", "chat.completion")
# A batch's result names its request, and has an outcome.
BATCH_SIGNS = frozenset({"custom_id", "recordId", "modelOutput", "processed_time"})
OUTCOMES = ("response", "result", "modelOutput", "error")
PROVIDER_BY_ID = {"msg_bdrk_": "bedrock", "msg_vrtx_": "vertex", "msg_": "anthropic", "gen-": "openrouter"}
PROVIDER_BY_FIELD = {
    "prompt_filter_results": "azure",
    "createTime": "vertex",
    "usageMetadata": "google",
    "stopReason": "bedrock",
    "prompt_eval_count": "ollama",
}
TIMES = ("created", "created_at", "createTime", "create_time")
OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d|text-embedding-")


def matches(record: Record) -> bool:
    if "provider" in record and "choices" not in record:  # An event. OpenRouter's responses name their host.
        return False
    if record.get("object") in CALL_OBJECTS or ("object" in record and "usage" in record):
        return True
    is_claudes = record.get("type") == "message" and "usage" in record
    return is_claudes or not RESPONSE_SIGNS.isdisjoint(record) or _is_batch_result(record)


def to_event(record: Record, labels: Record) -> Record | None:
    if not _is_batch_result(record):
        return _event(record, labels)
    holder = part(record, "result") or part(record, "response")
    response = part(record, "modelOutput") or part(holder, "message") or part(holder, "body") or holder
    if not (record.get("modelOutput") or response.get("usage") or response.get("usageMetadata")):
        return None  # Failed or expired, and not billed.
    # The responses themselves say `default`.
    host = "bedrock" if "modelOutput" in record else None
    return stated(timestamp=record.get("processed_time"), service_tier="batch") | _event(response, labels, host)


def provider_of(response: Record) -> str | None:
    """Where a response shows who served it. Many providers imitate OpenAI, so that takes one of its models."""
    response_id, model = str(response.get("id")), str(response.get("model"))
    by_id = (provider for prefix, provider in PROVIDER_BY_ID.items() if response_id.startswith(prefix))
    by_field = (provider for field, provider in PROVIDER_BY_FIELD.items() if field in response)
    return next(by_id, None) or next(by_field, None) or ("openai" if OPENAI_MODEL.match(model) else None)


def time_of(response: Record) -> object:
    created = next(filter(None, map(response.get, TIMES)), None)
    return created or dig(response, "ResponseMetadata", "HTTPHeaders", "date")


def _is_batch_result(record: Record) -> bool:
    has_outcome = any(isinstance(record.get(name), dict) for name in OUTCOMES)
    is_geminis = "key" in record and "usageMetadata" in part(record, "response")
    return has_outcome and (is_geminis or not BATCH_SIGNS.isdisjoint(record))


def _event(response: Record, labels: Record, host: str | None = None) -> Record:
    return stated(
        response=response,
        provider=labels.get("provider") or host or provider_of(response),
        timestamp=time_of(response),
    )
