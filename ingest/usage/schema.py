"""The event as apps send it. The API's schema is generated from these types."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, defstruct, json

from ingest import limits
from ingest.formats.blocks import Block, Count, Label
from ingest.formats.plain import PlainTokens
from ingest.formats.responses import ProviderResponse
from ingest.usage.models.series import DIMENSION_FIELDS

Milliseconds = Annotated[float, Meta(ge=0, le=limits.DURATION_MS)]
Identity = Annotated[str, Meta(max_length=limits.IDENTITY_LENGTH, description="Stored only as a keyed hash.")]
RequestBody = Annotated[Raw, Meta(description="The request body, untouched. It is hashed and never stored.")]
Tags = Annotated[
    Raw,
    Meta(
        description=f"Up to {limits.TAGS} labels of your own. Each is a dimension, `tag.KEY`.",
        extra_json_schema={"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}},
    ),
]
Segments = Annotated[dict[Label, Label], Meta(max_length=limits.SEGMENTS)]
SegmentsText = Annotated[Raw, Meta(extra_json_schema=json.schema(Segments | None))]  # See `parse_segments`.
SentChain = Annotated[bytes, Meta(description="What the client makes of `request`.")]


class ResponseCache(Struct, gc=False):
    kind: Literal["exact", "template", "semantic"]
    result: Literal["hit", "miss", "shadow_hit"]


Dimensions: Any = defstruct(
    "Dimensions",
    [
        (name, Annotated[Label, Meta(description=str(column.help_text) or None)] | None, None)
        for name, column in DIMENSION_FIELDS.items()
    ],
    gc=False,
)


class UsageEvent(Dimensions, kw_only=True, forbid_unknown_fields=True, gc=False):  # type: ignore[call-arg]
    """One call to a provider. Give one of `usage`, `response` and `tokens`; with none, its usage is missing."""

    provider: Label
    id: Annotated[Label, Meta(description="The provider's id of the call. Default: the response's.")] | None = None
    timestamp: (
        Annotated[datetime, Meta(description="When the request started, with a zone. Default: now.")]
        | Annotated[float, Meta(ge=0, description="Unix time, in seconds or milliseconds.")]
        | None
    ) = None
    usage: Annotated[Block, Meta(description="The provider's usage block, untouched.")] | None = None
    response: ProviderResponse | None = None
    tokens: PlainTokens | None = None

    request: RequestBody | UnsetType = UNSET
    chain: SentChain | None = None
    service_version: Annotated[Label, Meta(description="The app's version. Default of `prompt_version`.")] | None = None

    tags: Tags | UnsetType = UNSET

    tenant: Identity | int | None = None
    tenant_name: Annotated[Label, Meta(description="Shown for the tenant, and stored as it is sent.")] | None = None
    session: Identity | int | None = None
    cache_key: Identity | int | None = None

    prefix: Annotated[Label, Meta(description="A fingerprint of the stable prefix.")] | None = None
    prefix_tokens: Count | None = None
    prefix_scope: Literal["public", "private"] | None = None
    segments: SegmentsText | UnsetType = UNSET

    ttft_ms: Milliseconds | None = None
    latency_ms: Milliseconds | None = None
    status: Literal["ok", "error", "cancelled"] | None = None
    quality: Annotated[float, Meta(ge=0, le=1)] | None = None
    response_cache: ResponseCache | None = None
    request_hash: Identity | None = None
