from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from dashboard.alerts import cost_movement
from dashboard.alerts.models import Alert, Ending
from dashboard.alerts.rules.base import Breach, Closure, Finding, Rule, Threshold
from dashboard.budgets.habit import HISTORY_DAYS, UNUSUAL_RATIO, habit_of
from dashboard.budgets.standing import gaps_in
from dashboard.reports import numbers
from ingest import calendar
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
MOST_UNPRICED = 0.1  # With a larger share of requests unpriced, the usual cost is not known.

Days = Mapping[date, Sums]


def check(now: datetime, ratio: float, amount: float) -> Iterator[Finding]:
    """Judges today and yesterday, for each app. The company is judged too, since a new app has no habit."""
    today = calendar.day_of(now)
    lately = read_sums(_selection(today - DAY, today, []), ("app",))
    apps = {group.labels[0] for group, sums in lately.items() if sums.cost >= amount}
    apps.update(*Alert.objects.open().filter(kind=RULE.kind).values_list("apps", flat=True))
    histories: dict[tuple[str, ...], Days] = {(app,): _days(today, [app]) for app in sorted(apps)}
    company = _days(today, [])
    for day in (today - DAY, today):
        usual = {scope: _exceeded(days, day, ratio, amount) for scope, days in {**histories, (): company}.items()}
        is_explained = any(usual[scope] is not None for scope in histories)
        for scope, usual_cost in usual.items():
            about, days = (str(day), *scope), histories.get(scope, company)
            if usual_cost is None:
                yield Closure(about, now, Ending.RECALCULATED)
            elif (scope or not is_explained) and not _goes_on(days, day, ratio, amount):
                yield _breach(about, list(scope), day, days[day], usual_cost, now)


def _selection(first: date, last: date, apps: list[str]) -> Selection:
    filters = {"app": apps} if apps else {}
    return Selection(FULL_ACCESS, calendar.midnight(first), calendar.midnight(last + DAY), filters)


def _days(today: date, apps: list[str]) -> Days:
    found = read_sums(_selection(today - (HISTORY_DAYS + 2) * DAY, today, apps), interval="day")
    return defaultdict(Sums, {calendar.day_of(group.period): sums for group, sums in found.items() if group.period})


def _exceeded(days: Days, day: date, ratio: float, amount: float) -> float | None:
    """The day's usual cost, if it cost far more."""
    history, cost = [days[day - ago * DAY] for ago in range(HISTORY_DAYS, 0, -1)], float(days[day].cost)
    if sum(it.unpriced for it in history) > MOST_UNPRICED * sum(it.requests for it in history):
        return None
    habit = habit_of([float(it.cost) for it in history])
    return habit.usual if habit and habit.is_far_above(cost, ratio) and cost - habit.usual >= amount else None


def _goes_on(days: Days, day: date, ratio: float, amount: float) -> bool:
    """Whether it is the same rise as the day before."""
    is_similar = float(days[day].cost) < ratio * float(days[day - DAY].cost)
    return is_similar and _exceeded(days, day - DAY, ratio, amount) is not None


def _breach(about: tuple[str, ...], apps: list[str], day: date, sums: Sums, usual: float, now: datetime) -> Breach:
    before, after = _selection(day - WEEK, day - WEEK, apps), _selection(day, day, apps)
    if now < after.end:
        before = replace(before, end=min(before.end, calendar.following(now, "hour") - (after.start - before.start)))

    def listed(parts: list[cost_movement.Part]) -> str:
        top = sorted(cost_movement.largest(parts), key=lambda part: -part.amount)
        return ", ".join(f"{name} ({numbers.signed_money(amount)})" for name, amount in top)

    spent, expected = numbers.money(sums.cost), numbers.about(Decimal(usual))
    sentences = [f"It is {spent}, where about {expected} is usual for a whole {day:%A}."]
    if where := listed([part for part in cost_movement.places(before, after) if part.amount > 0]):
        why = listed(cost_movement.causes(before, after)) or "unknown"
        sentences.append(f"Against the same hours a week before, it rose in {where}. The cause: {why}.")
    whose = f"The spend of {apps[0] or 'unlabelled apps'}" if apps else "Total spend"
    query = {"from": str(day - 3 * WEEK), "to": str(day + DAY), "figure": "cost", "group_by": "prompt", "app": apps}
    return Breach(
        about=about,
        at=min(now, after.end - calendar.INSTANT),  # So a day that is over is recorded, and notifies nobody.
        decided_at=after.start,
        title=f"{whose} on {day:%-d %B} is far above the usual",
        summary=" ".join([*sentences, *gaps_in(sums, settings.REPORTING_CURRENCY)]),
        link=reverse("explore", query=query),
        apps=apps,
    )


def ending_of(alert: Alert) -> Ending | None:
    return Ending.PERIOD_OVER if calendar.day_of(alert.began_at) < calendar.day_of(timezone.now()) - DAY else None


RULE = Rule(
    kind="unusual_spend",
    title="A day's spend is far above the usual",
    description="An app or the company has spent far more in a day than its last eight weeks suggest for that weekday.",
    check=check,
    thresholds={
        "ratio": Threshold("Times the usual cost", UNUSUAL_RATIO, 1.1, 1000),
        "amount": Threshold("Minimum extra cost, in the reporting currency", 10),
    },
    closes_after=None,
    ending_of=ending_of,
    every=timedelta(minutes=2),
)
