"""The rollup tables: sums and timings at each of the six `levels`, and what the jobs keep track of."""

# ruff: noqa: DJ008 - rollup rows are only ever summed, never shown.
from django.db import models

from ingest.prices.models import PriceChange
from ingest.usage.models import Series

UNPRICED = 0  # In place of a rate card's or applied rate's id, since part of a primary key cannot be null.


class SeriesBucket(models.Model):
    start = models.DateTimeField()
    series = models.ForeignKey(Series, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")

    class Meta:
        abstract = True


class SummaryBucket(models.Model):
    """All the series that share a summary's labels. Most questions need no more, and so read far fewer rows."""

    start = models.DateTimeField()
    key = models.BigIntegerField(help_text="As in the series' field of the summary's name.")
    summary = models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")

    class Meta:
        abstract = True


class Sum(models.Model):
    """Counts of requests that share a rate card and report the same things. Money is worked out on reading."""

    requests = models.BigIntegerField()
    hits = models.BigIntegerField()
    cold_writes = models.BigIntegerField()
    errors = models.BigIntegerField()
    estimated = models.BigIntegerField()
    scored = models.BigIntegerField()
    quality_ppm = models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact.")
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    write_5m = models.BigIntegerField()
    write_30m = models.BigIntegerField()
    write_1h = models.BigIntegerField()
    write_12h = models.BigIntegerField()
    output = models.BigIntegerField()
    web_searches = models.BigIntegerField()
    # Parts of the counts above. They are null, and so take no space, until a request has media.
    audio_input = models.BigIntegerField(null=True)
    image_input = models.BigIntegerField(null=True)
    audio_cache_read = models.BigIntegerField(null=True)
    image_cache_read = models.BigIntegerField(null=True)
    audio_output = models.BigIntegerField(null=True)
    image_output = models.BigIntegerField(null=True)
    kind = models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")
    charge = models.DecimalField(max_digits=40, decimal_places=20, null=True)

    class Meta:
        abstract = True


class CardSum(Sum):
    card_id = models.IntegerField()

    class Meta:
        abstract = True


class HourSum(SeriesBucket, Sum):
    """The largest table. It points to an applied rate and not to a card, so a new price need not rewrite it."""

    pk = models.CompositePrimaryKey("start", "series_id", "applied_rate_id", "kind")
    applied_rate_id = models.IntegerField()
    minutes = models.BigIntegerField(null=True, help_text="A bit for each UTC minute that had events. Null if unknown.")


class DaySum(SeriesBucket, CardSum):
    pk = models.CompositePrimaryKey("start", "series_id", "card_id", "kind")

    class Meta:
        indexes = [models.Index(fields=["series", "start"], name="day_sum_by_series")]


class MonthSum(SeriesBucket, CardSum):
    pk = models.CompositePrimaryKey("start", "series_id", "card_id", "kind")


class SummaryHourSum(SummaryBucket, CardSum):
    pk = models.CompositePrimaryKey("summary", "start", "key", "card_id", "kind")


class SummaryDaySum(SummaryBucket, CardSum):
    pk = models.CompositePrimaryKey("summary", "start", "key", "card_id", "kind")


class SummaryMonthSum(SummaryBucket, CardSum):
    pk = models.CompositePrimaryKey("summary", "start", "key", "card_id", "kind")


class Timing(models.Model):
    """A histogram of durations. It has its own table, which keeps the sums narrow and is never repriced."""

    ttft_ms = models.BinaryField(help_text="See ingest.rollups.histograms.")
    latency_ms = models.BinaryField()

    class Meta:
        abstract = True


class HourTiming(SeriesBucket, Timing):
    pk = models.CompositePrimaryKey("start", "series_id")


class DayTiming(SeriesBucket, Timing):
    pk = models.CompositePrimaryKey("start", "series_id")

    class Meta:
        indexes = [models.Index(fields=["series", "start"], name="day_timing_by_series")]


class MonthTiming(SeriesBucket, Timing):
    pk = models.CompositePrimaryKey("start", "series_id")


class SummaryHourTiming(SummaryBucket, Timing):
    pk = models.CompositePrimaryKey("summary", "start", "key")


class SummaryDayTiming(SummaryBucket, Timing):
    pk = models.CompositePrimaryKey("summary", "start", "key")


class SummaryMonthTiming(SummaryBucket, Timing):
    pk = models.CompositePrimaryKey("summary", "start", "key")


class LastCall(models.Model):
    app = models.TextField(primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.app} at {self.at}"


class AppliedRate(models.Model):
    """The rate card that the rollups use for a product, during part of one day, for a band of prompt sizes."""

    id = models.AutoField(primary_key=True)
    day = models.DateTimeField(help_text="Midnight in the reporting time zone.")
    product_key = models.BigIntegerField()
    starts = models.DateTimeField()
    ends = models.DateTimeField()
    min_tokens = models.IntegerField()
    max_tokens = models.IntegerField()
    card_id = models.IntegerField()
    missing = models.IntegerField(default=0, help_text="A bit for each meter that the card has no rate for.")
    assumed = models.IntegerField(default=0, help_text="A bit for each meter whose rate is assumed.")

    class Meta:
        indexes = [models.Index(fields=["day", "product_key"], name="applied_rate_by_day")]

    def __str__(self) -> str:
        return f"card {self.card_id} from {self.starts}"


class StaleDay(models.Model):
    """A day that has not yet been checked against a price change."""

    change = models.ForeignKey(PriceChange, models.CASCADE, related_name="stale_days")
    day = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.day)


class CompactedDay(models.Model):
    """A day whose histograms were shortened; see `compacting`."""

    start = models.DateTimeField(primary_key=True)
    requests = models.BigIntegerField(help_text="How many it had then.")

    def __str__(self) -> str:
        return str(self.start)


class RollupState(models.Model):
    time_zone = models.TextField(help_text="The zone in which the stored days were cut.")

    def __str__(self) -> str:
        return f"rollups in {self.time_zone}"
