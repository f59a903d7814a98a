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
SELF_HOSTED = "self-hosted:"
# Each also covers its subdomains.
HOSTS = {
    "anthropic": r"anthropic\.com",
    "openai": r"openai\.com|chatgpt\.com",
    "azure": r"(openai|cognitiveservices|ai|api\.cognitive)\.(azure|microsoft)\.(com|us|cn)",
    "bedrock": r"bedrock[\w.-]*\.(amazonaws\.com|api\.aws)",
    "google": r"generativelanguage\.googleapis\.com",
    "vertex": r"([\w-]+-)?aiplatform(\.[\w.-]+)?\.googleapis\.com",
    "deepseek": r"deepseek\.com",
    "alibaba": r"(dashscope[\w-]*|maas)\.aliyuncs\.com",
    "moonshot": r"moonshot\.(ai|cn)|kimi\.(ai|com)",
    "zhipu": r"z\.ai|bigmodel\.cn",
    "xai": r"x\.ai",
    "mistral": r"mistral\.ai",
    "cohere": r"cohere\.(ai|com)",
    "minimax": r"minimaxi?\.(io|com|chat)",
    "openrouter": r"openrouter\.ai",
    "groq": r"groq\.com",
    "cerebras": r"cerebras\.ai",
    "fireworks": r"fireworks\.ai",
    "together": r"together\.(ai|xyz)",
    "deepinfra": r"deepinfra\.com",
    "perplexity": r"perplexity\.ai",
    "novita": r"novita\.ai",
}
TIER_SPELLINGS = {
    "standard": ["default", "on_demand"],
    "priority": ["on_demand_priority", "priority_on_demand"],
    "flex": ["on_demand_flex", "flex_tier", "flex_discount"],
    "offpeak": ["on_demand_offpeak"],
    "provisioned": ["provisioned_throughput"],
    "": ["auto", "unspecified", "traffic_type_unspecified"],
}
# Fast mode is sold only by Anthropic itself, whose model names have no prefix.
HAS_FAST_MODE = re.compile(r"claude-(opus-(4-[89]|[5-9])|(fable|mythos)-(5-[2-9]|[6-9]))")
TTL_SPELLINGS = {
    "5m": ["5min", "300", "300s"],
    "30m": ["30min", "1800", "1800s"],
    "1h": ["1hr", "60m", "60min", "3600", "3600s"],
    "12h": ["12hr", "720m", "43200", "43200s"],
    "in_memory": [],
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


def host_name(host_or_url: str) -> str:
    found = re.match(r"(?:\w+://)?(?:[^/@]*@)?(\[[^\]]*\]|[^:/?#]*)", host_or_url.strip().lower()[:200])
    return found[1].rstrip(".") if found else ""


@lru_cache(maxsize=1024)
def provider_of_host(host: str) -> str:
    """The provider behind a host name or URL. Any other server is "self-hosted:" and its name; no host gives "".

    Intake gives a call on such a server back to the model's maker if nobody else can host that model.
    """
    name = host_name(host)
    matches = (provider for provider, hosts in HOSTS.items() if re.fullmatch(rf"(.*\.)?({hosts})", name))
    return name and next(matches, SELF_HOSTED + name)


@lru_cache(maxsize=1024)
def tier_name(spelling: str) -> str:
    return _canonical(spelling, TIERS)


@lru_cache(maxsize=1024)
def ttl_name(spelling: str) -> str:
    return _canonical(spelling, TTLS)


def cohort_name(spelling: str) -> str:
    return "control" if spelling.strip().lower() == "control" else spelling


@lru_cache(maxsize=1024)
def billed_tier(labelled: str, answered: str) -> str:
    """The tier served may not be the one asked for, but not all responses show a batch or reserved capacity."""
    label = tier_name(labelled)
    return label if label in ("batch", "provisioned") else tier_name(answered) or label
