"""Spans as each tool writes them, taken from its source, beside the usage that the provider gave the tool."""

import json
from typing import NamedTuple

from tests.support.sources import MARKER


class ToolSpan(NamedTuple):
    library: str
    attributes: dict
    event: dict  # The same call as an app would report it.
    is_exact: bool = True  # Once the app has stated what is USUAL.
    name: str = "chat"


def prefixed(prefix, **values):
    return {prefix + name.replace("__", "."): value for name, value in values.items()}


def gen_ai(provider, model, **usage):
    call = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
    return call | prefixed("gen_ai.usage.", **usage)


def open_inference(provider, model, output, **counts):
    call = {"openinference.span.kind": "LLM", "llm.provider": provider, "llm.model_name": model}
    return call | {"output.value": json.dumps(output)} | prefixed("llm.token_count.", **counts)


def langchain_result(**message):
    generation = {"text": MARKER, "message": {"lc": 1, "kwargs": {"content": MARKER} | message}}
    return {"generations": [[generation]], "llm_output": None, "type": "LLMResult"}


def vercel(operation, provider, model, metadata, **usage):
    call = {"ai.operationId": operation, "ai.model.provider": provider, "ai.model.id": model}
    return call | {"ai.response.providerMetadata": json.dumps(metadata)} | prefixed("ai.usage.", **usage)


def but(event, **usage):
    return event | {"usage": event["usage"] | usage}


SONNET, OPUS = "claude-sonnet-4-6", "claude-opus-4-8"  # Only the second has a fast mode.
GPT, GEMINI, ON_AWS = "gpt-5.4", "gemini-2.5-flash", "us.anthropic.claude-sonnet-4-6"
SPLIT = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
CLAUDE_BLOCK = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 600,
    "cache_creation_input_tokens": 300,
    "cache_creation": SPLIT,
    "output_tokens": 50,
}
CHAT_BLOCK = {"prompt_tokens": 1600, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}}
RESPONSES_BLOCK = {"input_tokens": 1600, "output_tokens": 50, "input_tokens_details": {"cached_tokens": 600}}
GEMINI_BLOCK = {
    "prompt_token_count": 1600,
    "cached_content_token_count": 600,
    "candidates_token_count": 20,
    "thoughts_token_count": 30,
}
CONVERSE_BLOCK = {"inputTokens": 1000, "cacheReadInputTokens": 600, "cacheWriteInputTokens": 300, "outputTokens": 50}

CLAUDE = {"provider": "anthropic", "model": SONNET, "usage": CLAUDE_BLOCK}
UNSPLIT = but(CLAUDE, cache_creation=None)
FAST = but(CLAUDE, speed="fast") | {"model": OPUS}
OPENAI = {"provider": "openai", "model": GPT, "usage": CHAT_BLOCK}
FLEX = OPENAI | {"service_tier": "flex"}
GOOGLE = {"provider": "google", "model": GEMINI, "usage": GEMINI_BLOCK}
CONVERSE = {"provider": "bedrock", "model": ON_AWS, "usage": CONVERSE_BLOCK}
FOR_AN_HOUR = {"cacheDetails": [{"ttl": "1h", "inputTokens": 300}]}
COMPACTION = {"type": "compaction", "input_tokens": 70, "cache_read_input_tokens": 5000, "output_tokens": 9}

READS = {"output_tokens": 50, "cache_read__input_tokens": 600}
WITH_WRITES = READS | {"cache_creation__input_tokens": 300}
SDK = gen_ai("anthropic", SONNET, input_tokens=1900, **READS, cache_write__input_tokens=300) | prefixed(
    "anthropic.usage.cache_creation.", **SPLIT
)
CLAUDE_CODE = {"model": SONNET, "input_tokens": 1000, "output_tokens": 50} | {
    "cache_read_tokens": 600,
    "cache_creation_tokens": 300,
}
PYDANTIC = gen_ai("anthropic", SONNET, input_tokens=1900, **WITH_WRITES) | prefixed(
    "gen_ai.usage.details.",
    cache_read_tokens=600,
    cache_write_tokens=300,
    cache_read_input_tokens=600,
    cache_creation_input_tokens=300,
)
OI_CLAUDE = {"prompt": 1900, "completion": 50, "prompt_details__cache_read": 600, "prompt_details__cache_write": 300}
OI_READS = {"prompt": 1600, "completion": 50, "total": 1650, "prompt_details__cache_read": 600}
OI = "openinference.instrumentation."
OTEL = "opentelemetry.instrumentation."
USUAL = {"cacheledger.service_tier": "standard", "cacheledger.region": "global", "cacheledger.web_searches": "0"}

