"""Reads the sums of bill lines and of logged usage, for each of the provider's own days."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from operator import sub
from typing import Any, NamedTuple, TypeVar

from django.core.cache import cache
from django.db.models import Max
from msgspec.structs import astuple
from xxhash import xxh3_128_hexdigest

from dashboard.reconciliation.days import BilledDays
from ingest import calendar
from ingest.billing.in_force import Claim, lines_of
from ingest.calendar import Interval
from ingest.db import compose, fetch, sql_of
from ingest.formats.media import MEDIA_METERS
from ingest.formats.tokens import METERS, Tokens
from ingest.prices.models import PriceChange
from ingest.rollups.buckets import buckets_of, read_buckets
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection

T = TypeVar("T")
CACHE_SECONDS = 24 * 3600
LABELS = ("account", "model", "service_tier")
LINE_SUMS = ("rows", "amount", "list_amount", "requests", *METERS)


class LoggedLabels(NamedTuple):
    """The day, labels and rate card by which logged requests are summed."""

    day: date
    account: str
    model: str
    tier: str
    card_id: int
    kind: int


class LoggedUsage(NamedTuple):
    requests: int
    errors: int
    charge: Decimal
    tokens: Tokens
    media: tuple[int, ...]  # A count for each of MEDIA_METERS.

    @classmethod
    def of(cls, sums: Sequence[Any]) -> "LoggedUsage":
        counts = tuple(int(count or 0) for count in sums[3:])
        tokens, media = Tokens(*counts[: len(METERS)]), counts[len(METERS) :]
        return cls(int(sums[0]), int(sums[1]), sums[2] or Decimal(0), tokens, media)

    def without(self, other: "LoggedUsage") -> "LoggedUsage":
        ours, theirs = ((*each[:3], *astuple(each.tokens), *each.media) for each in (self, other))
        return LoggedUsage.of([*map(sub, ours, theirs)])


class BilledSum(NamedTuple):
    """The sum of one day's bill lines that have the same labels, whichever API key they were for."""

    day: date
    bill_id: int
    basis: str
    workspace: str
    kind: str
    description: str
    model: str
    meter: str
    tier: str
    special_rate: bool
    has_id: bool
    rows: int
    amount: Decimal | None
    list_amount: Decimal | None
    requests: int | None
    tokens: Tokens | None

    @classmethod
    def of(cls, row: Sequence[Any]) -> "BilledSum":
        """From the labels above, whether the lines are counted, and the sums in LINE_SUMS."""
        (counted, rows, amount, list_amount, requests), counts = row[11:16], row[16:]
        tokens = Tokens(*map(int, counts)) if counted else None
        return cls._make((*row[:11], int(rows), amount, list_amount, requests and int(requests), tokens))


ITEM_LABELS = ", ".join(f"item.{label}" for label in BilledSum._fields[1:10])


def cached(inputs: object, compute: Callable[[], T]) -> T:
    """Cache a result under everything that it depends on, so that it is never stale.

    The key includes the time of the last price change. Otherwise a result computed during a price change would be
    served again once that change was withdrawn.
    """
    key = repr((inputs, PriceChange.objects.aggregate(Max("applied_at"))))
    return cache.get_or_set(xxh3_128_hexdigest(key.encode()), compute, CACHE_SECONDS)  # type: ignore[return-value]


def identity_of(claims: Sequence[Claim]) -> object:
    return [
        (each.coverage.pk, each.coverage.bill.imported_at, sorted(each.days), each.replaced_times) for each in claims
    ]


def billed_sums(claims: Sequence[Claim]) -> list[BilledSum]:
    if not claims:
        return []
    sums = ", ".join(f"sum({column}) AS {column}" for column in LINE_SUMS)
    # Grouping a million lines by number first is much quicker than grouping them by text.
    sql = f"""
        SELECT day, {ITEM_LABELS}, has_id, counted, {sums} FROM (
            SELECT item_id, day, request_key IS NOT NULL AS has_id, counted, {sums} FROM ({{lines}}) line
            GROUP BY 1, 2, 3, 4
        ) line JOIN billing_billitem item ON item.id = item_id
        GROUP BY day, {ITEM_LABELS}, has_id, counted ORDER BY day, {ITEM_LABELS}
    """
    query = compose(sql, lines=sql_of(lines_of(claims)))
    return cached(("billed", identity_of(claims)), lambda: [BilledSum.of(row) for row in fetch(query)])


def logged_sums(days: BilledDays) -> dict[LoggedLabels, LoggedUsage]:
    own_days = list(calendar.periods(days.edges[0], days.edges[-1], "day"))
    own_days.append(calendar.following(own_days[-1], "day"))
    rows = _rollup_rows(days.provider, own_days, "day")
    if own_days != days.edges:
        # The provider's days are not ours, so hours are needed. They change only when the days' sums do.
        rows = cached((days.provider, days.edges, rows), lambda: _rollup_rows(days.provider, days.edges, "hour"))
    return {LoggedLabels(days.days[row[0] - 1], *row[1:6]): LoggedUsage.of(row[6:]) for row in rows}


def _rollup_rows(provider: str, edges: list[datetime], grain: Interval) -> list[tuple[Any, ...]]:
    selection = Selection(FULL_ACCESS, edges[0], edges[-1], {"provider": [provider]})
    buckets = buckets_of(selection, "sum", grain, LABELS)
    sums = ", ".join(f"sum({column})" for column in ("requests", "errors", "charge", *METERS, *MEDIA_METERS))
    sql = f"""
        SELECT width_bucket(start, {{days}}), labels, card_id, kind, {sums} FROM ({{rows}}) bucket
        WHERE start >= {{start}} GROUP BY 1, 2, 3, 4 HAVING sum(requests) <> 0 ORDER BY 1, 2, 3, 4
    """
    return buckets.named(read_buckets(compose(sql, rows=buckets.rows, days=edges[:-1], start=edges[0]), selection))
