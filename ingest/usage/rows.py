"""A provider call as it is stored, and who sent it."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from ingest.chains.storage import PackedChain
from ingest.formats.tokens import Flag, Leftovers, Tokens, tokens_of
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.corrected import Corrected, Labelling, Layers
from ingest.usage.models import LABELS, ApiKey, Labels, Route
from ingest.usage.models.series import product_of
from ingest.usage.withheld import left_open

APP, PROVIDER, MODEL, PROMPT, VERSION = map(LABELS.index, ("app", "provider", "model", "prompt", "prompt_version"))
TENANT_GROUP, REGION, TIER, TTL = map(LABELS.index, ("tenant_group", "region", "service_tier", "cache_ttl"))
TAGS = LABELS.index("tags")
ERASED, INCOMPLETE = Flag.ERASED.value, Flag.INCOMPLETE.value
TENANT_FIELDS = ("tenant", "session", "cache_key", "request_hash", "segments")  # And a prefix that is not public.


class EventRow(Struct, gc=False):
    """A row of the events table, followed by its labels. Model instances are too slow for intake."""

    timestamp: datetime  # In UTC.
    key: int
    request_id: str
    input: int
    cache_read: int
    write_5m: int
    write_30m: int
    write_1h: int
    write_12h: int
    output: int
    web_searches: int
    flags: int
    charge: Decimal | None
    status: int
    tenant: int | None = None
    session: int | None = None
    cache_key: int | None = None
    media: list[int] | None = None
    request_hash: int | None = None
    prefix: str | None = None
    prefix_tokens: int | None = None
    prefix_scope: str | None = None
    segments: dict[str, str] | None = None
    miss_reason: str | None = None
    ttft_ms: float | None = None
    latency_ms: float | None = None
    quality: float | None = None
    leftovers: Leftovers | None = None
    withheld: int | None = None
    routes: int | None = None
    import_id: int | None = None
    corrected: Corrected | None = None
    snapshot_at: datetime | None = None
    series_id: int = 0
    batch: int = 0
    labels: Labels = ()
    is_dated: bool = True  # The sender gave its time.
    is_side_call: bool = False  # Billed by another call's response, so the sender did not count it.
    other_keys: dict[str, int] | None = None  # What its key would be under each other provider that it may go by.
    bad_values: tuple[str, ...] = ()  # Optional fields that were left out because their value cannot be read.
    chain: PackedChain | None = None
    tenant_name: str = ""

    @property
    def tokens(self) -> Tokens:
        return tokens_of(self)

    @property
    def labelling(self) -> Labelling:
        return Labelling(self.labels, self.flags, self.corrected)

    def under(self, layers: Layers) -> "EventRow":
        """The call with these corrections in place of its own."""
        call = replace(self, **self.labelling.under(layers)._asdict())
        if call.labelling.default_ttl != self.labelling.default_ttl:
            call.write_5m, call.write_30m = call.write_30m, call.write_5m
        if self.withheld:
            call.flag_open_facts()
        return call

    @property
    def open_facts(self) -> int:
        """Those of the withheld facts that could change the price under the call's present labels."""
        return left_open(self.withheld, product_of(self.labels)) if self.withheld else 0

    def flag_open_facts(self) -> None:
        self.flags = self.flags | INCOMPLETE if self.open_facts else self.flags & ~INCOMPLETE

    def forget_tenant(self) -> None:
        for field in TENANT_FIELDS:
            setattr(self, field, None)
        self.flags, self.chain, self.tenant_name = self.flags | ERASED, None, ""
        self.prefix = self.prefix if self.prefix_scope == "public" else None


COLUMNS = EventRow.__struct_fields__[: EventRow.__struct_fields__.index("labels")]
COLUMN_LIST = ", ".join(f'"{column}"' for column in COLUMNS)


@dataclass(frozen=True)
class Sender:
    app: str  # For events that name none.
    only_app: str = ""
    only_tenant_group: str = ""
    route: Route = Route.EVENTS
    key_id: int | None = None
    import_id: int | None = None
    access: Access = FULL_ACCESS

    @classmethod
    def of(cls, key: ApiKey, route: Route = Route.EVENTS) -> "Sender":
        return cls(key.app or key.name, key.app, key.tenant_group, route, key.pk, access=Access.of(key))

    @property
    def is_bound(self) -> bool:
        return bool(self.only_app or self.only_tenant_group or self.access.is_limited)

    def forbidden_label(self, labels: Labels) -> str | None:
        """The label by which a bound key would speak for someone else."""
        if (self.only_app and labels[APP] != self.only_app) or not self.access.allows(labels[APP]):
            return "app"
        if self.only_tenant_group and labels[TENANT_GROUP] != self.only_tenant_group:
            return "tenant_group"
        return None
