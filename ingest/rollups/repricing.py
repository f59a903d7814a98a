"""Applies price changes to the rollups, a day at a time.

Where a change only replaces one rate card by another, the sums are relabelled. Where it may regroup the requests,
they are added up again from the events, which takes about three times as long.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import compress
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Exists, Max, OuterRef
from django.utils import timezone
from psycopg import Cursor

from ingest import limits
from ingest.formats.tokens import METERS
from ingest.locks import try_lock
from ingest.prices.models import PriceChange
from ingest.rollups import calendar
from ingest.rollups.adding import MONTHS, OUTLINE_DAYS, OUTLINE_HOURS, SUMS, Adder, recorded, upsert_sums
from ingest.rollups.models import DaySum, OutlineDaySum, OutlineHourSum, StaleDay, Tariff
from ingest.rollups.signals import Change, rollups_changed
from ingest.rollups.steps import fixed_plan, rollup_lock
from ingest.rollups.tariffs import Revision, TariffWriter, meter_bits
from ingest.usage.models import FrozenMonth, Series

ROLLED_ROWS = recorded(
    """"timestamp" >= %(start)b AND "timestamp" < %(end)b AND series_id IN (SELECT unnest(%(series)b::int[]))
    AND batch NOT IN (SELECT id FROM usage_pendingbatch)"""
)
SHARED_LEVELS = (MONTHS, OUTLINE_HOURS, OUTLINE_DAYS)  # Their rows also hold other days or series.
OF_THE_DAY = "start >= %(start)b AND start < %(end)b"
REMOVE_DAY = f"""
    WITH hours AS (
        DELETE FROM rollups_hoursum WHERE {OF_THE_DAY} AND series_id IN (SELECT unnest(%(series)b::int[])) RETURNING *
    ),
    days AS (DELETE FROM rollups_daysum WHERE {OF_THE_DAY} AND series_id IN (SELECT unnest(%(series)b::int[]))),
    removed AS (
        SELECT start AS hour, %(start)b AS day, series_id, outline, card_id AS card, kind,
            {", ".join(f"-{column} AS {column}" for column in SUMS)}
        FROM hours JOIN usage_series series ON series.id = series_id
    ),
    {", ".join(f"{level.name}s AS ({upsert_sums(level, 'removed')})" for level in SHARED_LEVELS)}
    SELECT DISTINCT series_id FROM removed
"""
# Each moved row is taken out of the shared levels under its old card, and added under its new one.
MOVE = """
    {level}s AS (
        UPDATE rollups_{level}sum sums SET card_id = new_card FROM moves
        WHERE {day} AND (sums.series_id, card_id) = (moves.series_id, old_card) RETURNING sums.*, outline, old_card
    ),
    moved_{level}s AS (
        SELECT start AS hour, %(start)b AS day, series_id, outline, card, kind, {signed}
        FROM {level}s, LATERAL (VALUES (-1, old_card), (1, card_id)) side (sign, card)
    )
"""
SIGNED = ", ".join(f"sign * {column} AS {column}" for column in SUMS)
RELABEL_DAY = f"""
    WITH moves AS (
        SELECT id AS series_id, outline, old_card, new_card FROM usage_series
        JOIN unnest(%(products)b::bigint[], %(old)b::int[], %(new)b::int[]) move (product_key, old_card, new_card)
        USING (product_key)
    ),
    {", ".join(MOVE.format(level=level, day=OF_THE_DAY, signed=SIGNED) for level in ("hour", "day"))},
    months AS ({upsert_sums(MONTHS, "moved_days")}),
    outline_days AS ({upsert_sums(OUTLINE_DAYS, "moved_days")}),
    outline_hours AS ({upsert_sums(OUTLINE_HOURS, "moved_hours")})
    SELECT DISTINCT series_id FROM days
"""


@transaction.atomic
def reprice_one_day(wait: bool = False) -> bool:
    """Check the latest day that a price change may touch, and redo what differs. Returns whether there was one."""
    unapplied = PriceChange.objects.filter(applied_at=None)
    if not unapplied.exists() or not (wait or try_lock("rollups.repricing")):
        return False
    with rollup_lock() as cursor:
        changes = list(unapplied.all())
        for change in changes:
            if not change.stale_days.exists():
                StaleDay.objects.bulk_create(StaleDay(change=change, day=day) for day in _days_touched_by(change))
        if stale := StaleDay.objects.order_by("day").last():
            if revisions := TariffWriter().refresh(stale.day):
                _reprice(cursor, stale.day, revisions)
            StaleDay.objects.filter(day=stale.day).delete()
        done = unapplied.filter(pk__in=[change.pk for change in changes], stale_days=None)
        done.update(applied_at=timezone.now())
    return True


def _days_touched_by(change: PriceChange) -> list[datetime]:
    tariffs = Tariff.objects.exclude(
        Exists(FrozenMonth.objects.filter(start__lte=OuterRef("day"), end__gt=OuterRef("day")))
    )
    if change.effective_from:
        tariffs = tariffs.filter(day__gte=calendar.floor(max(change.effective_from, limits.EARLIEST_EVENT), "day"))
    if change.provider:
        tariffs = tariffs.filter(product_key__in=Series.objects.filter(provider=change.provider).values("product_key"))
    return list(tariffs.values_list("day", flat=True).distinct())


def _reprice(cursor: Cursor[Any], day: datetime, revisions: dict[int, Revision]) -> None:
    used = _meters_used(day, revisions)
    moves = {product: revision.card_moves(used[product]) for product, revision in revisions.items()}
    relabelled = [(product, *move) for product, cards in moves.items() for move in (cards or {}).items()]
    rebuilt = Series.objects.filter(product_key__in=[product for product, cards in moves.items() if cards is None])
    series, end, active = list(rebuilt.values_list("pk", flat=True)), calendar.following(day, "day"), []
    adder = Adder(cursor, ROLLED_ROWS, [day], start=day, end=end, series=series)
    with fixed_plan():
        if relabelled:
            columns = dict(zip(("products", "old", "new"), map(list, zip(*relabelled, strict=True)), strict=True))
            active += cursor.execute(RELABEL_DAY, adder.parameters | columns).fetchall()
        if series:
            active += cursor.execute(REMOVE_DAY, adder.parameters).fetchall()
            adder.add_sums()
    for table in (OutlineHourSum, OutlineDaySum):
        table.objects.filter(start__gte=day, start__lt=end, requests=0).delete()
    changes = [Change(series_id, day, end - calendar.INSTANT) for (series_id,) in active]
    rollups_changed.send(sender=None, changes=changes, repriced=True)


def _meters_used(day: datetime, products: Iterable[int]) -> dict[int, dict[int, int]]:
    """For each product and card, a bit for each meter that some request of the day used."""
    sums = DaySum.objects.filter(start=day, series__product_key__in=products)
    used: dict[int, dict[int, int]] = defaultdict(dict)
    largest = [Max(meter, output_field=BigIntegerField()) for meter in METERS]
    for product, card, *counts in sums.values_list("series__product_key", "card_id").annotate(*largest):
        used[product][card] = meter_bits(compress(METERS, counts))
    return used
