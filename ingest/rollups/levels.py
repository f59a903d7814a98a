"""The rollup tables, and the SQL that applies a change of hourly rows to all the others.

There are six levels: hour, day and month, each by series and by summary. Each has a table of sums and one of timings.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ingest import calendar
from ingest.calendar import Interval
from ingest.formats.media import MEDIA_METERS
from ingest.formats.tokens import METERS
from ingest.rollups.histograms import MEASURES, merged_sql
from ingest.usage.models.series import SUMMARIES

COUNTS = ("requests", "hits", "cold_writes", "errors", "estimated", "scored", "quality_ppm")
SUMS = (*COUNTS, *METERS, *MEDIA_METERS, "charge")
SUM_COLUMNS = ", ".join(SUMS)
SUMMARY_KEYS = ", ".join(SUMMARIES)
SUMMARY_NUMBERS = {name: number for number, name in enumerate(SUMMARIES, start=1)}  # These are stored.

PERIODS = {"hour": "hour", "day": "day", "month": "({months})[width_bucket(day, {months})]"}


def totals_sql(columns: Iterable[str]) -> str:
    """`rollups_sum` is a quicker `sum` for bigints."""
    return ", ".join(f"{'sum' if column == 'charge' else 'rollups_sum'}({column}) AS {column}" for column in columns)


TOTALS = totals_sql(SUMS)


class Level(NamedTuple):
    """A pair of tables, of sums and of timings."""

    grain: Interval
    is_summary: bool

    @property
    def name(self) -> str:
        return f"summary{self.grain}" if self.is_summary else self.grain

    @property
    def key(self) -> str:
        return "summary, key" if self.is_summary else "series_id"

    @property
    def period(self) -> str:
        """SQL for a bucket's start, given `hour` and `day`."""
        return PERIODS[self.grain]


GRAINS: tuple[Interval, ...] = ("hour", "day", "month")
LEVELS = tuple(Level(grain, is_summary) for is_summary in (False, True) for grain in GRAINS)
TABLES = tuple(f"rollups_{level.name}{kind}" for level in LEVELS for kind in ("sum", "timing"))


def months_of(days: Iterable[datetime]) -> list[datetime]:
    """The value of `{months}` in the statements below."""
    return sorted({calendar.floor(day, "month") for day in days})


def _summarised(kept: Sequence[str], totals: str) -> str:
    return " UNION ALL ".join(
        f"""SELECT {number} AS summary, {name} AS key, {", ".join((*kept, totals))} FROM hourly
        GROUP BY {", ".join((name, *kept))}"""
        for name, number in SUMMARY_NUMBERS.items()
    )


def _added(column: str) -> str:
    old, new = f"old.{column}", f"excluded.{column}"
    if column == "minutes":
        return f"{old} | {new}"
    return f"coalesce({old} + {new}, {old}, {new})" if column in MEDIA_METERS else f"{old} + {new}"


def upsert_sums(table: str, key: str, rows: str, columns: Sequence[str] = SUMS) -> str:
    added = ", ".join(f"{column} = {_added(column)}" for column in columns)
    return f"""
        INSERT INTO {table} AS old (start, {key}, kind, {", ".join(columns)}) {rows}
        ON CONFLICT (start, {key}, kind) DO UPDATE SET {added}
    """


def _carry_sums(level: Level) -> str:
    signed = ", ".join(f"sum(sign * {column})" for column in SUMS)
    rows = f"""
        SELECT {level.period}, {level.key}, side.card, kind, {signed}
        FROM {"summarised" if level.is_summary else "daily"},
            LATERAL (VALUES (-1, old_card), (1, new_card)) side (sign, card)
        WHERE side.card IS NOT NULL GROUP BY 1, {level.key}, side.card, kind ORDER BY 1, 2
    """
    return upsert_sums(f"rollups_{level.name}sum", f"{level.key}, card_id", rows)


def _add_timings(level: Level) -> str:
    merged = ", ".join(f"{measure} = old.{measure} || excluded.{measure}" for measure in MEASURES)
    return f"""
        INSERT INTO rollups_{level.name}timing AS old (start, {level.key}, {", ".join(MEASURES)})
        SELECT {level.period}, {level.key}, {merged_sql()}
        FROM {"summarised" if level.is_summary else "hourly"} GROUP BY 1, {level.key}
        ON CONFLICT (start, {level.key}) DO UPDATE SET {merged}
        RETURNING '{level.name}' AS level, ctid::text, {", ".join(MEASURES)}
    """


# These continue a WITH clause. It must define `hourly`: rows of sums or timings with `hour`, `day`, `series_id` and
# the series' summary keys. Each sum is subtracted under `old_card` and added under `new_card`. New events have no old
# card, and removed ones no new card.
CARRY_SUMS = f"""
    daily AS (
        SELECT day, series_id, old_card, new_card, kind, {TOTALS} FROM hourly GROUP BY 1, 2, 3, 4, 5
    ),
    summarised AS ({_summarised(["hour", "day", "old_card", "new_card", "kind"], TOTALS)}),
    {", ".join(f"{level.name}s AS ({_carry_sums(level)})" for level in LEVELS[1:])}
"""
CARRY_TIMINGS = f"""
    summarised AS ({_summarised(["hour", "day"], merged_sql())}),
    {", ".join(f"{level.name}s AS ({_add_timings(level)})" for level in LEVELS)},
    timings AS ({" UNION ALL ".join(f"TABLE {level.name}s" for level in LEVELS)})
"""
