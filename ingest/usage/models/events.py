# ruff: noqa: DJ001 - an absent text costs no space as NULL, and there are millions of rows.
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from ingest.formats.tokens import Flag, Tokens, tokens_of
from ingest.usage.models.series import Series


class Status(models.IntegerChoices):
    OK = 0
    ERROR = 1
    CANCELLED = 2


class SingleFloatField(models.FloatField):
    """Seven digits, in half the space."""

    def db_type(self, connection: object) -> str:
        return "real"


class Measured(models.Model):
    """The part of an event that rollups add up."""

    timestamp = models.DateTimeField(help_text="When the request started.")
    batch = models.BigIntegerField(help_text="The intake transaction that wrote the row.")
    series = models.ForeignKey(Series, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    input = models.IntegerField()
    cache_read = models.IntegerField()
    write_5m = models.IntegerField()
    write_30m = models.IntegerField()
    write_1h = models.IntegerField()
    write_12h = models.IntegerField()
    output = models.IntegerField()
    web_searches = models.IntegerField()
    flags = models.SmallIntegerField(help_text="Bits of ingest.formats.tokens.Flag.")
    status = models.SmallIntegerField(choices=Status.choices)
    ttft_ms = SingleFloatField(null=True)
    latency_ms = SingleFloatField(null=True)
    quality = SingleFloatField(null=True)
    charge = models.DecimalField(max_digits=30, decimal_places=20, null=True, help_text="As stated, in US dollars.")
    media = ArrayField(models.IntegerField(), null=True, help_text="See ingest.formats.media.")

    class Meta:
        abstract = True

    @property
    def tokens(self) -> Tokens:
        return tokens_of(self)

    @property
    def has_usage(self) -> bool:
        return bool(self.flags & Flag.HAS_USAGE)


MEASURED_COLUMNS = ", ".join(f'"{field.attname}"' for field in Measured._meta.fields)


class Stored(Measured):
    """All that is kept of an event."""

    key = models.BigIntegerField(help_text="A hash of provider and id; see ingest.usage.identity.")
    request_id = models.TextField()
    tenant = models.BigIntegerField(null=True, help_text="Keyed hash.")
    session = models.BigIntegerField(null=True, help_text="Keyed hash.")
    cache_key = models.BigIntegerField(null=True, help_text="Keyed hash.")
    request_hash = models.BigIntegerField(null=True)
    prefix = models.TextField(null=True)
    prefix_tokens = models.IntegerField(null=True)
    prefix_scope = models.TextField(null=True)
    segments = models.JSONField(null=True)
    routes = models.SmallIntegerField(null=True, help_text="Bits of Route. Null stands for Route.EVENTS alone.")
    miss_reason = models.TextField(null=True, help_text="As the provider gave it.")
    leftovers = models.JSONField(null=True, help_text="Counts in the usage block that no reader used, by field.")
    withheld = models.SmallIntegerField(null=True, help_text="Bits of Withheld: what its tool left out.")
    snapshot_at = models.DateTimeField(null=True, help_text="The time on its fullest record, if that differs.")
    import_id = models.IntegerField(null=True, help_text="The UsageImport that first stored the call.")
    corrected = models.JSONField(null=True, help_text="See ingest.usage.corrected.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.request_id


class Event(Stored):
    """One provider call. The table is partitioned by month, so its migration is written in SQL."""

    pk = models.CompositePrimaryKey("timestamp", "key")

    class Meta:
        indexes = [
            # Finds the rows that had no id of their own, to compare them with a new version of their file.
            models.Index(
                fields=["import_id"], condition=models.Q(request_id__startswith="row-"), name="rows_without_id"
            ),
            models.Index(
                fields=["timestamp", "key"], condition=models.Q(corrected__isnull=False), name="usage_event_corrected"
            ),
        ]

    @property
    def inferred_labels(self) -> list[str]:
        flags = {"prompt": Flag.INFERRED_PROMPT, "prompt_version": Flag.INFERRED_VERSION}
        return [label for label, flag in flags.items() if self.flags & flag]


class KnownId(models.Model):
    """Where the first event with a key is. A partitioned table cannot be unique on the key alone."""

    key = models.BigIntegerField(primary_key=True)
    timestamp = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.key)


class PendingBatch(models.Model):
    """Events that are stored but not yet in the rollups. Written in the same transaction as the events."""

    earliest = models.DateTimeField()
    latest = models.DateTimeField()
    events = models.IntegerField()
    series = models.ForeignKey(
        Series,
        models.DO_NOTHING,
        null=True,
        db_constraint=False,
        db_index=False,
        related_name="+",
        help_text="Of one of its events. The batch waits in that app's queue.",
    )
    stored_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"{self.events} events from {self.earliest}"


class Retraction(Measured):
    """The former state of an event that was updated or deleted, kept until the rollups have taken it back out."""

    def __str__(self) -> str:
        return f"retraction from batch {self.batch}"


class ErasedTenant(models.Model):
    """Keeps a tenant's identity off the calls that it made before its erasure, should they be sent again."""

    digest = models.BigIntegerField(primary_key=True, help_text="A hash of the keyed hash that its events had.")
    erased_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"tenant erased at {self.erased_at}"


class ErasedCall(models.Model):
    """An erased tenant's call that a correction deleted. Sent again without a time, it would pass for a new one."""

    key = models.BigIntegerField(primary_key=True)

    def __str__(self) -> str:
        return f"erased call {self.key}"
