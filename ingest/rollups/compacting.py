"""Shortens the series' histograms once their day is over, since a chart may merge one for each series and day.

The job that adds events lets them grow, because it would otherwise compact the same rows in nearly every step.
"""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from ingest import calendar
from ingest.db import compose, fetch
from ingest.rollups.adding import store_compacted
from ingest.rollups.levels import SUMMARY_NUMBERS
from ingest.rollups.models import CompactedDay
from ingest.usage.models.series import BY_MODEL

DAYS_PER_RUN = 31
ROWS_PER_STEP = 1_000
SHORT_BYTES = 100

# A day is due again once late events have changed it by a tenth.
DUE = f"""
    SELECT start, day.requests FROM (
        SELECT start, rollups_sum(requests) AS requests FROM rollups_summarydaysum
        WHERE summary = {SUMMARY_NUMBERS[BY_MODEL]} AND start < {{today}} GROUP BY start
    ) day LEFT JOIN rollups_compactedday compacted USING (start)
    WHERE compacted IS NULL OR abs(day.requests - compacted.requests) > compacted.requests / 10
    ORDER BY start DESC LIMIT {{limit}}
"""
# It waits for no row, so it cannot deadlock with the job that adds events.
LONG = f"""
    SELECT series_id, ctid::text, ttft_ms, latency_ms FROM rollups_daytiming
    WHERE start = {{day}} AND series_id > {{after}} AND greatest(length(ttft_ms), length(latency_ms)) > {SHORT_BYTES}
    ORDER BY series_id LIMIT {{limit}} FOR UPDATE SKIP LOCKED
"""


def compact_days() -> bool:
    """Takes the latest days that are due. Returns whether there were any."""
    due = fetch(compose(DUE, today=calendar.floor(timezone.now(), "day"), limit=DAYS_PER_RUN))
    for day, requests in due:
        after: int | None = 0
        while after is not None:
            after = _compact_rows(day, after)
        CompactedDay.objects.update_or_create(start=day, defaults={"requests": requests})
    return bool(due)


@transaction.atomic
def _compact_rows(day: datetime, after: int) -> int | None:
    """Goes on after this series. Returns the last one that it took."""
    if not (rows := fetch(compose(LONG, day=day, after=after, limit=ROWS_PER_STEP))):
        return None
    store_compacted("day", [row[1:] for row in rows])
    return rows[-1][0]
