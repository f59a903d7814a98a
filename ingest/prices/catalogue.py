"""The list prices of genai-prices. The library is imported only on first use, since it takes 0.3 s to load."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property, lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from ingest.prices.catalogue_file import Host
from ingest.prices.names import bedrock_region, model_family, parse_model, unversioned
from ingest.prices.overlay import OVERLAY
from ingest.prices.rate_builder import default_write

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

BUNDLED_ON = date(2026, 12, 21)  # Of genai-prices 0.4.2: the release day of the newest model in it.
TRUSTED_FOR = timedelta(days=60)

PROVIDER_IDS = {
    "azure": ("azure_foundry", "azure"),
    "bedrock": ("aws",),
    "vertex": ("google",),
    "xai": ("x-ai",),
    "moonshot": ("moonshotai",),
    "zhipu": ("zai", "zhipuai"),
}
METER_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
    "web_searches": "web_searches_kcount",
}
OPTIONAL_METER_KEYS = {
    "audio_input": "input_audio_mtok",
    "image_input": "input_image_mtok",
    "audio_cache_read": "cache_audio_read_mtok",
    "image_cache_read": "cache_image_read_mtok",
    "audio_output": "output_audio_mtok",
    "image_output": "output_image_mtok",
    "request_fee": "requests_kcount",
}


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def trusted_until(listed_on: date) -> datetime:
    """From then on, the prices of that day may well have changed, so they are only assumed."""
    return midnight(listed_on + TRUSTED_FOR + timedelta(days=1))


@dataclass(frozen=True, eq=False)
class Listing:
    """One model's list prices in US dollars, with their history."""

    model: "ModelInfo"
    listed_on: date
    doubt: str = ""  # Why this may not be the price of the model that was asked for.
    is_borrowed: bool = False  # The catalogue has no price for this host, so this is the price of the model's maker.

    @property
    def name(self) -> str:
        return self.model.id

    @property
    def terms(self) -> tuple[object, ...]:
        """All that decides which requests it prices, and how."""
        return self.model.match, self.model.prices, self.model.price_variants or None

    def prices(self, when: datetime, tokens: int, tier: str = "") -> dict[str, Decimal]:
        """A tier that is not listed for this time gives standard prices; ask `tier_listed_from` first."""
        listed = self.model.get_prices(when, self._context(tier))
        keys = METER_KEYS | {default_write(self.name): "cache_write_mtok"}
        if self.name.endswith(":free"):
            return dict.fromkeys(keys, Decimal(0))
        return {
            meter: _at_size(price, tokens)
            for meter, key in (keys | OPTIONAL_METER_KEYS).items()
            if (price := vars(listed).get(key)) is not None
        }

    def tier_listed_from(self, tier: str) -> datetime | None:
        starts = [
            getattr(variant.constraint, "start_date", date.min)
            for variant in self.model.price_variants or ()
            if tier in variant.when.values()
        ]
        return midnight(min(starts)) if starts else None

    @cached_property
    def dates(self) -> set[datetime]:
        constraints = (constraint for constraint, _ in self._entries())
        return {midnight(each.start_date) for each in constraints if hasattr(each, "start_date")}

    @cached_property
    def times_of_day(self) -> set[time]:
        windows = (constraint for constraint, _ in self._entries() if hasattr(constraint, "start_time"))
        return {edge for window in windows for edge in (window.start_time, window.end_time)}

    @cached_property
    def thresholds(self) -> set[int]:
        """Prompt sizes above which some price differs."""
        prices = (price for _, listed in self._entries() for price in vars(listed).values())
        return {tier.start for price in prices for tier in getattr(price, "tiers", ())}

    def _context(self, tier: str) -> dict[str, str] | None:
        return next((each.when for each in self.model.price_variants or () if tier in each.when.values()), None)

    def _entries(self) -> Iterator[tuple[Any, "ModelPrice"]]:
        if isinstance(self.model.prices, list):
            yield from ((each.constraint, each.prices) for each in self.model.prices)
        else:
            yield None, self.model.prices
        yield from ((each.constraint, each.prices) for each in self.model.price_variants or ())


def _at_size(price: Any, tokens: int) -> Decimal:
    if isinstance(price, Decimal):
        return price
    return next((tier.price for tier in reversed(price.tiers) if tokens > tier.start), price.base)


def _spellings(clause: Any) -> Iterator[str]:
    """The names that the catalogue spells out for a model. It also matches many that only contain one of them."""
    for kind, value in vars(clause).items():
        if isinstance(value, list):
            yield from chain.from_iterable(map(_spellings, value))
        elif kind != "regex":
            yield value


