"""OpenInference's spans. Their output often is the provider's whole response, or LangChain's account of it."""

import re

from ingest.formats.responses import ProviderResponse
from ingest.formats.withheld import TOOL_FEES
from ingest.sources.otlp.call import Call
from ingest.sources.otlp.conventions import INFERENCE_KINDS
from ingest.sources.records import PAID_TOOL, Record, dig, part

RESPONSE_ID = re.compile(r"(chatcmpl|cmpl|resp|msg|gen)[-_][\w=-]+")
RESPONSE_FIELDS = frozenset(ProviderResponse.__struct_encode_fields__)
BLOCKS = ("usage", "token_usage", "usage_metadata", "usageMetadata")
# In LangChain's metadata: a prompt from its hub, the agent, and the node of the graph.
PROMPT_NAMES = ("lc_hub_repo", "lc_agent_name", "langgraph_node")

LIBRARIES = ("openinference.instrumentation",)
ATTRIBUTES = frozenset({"llm.invocation_parameters", "output.value", "metadata"})


def adapt(call: Call) -> None:
    if str(call.facts.get("kind", "llm")).lower() not in INFERENCE_KINDS:
        return
    _read_metadata(call, call.json_in("metadata"))
    body = call.json_in("output.value")
    if body.get("type") == "LLMResult" or "llm_output" in body:
        _read_langchain_result(call, body)
    elif _is_response(body, call.span.library):
        _read_response(call, body)
        call.shows |= TOOL_FEES  # Intake finds them in the response.
    if "model" not in call.facts and (requested := call.json_in("llm.invocation_parameters").get("model")):
        call.facts["model"] = requested  # A call that failed has no response to name the model.
    if call.facts.get("provider") == "google" and _is_from_vertex(body):
        call.facts["provider"] = "vertex"
    # For Chat Completions, the instrumentation of OpenAI Agents records neither the response nor the cache counts.
    call.is_incomplete |= call.span.library.endswith("openai_agents") and not call.block and "read" not in call.counts


def _is_from_vertex(body: Record) -> bool:
    """google-genai's spans name Google for both of its services. The Gemini API sends neither of these fields."""
    return "usage_metadata" in body and bool(body.get("create_time") or dig(body, "usage_metadata", "traffic_type"))


def _read_metadata(call: Call, metadata: Record) -> None:
    for name in PROMPT_NAMES:
        if metadata.get(name):
            call.facts.setdefault("prompt", metadata[name])
    for name, value in metadata.items():
        if name.startswith("cacheledger.") and isinstance(value, str | int | float):
            call.own_fields[name.removeprefix("cacheledger.")] = value


def _is_response(body: Record, library: str) -> bool:
    """Some spans put the model's answer in the same attribute, and that can be JSON too."""
    if "usage_metadata" in body:
        return "candidates" in body or library.endswith("google_genai")
    is_completion = body.get("object") in ("chat.completion", "chat.completion.chunk", "response")
    return "model" in body and (is_completion or bool(RESPONSE_ID.fullmatch(str(body.get("id")))))


def _read_response(call: Call, body: Record) -> None:
    if response_id := body.get("id") or body.get("response_id"):
        call.facts.setdefault("id", response_id)
    call.response = {name: body[name] for name in RESPONSE_FIELDS.intersection(body).difference(BLOCKS)}
    call.block = next(filter(None, (part(body, name) for name in BLOCKS)), None)


def _read_langchain_result(call: Call, result: Record) -> None:
    """A stream has no block from the provider, but LangChain's own counts have the lifetimes and the tier too."""
    try:
        message = result["generations"][0][0]["message"]
    except (LookupError, TypeError):
        message = {}
    message = part(message, "kwargs") or part(message)
    _read_response(call, part(result, "llm_output") | part(message, "response_metadata"))
    if not call.block and part(message, "usage_metadata", "input_token_details"):
        call.block = message["usage_metadata"]
    if "content" in message:
        call.shows |= TOOL_FEES
        call.ran_paid_tool = bool(PAID_TOOL.search(call.span.attributes["output.value"]))
