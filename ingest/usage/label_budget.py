"""Decides which values a label may take, so that an id sent as a label cannot make a series for each event.

A budget covers as little as it can, so that filling one costs nothing else: one label of one app, and one shape of
value. Versions have a budget for each prompt, and app names have one for each sender.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from functools import partial
from math import inf
from time import monotonic
from typing import NamedTuple

from django.db import connection, transaction

from ingest import limits
from ingest.db import binary_cursor, look_up
from ingest.locks import lock
from ingest.usage.identity import key_of
from ingest.usage.models import LabelValue

UNUSED_FOR = timedelta(days=30)  # After this, a value gives its place back.
TAG_COMBINATION = "tag combination"  # The label under which all of an event's tags count as one value.
CACHED_VALUES = 200_000
FULL_SECONDS = 10  # A full budget is counted again only after this, so that a flood of ids costs little.
LOOKS_LIKE_AN_ID = re.compile(r"(?=[a-z]{0,7}\d)[a-z\d]{8}", re.IGNORECASE)

STORED = "SELECT key FROM usage_labelvalue WHERE key = ANY(%t::bigint[])"
SPENT = "SELECT budget, first_day, count(*) FROM usage_labelvalue WHERE budget = ANY(%b::bigint[]) GROUP BY 1, 2"

_admitted: set[int] = set()
_full: dict[tuple[int, date], float] = {}  # When each budget was last found to have no room on a day.


class Value(NamedTuple):
    label: str  # Any name will do: it need not be a field of Series.
    text: str
    app: str = ""  # Empty if the value is itself an app's name.
    prompt: str = ""  # Only for a version.

    @property
    def key(self) -> int:
        return key_of(*self)

    @property
    def room(self) -> int:
        return limits.TAG_COMBINATIONS if self.label == TAG_COMBINATION else limits.LABEL_VALUES

    def budget(self, sender: str) -> int:
        return key_of(self.label, self.app or sender, self.prompt, _shape(self.text))


def _shape(text: str) -> str:
    """With a budget for each shape, UUIDs leave room for `v2`, and `user-17` leaves room for `gold`."""
    return "id" if LOOKS_LIKE_AN_ID.search(text) else "numbered" if re.search(r"\d", text) else "name"


def admit(values: Mapping[Value, date], sender: str) -> set[Value]:
    """Store the new values that their budgets have room for, and return the others. Each has its event's UTC day."""
    if not (unknown := {value: day for value, day in values.items() if value.key not in _admitted}):
        return set()
    fitting, refused = _share_out(unknown, sender)
    if not fitting:  # A sender whose budget is full takes no lock, and so holds nobody up.
        return refused
    # A job's long transaction must not hold the lock. What it adds meanwhile may put a budget slightly over.
    is_own_transaction = not connection.in_atomic_block
    with transaction.atomic():
        if is_own_transaction:
            lock("usage.label_budget")
            fitting, refused = _share_out(unknown, sender)
        LabelValue.objects.bulk_create(fitting)
    return refused


def _share_out(values: Mapping[Value, date], sender: str) -> tuple[list[LabelValue], set[Value]]:
    """The rows to store for new values that fit, and the values that do not."""
    stored = _stored_keys(values)
    budgets = {value: value.budget(sender) for value in values if value.key not in stored}
    fitting: list[LabelValue] = []
    lately = monotonic() - FULL_SECONDS
    if all(_full.get((budget, values[value]), -inf) > lately for value, budget in budgets.items()):
        return fitting, set(budgets)
    refused: set[Value] = set()
    total: Counter[int] = Counter()
    new_on: Counter[tuple[int, date]] = Counter()
    with binary_cursor() as cursor:
        for budget, day, count in cursor.execute(SPENT, [list(set(budgets.values()))]):
            total[budget] += count
            new_on[budget, day] = count
    for value, budget in budgets.items():
        day = values[value]
        if total[budget] < value.room or new_on[budget, day] < limits.NEW_LABEL_VALUES_PER_DAY:
            fitting.append(LabelValue(key=value.key, budget=budget, first_day=day))
            total[budget] += 1
            new_on[budget, day] += 1
        else:
            refused.add(value)
    if refused and not fitting:  # Otherwise the count includes values that may never be stored.
        transaction.on_commit(partial(_note_full, {(budgets[value], values[value]) for value in refused}))
    return fitting, refused


def _note_full(budget_days: set[tuple[int, date]]) -> None:
    if len(_full) > CACHED_VALUES:
        _full.clear()
    _full.update(dict.fromkeys(budget_days, monotonic()))


def _stored_keys(values: Collection[Value]) -> set[int]:
    if not values:
        return set()
    stored = {key for (key,) in look_up(STORED, [value.key for value in values])}
    if len(_admitted) > CACHED_VALUES:
        _admitted.clear()
    transaction.on_commit(partial(_admitted.update, stored))
    return stored


def keep_only(in_use: Mapping[Value, date], since: date) -> None:
    """Free the places of values from before `since` that are not in use, and give one to each value that is."""
    used = {value.key: value for value in in_use}
    old = LabelValue.objects.filter(first_day__lt=since).values_list("pk", "key")
    LabelValue.objects.filter(pk__in=[pk for pk, key in old if key not in used]).delete()
    _full.clear()
    stored = _stored_keys(in_use)
    LabelValue.objects.bulk_create(
        LabelValue(key=key, budget=value.budget(sender=""), first_day=in_use[value])
        for key, value in used.items()
        if key not in stored
    )


def forget_values() -> None:
    _admitted.clear()
    _full.clear()
