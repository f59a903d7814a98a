"""What each tracing convention calls the facts of a model call. Where a span has several, the first listed wins.

`gen_ai.*` is OpenTelemetry's GenAI convention, old and new, which OpenLLMetry follows too. `llm.*` is OpenInference,
and `ai.*` the Vercel AI SDK.
"""

from ingest.sources.records import Record

ATTRIBUTES = {
    # Event fields.
    "id": ("gen_ai.response.id", "ai.response.id"),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system", "ai.model.provider"),
    "model": (
        "gen_ai.response.model",
        "ai.response.model",
        "llm.model_name",
        "embedding.model_name",
        "gen_ai.request.model",
        "ai.model.id",
    ),
    "app": ("service.name",),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "region": ("cloud.region",),
    "prompt": ("gen_ai.prompt.name", "traceloop.prompt.key", "prompt.id", "ai.telemetry.functionId"),
    "prompt_version": ("gen_ai.prompt.version", "traceloop.prompt.version", "llm.prompt_template.version"),
    "service_tier": ("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
    "session": ("gen_ai.conversation.id", "session.id"),
    "ttft_ms": ("ai.response.msToFirstChunk",),
    # Counts.
    "input": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    "output": (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "total": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens"),
    "read": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    "write": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    # Facts that need interpreting.
    "kind": (
        "ai.operationId",
        "openinference.span.kind",
        "gen_ai.operation.name",
        "llm.request.type",
        "traceloop.span.kind",
    ),
    "ttft_seconds": ("gen_ai.response.time_to_first_chunk",),
    "error": ("error.type",),
    "response_json": ("output.value",),
    "metadata_json": ("ai.response.providerMetadata",),
}

# Any event field can be set under these. The Vercel AI SDK puts its own prefix before the app's metadata.
OWN_PREFIXES = ("cacheledger.", "ai.telemetry.metadata.cacheledger.", "traceloop.association.properties.cacheledger.")

INFERENCE_KINDS = frozenset(
    {"llm", "chat", "completion", "text_completion", "generate_content", "responses", "embedding", "embeddings"}
    | {"acompletion", "aresponses", "aembedding", "anthropic_messages"}  # LiteLLM's own spans.
    | {"dogenerate", "dostream", "doembed"}  # As in ai.streamText.doStream; ai.streamText repeats their sum.
)

# OpenLLMetry's Bedrock spans leave the cache out of both input and total, so nothing in them shows it.
INPUT_EXCLUDES_CACHE = frozenset({"opentelemetry.instrumentation.bedrock"})

FACTS = {name: fact for fact, names in ATTRIBUTES.items() for name in names}
PRECEDENCE = {name: rank for names in ATTRIBUTES.values() for rank, name in enumerate(names)}


def is_wanted(attribute: str) -> bool:
    return attribute in FACTS or attribute.startswith(OWN_PREFIXES)


def facts_in(attributes: Record) -> Record:
    weakest_first = sorted(attributes.keys() & FACTS.keys(), key=PRECEDENCE.__getitem__, reverse=True)
    return {FACTS[name]: attributes[name] for name in weakest_first if attributes[name] not in (None, "")}


def own_fields_in(attributes: Record) -> Record:
    return {name.partition("cacheledger.")[2]: value for name, value in attributes.items() if name not in FACTS}
