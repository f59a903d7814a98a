"""From the JSON text of an event to the calls that it describes."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, cast

import msgspec
from django.utils import timezone
from msgspec.structs import astuple
from xxhash import xxh32_hexdigest

from ingest import limits
from ingest.formats import anthropic, blocks, leftovers, plain
from ingest.formats.faults import fault_of
from ingest.formats.media import is_media_model
from ingest.formats.names import HAS_FAST_MODE, billed_tier, ttl_name
from ingest.formats.providers import possible_providers
from ingest.formats.registry import read_usage
from ingest.formats.responses import ProviderResponse
from ingest.formats.tokens import TTL_SECONDS, FormatError, Tokens, Ttl, Usage
from ingest.usage import tags
from ingest.usage.bodies import JsonText, without_lone_surrogates
from ingest.usage.hashing import identity_hasher
from ingest.usage.identity import INFERRED_VERSION, STATES_TIER, key_of
from ingest.usage.models import LABELS, FrozenMonth, Labels
from ingest.usage.models.events import Status
from ingest.usage.providers import ProviderChooser
from ingest.usage.requests import apply_request
from ingest.usage.rows import APP, MODEL, PROVIDER, REGION, TAGS, TENANT_GROUP, TIER, TTL, VERSION, EventRow, Sender
from ingest.usage.schema import UsageEvent

STATUSES = {None: Status.OK.value} | {status.name.lower(): status.value for status in Status}
FIELDS = frozenset(UsageEvent.__struct_fields__)
# A bad value in one of these costs the event that value, and not its tokens.
MEASUREMENTS = {
    field.name: msgspec.json.Decoder(field.type, strict=False).decode
    for field in msgspec.structs.fields(UsageEvent)
    if field.name in ("ttft_ms", "latency_ms", "quality", "chain", "tenant_name")
}
MILLISECONDS_FROM = 1e11  # As seconds, this would be in the year 5138.

_labels_of = attrgetter(*LABELS)
_decode = msgspec.json.Decoder(UsageEvent).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class EventDecoder:
    """Decodes the events of one batch. A bad one raises FormatError."""

    def __init__(self, sender: Sender) -> None:
        self.sender = sender
        self.now = timezone.now()
        self.latest = self.now + limits.CLOCK_SKEW
        self.never_frozen_after = self.now - limits.SHORTEST_RETENTION
        self.hash = identity_hasher()
        self.unknown_fields: set[str] = set()
        self.providers = ProviderChooser()

    def decode(self, given: JsonText | dict[str, Any]) -> list[EventRow]:
        bad_values: tuple[str, ...] = ()
        try:
            text = msgspec.json.encode(given) if isinstance(given, dict) else given
            try:
                event = _decode(text)
            except msgspec.DecodeError:
                text, bad_values = self._usable_fields(text)
                event = _decode(text)
        except msgspec.ValidationError as error:
            raise fault_of(error, UsageEvent) from None
        except msgspec.DecodeError as error:
            raise FormatError("", str(error)) from None
        except UnicodeError:
            raise FormatError("", "The text is not valid Unicode in UTF-8") from None
        except RecursionError:
            raise FormatError("", "JSON is nested too deeply") from None
        calls = self._calls(event)
        calls[0].bad_values += bad_values
        if b"\\" in bytes(text):  # JSON can spell NUL only as an escape.
            _reject_nul(calls)
        return calls

    def _usable_fields(self, text: JsonText) -> tuple[bytes, tuple[str, ...]]:
        """The event without unknown fields and bad measurements, and the names of those measurements."""
        fields: dict[str, Any] = _decode_fields(without_lone_surrogates(text))
        self.unknown_fields |= fields.keys() - FIELDS
        bad_values = []
        for name in MEASUREMENTS.keys() & fields.keys():
            try:
                fields[name] = MEASUREMENTS[name](fields[name])
            except msgspec.DecodeError:
                del fields[name]
                bad_values.append(name)
        return msgspec.json.encode({name: value for name, value in fields.items() if name in FIELDS}), tuple(bad_values)

    def _calls(self, event: UsageEvent) -> list[EventRow]:
        called = event.model or (event.response.model_name if event.response else None) or ""
        possible = possible_providers(event.provider, called)
        provider = possible[0] if len(possible) == 1 else self.providers.choose(possible, called)
        when = self._timestamp(event.timestamp)
        usage = _usage(event, possible[0], called)
        request_id, model, tier, ttl, miss_reason = event.id, event.model, usage.service_tier, event.cache_ttl, None
        if response := event.response:
            request_id = request_id or response.call_id
            model = response.routed_model or model or response.model_name
            tier, ttl, miss_reason = tier or response.tier or "", ttl or response.ttl, response.miss_reason
            _apply_response(usage, response, when)
        model, ttl = usage.model or model, ttl_name(ttl or "")
        chain = None
        if event.request or event.chain:
            chain, ttl = apply_request(event, usage, f"{provider} {model}", ttl)
        if not (request_id and model and provider):
            raise FormatError("provider" if not provider else "model" if request_id else "id", "This field is required")

        sent = [label or "" for label in _labels_of(event)]
        sent[PROVIDER], sent[MODEL], sent[TTL], sent[TIER] = provider, model, ttl, billed_tier(sent[TIER], tier)
        sent[APP], sent[TENANT_GROUP] = (
            sent[APP] or self.sender.app,
            sent[TENANT_GROUP] or self.sender.only_tenant_group,
        )
        if usage.region == "us" or not sent[REGION]:  # US inference costs more, whatever region the app names.
            sent[REGION] = usage.region
        if infers_version := event.service_version and not sent[VERSION]:
            sent[VERSION] = event.service_version or ""
        if event.tags:
            sent[TAGS], lost_a_tag = tags.read(bytes(event.tags))
            usage.bad_values += ("tags",) * lost_a_tag
        labels = tuple(sent)
        if field := self.sender.forbidden_label(labels):
            raise FormatError(field, f"This key is bound to another {field}")
        # A cached response carries the id of the call that first produced it, and must not merge with that call.
        identity = f"{request_id}@{when.timestamp()}" if event.response_cache_result == "hit" else request_id

        call = self._call(event, when, key_of(provider, identity), request_id, usage, labels, ttl)
        call.flags |= STATES_TIER if tier else 0
        call.bad_values, call.chain = usage.bad_values, chain
        call.request_hash = self.hash(event.request_hash) if event.request_hash else None
        call.prefix, call.miss_reason = event.prefix or None, miss_reason
        if event.segments:
            call.segments = {name: _shortened(digest) for name, digest in event.segments.items()}
        call.prefix_tokens, call.prefix_scope = event.prefix_tokens, event.prefix_scope
        call.ttft_ms, call.latency_ms, call.quality = event.ttft_ms, event.latency_ms, event.quality
        if event.tenant_name and call.tenant is not None:
            call.tenant_name = event.tenant_name.replace("\0", "").strip()

        calls = [call]
        for number, side in enumerate(usage.side_calls, start=1):
            side_labels = (*labels[:MODEL], side.model, *labels[MODEL + 1 :])
            key = key_of(provider, f"{identity}#{number}")
            calls.append(self._call(event, when, key, f"{request_id}#{number}", side, side_labels, ""))
            calls[-1].is_side_call = True
        for each in calls if infers_version else ():
            each.flags |= INFERRED_VERSION
        if len(possible) > 1:
            for number, each in enumerate(calls):
                own = f"{identity}#{number}" if number else identity
                each.other_keys = {other: key_of(other, own) for other in possible if other != provider}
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
    ) -> EventRow:
        if usage.unassigned_write:
            blocks.settle_writes(usage, labels[PROVIDER], labels[MODEL], cast(Ttl, ttl) if ttl in TTL_SECONDS else None)
        if not usage.lists_media and usage.flags and is_media_model(labels[MODEL]):
            usage.flags |= blocks.MEDIA_TOKENS
        if usage.hides_speed and not labels[TIER] and HAS_FAST_MODE.match(labels[MODEL]):
            usage.flags |= blocks.INCOMPLETE if labels[PROVIDER] == "anthropic" else 0
        counts: tuple[int, int, int, int, int, int, int, int] = astuple(usage.tokens)
        if sum(counts) > limits.TOKENS_PER_REQUEST:
            raise FormatError("usage", f"Over {limits.TOKENS_PER_REQUEST:,} tokens cannot be one request")
        return EventRow(
            when,
            key,
            request_id,
            *counts,
            usage.flags if usage.charge is None else usage.flags | blocks.STATES_CHARGE,
            usage.charge,
            STATUSES[event.status],
            None if event.tenant in (None, "") else self.hash(event.tenant),
            None if event.session in (None, "") else self.hash(event.session),
            None if event.cache_key in (None, "") else self.hash(event.cache_key),
            usage.media,
            leftovers=usage.leftovers,
            labels=labels,
            is_dated=event.timestamp is not None,
        )

    def _timestamp(self, given: datetime | float | None) -> datetime:
        if given is None:
            return self.now
        if isinstance(given, float):
            seconds = given / 1000 if given >= MILLISECONDS_FROM else given
            given = datetime.fromtimestamp(min(seconds, MILLISECONDS_FROM), UTC)
        elif given.tzinfo is None:
            raise FormatError("timestamp", "The time has no zone. End it with Z or an offset such as +02:00")
        if given > self.latest:
            raise FormatError("timestamp", f"The time is over {limits.CLOCK_SKEW.days * 24} hours in the future")
        if given < limits.EARLIEST_EVENT:
            raise FormatError("timestamp", f"The time is before {limits.EARLIEST_EVENT.year}")
        if given < self.never_frozen_after:  # Live traffic is spared the query.
            for month in self.frozen_months:
                if given in month:
                    raise FormatError("timestamp", f"{month} is past retention, so its figures are final")
        return given.astimezone(UTC)

    @cached_property
    def frozen_months(self) -> list[FrozenMonth]:
        return list(FrozenMonth.objects.all())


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


@lru_cache(maxsize=4096)
def _shortened(digest: str) -> str:
    """Segments are only compared, so 32 bits are enough, and whole hashes would fill the table."""
    return xxh32_hexdigest(digest.encode()) if len(digest) > 8 else digest


def _reject_nul(calls: list[EventRow]) -> None:
    """PostgreSQL cannot store NUL in text."""
    for call in calls:
        segments = "".join([*call.segments, *call.segments.values()]) if call.segments else ""
        texts = (*call.labels, call.request_id, call.prefix or "", call.miss_reason or "", segments)
        for field, text in zip((*LABELS, "id", "prefix", "response", "segments"), texts, strict=True):
            if "\0" in text:
                raise FormatError(field, "The text holds NUL or half of a surrogate pair")
