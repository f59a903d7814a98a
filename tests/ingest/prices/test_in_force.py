"""Each process keeps the prices in force, and must never use stale ones."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import msgspec
from django.db import transaction
from django.utils import timezone

from ingest.prices.book import PriceBook
from ingest.prices.catalogue import BUNDLED_ON
from ingest.prices.catalogue_file import Host
from ingest.prices.changes import add_terms, withdraw_term
from ingest.prices.updates import receive_current
from tests.ingest.prices.test_book import NOW, SONNET, contract
from tests.support.catalogues import catalogue_of, model


def input_price():
    return PriceBook.load().rates_at(SONNET, NOW, 1_000).input


def test_unchanged_prices_are_not_read_again(transactional_db, django_assert_num_queries):
    add_terms([contract(input="2")], "admin")
    assert input_price() == 2
    with django_assert_num_queries(0):
        assert input_price() == 2


def test_each_change_is_seen_at_once(transactional_db):
    assert input_price() == 3
    add_terms([term := contract(input="2")], "admin")
    assert input_price() == 2
    withdraw_term(term, "admin")
    assert input_price() == 3


def test_list_prices_that_a_connection_confirms_do_not_grow_old(transactional_db, monkeypatch):
    hosts = msgspec.convert(catalogue_of(model()), list[Host])
    for days in (1, 2):
        today = BUNDLED_ON + timedelta(days=days)
        monkeypatch.setattr(timezone, "now", lambda today=today: datetime.combine(today, time(12), UTC))
        receive_current(hosts, "connection", wait_for_review=False, in_use=[])
        assert PriceBook.load().catalogue.listed_on == today


def test_a_change_that_is_rolled_back_leaves_nothing_behind(transactional_db):
    with transaction.atomic():
        add_terms([contract(input="2")], "admin")
        assert input_price() == 2
        transaction.set_rollback(True)
    assert input_price() == 3
    add_terms([contract(input="2.5")], "admin")
    assert input_price() == Decimal("2.5")
