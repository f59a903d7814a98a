"""OTLP's two encodings. Both are read into the same spans, with only the attributes that are asked for."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import Message
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from ingest import limits
from ingest.api import TooLarge
from ingest.sources.otlp import json, protobuf
from ingest.sources.records import Record

PROTOBUF, JSON = "application/x-protobuf", "application/json"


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
    request: Any
    spell: Callable[[Any], str]
    if media_type == PROTOBUF:
        request, scalar, spell = protobuf.parse(body), protobuf.scalar, bytes.hex
    else:
        request, scalar, spell = json.parse(body), json.scalar, str.lower
    _check_batch(request)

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


def _check_batch(request: Any) -> None:
    """A resource or a scope without spans counts as one, since it takes as long to pass over."""
    room = limits.BATCH_EVENTS
    for group in request.resource_spans:
        scopes = islice(group.scope_spans, room + 1)
        room -= sum(len(scope.spans) or 1 for scope in scopes) or 1
        if room < 0:
            raise TooLarge(f"The request has over {limits.BATCH_EVENTS:,} spans. Send smaller batches.")
