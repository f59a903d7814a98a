"""The price book as people read it: the models in use, and each one's prices over time."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from dashboard.finance.months import MONTH
from ingest import calendar
from ingest.prices.book import PriceBook
from ingest.prices.rates import OPTIONAL_METERS, Product, Rates
from ingest.rollups.freshness import stored_range
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.access import Access
from ingest.usage.selection import Selection

# Peak and off-peak prices alternate. A price that returns within the longest holiday is shown as one period.
LONGEST_PAUSE = timedelta(days=12)
NOT_SHOWN: dict[str, Any] = dict.fromkeys(("web_searches", *OPTIONAL_METERS))  # So a change in these starts no period.


def history_range(access: Access, provider: str, model: str) -> tuple[datetime, datetime]:
    """From a year ago, or the model's first month if that is earlier, to changes announced for the next quarter."""
    now = timezone.now()
    used = read_sums(Selection(access, *stored_range(), {"provider": [provider], "model": [model]}), interval="month")
    starts = min([calendar.floor(now - 12 * MONTH, "month"), *(group.period for group in used if group.period)])
    return starts, calendar.following(now + 3 * MONTH, "month")


def models_in_use(access: Access) -> list[tuple[Product, Sums]]:
    """Those with unpriced requests first, then the busiest."""
    used = read_sums(Selection(access, *stored_range()), ("provider", "model"))
    ranked = sorted(used.items(), key=lambda item: (-item[1].unpriced, -item[1].requests, item[0].labels))
    return [(Product(*group.labels), sums) for group, sums in ranked]


@dataclass
class Period:
    starts: datetime
    ends: datetime
    min_tokens: int
    rates: Rates


def price_periods(book: PriceBook, product: Product, starts: datetime, ends: datetime) -> list[Period]:
    """Latest first."""
    periods: dict[tuple[int, Rates], list[Period]] = defaultdict(list)
    for period in book.rate_periods(product, starts, ends):
        rates = replace(period.rates, **NOT_SHOWN, assumed=period.rates.assumed.difference(NOT_SHOWN))
        earlier = periods[period.min_tokens, rates]
        if earlier and period.starts - earlier[-1].ends < LONGEST_PAUSE:
            earlier[-1].ends = period.ends
        else:
            earlier.append(Period(period.starts, period.ends, period.min_tokens, rates))
    for run in periods.values():
        if ends - run[-1].ends < LONGEST_PAUSE:
            run[-1].ends = ends
    return sorted((period for run in periods.values() for period in run), key=lambda each: each.starts, reverse=True)
