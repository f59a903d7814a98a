import csv
import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.support.ledger import event


def report(*arguments):
    call_command("report", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


@pytest.fixture
def two_apps(ledger):
    ledger.send([event(app="[bold]\x1b[2J"), event(app="=search"), event(app="=search", model="unknown")])


def test_another_time_zone_than_the_servers_is_refused_rather_than_cutting_the_days_anew(two_apps, settings):
    report()
    settings.TIME_ZONE = "Asia/Kolkata"
    with pytest.raises(CommandError, match="those of UTC"):
        report()


def test_the_table_has_the_figures_and_what_they_leave_out(two_apps):
    printed = report("--by", "app")
    assert ["Total", "3", "97.7%", "0.0%", "$0.01", "$0.01", "$5.67"] in [line.split() for line in printed.splitlines()]
    assert "Requests without a price, left out of cost and savings: 1" in printed
    assert r"[bold]\x1b[2J" in printed


def test_json_is_what_the_api_answers(ledger, two_apps):
    printed = report("--by", "app,model", "--from", "2026-12-01", "--to", "2026-12-02", "--format", "json")
    assert json.loads(printed) == ledger.metrics("2026-12-01", "2026-12-02", group_by="app,model")


def test_csv_is_exact_and_filtered(two_apps):
    printed = report("--by", "app", "--interval", "day", "--app", "=search", "--format", "csv")
    [row] = csv.DictReader(io.StringIO(printed))
    assert (row["period"], row["app"], row["requests"], row["cost"]) == ("2026-12-01", "'=search", "2", "0.00528")


def test_an_unknown_dimension_lists_the_known(db):
    with pytest.raises(CommandError, match="Choose from app, environment"):
        report("--by", "colour")


def test_an_empty_ledger_says_how_to_fill_it(db):
    assert "cacheledger import" in report()
