"""Settles the provider of a call that may go by several, from the prices that users entered and the calls stored."""

from collections.abc import Sequence
from functools import cached_property

from ingest.db import compose, fetch
from ingest.formats.providers import seller_name
from ingest.prices.in_force import prices_in_force
from ingest.prices.models import Alias, ContractPrice, Discount
from ingest.prices.names import model_family
from ingest.usage.rows import PROVIDER, EventRow


class ProviderChooser:
    """Keeps a call with the provider that its sender named, if someone has entered a price for it there."""

    def choose(self, possible: tuple[str, ...], model: str) -> str:
        seller = possible[0]
        for name in possible[1:]:
            if (name, model_family(model)) in self._priced:
                return name
            if (name, "") in self._priced and seller_name(name) == seller:
                return name
        return seller

    @cached_property
    def _priced(self) -> set[tuple[str, str]]:
        """Each provider and model that has a contract price or an alias. A discount covers no model in particular."""
        priced = set()
        for term in prices_in_force().terms:
            if isinstance(term, ContractPrice):
                priced.add((term.provider, model_family(term.model)))
            elif isinstance(term, Alias):
                priced.add((term.provider, model_family(term.name)))
            elif isinstance(term, Discount):
                priced.add((term.provider, ""))
        return priced


def follow_stored_providers(calls: Sequence[EventRow]) -> None:
    """A call that is already stored under another of its possible providers takes that one, so that it counts once."""
    undecided = [(call, call.other_keys) for call in calls if call.other_keys]
    if not undecided:
        return
    keys = [key for call, others in undecided for key in (call.key, *others.values())]
    stored = {
        key for (key,) in fetch(compose("SELECT key FROM usage_knownid WHERE key = ANY({keys}::bigint[])", keys=keys))
    }
    for call, others in undecided:
        for provider, key in others.items():
            if key in stored and call.key not in stored:
                call.key, call.labels = key, (*call.labels[:PROVIDER], provider, *call.labels[PROVIDER + 1 :])
