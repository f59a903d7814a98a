"""What a month's figures leave out, in sentences for the person who signs them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date

from django.utils import timezone

from dashboard.finance.months import runs_of_days
from dashboard.reports.report import missing_rate_notes
from ingest.billing.periods import days_between
from ingest.billing.reconciliation import Cause, Reconciliation
from ingest.rollups.calendar import day_of
from ingest.rollups.selection import Group, Selection
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of

SHORTFALLS = {
    "unpriced": "No price, so left out of cost and savings",
    "missing_usage": "No token counts, so left out of cost and savings",
    "unknown_savings": "A charge but no unit prices, so left out of savings",
    "estimated": "Priced at an assumed rate",
}
NAMED = 3
# Three days outlast a weekend, and an app that usually sends a hundred requests a day does not pause by chance.
SILENT_DAYS = 3
BUSY_DAY = 100


def what_is_missing(
    month: Selection, by_model: Mapping[Group, Sums], bills: Mapping[str, Reconciliation], currency: str
) -> list[str]:
    notes = [*_shortfalls(by_model), *missing_rate_notes(total_of(by_model.values()), currency), *_silences(month)]
    if unbilled := sorted({group.labels[0] for group in by_model} - bills.keys()):
        notes.append(f"No bill has been uploaded for {', '.join(unbilled)}.")
    return notes + [f"{provider}: {note}" for provider, bill in sorted(bills.items()) for note in _gaps(bill)]


def _shortfalls(by_model: Mapping[Group, Sums]) -> Iterator[str]:
    for count, problem in SHORTFALLS.items():
        models: Counter[str] = Counter()
        for group in sorted(by_model):
            models[group.labels[1]] += getattr(by_model[group], count)
        if models := +models:
            names = ", ".join(name for name, _ in models.most_common(NAMED))
            others = f" and {len(models) - NAMED:,} more" if len(models) > NAMED else ""
            yield f"{problem}: {models.total():,} request{'s' * (models.total() != 1)} to {names}{others}."


def _silences(month: Selection) -> Iterator[str]:
    """Busy apps that stopped sending for days, which more often means lost events than no traffic."""
    sent: dict[str, dict[date, int]] = defaultdict(dict)
    for group, sums in read_sums(month, ("app",), "day").items():
        sent[group.labels[0]][day_of(group.period or month.start)] = sums.requests
    end = min(day_of(month.end), timezone.localdate())
    for app, by_day in sorted(sent.items()):
        if len(by_day) <= SILENT_DAYS or sum(by_day.values()) < BUSY_DAY * len(by_day):
            continue
        for first, last in runs_of_days(set(days_between(min(by_day), end)) - by_day.keys()):
            if (last - first).days + 1 >= SILENT_DAYS:
                yield f"{app} sent nothing from {first} to {last}."


def _gaps(bill: Reconciliation) -> Iterator[str]:
    if bill.unknown_days and (bill.unknown_metered or not bill.is_known):
        runs = (f"{first} to {last}" if first < last else str(first) for first, last in runs_of_days(bill.unknown_days))
        yield f"Not compared with a bill: {', '.join(runs)}."
    if unexplained := round(bill.causes[Cause.UNEXPLAINED], 2):
        yield f"{unexplained:,} {bill.currency} of the difference is unexplained."
    yield from bill.notes
