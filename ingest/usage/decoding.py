"""From events to the calls that they describe.

This runs for every event, and is half of intake's time. So rare cases stand behind one cheap test each.
"""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.utils import timezone
from msgspec.structs import astuple, replace

from ingest import limits
from ingest.db import binary_cursor
from ingest.formats import anthropic, blocks, leftovers, plain
from ingest.formats.media import is_media_model
from ingest.formats.names import ttl_name
from ingest.formats.providers import possible_providers
from ingest.formats.registry import read_usage
from ingest.formats.responses import ProviderResponse
from ingest.formats.tokens import TTL_SECONDS, FormatError, Tokens, Ttl, Usage
from ingest.usage import tags
from ingest.usage.bodies import JsonText
from ingest.usage.event_labels import labels_and_flags
from ingest.usage.hashing import identity_hasher
from ingest.usage.identity import INFERRED_VERSION, STATES_TIER, key_of
from ingest.usage.models import FrozenMonth, Labels
from ingest.usage.models.events import Status
from ingest.usage.models.series import product_of
from ingest.usage.parsing import BadEvent, parse, parse_segments, refuse_nul
from ingest.usage.providers import ProviderChooser
from ingest.usage.requests import apply_request
from ingest.usage.rows import MODEL, PROVIDER, EventRow, Sender
from ingest.usage.schema import UsageEvent
from ingest.usage.withheld import left_open

STATUSES = {None: Status.OK.value} | {status.name.lower(): status.value for status in Status}
TTLS: dict[str, Ttl] = {ttl: ttl for ttl in TTL_SECONDS}
OF_THE_MAIN_CALL_ALONE = (
    *("request_hash", "prefix", "prefix_tokens", "prefix_scope", "segments"),
    *("ttft_ms", "latency_ms", "quality"),
)
MILLISECONDS_FROM = 1e11  # As seconds, this would be in the year 5138.