TOOL_SPANS = {
    "Anthropic's SDK": ToolSpan(
        "com.anthropic.sdk.python",
        SDK | {"anthropic.response.service_tier": "batch", "anthropic.thinking.budget_tokens": 2000},
        but(CLAUDE, service_tier="batch"),
    ),
    "Anthropic's SDK, on a model with a fast mode": ToolSpan(
        "com.anthropic.sdk.python",
        SDK | {"gen_ai.request.model": OPUS, "anthropic.response.service_tier": "standard"},
        CLAUDE | {"model": OPUS},
    ),
    "Claude Code 2.1.114": ToolSpan(
        "com.anthropic.claude_code.tracing", CLAUDE_CODE, UNSPLIT, False, "claude_code.llm_request"
    ),
    "Claude Code 2.1.358": ToolSpan(
        "com.anthropic.claude_code.tracing",
        CLAUDE_CODE
        | gen_ai("anthropic", OPUS, input_tokens=1900, **READS, cache_write__input_tokens=300)
        | {"cache_ttl": "1h", "speed": "fast", "gen_ai.request.max_tokens": 32000},
        but(UNSPLIT, speed="fast") | {"model": OPUS, "cache_ttl": "1h"},
        name="claude_code.llm_request",
    ),
    "Pydantic AI 1": ToolSpan("pydantic-ai", PYDANTIC | {"gen_ai.usage.details.input_tokens": 1000}, UNSPLIT, False),
    "Pydantic AI 2": ToolSpan(
        "pydantic-ai",
        PYDANTIC
        | prefixed("gen_ai.usage.details.", ephemeral_1h_input_tokens=200, web_search_requests=2, thinking_tokens=30)
        | {"pydantic_ai.cache.established_tokens": 900},
        but(CLAUDE, server_tool_use={"web_search_requests": 2}),
    ),
    "Pydantic AI 2, compaction": ToolSpan(
        "pydantic-ai",
        PYDANTIC
        | prefixed("gen_ai.usage.", input_tokens=6970, output_tokens=59, cache_read__input_tokens=5600)
        | prefixed("gen_ai.usage.details.", cache_read_tokens=5600, ephemeral_1h_input_tokens=200, message_iterations=1)
        | prefixed("gen_ai.usage.details.compaction_", iterations=1, input_tokens=70, cache_read_input_tokens=5000)
        | {"gen_ai.usage.details.compaction_output_tokens": 9},
        but(CLAUDE, iterations=[COMPACTION]),
    ),
    "Pydantic AI, no tier": ToolSpan("pydantic-ai", gen_ai("openai", GPT, input_tokens=1600, **READS), OPENAI),
    "Pydantic AI, Gemini": ToolSpan(
        "pydantic-ai",
        gen_ai("google-gla", GEMINI, input_tokens=1600, **READS)
        | prefixed("gen_ai.usage.details.", cached_content_tokens=600, thoughts_tokens=30, text_prompt_tokens=1600),
        GOOGLE,
    ),
    "Strands": ToolSpan(
        "strands.telemetry.tracer",
        gen_ai("strands-agents", ON_AWS, input_tokens=1900, prompt_tokens=1900, total_tokens=1950, **WITH_WRITES)
        | {"gen_ai.usage.cache_write_input_tokens": 300, "gen_ai.server.time_to_first_token": 120},
        CONVERSE,
        False,
    ),
    "Strands, with the cache beside the input": ToolSpan(
        "strands.telemetry.tracer",
        gen_ai("strands-agents", ON_AWS, input_tokens=1000, output_tokens=50, total_tokens=1950)
        | prefixed("gen_ai.usage.", cache_read_input_tokens=600, cache_write_input_tokens=300)
        | {"cacheledger.cache_ttl": "1h"},
        but(CONVERSE, **FOR_AN_HOUR),
    ),
    "Vercel 5, Anthropic": ToolSpan(
        "ai",
        vercel(
            "ai.generateText.doGenerate",
            "anthropic.messages",
            SONNET,
            {"anthropic": {"usage": CLAUDE_BLOCK}},
            promptTokens=1000,
            completionTokens=50,
        ),
        CLAUDE,
    ),
    "Vercel 5, Bedrock": ToolSpan(
        "ai",
        vercel(
            "ai.streamText.doStream",
            "amazon-bedrock",
            ON_AWS,
            {"bedrock": {"usage": {"cacheWriteInputTokens": 300}}},
            inputTokens=1000,
            outputTokens=50,
            totalTokens=1050,
            cachedInputTokens=600,
        ),
        CONVERSE,
        False,
    ),
    "Vercel 5, no cache reads": ToolSpan(
        "ai",
        vercel("ai.generateText.doGenerate", "openai.chat", GPT, {}, promptTokens=1600, completionTokens=50),
        but(OPENAI, prompt_tokens_details=None),
        False,
    ),
    "Vercel 6, Bedrock": ToolSpan(
        "ai",
        vercel(
            "ai.streamText.doStream",
            "amazon-bedrock",
            ON_AWS,
            {"bedrock": {"usage": {"cacheWriteInputTokens": 300} | FOR_AN_HOUR}},
            inputTokens=1900,
            outputTokens=50,
            inputTokenDetails__noCacheTokens=1000,
            inputTokenDetails__cacheReadTokens=600,
            inputTokenDetails__cacheWriteTokens=300,
        ),
        but(CONVERSE, **FOR_AN_HOUR),
    ),
    "Vercel 7, a stream from Anthropic": ToolSpan(
        "gen_ai",
        gen_ai("anthropic", OPUS, input_tokens=1900, **WITH_WRITES)
        | {
            "ai.response.providerMetadata": json.dumps({"anthropic": {"usage": FAST["usage"] | {"input_tokens": None}}})
        },
        FAST,
    ),
    "Vercel 7, OpenAI": ToolSpan(
        "gen_ai",
        gen_ai("openai", GPT, input_tokens=1600, **READS)
        | {"ai.response.providerMetadata": json.dumps({"openai": {"serviceTier": "flex"}})},
        FLEX,
    ),
    "OpenInference, OpenAI": ToolSpan(
        OI + "openai",
        open_inference(
            "openai", GPT, {"id": "chatcmpl-1", "model": GPT, "service_tier": "flex", "usage": CHAT_BLOCK}, **OI_READS
        ),
        FLEX,
    ),
    "OpenInference, OpenAI Agents": ToolSpan(
        OI + "openai_agents",
        open_inference(
            "openai",
            GPT,
            {"id": "resp_1", "model": GPT, "output": MARKER, "service_tier": "flex", "usage": RESPONSES_BLOCK},
            **OI_READS,
        ),
        FLEX,
    ),
    "OpenInference, Anthropic": ToolSpan(
        OI + "anthropic",
        open_inference("anthropic", OPUS, {"id": "msg_1", "model": OPUS, "usage": FAST["usage"]}, **OI_CLAUDE),
        FAST,
    ),
    "OpenInference, LangChain": ToolSpan(
        OI + "langchain",
        open_inference(
            "openai",
            GPT,
            langchain_result(response_metadata={"id": "chatcmpl-2", "token_usage": CHAT_BLOCK, "service_tier": "flex"}),
            **OI_READS,
        ),
        FLEX,
    ),
    "OpenInference, a stream in LangChain": ToolSpan(
        OI + "langchain",
        open_inference(
            "anthropic",
            SONNET,
            langchain_result(
                usage_metadata={
                    "input_tokens": 1900,
                    "output_tokens": 50,
                    "input_token_details": {"cache_read": 600, "cache_creation": 0} | SPLIT,
                }
            ),
            **OI_CLAUDE,
        ),
        CLAUDE,
    ),
    "OpenInference, google-genai": ToolSpan(
        OI + "google_genai",
        open_inference(
            "google",
            GEMINI,
            {"candidates": [MARKER], "response_id": "r1", "usage_metadata": GEMINI_BLOCK | {"service_tier": "flex"}},
            **OI_READS,
        ),
        but(GOOGLE, service_tier="flex"),
    ),
    "OpenInference, Bedrock": ToolSpan(
        OI + "bedrock", open_inference("aws", ON_AWS, {"content": MARKER}, **OI_CLAUDE, total=1950), CONVERSE, False
    ),
    "OpenLLMetry, google-genai": ToolSpan(
        OTEL + "google_generativeai",
        gen_ai("gcp.gen_ai", GEMINI, input_tokens=1600, total_tokens=1650, **READS | {"output_tokens": 20}),
        GOOGLE,
    ),
    "OpenLLMetry, boto3": ToolSpan(
        OTEL + "bedrock",
        gen_ai("aws.bedrock", ON_AWS, input_tokens=1000, total_tokens=1050, **WITH_WRITES),
        CONVERSE,
        False,
    ),
    "OpenLLMetry, boto3, with the model's prefix cut off": ToolSpan(
        OTEL + "bedrock",
        gen_ai("aws.bedrock", SONNET, input_tokens=1000, **READS),
        but(CONVERSE, cacheWriteInputTokens=0) | {"model": SONNET, "region": "global"},
        False,
    ),
    "OpenTelemetry, google-genai": ToolSpan(
        OTEL + "google_genai",
        gen_ai("gcp.gemini", GEMINI, input_tokens=1600, **READS, reasoning__output_tokens=30, text__input_tokens=1600)
        | {"gcp.gen_ai.operation.config.max_output_tokens": 900},
        GOOGLE,
    ),
    "OpenTelemetry, Converse": ToolSpan(
        OTEL + "botocore.bedrock-runtime",
        gen_ai("aws.bedrock", ON_AWS, input_tokens=1000, **WITH_WRITES) | {"rpc.method": "Converse"},
        CONVERSE,
        False,
    ),
    "OpenTelemetry, InvokeModel": ToolSpan(
        OTEL + "botocore.bedrock-runtime",
        gen_ai("aws.bedrock", ON_AWS, input_tokens=1000, output_tokens=50) | {"rpc.method": "InvokeModel"},
        CONVERSE | {"usage": {"inputTokens": 1000, "outputTokens": 50}},
        False,
    ),
}
# What each leaves out that could change the price, until the app states it.
WITHHELD = {
    "Anthropic's SDK": "region tool_fees",
    "Anthropic's SDK, on a model with a fast mode": "fast_mode region tool_fees",
    "Claude Code 2.1.114": "region service_tier tool_fees",
    "Claude Code 2.1.358": "region tool_fees",
    "Pydantic AI 1": "region service_tier tool_fees",
    "Pydantic AI 2": "region service_tier",
    "Pydantic AI 2, compaction": "region service_tier tool_fees",
    "Pydantic AI, no tier": "region service_tier tool_fees",
    "Pydantic AI, Gemini": "service_tier tool_fees",
    "Vercel 5, no cache reads": "counts region service_tier tool_fees",
    "Vercel 7, OpenAI": "region",
    "OpenInference, OpenAI": "region",
    "OpenInference, OpenAI Agents": "region",
    "OpenInference, LangChain": "region",
    "OpenInference, a stream in LangChain": "region service_tier",
    "OpenLLMetry, google-genai": "service_tier tool_fees",
    "OpenLLMetry, boto3, with the model's prefix cut off": "counts",
    "OpenTelemetry, google-genai": "service_tier tool_fees",
    "OpenTelemetry, InvokeModel": "counts",
}
