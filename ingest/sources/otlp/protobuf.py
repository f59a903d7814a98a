"""Parses OTLP's protobuf in bounded memory, although two bytes of it can stand for a whole span."""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2
from rest_framework.exceptions import ParseError

from ingest import limits
from ingest.api import TooLarge

# The parser is told of these fields only, so it builds nothing for events, links or nested values.
READ = {
    "ExportTraceServiceRequest": "resource_spans",
    "ResourceSpans": "resource scope_spans",
    "Resource": "attributes",
    "ScopeSpans": "scope spans",
    "InstrumentationScope": "name",
    "Span": "trace_id span_id parent_span_id start_time_unix_nano end_time_unix_nano attributes status",
    "Status": "code",
    "KeyValue": "key value",
    "AnyValue": "string_value int_value double_value bool_value",
}
# The bytes that open those that can repeat. A span takes the most memory once parsed.
TAGS, SPAN_TAG, FIELDS_PER_SPAN = (0x0A, 0x12, 0x4A), 0x12, 4


def _request_type() -> Any:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, trace_service_pb2):
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            for field in list(message.field):
                if field.name not in READ.get(message.name, "").split():
                    message.field.remove(field)
        pool.Add(file)
    name = trace_service_pb2.ExportTraceServiceRequest.DESCRIPTOR.full_name
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


Request = _request_type()


def parse(body: bytes) -> Any:
    if len(body) > limits.PROTOBUF_FIELDS // FIELDS_PER_SPAN and _most_fields(body) > limits.PROTOBUF_FIELDS:
        raise TooLarge(f"The body holds over {limits.PROTOBUF_FIELDS:,} protobuf fields. Send smaller batches.")
    try:
        return Request.FromString(body)
    except DecodeError as error:
        raise ParseError("The body is not an OTLP trace request in protobuf.") from error


def _most_fields(body: bytes) -> int:
    """Text holds these bytes too, so the count can be too high and never too low. A tag may be padded with zeros."""
    spellings = {tag: ([tag], [tag | 0x80, 0x00], [tag | 0x80, 0x80]) for tag in TAGS}
    counts = {tag: sum(body.count(bytes(each)) for each in spellings[tag]) for tag in TAGS}
    return max(sum(counts.values()), counts[SPAN_TAG] * FIELDS_PER_SPAN)


def scalar(value: Any) -> Any:
    kind = value.WhichOneof("value")
    return kind and getattr(value, kind)
