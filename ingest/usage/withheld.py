"""Decides which of the facts that a tool withheld could change a request's price, and says how to supply them."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ingest.formats.names import HAS_FAST_MODE
from ingest.formats.withheld import COUNTS, FAST_MODE, REGION, SERVICE_TIER, TOOL_FEES
from ingest.prices import catalogue
from ingest.prices.names import model_family
from ingest.prices.overlay import OVERLAY
from ingest.prices.rates import Product

GPT, GEMINI = r"gpt-(?!oss)|o\d", r"gemini-(?!embedding)"
# For each provider, how the names of the models begin that it sells with the option.
SOLD_WITH = {
    # Anthropic stopped selling Priority Tier, and has not offered it for any model since Fable 5.
    SERVICE_TIER: {"anthropic": r"claude-(3|[a-z]+-4|fable-5$)", "bedrock": r"(?!claude|titan|.*embed)"}
    | {"openai": GPT, "azure": GPT, "google": GEMINI, "vertex": GEMINI},
    FAST_MODE: {"anthropic": HAS_FAST_MODE.pattern},
    TOOL_FEES: {"anthropic": "claude", "openai": GPT, "azure": f"{GPT}|claude"}
    | {"google": GEMINI, "vertex": f"{GEMINI}|claude", "xai": "grok"},
}
# On Anthropic and OpenAI, a label such as us-east-1 only says where the app runs.
PROCESSING_REGION = re.compile(r"[a-z]{2}|global", re.IGNORECASE)


class Explanation(NamedTuple):
    title: str
    unreported: str
    fix: str


AS_A_LABEL = (
    "In OpenTelemetry that is the attribute cacheledger.{0}, in LiteLLM the tag {0}:VALUE, and in an import "
    "--{1}. For past requests, set {0} with a correction."
)
STATE_THE_TIER = "State service_tier, even if it is standard. " + AS_A_LABEL.format("service_tier", "service-tier")
EXPLANATIONS = {
    "counts": Explanation(
        "Incomplete counts",
        "all of the token counts, or the model's whole name",
        "Trace the provider's own SDK, or send its usage block with the client.",
    ),
    "service_tier": Explanation("Unknown service tier", "which service tier was billed", STATE_THE_TIER),
    "fast_mode": Explanation("Unknown speed", "whether fast mode was used", STATE_THE_TIER),
    "region": Explanation(
        "Unknown region",
        "whether the request was processed in a region that costs more",
        "State region, as global or as the region that you pay for, such as us. "
        + AS_A_LABEL.format("region", "region"),
    ),
    "tool_fees": Explanation(
        "Unknown tool fees",
        "how often a web search or another paid tool ran",
        "If the app uses none, set the attribute cacheledger.web_searches to 0 in OpenTelemetry, or add "
        "\"incomplete\": [] to a framework's usage block. Otherwise send the provider's response with the client.",
    ),
}


@lru_cache(maxsize=4096)
def left_open(withheld: int, product: Product) -> int:
    """The withheld facts that the model is sold with, and that the request's labels do not settle."""
    return withheld & _priced_facts(product) & ~_settled_by(product)


def region_weight(product: Product) -> int:
    """0 if the region label decides nothing, 1 for `global`, which apps state by default, and 2 for a real region."""
    if not _priced_facts(product) & _settled_by(product) & REGION:
        return 0
    return 1 if product.region.lower() == "global" else 2


def _settled_by(product: Product) -> int:
    states_region = product.region if product.provider == "vertex" else PROCESSING_REGION.fullmatch(product.region)
    return (SERVICE_TIER | FAST_MODE if product.service_tier else 0) | (REGION if states_region else 0)


@lru_cache(maxsize=4096)
def _priced_facts(product: Product) -> int:
    provider, family = product.provider, model_family(product.model)
    # A name without a list price, such as a deployment's, may be an alias for any of the provider's models.
    may_be_any = catalogue.bundled().find_listing(provider, product.model) is None
    sold = {fact: models[provider] for fact, models in SOLD_WITH.items() if provider in models}
    facts = sum(fact for fact, models in sold.items() if may_be_any or re.match(models, family))
    return COUNTS | facts | (REGION if _has_regional_prices(provider, product.model, may_be_any) else 0)


def _has_regional_prices(provider: str, model: str, may_be_any: bool) -> bool:
    """Bedrock's model names give the region, and no tool can see whether a deployment on Azure is in a data zone."""
    regional, worldwide = Product(provider, model, "us"), Product(provider, model, "global")
    rules = [rule for rule in OVERLAY.rule if rule.times != 1 and provider not in ("azure", "bedrock")]
    if may_be_any:
        rules = [replace(rule, models=".*") for rule in rules]
    return any(rule.covers(regional) and not rule.covers(worldwide) for rule in rules)
