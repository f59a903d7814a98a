"""One spelling for each provider, service tier and cache lifetime."""

import re
from functools import lru_cache

PROVIDER_SPELLINGS = {
    "anthropic": ["claude"],
    "openai": ["open_ai"],
    "azure": ["azure_openai", "azureopenai", "azure_ai", "azure_ai_openai", "az_ai_openai", "azure_ai_inference"],
    "bedrock": ["aws", "aws_bedrock", "amazon", "amazon_bedrock", "bedrock_converse"],
    "google": ["gemini", "gcp_gemini", "gcp_gen_ai", "google_ai", "google_gla", "google_genai", "google_generative_ai"],
    "vertex": ["vertex_ai", "vertexai", "vertex_ai_beta", "gcp_vertex_ai", "google_vertex", "google_vertex_ai"],
    "deepseek": ["deep_seek"],
    "alibaba": ["qwen", "dashscope", "aliyun", "bailian", "alibaba_cloud"],
    "moonshot": ["kimi", "moonshotai", "moonshot_ai"],
    "zhipu": ["zhipuai", "zhipu_ai", "zai", "z_ai", "bigmodel"],
    "xai": ["x_ai", "grok"],
    "mistral": ["mistralai", "mistral_ai"],
    "openrouter": ["open_router"],
}
TIER_SPELLINGS = {
    "standard": ["default", "on_demand"],
    "priority": ["on_demand_priority", "priority_on_demand"],
    "flex": ["on_demand_flex", "flex_tier", "flex_discount"],
    "offpeak": ["on_demand_offpeak"],
    "provisioned": ["provisioned_throughput"],
    "": ["auto", "unspecified", "traffic_type_unspecified"],
}
TTL_SPELLINGS = {
    "5m": ["5min", "300", "300s"],
    "30m": ["30min", "1800", "1800s"],
    "1h": ["1hr", "60m", "60min", "3600", "3600s"],
    "12h": ["12hr", "720m", "43200", "43200s"],
}


def _by_spelling(spellings: dict[str, list[str]]) -> dict[str, str]:
    return {spelling: name for name, others in spellings.items() for spelling in (name, *others)}


PROVIDERS, TIERS, TTLS = map(_by_spelling, (PROVIDER_SPELLINGS, TIER_SPELLINGS, TTL_SPELLINGS))


def _canonical(spelling: str, known: dict[str, str]) -> str:
    name = spelling.strip().lower()
    return known.get(re.sub(r"[-. ]", "_", name), name)


@lru_cache(maxsize=1024)
def provider_name(spelling: str) -> str:
    """A name that is not known here is a provider of its own."""
    return _canonical(spelling, PROVIDERS)


@lru_cache(maxsize=1024)
def tier_name(spelling: str) -> str:
    return _canonical(spelling, TIERS)


@lru_cache(maxsize=1024)
def ttl_name(spelling: str) -> str:
    return _canonical(spelling, TTLS)


@lru_cache(maxsize=1024)
def billed_tier(labelled: str, answered: str) -> str:
    """The tier served may not be the one asked for, but not all responses show a batch or reserved capacity."""
    label = tier_name(labelled)
    return label if label in ("batch", "provisioned") else tier_name(answered) or label