class EventDecoder:
    """Decodes the events of one batch."""

    def __init__(self, sender: Sender) -> None:
        self.sender = sender
        self.is_bound = sender.is_bound
        self.now = timezone.now()
        self.latest = self.now + limits.CLOCK_SKEW
        self.never_frozen_after = self.now - limits.SHORTEST_RETENTION
        self.hash = identity_hasher()
        self.unknown_fields: set[str] = set()
        self.providers = ProviderChooser()

    def decode(self, given: JsonText | dict[str, Any]) -> list[EventRow]:
        """The event's own call, then any others that its response bills. Raises BadEvent."""
        event, bad_values = parse(given, self.unknown_fields)
        try:
            calls = self._calls(event)
        except FormatError as fault:
            raise BadEvent(fault, event.id, event.app) from None
        if bad_values:
            calls[0].bad_values += bad_values
        return calls

    def _calls(self, event: UsageEvent) -> list[EventRow]:
        sender, response = self.sender, event.response
        called = event.model or (response.model_name if response else None) or ""
        possible = possible_providers(event.provider, called)
        provider = possible[0] if len(possible) == 1 else self.providers.choose(possible, called)
        when = self._timestamp(event.timestamp)
        usage = _usage(event, possible[0], called)
        request_id, model, tier, ttl, miss_reason = event.id, event.model, usage.service_tier, event.cache_ttl, None
        if response:
            request_id = request_id or response.call_id
            model = response.routed_model or model or response.model_name
            tier, ttl, miss_reason = tier or response.tier or "", ttl or response.ttl, response.miss_reason
            _apply_response(usage, response, when)
        model, ttl = usage.model or model, ttl_name(ttl) if ttl else ""
        chain, tag_text = None, ""
        if event.request or event.chain:
            chain, ttl = apply_request(event, usage, f"{provider} {model}", ttl)
        if not (request_id and model and provider):
            raise FormatError("provider" if not provider else "model" if request_id else "id", "This field is required")
        if "\0" in request_id or (event.prefix and "\0" in event.prefix) or miss_reason:
            refuse_nul({"id": request_id, "prefix": event.prefix or "", "response": miss_reason or ""})
        if event.tags:
            tag_text, lost_a_tag = tags.read(bytes(event.tags))
            usage.bad_values += ("tags",) * lost_a_tag

        labels, flags = labels_and_flags(event, tag_text, provider, model, ttl, tier, usage.region, sender)
        if self.is_bound and (field := sender.forbidden_label(labels)):
            raise FormatError(field, f"This key is bound to another {field}")
        identity = request_id
        if event.response_cache and event.response_cache.result == "hit":
            # It carries the id of the call that first produced the response, and must not merge with that call.
            identity = f"{request_id}@{when.timestamp()}"

        call = self._call(event, when, key_of(provider, identity), request_id, usage, labels, ttl, flags)
        if miss_reason or chain:
            call.miss_reason, call.chain = miss_reason, chain
        if event.tenant_name and call.tenant is not None:
            call.tenant_name = event.tenant_name.replace("\0", "").strip()

        calls = [call]
        if usage.side_calls:
            calls += self._side_calls(event, call, identity, usage.side_calls)
        if len(possible) > 1:
            _note_other_keys(calls, identity, possible)
        return calls

    def _side_calls(self, event: UsageEvent, main: EventRow, identity: str, sides: tuple[Usage, ...]) -> list[EventRow]:
        calls, flags = [], main.flags & (INFERRED_VERSION | STATES_TIER)
        for number, side in enumerate(sides, start=1):
            refuse_nul({"model": side.model})
            labels = (*main.labels[:MODEL], side.model, *main.labels[MODEL + 1 :])
            key = key_of(labels[PROVIDER], f"{identity}#{number}")
            call = self._call(event, main.timestamp, key, f"{main.request_id}#{number}", side, labels, "", flags)
            calls.append(replace(call, is_side_call=True, **dict.fromkeys(OF_THE_MAIN_CALL_ALONE)))
        return calls

    def _call(
        self,
        event: UsageEvent,
        when: datetime,
        key: int,
        request_id: str,
        usage: Usage,
        labels: Labels,
        ttl: str,
        flags: int,
    ) -> EventRow:
        if usage.unassigned_write:
            blocks.settle_writes(usage, labels[PROVIDER], labels[MODEL], TTLS.get(ttl))
        if not usage.lists_media and usage.flags and is_media_model(labels[MODEL]):
            flags |= blocks.MEDIA_TOKENS
        withheld = None
        if usage.charge is not None:
            flags |= blocks.STATES_CHARGE
        elif (withheld := usage.withheld or None) and left_open(withheld, product_of(labels)):
            flags |= blocks.INCOMPLETE
        tokens, hashed = usage.tokens, self.hash
        if sum(astuple(tokens)) > limits.TOKENS_PER_REQUEST:
            raise FormatError("usage", f"Over {limits.TOKENS_PER_REQUEST:,} tokens cannot be one request")
        return EventRow(
            when,
            key,
            request_id,
            tokens.input,
            tokens.cache_read,
            tokens.write_5m,
            tokens.write_30m,
            tokens.write_1h,
            tokens.write_12h,
            tokens.output,
            tokens.web_searches,
            flags | usage.flags,
            usage.charge,
            STATUSES[event.status],
            hashed(event.tenant) if event.tenant or event.tenant == 0 else None,
            hashed(event.session) if event.session or event.session == 0 else None,
            hashed(event.cache_key) if event.cache_key or event.cache_key == 0 else None,
            usage.media,
            hashed(event.request_hash) if event.request_hash else None,
            event.prefix or None,
            event.prefix_tokens,
            event.prefix_scope,
            parse_segments(bytes(event.segments)) if event.segments else None,
            ttft_ms=event.ttft_ms,
            latency_ms=event.latency_ms,
            quality=event.quality,
            leftovers=usage.leftovers,
            withheld=withheld,
            labels=labels,
            is_dated=event.timestamp is not None,
            bad_values=usage.bad_values,
        )

    def _timestamp(self, given: datetime | float | None) -> datetime:
        if given is None:
            return self.now
        if isinstance(given, float):
            seconds = given if given < MILLISECONDS_FROM else min(given / 1000, MILLISECONDS_FROM)
            given = datetime.fromtimestamp(seconds, UTC)
        elif given.tzinfo is None:
            raise FormatError("timestamp", "The time has no zone. End it with Z or an offset such as +02:00")
        if given > self.latest:
            raise FormatError("timestamp", f"The time is over {limits.CLOCK_SKEW.days * 24} hours in the future")
        if given < self.never_frozen_after:  # Live traffic is spared the query.
            if given < limits.EARLIEST_EVENT:
                raise FormatError("timestamp", f"The time is before {limits.EARLIEST_EVENT.year}")
            for month in self.frozen_months:
                if given in month:
                    raise FormatError("timestamp", f"{month} is past retention, so its figures are final")
        return given if given.tzinfo is UTC else given.astimezone(UTC)

    @cached_property
    def frozen_months(self) -> list[FrozenMonth]:
        with binary_cursor() as cursor:  # For a single event, the ORM would take longer than all the decoding.
            rows = cursor.execute('SELECT month, start, "end" FROM usage_frozenmonth', prepare=True)
            return [FrozenMonth(month=month, start=start, end=end) for month, start, end in rows]


def _usage(event: UsageEvent, provider: str, model: str) -> Usage:
    block = event.usage or (event.response.block if event.response else None)
    if block and event.tokens:
        raise FormatError("tokens", "Give either `tokens` or the provider's usage, not both")
    try:
        usage = read_usage(block, provider, model) if block else plain.read(event.tokens) if event.tokens else None
    except FormatError as error:
        root = "usage" if event.usage else "response.usage" if block else "tokens"
        raise FormatError(f"{root}.{error.field}".rstrip("."), error.reason) from None
    return usage or Usage(Tokens(), flags=0)


def _apply_response(usage: Usage, response: ProviderResponse, when: datetime) -> None:
    if not usage.flags:
        return
    usage.tokens.web_searches = usage.tokens.web_searches or response.web_searches or 0
    if response.tool_usage and response.tool_usage.image_gen:
        for name, count in leftovers.counts_in(response.tool_usage.image_gen).items():
            blocks.leave_over(usage, f"tool_usage.image_gen.{name}", count)
    if (response.output or response.candidates) and usage.charge is None:
        for name, count in response.unpriced_tools(bool(usage.tokens.web_searches)).items():
            blocks.leave_over(usage, name, count)
    if response.stop_reason == "refusal":
        category = response.stop_details.category if response.stop_details else None
        if anthropic.is_free_refusal(category, usage, when):
            usage.charge = Decimal(0)


def _note_other_keys(calls: list[EventRow], identity: str, providers: tuple[str, ...]) -> None:
    for number, call in enumerate(calls):
        own = f"{identity}#{number}" if number else identity
        call.other_keys = {other: key_of(other, own) for other in providers if other != call.labels[PROVIDER]}
