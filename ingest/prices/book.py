"""The price of any product at any time: a contract price, else the discounted list price."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import TypeVar

from ingest.prices.catalogue import Catalogue, bundled
from ingest.prices.contracts import contract_rates, contracts_for
from ingest.prices.in_force import prices_in_force
from ingest.prices.list_prices import ListPrice, list_price
from ingest.prices.models import Alias, ContractPrice, Discount, Term
from ingest.prices.names import model_family
from ingest.prices.rate_builder import RateBuilder, default_write
from ingest.prices.rates import ALL_METERS, NO_TOKEN_LIMIT, PEAK_HOURS, Product, RatePeriod, Rates

Edge = TypeVar("Edge")
Value = TypeVar("Value")


@dataclass
class Pricing:
    """Everything that bears on the price of one product."""

    catalogue: Catalogue
    product: Product
    listed: ListPrice | None
    contracts: list[ContractPrice]
    discounts: list[Discount]  # Latest first.

    def rates(self, when: datetime, tokens: int) -> RateBuilder | None:
        builder = self.listed.rates(when, tokens) if self.listed else None
        if builder and (discount := next((each for each in self.discounts if each.holds(when)), None)):
            builder.scale(1 - discount.percent / 100, ALL_METERS)
            builder.source = "discount"
            builder.notes.append(discount.description)
        if contracts := [each for each in self.contracts if each.holds(when) and tokens >= each.min_tokens]:
            is_peak = builder and PEAK_HOURS in builder.notes
            builder = contract_rates(self.catalogue, contracts, self.product, when, tokens, otherwise=builder)
            builder.notes += [PEAK_HOURS] if is_peak else []
        return builder if builder and builder.prices else None

    def changes(self, starts: datetime, ends: datetime) -> set[datetime]:
        instants = {edge for term in (*self.contracts, *self.discounts) for edge in (term.starts, term.ends)}
        return instants.union(self.listed.changes(starts, ends) if self.listed else ())

    def sizes(self) -> set[int]:
        """The smallest prompt of each band."""
        listed = self.listed.thresholds if self.listed else ()
        return {contract.min_tokens for contract in self.contracts} | {threshold + 1 for threshold in listed}


class PriceBook:
    def __init__(self, terms: Iterable[Term], catalogue: Catalogue | None = None) -> None:
        self.terms, self.catalogue = list(terms), catalogue or bundled()
        self._contracts: dict[tuple[str, str], list[ContractPrice]] = defaultdict(list)
        self._discounts: dict[str, list[Discount]] = defaultdict(list)
        self._aliases: dict[tuple[str, str], list[Alias]] = defaultdict(list)
        self._pricings: dict[tuple[Product, str], Pricing] = {}
        self._days: dict[tuple[Product, date], list[RatePeriod]] = {}
        for term in sorted(self.terms, key=lambda term: (term.starts, term.entered), reverse=True):
            if isinstance(term, ContractPrice):
                self._contracts[term.provider, model_family(term.model)].append(term)
            elif isinstance(term, Discount):
                self._discounts[term.provider].append(term)
            elif isinstance(term, Alias):
                self._aliases[term.provider, term.name.lower()].append(term)

    @classmethod
    def load(cls) -> "PriceBook":
        in_force = prices_in_force()
        return cls(in_force.terms, in_force.catalogue)

    def model_for(self, provider: str, model: str, when: datetime) -> str:
        """The model that a name stood for at the time: itself, unless it is an alias."""
        aliases = self._aliases.get((provider, model.lower()), ())
        return next((alias.model for alias in aliases if alias.holds(when)), model)

    def rates_at(self, product: Product, when: datetime, prompt_tokens: int) -> Rates | None:
        """The rates for one request. A product's rates are worked out once for each day that is asked about."""
        day = when.astimezone(UTC).date()
        if (product, day) not in self._days:
            starts = datetime.combine(day, time.min, UTC)
            self._days[product, day] = self.rate_periods(product, starts, starts + timedelta(days=1))
        for starts, ends, min_tokens, max_tokens, rates in self._days[product, day]:
            if starts <= when < ends and min_tokens <= prompt_tokens < max_tokens:
                return rates
        return None

    def work_out_rates(self, product: Product, when: datetime, prompt_tokens: int) -> Rates | None:
        model = self.model_for(product.provider, product.model, when)
        builder = self._pricing(product, model).rates(when, prompt_tokens)
        if builder and model != product.model:
            builder.notes.append(f"called {product.model}")
            # Intake chose the lifetime of unlabelled writes from the alias, not from the model behind it.
            stored, meant = default_write(product.model), default_write(model)
            if meant in builder.prices and meant not in builder.assumed:
                builder.prices[stored] = builder.prices[meant]
                builder.assumed.discard(stored)
        return builder.rates() if builder else None

    def rate_periods(self, product: Product, starts: datetime, ends: datetime) -> list[RatePeriod]:
        """The range cut wherever the rates change with time or prompt size. Unpriced parts are absent."""
        aliases = self._aliases.get((product.provider, product.model.lower()), ())
        instants = {starts, ends} | {edge for alias in aliases for edge in (alias.starts, alias.ends)}
        sizes = {0, NO_TOKEN_LIMIT}
        for model in {product.model, *(alias.model for alias in aliases)}:
            pricing = self._pricing(product, model)
            instants |= pricing.changes(starts, ends)
            sizes |= pricing.sizes()

        cuts = sorted(instant for instant in instants if starts <= instant <= ends)
        periods = []
        for (opens, closes), bands in _runs(cuts, lambda when: self._bands(product, when, sorted(sizes))):
            periods += [RatePeriod(opens, closes, *band, rates) for band, rates in bands if rates]
        return periods

    def _bands(self, product: Product, when: datetime, sizes: list[int]) -> list[tuple[tuple[int, int], Rates | None]]:
        return _runs(sizes, lambda tokens: self.work_out_rates(product, when, tokens))

    def _pricing(self, called: Product, model: str) -> Pricing:
        """A contract that names an alias itself comes before those of the model behind it."""
        if (called, model) not in self._pricings:
            tier = "" if called.service_tier == "standard" else called.service_tier
            product = Product(called.provider, model, called.region.lower(), tier)
            contracts = [
                contract
                for name in dict.fromkeys([called.model, model])
                for contract in contracts_for(
                    self.catalogue,
                    product._replace(model=name),
                    self._contracts.get((product.provider, model_family(name)), ()),
                )
            ]
            discounts = self._discounts[product.provider]
            self._pricings[called, model] = Pricing(
                self.catalogue, product, list_price(self.catalogue, product), contracts, discounts
            )
        return self._pricings[called, model]


def _runs(edges: list[Edge], value_from: Callable[[Edge], Value]) -> list[tuple[tuple[Edge, Edge], Value]]:
    """The value between each pair of edges, with equal neighbours joined."""
    runs: list[tuple[tuple[Edge, Edge], Value]] = []
    for low, high in pairwise(edges):
        value = value_from(low)
        if runs and runs[-1][1] == value:
            low = runs.pop()[0][0]
        runs.append(((low, high), value))
    return runs