class Catalogue:
    """Every provider's list prices, as they were known on one day."""

    def __init__(self, providers: dict[str, "Provider"], listed_on: date, dates: dict[int, date] | None = None) -> None:
        self.providers, self.listed_on = providers, listed_on
        self._dates = dates or {}  # When each model was last listed, by its `id()`.
        self.find_listing = lru_cache(maxsize=8192)(self._find_listing)
        self.listed_names = cache(self._listed_names)
        self._by_family = cache(self._families)

    def updated(self, hosts: list[Host], listed_on: date) -> "Catalogue":
        """With newer prices. A model that they leave out keeps its price and its date."""
        from genai_prices.types import Provider

        providers = dict(self.providers)
        dates = {id(model): self.listed_on for provider in providers.values() for model in provider.models}
        for host in hosts:
            earlier = providers.get(host.id) or Provider(host.id, host.id, "")
            others, models = {model.id: model for model in earlier.models}, []
            for given in host.models:
                model, old = given.info(), others.pop(given.id, None)
                if old and old.prices == model.prices:  # Version 2 of the file may lack the service tiers.
                    model.price_variants = model.price_variants or old.price_variants
                dates[id(model)] = min(given.last_listed_on or listed_on, listed_on)
                models.append(model)
            makers = host.fallback_model_providers or earlier.fallback_model_providers
            providers[host.id] = replace(earlier, models=[*models, *others.values()], fallback_model_providers=makers)
        return Catalogue(providers, listed_on, dates)

    def changes_since(self, other: "Catalogue") -> list[tuple[str, Listing | None, Listing | None]]:
        """The provider and the old and new listing of each model that the two price or name differently."""
        old, new = (
            {
                (host.id, model.id): Listing(model, each.listed_on)
                for host in each.providers.values()
                for model in host.models
            }
            for each in (other, self)
        )
        pairs = ((key[0], old.get(key), new.get(key)) for key in sorted(old | new))
        return [(host, was, now) for host, was, now in pairs if not (was and now and was.terms == now.terms)]

    def _find_listing(self, provider: str, model: str, region: str = "") -> Listing | None:
        name = parse_model(model)
        # GovCloud is priced as a multiple of the global price.
        global_routing = name.routing in ("global", "us-gov") or bedrock_region(model, region).startswith("us-gov")
        global_routing |= not name.routing and region == "global"
        for provider_id in PROVIDER_IDS.get(provider, (provider,)):
            if not (found := self._find(provider_id, model, global_routing)):
                continue
            listing = partial(Listing, found, self._dates.get(id(found), self.listed_on))
            if unversioned(model) not in map(unversioned, [found.id, *_spellings(found.match)]):
                return listing("this name is not listed, so the price of a model with a similar name is assumed")
            if provider_id == "zhipuai":
                return listing("converted from yuan by the catalogue, at its cheapest band")
            is_aws = provider_id == "aws"
            if is_aws and not (name.routing or global_routing) and (name.family, True) in self._by_family("aws"):
                return listing("the name does not say how it was routed, so the regional price is assumed")
            if is_aws and name.routing == ("regional" if found.id.startswith("global.") else "global"):
                return listing("no price is listed for this routing, so that of another is assumed")
            return listing(is_borrowed=all(found is not own for own in self.providers[provider_id].models))
        return None

    def _listed_names(self, provider: str = "") -> frozenset[str]:
        """Every name spelt out for the models that a provider hosts or resells. Without a provider, for all models."""
        providers = self.providers
        own = [providers[each] for each in PROVIDER_IDS.get(provider, (provider,)) if each in providers]
        makers = [providers[each] for host in own for each in host.fallback_model_providers or () if each in providers]
        models = (model for host in ([*own, *makers] if provider else providers.values()) for model in host.models)
        names = (name for model in models for name in (model.id, *_spellings(model.match)))
        return frozenset(name for name in names if name[-1].isalnum())  # The others are only the start of a name.

    def _find(self, provider_id: str, model: str, global_routing: bool) -> "ModelInfo | None":
        providers, name = self.providers, parse_model(model)
        if provider_id not in providers:
            return None
        families = self._by_family(provider_id)
        if provider_id == "aws":
            # The catalogue spells out only some geographies of each model, so its own matching comes second.
            found = families.get((name.family, global_routing)) or families.get((name.family, not global_routing))
            if found:
                return found
        spellings = model.strip(), f"{name.plain}-{name.snapshot}".rstrip("-"), name.plain, name.family
        for spelling in dict.fromkeys(spellings):
            if found := providers[provider_id].find_model(spelling, all_providers=list(providers.values())):
                return found
        return families.get((name.family, False))

    def _families(self, provider_id: str) -> dict[tuple[str, bool], "ModelInfo"]:
        """Models by family, and by whether theirs is Bedrock's global price."""
        models = sorted(self.providers[provider_id].models, key=lambda model: not parse_model(model.id).snapshot)
        return {(model_family(model.id), model.id.startswith("global.")): model for model in models}


@cache
def bundled() -> Catalogue:
    from genai_prices.data import providers
    from genai_prices.types import ClauseRegex, ModelInfo, ModelPrice, Provider, Tier, TieredPrices

    def model(name: str, listed: dict[str, Any]) -> ModelInfo:
        bands = [int(size) for size in listed.get("above_tokens", [])]
        prices = {
            key: TieredPrices(by_band[0], [Tier(*tier) for tier in zip(bands, by_band[1:], strict=True)])
            for key, by_band in listed.items()
            if key != "above_tokens"
        }
        return ModelInfo(name, ClauseRegex(f"^{re.escape(name)}(-latest)?$"), prices=ModelPrice(**prices))

    added = [
        Provider(provider, provider, "", models=[model(*entry) for entry in models.items()])
        for provider, models in OVERLAY.models.items()
    ]
    return Catalogue({provider.id: provider for provider in [*added, *providers]}, BUNDLED_ON)
