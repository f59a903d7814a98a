"""Works out what the requests after a fix would have cost without it.

It is always the same requests at the same prices, so neither more traffic nor a lower price counts as a saving. Where a
prompt has several fixes, they are undone from the latest back, and each gets only what its own undoing adds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import cast

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from dashboard.cache.requests import WRITES
from dashboard.diagnosis.findings.scenario_costs import (
    MODELLED,
    OBSERVED,
    as_charged,
    cost_under,
    is_priced,
    replay_rows,
    reproduces_cost,
    setting_of,
    timing_explains_hits,
)
from dashboard.diagnosis.pricing import add_amounts
from dashboard.diagnosis.reading import DAY, Reading, Row
from dashboard.fixes.models import PROMPT_LABELS, State, TrackedFix
from dashboard.fixes.outcomes import LEAST_REQUESTS, Measurement, MonthResult
from ingest import calendar
from ingest.formats.tokens import Tokens
from ingest.iterables import grouped_by
from ingest.locks import lock
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection

BEFORE, CREDITED_FOR = timedelta(days=14), timedelta(days=365)
SWITCHES = {"turn_on", "turn_off"}
SETTING_CHANGES = {"change_ttl", *SWITCHES}  # The replay can undo these.
ADDING_TOKENS = {"warm_up", "padded"}
LOCK = "fixes"


@dataclass
class DoneFix:
    fix: TrackedFix
    day: date  # It has requests of both kinds, so it counts neither as before nor as after.
    before: list[Row]
    other_versions: set[str]  # These ran beside the version that was fixed, and the fix is not about them.
    measurement: Measurement

    def covers(self, version: str) -> bool:
        return version not in self.other_versions and self.measurement.requests_before >= LEAST_REQUESTS


def measure_all() -> None:
    for labels in TrackedFix.objects.filter(state=State.DONE).order_by().values(*PROMPT_LABELS).distinct():
        measure(labels)


@transaction.atomic
def measure(labels: Mapping[str, str]) -> None:
    """Stores the measurement of each fix of one prompt that is done, up to the end of yesterday."""
    lock(LOCK)
    done: list[DoneFix] = []
    for fix in TrackedFix.objects.filter(state=State.DONE, **labels).order_by("done_on", "-predicted_share", "id"):
        done.append(_with_days_before(fix, done))
    for start, end in _spans(done):
        if in_force := [each for each in done if each.day < start <= each.day + CREDITED_FOR]:
            rows = _rows(labels, start, end)
            _credit(in_force, list(filter(is_priced, rows)), start.replace(day=1))
            for each in in_force:
                left_out = (row for row in rows if each.covers(row.prompt_version) and not is_priced(row))
                each.measurement.unpriced_requests += sum(row.requests for row in left_out)
    for each in done:
        TrackedFix.objects.filter(pk=each.fix.pk).update(measurement=msgspec.to_builtins(each.measurement))


def _rows(labels: Mapping[str, str], start: date, end: date) -> list[Row]:
    if start >= end:
        return []
    filters = {label: [value] for label, value in labels.items()}
    selection = Selection(FULL_ACCESS, calendar.midnight(start), calendar.midnight(end), filters)
    rows = replay_rows(Reading(selection), "prompt_version", "cohort")
    return [row for row in rows if row.cohort != "control"]


def _with_days_before(fix: TrackedFix, earlier: list[DoneFix]) -> DoneFix:
    day = cast(date, fix.done_on)
    start = max([day - BEFORE, *(each.day + DAY for each in earlier if each.covers(fix.prompt_version))])
    by_version = grouped_by(lambda row: row.prompt_version, filter(is_priced, _rows(fix.prompt_labels, start, day)))
    before = by_version.pop(fix.prompt_version, [])
    others = {version for version, rows in by_version.items() if before and _ran_beside(rows, before)}
    through = min(timezone.localdate() - DAY, day + CREDITED_FOR)
    measurement = Measurement(settings.REPORTING_CURRENCY, sum(row.requests for row in before), through)
    return DoneFix(fix, day, before, others, measurement)


def _ran_beside(rows: list[Row], fixed: list[Row]) -> bool:
    """For most of the time, unlike the version before or a canary of the fix."""
    first, last = min(row.first for row in fixed), max(row.last for row in fixed)
    return min(last, max(row.last for row in rows)) - max(first, min(row.first for row in rows)) > (last - first) / 2


def _spans(done: list[DoneFix]) -> Iterator[tuple[date, date]]:
    """Runs of whole days that lie in one month and have the same fixes in force."""
    today = timezone.localdate()
    if edges := {min(today, each.day + DAY + after) for each in done for after in (timedelta(), CREDITED_FOR)}:
        months = calendar.periods(calendar.midnight(min(edges)), calendar.midnight(max(edges)), "month")
        yield from pairwise(sorted(edges.union(map(calendar.day_of, months))))


def _credit(in_force: list[DoneFix], rows: list[Row], month: date) -> None:
    for version, sent in grouped_by(lambda row: row.prompt_version, rows).items():
        fixes = [each for each in in_force if each.covers(version)]
        cost_with = cost_under(OBSERVED, sent)
        for position in reversed(range(len(fixes))):
            undone = fixes[position:]
            is_replayed = all(each.fix.kind in SETTING_CHANGES for each in undone)
            cost_without = _replayed(undone[0].fix.setting, sent) if is_replayed else _as_before(undone, sent)
            result = _result_of(undone[0].measurement, month, cost_with is not None and cost_without is not None)
            result.requests += sum(row.requests for row in sent)
            result.is_replayed &= is_replayed
            if cost_with is not None and cost_without is not None:
                result.cost_without += cost_without
                result.saving += cost_without - cost_with
            cost_with = cost_without


def _result_of(measurement: Measurement, month: date, is_sound: bool) -> MonthResult:
    for result in measurement.months:
        if (result.month, result.is_sound) == (month, is_sound):
            return result
    measurement.months.append(MonthResult(month, is_sound=is_sound))
    return measurement.months[-1]


def _replayed(setting: str, rows: list[Row]) -> Decimal | None:
    """The observed cost plus the replay's difference, so that the replay's own error cancels."""
    changed = [row for row in rows if setting_of(row) != setting]
    if not changed:
        return cost_under(OBSERVED, rows)
    observed, then, now = cost_under(OBSERVED, rows), cost_under(setting, changed), cost_under(MODELLED, changed)
    if observed is None or then is None or now is None:
        return None
    return observed + then - now if reproduces_cost(changed) and timing_explains_hits(changed) else None


def _as_before(undone: list[DoneFix], rows: list[Row]) -> Decimal | None:
    """The cost if cacheable tokens were still read, written and uncached in the proportions that they had before."""
    kinds = {each.fix.kind for each in undone}

    def tail(row: Row) -> int:
        """What follows the cached part is never cached, however it grows. With caching off, it cannot be told apart."""
        return 0 if kinds & SWITCHES else min(getattr(row, kind)[0] for kind in kinds - SETTING_CHANGES)

    def cacheable(row: Row) -> int:
        """With the padding or warm-up calls, whether they were sent or not. So sending them is not taken for growth."""
        added = sum(sum(getattr(row, kind)) - sum(row.modelled) for kind in kinds & ADDING_TOKENS)
        return sum(row.modelled) + added - tail(row)

    before = undone[0].before
    counts = [sum(meter) for meter in zip(*(row.observed[: WRITES.stop] for row in before), strict=True)]
    counts[0] -= sum(map(tail, before))
    if not (cacheable_before := sum(map(cacheable, before))):
        return None

    def cost(row: Row) -> Decimal | None:
        uncached, *cached = (count * cacheable(row) // cacheable_before for count in counts)
        return as_charged(row.price.cost(Tokens(uncached + tail(row), *cached)), row)

    return add_amounts(map(cost, rows))
