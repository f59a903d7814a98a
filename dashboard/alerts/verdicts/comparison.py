"""Compares the usage of two versions or two periods, using the rollups."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from dashboard.alerts.models import Judgement
from dashboard.alerts.traffic import Subject
from dashboard.alerts.verdicts.judging import VERDICT_WINDOW
from dashboard.reports import figures
from ingest import calendar
from ingest.limits import EARLIEST_EVENT
from ingest.rollups.exact import read_exact_sums
from ingest.rollups.sums import read_sums, read_timings
from ingest.rollups.totals import Sums, total_of
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.selection import Selection

DECIMAL_PLACES = 6
ENOUGH_REQUESTS = 100
NOTHING = Selection(FULL_ACCESS, EARLIEST_EVENT, EARLIEST_EVENT)


def hit_rate_of(sums: Sums) -> float | None:
    return figures.ratio(sums.tokens.cache_read, sums.prompt_tokens_reporting_reads)


@dataclass(frozen=True)
class PeriodUsage:
    selection: Selection

    @cached_property
    def sums(self) -> Sums:
        return total_of(read_sums(self.selection).values())

    @property
    def hit_rate(self) -> float | None:
        return hit_rate_of(self.sums)

    @property
    def cost_per_1k_requests(self) -> Decimal | None:
        return figures.cost_per_1k_requests(self.sums)

    @cached_property
    def figures(self) -> dict[str, figures.Value]:
        ttft = figures.percentiles_of("ttft_ms", list(read_timings(self.selection, "ttft_ms").values()))
        return figures.figures_of(self.sums) | {name: values[-1] for name, values in ttft.items()}


class ExactUsage(PeriodUsage):
    """Its sums are not rounded outward to whole hours."""

    @cached_property
    def sums(self) -> Sums:
        return read_exact_sums(self.selection)


@dataclass(frozen=True)
class Comparison:
    old: PeriodUsage
    new: PeriodUsage
    span: timedelta

    @property
    def extra_cost(self) -> Decimal | None:
        """What the new requests would have saved at the old savings rate, less what they did save."""
        usual_rate, uncached = figures.savings_rate(self.old.sums), figures.baseline_cost(self.new.sums)
        if usual_rate is None or uncached is None:
            return None
        priced = uncached - self.new.sums.cost_with_unknown_savings
        return round(Decimal(usual_rate) * priced - self.new.sums.savings, DECIMAL_PLACES)

    @property
    def extra_cost_per_hour(self) -> Decimal | None:
        cost, hours = self.extra_cost, self.span / calendar.HOUR
        return None if cost is None or not hours else round(cost / Decimal(hours), DECIMAL_PLACES)


def compare_release(access: Access, judgement: Judgement) -> Comparison:
    """Compare a version's first week with the previous version's last week."""
    subject, first = Subject.of(judgement), judgement.first_seen
    start, end = first, min(judgement.last_seen, first + VERDICT_WINDOW)
    old = PeriodUsage(NOTHING)
    if (previous := judgement.previous_version) is not None:
        old = _week_before(access, subject, first, previous)
        if old.sums.requests < ENOUGH_REQUESTS:
            old = PeriodUsage(subject.selection(access, first - VERDICT_WINDOW, first, previous))
    return Comparison(old, PeriodUsage(subject.selection(access, start, end, judgement.release.version)), end - start)


def compare_periods(
    access: Access, subject: Subject, start: datetime, end: datetime, version: str | None = None
) -> Comparison:
    """A stretch of time against the week before it."""
    return Comparison(
        _week_before(access, subject, start, version),
        PeriodUsage(subject.selection(access, start, end, version)),
        end - start,
    )


def _week_before(access: Access, subject: Subject, start: datetime, version: str | None) -> PeriodUsage:
    """The hour that contains `start` is left out, because its sums also hold later requests."""
    return PeriodUsage(
        subject.selection(access, start - VERDICT_WINDOW, calendar.floor(start, "hour") - calendar.INSTANT, version)
    )
