"""Where the cost moved between two periods, and why."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from dashboard.alerts.verdicts.cost_split import split_cost
from dashboard.reports import figures
from ingest.iterables import grouped_by
from ingest.prices.rates import ZERO
from ingest.rollups.sums import Group, read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.usage.selection import Selection

MINOR_SHARE = Decimal("0.05")  # Of the largest part.


class Part(NamedTuple):
    name: str
    amount: Decimal


def places(before: Selection, after: Selection) -> list[Part]:
    """The change in each prompt's cost, unless that is unknown in either period."""
    changes, unknown = defaultdict[tuple[str, ...], Decimal](Decimal), set()
    for sign, selection in ((-1, before), (1, after)):
        for group, sums in read_sums(selection, ("app", "prompt")).items():
            changes[group.labels] += sign * sums.cost
            if figures.cost(sums) is None:
                unknown.add(group.labels)
    known = {labels: change for labels, change in changes.items() if labels not in unknown}
    return [Part(" / ".join(filter(None, labels)) or "unlabelled usage", it) for labels, it in known.items()]


def causes(before: Selection, after: Selection) -> list[Part]:
    """Volume is the change in requests at the old cost of one. The other parts are changes in that cost."""
    old, new = (read_sums(selection, ("provider", "model"), by_card=True) for selection in (before, after))
    old_total, new_total = total_of(old.values()), total_of(new.values())
    if figures.cost(old_total) is None or figures.cost(new_total) is None:
        return []
    parts = {}
    if split := split_cost(before, after):
        moved = {name: amount * _thousands(new_total) for name, amount in split.parts.items()}
        price = _repricing(before, after, old, new)
        parts = {
            "prompt size": moved["prompt_size"],
            "output length": moved["output"],
            "price": price,
            "model": moved["model"] - price,
            "cache": moved["cache"],
            "fees": moved["other"],
            "requests of unknown cost": split.before * _thousands_now_known(old_total, new_total),
        }
    parts["volume"] = new_total.cost - old_total.cost - sum(parts.values(), ZERO)
    return [Part(*part) for part in parts.items()]


def largest(parts: list[Part], count: int = 3) -> list[Part]:
    ranked = sorted(parts, key=lambda part: -abs(part.amount))[:count]
    return [part for part in ranked if abs(part.amount) > MINOR_SHARE * abs(ranked[0].amount)]


def _thousands(sums: Sums) -> Decimal:
    return Decimal(sums.priced + sums.unknown_savings) / 1000


def _thousands_now_known(old: Sums, new: Sums) -> Decimal:
    """The part of the change in requests with a cost that the opposite change in those without one explains."""
    with_cost = _thousands(new) - _thousands(old)
    without = Decimal(new.requests - old.requests) / 1000 - with_cost
    return median((ZERO, with_cost, -without))


def _repricing(before: Selection, after: Selection, old: dict[Group, Sums], new: dict[Group, Sums]) -> Decimal:
    """What other rates for the same models did. The rest of a change in rates comes from the choice of model."""
    earlier, amount = grouped_by(lambda group: group.labels, old), ZERO
    for labels, groups in grouped_by(lambda group: group.labels, new).items():
        if earlier[labels] and set(earlier[labels]) != set(groups):
            model = {"provider": labels[:1], "model": labels[1:]}
            if split := split_cost(*(replace(it, filters={**it.filters, **model}) for it in (before, after))):
                amount += split.parts["model"] * _thousands(total_of(new[group] for group in groups))
    return amount
