"""Splits a day into the smallest groups of meters for which the bill states an amount."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from dashboard.reconciliation.comparison import SEARCHES, DayComparison, MeterKey, MeterSums, merged
from dashboard.reconciliation.days import SHIFT_DAYS, AccountDay
from ingest.billing.periods import DAY
from ingest.iterables import grouped_by
from ingest.prices.rates import ZERO

# Amounts of money can cancel by chance when they are near the size of the rounding.
CLEAR_OF_ROUNDING = 10


@dataclass(slots=True)
class MeterGroup:
    account_day: AccountDay
    key: MeterKey  # One meter of a model, a whole model, or the whole day.
    meters: list[MeterSums]
    total: MeterSums
    shifted: bool = False


def groups_in(account_day: AccountDay, comparison: DayComparison) -> Iterator[MeterGroup]:
    def group(key: MeterKey, meters: list[MeterSums]) -> MeterGroup:
        return MeterGroup(account_day, key, meters, meters[0] if len(meters) == 1 else merged(key, meters))

    meters = list(comparison.meters.values())
    # Bills list searches under no model. A bill that only gives totals has them inside those.
    if MeterKey("", SEARCHES) in comparison.meters or not any(sums.has_money and not sums.key.meter for sums in meters):
        if searches := [sums for sums in meters if sums.key.meter == SEARCHES]:
            yield group(MeterKey("", SEARCHES), _by_class(searches))
        meters = [sums for sums in meters if sums.key.meter != SEARCHES]
    if any(not sums.key.model and sums.billed_tokens for sums in meters):
        for sums in meters:
            sums.key = sums.key._replace(model="")
    models = grouped_by(lambda sums: sums.key.model, meters)
    if any(sums.billed or sums.billed_tokens for sums in models.get("", ())):
        yield group(MeterKey(""), [sums for of_model in models.values() for sums in _by_class(of_model)])
        return
    for model, of_model in models.items():
        if any(sums.stated or (sums.has_money and not sums.key.meter) for sums in of_model):
            yield group(MeterKey(model), _by_class(of_model))
        else:
            yield from (group(sums.key, [sums]) for sums in _by_class(of_model))


def _by_class(meters: list[MeterSums]) -> list[MeterSums]:
    """Merge the tiers or cache lifetimes of a token class where the bill and the log assign them differently."""
    if any(sums.stated for sums in meters):
        return [merged(MeterKey(meters[0].key.model), meters)]
    is_uncounted = any(sums.uncounted for sums in meters)
    result = []
    for (model, token_class), variants in grouped_by(
        lambda sums: (sums.key.model, sums.key.token_class), meters
    ).items():
        gaps = [sums.billed - sums.metered if is_uncounted else sums.gap for sums in variants]
        is_priced_alike = len({sums.has_money for sums in variants if sums.billed_tokens or sums.has_money}) < 2
        is_repeated = len({sums.key for sums in variants}) < len(variants)
        has_own_counts = all(sums.billed_tokens or is_uncounted or not sums.billed for sums in variants)
        if len(variants) == 1 or (
            not min(gaps) < 0 < max(gaps) and is_priced_alike and has_own_counts and not is_repeated
        ):
            result += variants
        else:
            result.append(merged(MeterKey(model, token_class), variants))
    return result


def mark_shifts(groups: list[MeterGroup]) -> None:
    """Mark usage that was logged on one day and billed on a neighbouring one.

    The gaps of those days must cancel: exactly for tokens, and within the bill's rounding for money.
    """
    _mark_token_shifts([group for group in groups if not group.total.uncounted])
    if any(group.total.uncounted for group in groups):
        _mark_money_shifts(groups)


def _mark_token_shifts(groups: list[MeterGroup]) -> None:
    by_class: dict[tuple[str, str], dict[AccountDay, list[MeterSums]]] = defaultdict(dict)
    for group in groups:
        for sums in filter(lambda sums: sums.gap, group.meters):
            by_class[sums.key.model, sums.key.token_class].setdefault(group.account_day, []).append(sums)
    for days in by_class.values():
        gaps = {day: (Decimal(sum(sums.gap for sums in meters)), ZERO) for day, meters in days.items()}
        for day in _cancelling(gaps):
            for sums in days[day]:
                sums.shifted = True


def _mark_money_shifts(groups: list[MeterGroup]) -> None:
    has_daily_totals = any(group.key == MeterKey("") for group in groups)
    for of_model in grouped_by(lambda group: "" if has_daily_totals else group.key.model, groups).values():
        days = grouped_by(lambda group: group.account_day, (each for each in of_model if not each.total.billed_tokens))
        if len(days) < 2:
            continue
        totals = {day: merged(MeterKey(""), [group.total for group in of_day]) for day, of_day in days.items()}
        for day in _cancelling({day: (total.billed - total.metered, total.tolerance) for day, total in totals.items()}):
            for group in days[day]:
                group.shifted = True


def _cancelling(gaps: dict[AccountDay, tuple[Decimal, Decimal]]) -> set[AccountDay]:
    """Find runs of an account's consecutive days whose gaps cancel. `gaps` holds each day's gap and tolerance."""
    left = {account_day: each for account_day, each in gaps.items() if abs(each[0]) > CLEAR_OF_ROUNDING * each[1]}
    found: set[AccountDay] = set()
    for length in range(2, min(SHIFT_DAYS + 1, len(left)) + 1):
        for first in sorted(left):
            run = [AccountDay(first.day + DAY * offset, first.account) for offset in range(length)]
            if all(account_day in left and account_day not in found for account_day in run):
                gap, tolerance = map(sum, zip(*(left[account_day] for account_day in run), strict=True))
                found.update(run if abs(gap) <= tolerance else ())
    return found
