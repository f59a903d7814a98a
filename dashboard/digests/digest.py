"""One week of the company, or of some apps, against the week before."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from dashboard.alerts import cost_movement
from dashboard.alerts.delivery.messages import FIELD_SEPARATOR, as_lines, one_line
from dashboard.alerts.models import Severity, Verdict
from dashboard.alerts.verdicts.listing import releases_by_app, with_verdicts
from dashboard.budgets.models import budgets_within
from dashboard.budgets.standing import gaps_in, with_standings
from dashboard.finance.all_providers import all_providers
from dashboard.fixes.tracking import recommend
from dashboard.reports.figures import figures_of
from ingest import calendar
from ingest.rollups.freshness import is_pending
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import total_of
from ingest.teams.models import Team
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.selection import Selection

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
NAMED_BUDGETS = 3  # The message only counts the rest.


def week_before(moment: datetime) -> date:
    """The Monday of the last week that had ended by then."""
    return calendar.day_of(calendar.floor(moment, "week")) - WEEK


@dataclass
class Digest:
    monday: date
    teams: list[Team] = field(default_factory=list)  # With no team and no app, it is the company's.
    apps: list[str] = field(default_factory=list)

    @property
    def access(self) -> Access:
        apps = frozenset(self.apps).union(*(team.apps for team in self.teams))
        return Access(apps) if self.teams or self.apps else FULL_ACCESS

    @property
    def title(self) -> str:
        whose = ", ".join([*map(str, self.teams), *self.apps]) or "the company"
        return one_line(f"The week of {self.monday:%-d %B %Y} for {whose}")

    @property
    def path(self) -> str:
        query = {"week": str(self.monday), "team": [team.pk for team in self.teams], "app": self.apps}
        return reverse("digest", query=query)

    def selection(self, weeks: int = 1, ago: int = 0) -> Selection:
        end = self.monday + (1 - ago) * WEEK
        return Selection(self.access, calendar.midnight(end - weeks * WEEK), calendar.midnight(end))

    def contents(self) -> dict[str, Any]:
        """What the page and the message show."""
        before, week, currency = self.selection(ago=1), self.selection(), settings.REPORTING_CURRENCY
        pending = is_pending(before.start, week.end)
        old, new = (total_of(read_sums(selection).values()) for selection in (before, week))
        released = [row for row in releases_by_app(week.access) if week.start <= row[0] < week.end]
        budgets = with_standings(budgets_within(week.access))
        budgets.sort(key=lambda it: -(it[1].forecast or it[1].spent or 0) / it[0].amount)
        advice = recommend(self.selection(weeks=4))
        gaps, earlier_gaps = (gaps_in(sums, currency, with_savings=True) for sums in (new, old))
        contents = {
            "currency": currency,
            "pending": pending or advice.pending,
            "is_unfinished": week.end > timezone.now(),
            "has_usage": bool(new.requests or old.requests),
            "now": figures_of(new),
            "before": figures_of(old),
            "gaps": gaps + [f"The week before. {gap}" for gap in earlier_gaps],
            "causes": cost_movement.largest(cost_movement.causes(before, week)),
            "places": cost_movement.largest(cost_movement.places(before, week)),
            "releases": sorted(with_verdicts(week.access, released), key=lambda it: it.verdict != Verdict.REGRESSED),
            "budgets": budgets,
            "named_budgets": budgets[:NAMED_BUDGETS],
            "other_budgets": len(budgets[NAMED_BUDGETS:]),
            "other_incomplete_budgets": sum(standing.is_incomplete for _, standing in budgets[NAMED_BUDGETS:]),
            "fixes": advice.fixes,
        }
        if not week.access.is_limited:  # Bills come by month, and are the whole company's.
            end = (self.monday + WEEK).replace(day=1)
            month = (end - DAY).replace(day=1)
            providers, bills_pending = all_providers(month, end, currency)
            contents |= {"billed_month": month, "providers": providers, "pending": contents["pending"] or bills_pending}
        return contents

    def message(self, contents: dict[str, Any]) -> dict[str, Any]:
        url = settings.BASE_URL + self.path
        text = as_lines(render_to_string("budgets/digest.txt", contents | {"url": url, "end": FIELD_SEPARATOR}))
        return {
            "event": "digest",
            "severity": Severity.NOTICE,
            "title": self.title,
            "text": text,
            "url": url,
            "alert": None,
        }
