from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from urllib.parse import urlencode

from dateutil.relativedelta import relativedelta
from django.urls import reverse

from dashboard.alerts.rules.base import Breach, Finding, Recovery, Rule, Threshold
from dashboard.reconciliation import billed_providers, reconcile
from dashboard.reports.numbers import money

MONTHS = 3


def check(now: datetime, share: float, amount: float) -> Iterator[Finding]:
    for ago in range(MONTHS):
        start = now.date().replace(day=1) - relativedelta(months=ago)
        end = start + relativedelta(months=1)
        for provider in billed_providers(start, end):
            result = reconcile(provider, start, end)
            if result.pending or not result.is_known:
                continue
            about = provider, str(start)
            if not result.exceeds(Decimal(str(share)) / 100, Decimal(str(amount))):
                yield Recovery(about, now)
                continue
            billed, metered, gap = (
                money(it, result.currency) for it in (result.billed, result.metered, result.usage_gap)
            )
            yield Breach(
                about=about,
                at=now,
                decided_at=max(bill.imported_at or now for bill in result.bills),
                title=f"The {provider} bill for {start:%B %Y} differs from the metered cost",
                summary=f"It is {billed} against {metered} metered. Without tax, credits and other charges, the "
                f"differences come to {gap}.",
                link=f"{reverse('reconciliation')}?{urlencode({'provider': provider, 'from': start, 'to': end})}",
            )


RULE = Rule(
    kind="bill_difference",
    title="A bill differs from the metered cost",
    description="In one of the last three months, the billed and metered usage differ by more than both tolerances.",
    check=check,
    thresholds={
        "share": Threshold("Tolerance, %", 2, 0, 100),
        "amount": Threshold("Tolerance, in the bill's currency", 1),
    },
    closes_after=None,
    every=timedelta(minutes=10),
)
