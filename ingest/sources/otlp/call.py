"""What one span says about a model call, in the same terms for every convention."""

import math
from typing import Any, TypeGuard

from msgspec import Struct

from ingest.formats.withheld import TOOL_FEES
from ingest.sources.otlp.conventions import COUNTS, FACTS, OWN_PREFIXES, PRECEDENCE, may_be_count
from ingest.sources.otlp.wire import Span
from ingest.sources.records import Record, as_number, decode_json


class Call(Struct, gc=False):
    span: Span
    facts: Record  # Named as in `conventions`. The counts are apart.
    counts: dict[str, int]  # The input includes the cache, once the tools' adapters have run.
    own_fields: Record  # Event fields that the app set itself.
    leftovers: dict[str, int | float]  # Counts that nothing has used, by attribute.
    block: Record | None = None  # The provider's own usage block, if the span holds it.
    response: Record | None = None  # What else the provider's response says about the price.
    is_incomplete: bool = False  # The tool is known to have left out a count.
    shows: int = 0  # Bits of Withheld: facts that the span settles in a way of its tool's own.
    ran_paid_tool: bool = False  # The span shows that one ran, but not how often it was billed.
    unreadable: str = ""  # An attribute that should hold a count and does not.

    def add(self, count: str, more: Any) -> None:
        if more:
            self.counts[count] = self.counts.get(count, 0) + more

    def take(self, attribute: str, count: str) -> None:
        """Use a leftover as a count. If it contradicts the count that is already known, it stays a leftover."""
        value: Any = self.leftovers.get(attribute)
        if value is not None and self.counts.setdefault(count, value) == value:
            del self.leftovers[attribute]

    @property
    def cached(self) -> int:
        return self.counts.get("read", 0) + self.counts.get("write", 0)

    @property
    def has_providers_block(self) -> bool:
        """LangChain's block is only its summary of the provider's."""
        return bool(self.block and "input_token_details" not in self.block)

    def add_cache_to_input(self) -> None:
        """For a span whose input count leaves out the cache. Its total may leave it out too."""
        if self.counts.get("total") == self.counts.get("input", 0) + self.counts.get("output", 0):
            self.add("total", self.cached)
        self.add("input", self.cached)

    def json_in(self, attribute: str) -> Record:
        text = self.span.attributes.get(attribute)
        try:
            return decode_json(text.encode()) if isinstance(text, str) else {}
        except ValueError:
            return {}


def call_in(span: Span) -> Call:
    call = Call(span, {}, {}, {}, {})
    attributes, facts, counts = span.attributes, call.facts, call.counts
    for name in sorted(attributes.keys() & FACTS.keys(), key=PRECEDENCE.__getitem__):
        fact, value = FACTS[name], attributes[name]
        if value is None or value == "":
            continue
        if fact not in COUNTS:
            facts.setdefault(fact, value)
        elif type(value) is not int and type(value := as_number(value)) is not int:
            call.unreadable = name
        elif counts.setdefault(fact, value) != value:
            call.leftovers[name] = value
    for name in attributes.keys() - FACTS.keys():
        if name.startswith(OWN_PREFIXES):
            call.own_fields[name.partition("cacheledger.")[2]] = attributes[name]
        elif may_be_count(name) and is_number(value := as_number(attributes[name])):
            call.leftovers[name] = value
    if call.own_fields and type(searches := as_number(call.own_fields.get("web_searches"))) is int:
        call.shows |= TOOL_FEES
        call.add("web_searches", 0 if "web_searches" in counts else searches)
    return call


def is_number(value: Any) -> TypeGuard[Any]:
    return type(value) is int or (type(value) is float and math.isfinite(value))
