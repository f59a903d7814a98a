"""Adds up short periods into longer ones, so that a page reads a few rows for each series whatever its range."""

from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone
from psycopg.sql import Composable, Identifier

from dashboard.diagnosis.analysis.topics import OTHER_PREFIXES
from dashboard.diagnosis.models import TOPICS, Grain, Period, PrefixSum, Slice, Topic
from dashboard.diagnosis.models.slices import SUMMARY
from dashboard.diagnosis.storage import results
from dashboard.diagnosis.storage.queries import column_list, keys_sql, sums_sql
from ingest.calendar import day_of
from ingest.db import HASHING, compose, fetch, planner_settings
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models.series import BY_PROMPT
from ingest.usage.selection import Selection

LEAST_PARTS = 3  # Fewer periods than this are read quickly enough as they are.
MOST_REQUESTS = 2**31 - 1  # Counts of requests are stored in four bytes.
LEAST_SUMMARISED = 1_000  # Requests. A period with fewer has few rows as it is.
SUMMARIES_PER_ROUND = 50  # After an upgrade, a long history gets them over several rounds.

ADD_UP = """
    INSERT INTO {table} (period_id, position, {columns})
    SELECT {period}, row_number() OVER (), {sums} FROM ({rows}) part GROUP BY {keys}
"""
BY_EXAMPLE = "SELECT {example} AS series_id, {others} FROM {table} WHERE period_id = {period}"
BUSIEST_PREFIXES = """
    SELECT {unchanged}, CASE WHEN is_kept THEN fingerprint ELSE {other} END AS fingerprint,
        CASE WHEN is_kept THEN text ELSE '' END AS text
    FROM (
        SELECT {sums}, row_number() OVER (ORDER BY sum(requests) DESC) <= {kept} AS is_kept
        FROM ({rows}) part GROUP BY {keys}
    ) ranked
"""


def add_up_finished_periods(due: QuerySet[Slice]) -> None:
    """An hour, day or month is added up once it is over and analysed, so live traffic rewrites only its own slice.

    It waits for the slices that are `due`. Any other that is stale is later taken in as a late event is.
    """
    first_stale = due.values_list("starts", flat=True).first()
    horizon = min(timezone.now(), first_stale or timezone.now())
    grains = list(Grain)
    periods = list(Period.objects.filter(parent=None, starts__lt=horizon))
    for number, grain in enumerate(grains[1:], start=1):
        buckets = defaultdict(list)
        for period in periods:
            if period.parent is None and period.grain in grains[:number]:
                buckets[_bucket(period.starts, grain)].append(period)
        buckets.pop(_bucket(horizon, grain), None)
        for parts in buckets.values():
            is_over = all(part.ends <= horizon for part in parts)
            if is_over and len(parts) >= LEAST_PARTS and sum(part.requests for part in parts) <= MOST_REQUESTS:
                periods.append(_add_up(parts, grain))
    _summarise_periods(horizon)


def _bucket(moment: datetime, grain: Grain) -> Hashable:
    """A value that is equal for the moments of one period of this grain."""
    day = day_of(moment)
    return {
        Grain.FIVE_MINUTES: (day, moment.timestamp() // 300),
        Grain.HOUR: (day, moment.timestamp() // 3_600),
        Grain.DAY: day,
        Grain.WEEK: (day.year, day.month, min((day.day - 1) // 7, 3)),
        Grain.MONTH: (day.year, day.month),
    }[grain]


def _add_up(parts: list[Period], grain: Grain) -> Period:
    period = Period.objects.create(
        grain=grain,
        starts=min(part.starts for part in parts),
        ends=max(part.ends for part in parts),
        requests=sum(part.requests for part in parts),
    )
    period.parts.add(*parts)
    for topic in TOPICS.values():
        table, fields = Identifier(topic._meta.db_table), topic.value_fields()
        rows = compose("SELECT * FROM {table} WHERE period_id = ANY({ids})", table=table, ids=[it.pk for it in parts])
        if topic is PrefixSum:
            unchanged = column_list(field for field in fields if field.name not in ("fingerprint", "text"))
            limit = {"other": OTHER_PREFIXES, "kept": results.PREFIXES_KEPT}
            rows = compose(
                BUSIEST_PREFIXES, rows=rows, unchanged=unchanged, sums=sums_sql(topic), keys=keys_sql(topic), **limit
            )
        _store(topic, period, rows)
    return period


def _summarise_periods(horizon: datetime) -> None:
    """Gives a summary to each period that a range of whole days may read. See `Period`."""
    is_read = Q(parent=None) | Q(parent__grain__in=(Grain.WEEK, Grain.MONTH))
    due = Period.objects.filter(
        is_read, summary=None, summary_of=None, ends__lte=horizon, requests__gte=LEAST_SUMMARISED
    )
    if not (periods := list(due.order_by("-starts")[:SUMMARIES_PER_ROUND])):
        return
    example = Selection(FULL_ACCESS, with_response_cache_hits=True).groups(BY_PROMPT).example_sql()
    for period in periods:
        span = {"starts": period.starts, "ends": period.ends, "requests": period.requests}
        summary = Period.objects.create(grain=SUMMARY, parent=period, summary_of=period, **span)
        for topic in TOPICS.values():
            others = column_list(field for field in topic.value_fields() if field.name != "series")
            table = Identifier(topic._meta.db_table)
            _store(topic, summary, compose(BY_EXAMPLE, example=example, others=others, table=table, period=period.pk))


def _store(topic: type[Topic], period: Period, rows: Composable) -> None:
    table, columns = Identifier(topic._meta.db_table), column_list(topic.value_fields())
    sql = {"sums": sums_sql(topic), "keys": keys_sql(topic)}
    with planner_settings(**HASHING):
        fetch(compose(ADD_UP, table=table, columns=columns, period=period.pk, rows=rows, **sql))
