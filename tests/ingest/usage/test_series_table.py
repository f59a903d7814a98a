from contextlib import suppress
from datetime import date

import pytest
from django.db import transaction

from ingest.db import compose, fetch
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.models import LABELS, Series
from ingest.usage.selection import Selection, values_in_use
from ingest.usage.series import series_ids

pytestmark = pytest.mark.django_db


def add(**labels):
    [pk] = series_ids({tuple(labels.get(name, "") for name in LABELS): date(2026, 1, 1)}).values()
    return pk


def apps():
    return values_in_use(FULL_ACCESS, "app")


def test_new_series_are_seen_at_once_even_below_the_last_id():
    assert apps() == []
    slow = Series.objects.get(pk=add(app="b"))
    Series.objects.filter(pk=slow.pk).delete()  # As if its transaction were still open.
    last = add(app="c")
    assert apps() == ["c"]

    slow.save()
    newer = add(app="a")

    assert apps() == ["a", "b", "c"]
    assert Selection(FULL_ACCESS, excluded={"app": ["c"]}).series_ids().tolist() == [slow.pk, newer]
    assert Selection(Access(frozenset("c"))).series_ids().tolist() == [last]


@pytest.mark.parametrize("dimension", ["region", "tag.plan"])
@pytest.mark.parametrize("is_last", [False, True])
def test_a_series_that_was_rolled_back_hides_no_other(dimension, is_last):
    labels = {"region": "m", "tags": '{"plan":"m"}'}
    gone = add(app="gone", **labels)
    kept = add(app="kept", **labels)
    with suppress(InterruptedError), transaction.atomic():
        if is_last:
            add(app="last", **labels)
        assert len(apps()) == 2 + is_last
        raise InterruptedError
    Series.objects.filter(pk=gone).delete()

    groups = Selection(FULL_ACCESS).groups(dimension)

    assert (groups.ids.tolist(), groups.labels) == ([kept], [("m",)])


def test_groups_are_in_order_however_many_values_their_labels_have():
    names = ("app", "prompt", "region", "account", "model", "cohort", "provider", "environment", "tenant_group")
    rows = [tuple(f"{number * step % 211}" for step in range(1, 10)) for number in range(211)]
    ids = {add(**dict(zip(names, row, strict=True))): row for row in rows}

    groups = Selection(FULL_ACCESS).groups(*names)

    assert groups.labels == sorted(rows)
    assert {pk: groups.labels[number] for pk, number in zip(groups.ids.tolist(), groups.numbers, strict=True)} == ids


def test_sql_finds_the_group_of_each_series_among_hundreds():
    ids = [add(prompt=f"{number * 7 % 300:03}") for number in range(300)]
    number = Selection(FULL_ACCESS, excluded={"prompt": ["000"]}).groups("prompt").number_sql()

    found = fetch(compose("SELECT {number} FROM unnest({ids}::int[]) series_id", number=number, ids=[*ids, 10**6]))

    assert found[1:-1] == [(number * 7 % 300 - 1,) for number in range(1, 300)]
