from datetime import timedelta
from decimal import Decimal

import pytest
from django.template import Context, Template

from dashboard.pages.components import change
from dashboard.reports import numbers


@pytest.mark.parametrize(
    ("amount", "currency", "written"),
    [
        ("1204.5", "USD", "$1,204.50"),
        ("-3", "EUR", "−€3.00"),
        ("0.125", "USD", "$0.13"),
        ("0", "USD", "$0.00"),
        ("0.004", "USD", "<$0.01"),
        ("-0.004", "USD", "−<$0.01"),
        ("1204.5", "JPY", "¥1,205"),
        ("5", "CHF", "CHF\xa05.00"),
    ],
)
def test_money_is_rounded_to_the_minor_unit_and_never_to_nothing(amount, currency, written):
    assert numbers.money(Decimal(amount), currency) == written


def test_a_gain_has_a_plus_unless_it_is_too_small_to_show():
    written = [numbers.signed_money(amount, "USD") for amount in (Decimal(12), Decimal("0.004"), Decimal(-1), None)]
    assert written == ["+$12.00", "<$0.01", "−$1.00", numbers.UNKNOWN]


def test_exact_money_keeps_every_digit():
    assert numbers.exact_money(Decimal("72.92610520000"), "USD") == "$72.9261052"
    assert numbers.exact_money(Decimal("3E+3"), "USD") == "$3,000.00"
    assert numbers.exact_money(Decimal("-0." + "1" * 40), "USD") == "−$0." + "1" * 40


@pytest.mark.parametrize(
    ("count", "written"), [(999, "999"), (1000, "1k"), (12_449, "12.4k"), (999_999, "1M"), (-3_100_000_000, "−3.1B")]
)
def test_large_counts_are_shortened(count, written):
    assert numbers.compact(count) == written


@pytest.mark.parametrize(
    ("ratio", "written"), [(0, "0.0%"), (0.0001, "<0.1%"), (0.9424, "94.2%"), (0.9999, ">99.9%"), (1, "100.0%")]
)
def test_only_none_and_all_read_as_0_and_100_percent(ratio, written):
    assert numbers.percent(ratio) == written


def test_durations_take_a_unit_that_suits_them():
    durations = [840, 1250, timedelta(minutes=5), timedelta(hours=3)]
    assert [numbers.duration(each) for each in durations] == ["840 ms", "1.3 s", "5 min", "3 h"]


@pytest.mark.parametrize("name", ["number:2", "compact", "exact", "percent", "about", "duration", "money:'EUR'"])
def test_unknown_is_a_dash_and_never_zero(name):
    template = Template("{% load ui %}{{ none|" + name + " }} {{ absent|" + name + " }}")
    assert template.render(Context({"none": None})) == "– –"


@pytest.mark.parametrize(
    ("now", "before", "kind", "good", "shown"),
    [
        (0.82, 0.9, "percent", "up", ("8.0 pts", "↓", "bad")),
        (80, 100, "money", "down", ("20.0%", "↓", "good")),
        (5, -10, "money", "up", ("$15.00", "↑", "good")),
        (7, 0, "count", "", ("7", "↑", "neutral")),
        (0.50001, 0.5, "percent", "up", ("No change", "", "neutral")),
        (5, None, "money", "up", None),
    ],
)
def test_a_change_is_coloured_by_whether_it_is_welcome(now, before, kind, good, shown):
    assert change(now, before, kind, good, "USD") == shown


def test_a_tiny_negative_share_is_not_written_as_none():
    assert numbers.percent(-0.000002) == "−<0.1%"


@pytest.mark.parametrize(
    ("amount", "shown"),
    [("9.994", "$9.99"), ("9.996", "$10"), ("97.69", "$98"), ("99.7", "$100"), ("8667", "$8,670"), ("-358.4", "−$358")],
)
def test_an_estimate_shows_no_digits_that_it_has_rounded_away(amount, shown):
    assert numbers.about(Decimal(amount), "USD") == shown


def test_an_estimate_rounds_a_half_up_as_exact_money_does():
    assert numbers.about(Decimal("2.025"), "USD") == numbers.money(Decimal("2.025"), "USD") == "$2.03"
