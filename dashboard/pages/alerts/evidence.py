"""What the release and alert pages show of a judgement, in the order of an on-call engineer's questions."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from django.http import QueryDict
from django.urls import reverse

from dashboard.alerts.health import last_evaluation
from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import Subject
from dashboard.alerts.verdicts.comparison import compare_release, hit_rate_of
from dashboard.alerts.verdicts.cost_rise import CostRise
from dashboard.alerts.verdicts.cost_split import PARTS
from dashboard.alerts.verdicts.status import cost_rise_of, extra_cost_per_hour
from dashboard.pages import charts, filters
from dashboard.pages.alerts.timeline import Timeline, timelines_around
from dashboard.pages.alerts.undecided import obstacle_to
from dashboard.pages.components import Trend, change
from dashboard.pages.prompts.links import prompt_url
from dashboard.reports.figures import FIGURES, Value, welcome_direction
from ingest import calendar
from ingest.rollups import freshness
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.access import Access
from ingest.usage.selection import Selection

DAY = timedelta(days=1)
PLACES = ("model", "region", "tenant_group")
GRACE = timedelta(seconds=30)
MOST_ROWS = 8
LEAST_REQUESTS = 20  # Another prompt is compared only if it has this many before and after.
FALL, DIP = 0.1, 0.05
COMPARED = {
    "hit_rate": "Hit rate",
    "cold_write_ratio": "Cold writes",
    "write_share": "Write share",
    "cost_per_1k_requests": "Cost per 1,000 requests",
    "ttft_p95_ms": "Time to first token, p95",
    "error_rate": "Errors",
    "quality": "Quality",
}


class ComparisonRow(NamedTuple):
    label: str
    old: Value
    new: Value
    kind: str = "percent"
    good: str | None = "up"
    requests: int = 0
    url: str = ""

    @property
    def change(self) -> Trend | None:
        return change(self.new, self.old, self.kind, self.good)

    @property
    def fall(self) -> float:
        return 0 if self.old is None or self.new is None else float(self.old) - float(self.new)


def _hit_rate_row(label: str, old: Sums, new: Sums, url: str = "") -> ComparisonRow:
    return ComparisonRow(label, hit_rate_of(old), hit_rate_of(new), requests=new.requests, url=url)


def _by(selection: Selection, labels: tuple[str, ...]) -> dict[tuple[str, ...], Sums]:
    return {group.labels: sums for group, sums in read_sums(selection, labels).items()}


class Evidence:
    def __init__(self, access: Access, judgement: Judgement) -> None:
        self.judgement, self.comparison = judgement, compare_release(access, judgement)
        self.subject = Subject.of(judgement)
        self.selection = self.comparison.new.selection
        self.obstacle = obstacle_to(judgement)

    @property
    def extra_cost_per_hour(self) -> Decimal | None:
        return extra_cost_per_hour(self.judgement, self.comparison)

    @property
    def figures(self) -> list[ComparisonRow]:
        old, new = self.comparison.old.figures, self.comparison.new.figures
        return [
            ComparisonRow(label, old[name], new[name], FIGURES[name].kind, welcome_direction(name, new, old))
            for name, label in COMPARED.items()
        ]

    @property
    def is_harmless_dip(self) -> bool:
        """Whether the hit rate fell although the requests that should have hit give no cause for concern."""
        judgement = self.judgement
        if judgement.judged_at is None or judgement.regressed_at or judgement.shared:
            return False
        return self.figures[0].fall > DIP and (judgement.healthy_at is not None or not judgement.misses)

    @cached_property
    def _new_places(self) -> dict[tuple[str, ...], Sums]:
        return _by(self.selection, PLACES)

    @property
    def places(self) -> dict[str, list[ComparisonRow]]:
        """The hit rate by model, region and tenant group, the largest fall first."""
        sides, tables = (_by(self.comparison.old.selection, PLACES), self._new_places), {}
        for position, dimension in enumerate(PLACES):
            old, new = totals = defaultdict[str, Sums](Sums), defaultdict[str, Sums](Sums)
            for total, side in zip(totals, sides, strict=True):
                for labels, sums in side.items():
                    total[labels[position]] += sums
            if any(new):
                rows = (_hit_rate_row(value, old[value], sums) for value, sums in new.items())
                tables[dimension.replace("_", " ").capitalize()] = sorted(rows, key=lambda it: -it.fall)[:MOST_ROWS]
        return tables

    @cached_property
    def others(self) -> list[ComparisonRow]:
        """Everything else on the same models: the day before the release against the version's first day."""
        start, release = self.judgement.first_seen, self.judgement.release
        same_models = {"environment": [self.subject.environment], "model": list({it[0] for it in self._new_places})}
        after = replace(self.selection, filters=same_models, end=min(self.selection.end, start + DAY))
        before = replace(after, start=start - DAY, end=calendar.floor(start, "hour"))
        old, new = (_by(selection, ("app", "prompt", "prompt_version")) for selection in (before, after))
        # Sums are by the hour, so what ended at the release would pass for something that carried on.
        streams = Stream.objects.filter(environment=self.subject.environment, last_seen__gt=start + GRACE)
        carried_on = set(streams.values_list("app", "prompt", "version"))
        carried_on.discard((self.subject.app, release.prompt, release.version))
        rows = [
            _hit_rate_row(self._name(*labels), old[labels], sums, prompt_url(QueryDict(), labels[1], labels[0]))
            for labels, sums in new.items()
            if labels in carried_on and labels in old and min(sums.requests, old[labels].requests) >= LEAST_REQUESTS
        ]
        return sorted(rows, key=lambda row: -row.fall)

    def _name(self, app: str, prompt: str, version: str) -> str:
        name = f"{prompt} {version}".strip()
        return name if name and app == self.subject.app else f"{app} {name}".strip()

    @cached_property
    def cost_rise(self) -> CostRise:
        return cost_rise_of(self.comparison)

    @property
    def cost_chart(self) -> charts.Figure | None:
        if (split := self.cost_rise.split) is None:
            return None
        parts = [charts.Step(PARTS[name], part) for name, part in split.parts.items() if part or name != "other"]
        before = charts.Step(self.judgement.previous_version or "Before", split.before, total=True)
        after = charts.Step(self.judgement.release.version, split.after, total=True, color="accent")
        return charts.waterfall([before, *parts, after])

    @property
    def others_that_fell(self) -> int:
        return sum(row.fall >= FALL for row in self.others)

    @cached_property
    def timelines(self) -> list[Timeline]:
        judgement = self.judgement
        all_versions = self.subject.selection(self.selection.access, judgement.first_seen, judgement.last_seen)
        return timelines_around(all_versions, judgement.release.version)

    @property
    def requests_url(self) -> str:
        return reverse("requests") + filters.of_selection(self.selection)

    @property
    def card_url(self) -> str:
        place = {"app": self.subject.app, "environment": self.subject.environment}
        return reverse("release-card", args=[self.judgement.release_id], query=place)

    @property
    def freshness(self) -> dict[str, Any]:
        return {"lag": freshness.lag(), "evaluated_at": last_evaluation()}
