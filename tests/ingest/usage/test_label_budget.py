from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from ingest import limits
from ingest.db import planner_settings
from ingest.rollups import unused_labels
from ingest.usage import label_budget
from ingest.usage.intake import take_in
from ingest.usage.label_budget import Value, admit
from ingest.usage.models import DIMENSIONS, FOLDED, LabelValue, Series
from ingest.usage.rows import Sender
from tests.support.ledger import event

ROOM = 10


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr(limits, "LABEL_VALUES", ROOM)
    monkeypatch.setattr(limits, "NEW_LABEL_VALUES_PER_DAY", 2)


def flood(label, count=ROOM + 5, **fields):
    return [event(**fields | {label: f"{uuid4()}0"}) for _ in range(count)]


def is_folded(sender="shop", **labels):
    return bool(take_in([event(**labels)], Sender(sender)).warnings)


@pytest.mark.parametrize("label", DIMENSIONS)
def test_each_label_is_folded_only_for_the_sender_of_the_ids(db, label):
    assert take_in(flood(label), Sender("shop")).warnings[0].startswith(f"{label}: The label has too many values")
    assert Series.objects.count() == ROOM + 1
    assert not take_in(flood(label, 1), Sender("helpdesk")).warnings


def test_the_versions_of_one_prompt_leave_room_for_those_of_another(db):
    take_in(flood("prompt_version", prompt="search"), Sender("shop"))
    assert is_folded(prompt="search", prompt_version="3f9a1c07")
    assert not is_folded(prompt="checkout", prompt_version="3f9a1c07")


def test_ids_leave_room_for_names_that_come_through_the_same_key(db):
    take_in(flood("app") + [event(tenant_group=f"user-{n}") for n in range(ROOM + 5)], Sender("shop"))
    assert not any(is_folded(**labels) for labels in ({"app": "helpdesk"}, {"app": "bot-2"}, {"tenant_group": "gold"}))


def test_a_known_value_is_kept_in_a_new_combination_and_from_any_key(db):
    take_in([event(app="billing20260101")], Sender("other"))
    take_in(flood("app"), Sender("shop"))
    assert not is_folded(app="billing20260101", prompt="new")


def test_a_priced_model_and_the_names_of_a_bound_key_are_never_folded(db):
    take_in(flood("model") + flood("tenant_group"), Sender("shop"))
    bound = Sender("shop", only_app="shop", only_tenant_group="customer12345678")
    assert not take_in([event(model="claude-haiku-4-5-20251001")], bound).warnings


def test_a_post_past_the_budget_reads_none_of_the_apps_series(transactional_db):
    for _ in range(2):
        take_in(flood("tenant_group"), Sender("shop"))
    tables = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables WHERE relname = %s"
    with planner_settings(enable_seqscan="off"), connection.cursor() as cursor:
        before = cursor.execute(tables, ["usage_series"]).fetchone()
        assert take_in(flood("tenant_group", 1), Sender("shop")).accepted == 1
        assert cursor.execute(tables, ["usage_series"]).fetchone() == before


def test_a_full_budget_is_not_counted_for_every_post_and_still_admits_what_it_should(transactional_db, monkeypatch):
    take_in([event(tenant_group="customer12345678"), *flood("tenant_group")], Sender("shop"))
    take_in(flood("tenant_group"), Sender("shop"))
    label_budget._admitted.clear()  # As in a process that has not seen the stored values.
    with monkeypatch.context() as patched:
        patched.setattr(label_budget, "SPENT", "not a query")
        assert is_folded(tenant_group="customer00000001")
        assert not admit({Value("tenant_group", "customer12345678", "shop"): timezone.now().date()}, "shop")
    assert not is_folded(tenant_group="customer00000002", timestamp="2025-01-01T00:00:00Z")

    LabelValue.objects.all().delete()  # As another process does when values expire.
    monkeypatch.setattr(label_budget, "FULL_SECONDS", 0)
    assert not is_folded(tenant_group="customer00000003")


def test_ids_sent_as_tiers_are_priced_in_a_few_queries(ledger, monkeypatch, django_assert_max_num_queries):
    monkeypatch.setattr(limits, "LABEL_VALUES", 100)
    ledger.send(flood("service_tier", 100))
    with django_assert_max_num_queries(99):
        ledger.roll_up()
    assert ledger.totals()["estimated_requests"] == 100


def test_racing_senders_share_one_budget_exactly(transactional_db):
    def send(_):
        try:
            return len(admit({Value("tag.user", f"{uuid4()}0", "shop"): date(2026, 1, 1) for _ in range(4)}, "key"))
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(send, range(8))) == 8 * 4 - ROOM


def test_unused_values_give_their_places_back_and_used_ones_keep_theirs(ledger):
    today = {"app": "shop", "timestamp": timezone.now().isoformat()}
    old = flood("cohort", app="shop", timestamp=(timezone.now() - timedelta(days=40)).isoformat())
    ledger.send([*old, event(**today, cohort=old[0]["cohort"])])
    ledger.roll_up()
    unused_labels.expire()
    ledger.send(flood("cohort", **today))
    assert ledger.totals(timezone.now() - timedelta(days=1), cohort=FOLDED)["requests"] == 6
    assert not is_folded(**today, cohort=old[0]["cohort"], prompt="new")


def test_values_stored_before_there_were_budgets_get_their_places(ledger):
    today = {"app": "shop", "timestamp": timezone.now().isoformat()}
    ledger.send(sent := flood("cohort", ROOM, **today))
    ledger.roll_up()
    LabelValue.objects.all().delete()
    unused_labels.expire()
    assert is_folded(**today, cohort="3f9a1c07")
    assert not is_folded(**today, cohort=sent[0]["cohort"], prompt="new")
