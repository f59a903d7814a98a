"""Each process keeps the prices in force, and must never use stale ones."""

from decimal import Decimal

from django.db import transaction

from ingest.prices.book import PriceBook
from ingest.prices.changes import add_terms, withdraw_term
from tests.ingest.prices.test_book import NOW, SONNET, contract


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


def test_a_change_that_is_rolled_back_leaves_nothing_behind(transactional_db):
    with transaction.atomic():
        add_terms([contract(input="2")], "admin")
        assert input_price() == 2
        transaction.set_rollback(True)
    assert input_price() == 3
    add_terms([contract(input="2.5")], "admin")
    assert input_price() == Decimal("2.5")
