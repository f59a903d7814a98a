"""OTLP's two encodings. Both are read into the same spans, with only the attributes that are asked for."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from msgspec import Struct
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from rest_framework.exceptions import ParseError

from ingest import limits
from ingest.api import TooLarge
from ingest.sources.records import Record, as_number
from ingest.usage.bodies import check_json_values, without_lone_surrogates

PROTOBUF, JSON = "application/x-protobuf", "application/json"
SCALARS = ("string_value", "int_value", "double_value", "bool_value")
# The bytes that open a resource, scope, attribute, event or link, and a span, which takes the most memory once parsed.
FIELD_TAGS, SPAN_TAG, FIELDS_PER_SPAN = b"\x0a\x12\x1a\x4a\x5a\x6a", b"\x12", 4


class Span(NamedTuple):
    trace_id: str
    span_id: str
    parent_id: str
    start_ns: int
    end_ns: int
    failed: bool
    library: str
    attributes: Record  # The resource's, overridden by the span's own.


def read_spans(body: bytes, media_type: str, is_wanted: Callable[[str], bool]) -> Iterator[Span]:
    # The JSON types below have the field names of the protobuf messages, so one walk serves both.
    request: Any
    spell: Callable[[Any], str]
    if media_type == PROTOBUF:
        request, scalar, spell = _parse_protobuf(body), _protobuf_scalar, bytes.hex
    else:
        request, scalar, spell = _parse_json(body), _json_scalar, str.lower

    sizes = (len(scope.spans) for group in request.resource_spans for scope in group.scope_spans)
    if sum(sizes) > limits.BATCH_EVENTS:
        raise TooLarge(f"The request has over {limits.BATCH_EVENTS:,} spans. Send smaller batches.")

    def attributes(owner: Any) -> Record:
        return {key: scalar(pair.value) for pair in owner.attributes if is_wanted(key := pair.key)}

    for group in request.resource_spans:
        shared = attributes(group.resource)
        for scope in group.scope_spans:
            for span in scope.spans:
                yield Span(
                    spell(span.trace_id),
                    spell(span.span_id),
                    spell(span.parent_span_id),
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    span.status.code in (Status.STATUS_CODE_ERROR, "STATUS_CODE_ERROR"),
                    scope.scope.name,
                    shared | attributes(span),
                )


def encode(message: Message, media_type: str) -> bytes:
    return (
        json_format.MessageToJson(message, indent=None).encode() if media_type == JSON else message.SerializeToString()
    )


def _parse_protobuf(body: bytes) -> ExportTraceServiceRequest:
    if len(body) > limits.MIB and _most_fields(body) > limits.PROTOBUF_FIELDS:
        raise TooLarge(f"The body holds over {limits.PROTOBUF_FIELDS:,} protobuf fields. Send smaller batches.")
    try:
        return ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise ParseError("The body is not an OTLP trace request in protobuf.") from error


def _most_fields(body: bytes) -> int:
    return max(sum(map(body.count, FIELD_TAGS)), body.count(SPAN_TAG) * FIELDS_PER_SPAN)


def _protobuf_scalar(value: Any) -> Any:
    kind = value.WhichOneof("value")
    return getattr(value, kind) if kind in SCALARS else None


class JsonValue(Struct, rename="camel", frozen=True, gc=False):
    string_value: str | None = None
    int_value: int | str | None = None
    double_value: float | str | None = None
    bool_value: bool | None = None


class JsonAttribute(Struct, gc=False):
    key: str = ""
    value: JsonValue = JsonValue()


class JsonStatus(Struct, frozen=True, gc=False):
    code: int | str = 0


class JsonSpan(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    status: JsonStatus = JsonStatus()
    attributes: tuple[JsonAttribute, ...] = ()


class JsonLibrary(Struct, frozen=True, gc=False):
    name: str = ""


class JsonScope(Struct, gc=False):
    scope: JsonLibrary = JsonLibrary()
    spans: tuple[JsonSpan, ...] = ()


class JsonResource(Struct, frozen=True, gc=False):
    attributes: tuple[JsonAttribute, ...] = ()


class JsonGroup(Struct, rename="camel", gc=False):
    resource: JsonResource = JsonResource()
    scope_spans: tuple[JsonScope, ...] = ()


class JsonRequest(Struct, rename="camel", gc=False):
    resource_spans: tuple[JsonGroup, ...] = ()


# protobuf's own JSON parser reads ids as base64 where OTLP has hex. Not strict: 64-bit numbers come as strings.
_decode_json = msgspec.json.Decoder(JsonRequest, strict=False).decode


def _parse_json(body: bytes) -> JsonRequest:
    check_json_values(body)
    try:
        try:
            return _decode_json(body)
        except msgspec.DecodeError:
            return _decode_json(without_lone_surrogates(body))  # JavaScript cuts long attributes mid-character.
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ParseError(f"The body is not an OTLP trace request in JSON: {error}") from error
    except RecursionError as error:
        raise ParseError("JSON is nested too deeply.") from error


def _json_scalar(value: JsonValue) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return as_number(value.int_value)
    return value.bool_value if value.double_value is None else as_number(value.double_value)
