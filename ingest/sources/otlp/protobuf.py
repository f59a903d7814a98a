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
# The bytes that open those that can repeat, and a span's status. A tag may also be padded to several bytes.
TAGS = [b"\x0a", b"\x12", b"\x4a", b"\x7a"]
TAGS += [bytes([tag[0] | 0x80, padding]) for tag in TAGS for padding in (0x00, 0x80)]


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
    # Text holds these bytes too, so the count can be too high and never too low.
    if len(body) > limits.PROTOBUF_FIELDS and sum(map(body.count, TAGS)) > limits.PROTOBUF_FIELDS:
        raise TooLarge(f"The body holds over {limits.PROTOBUF_FIELDS:,} protobuf fields. Send smaller batches.")
    try:
        return Request.FromString(body)
    except DecodeError as error:
        raise ParseError("The body is not an OTLP trace request in protobuf.") from error


def scalar(value: Any) -> Any:
    kind = value.WhichOneof("value")
    return kind and getattr(value, kind)
