"""Ordering a correction: by API, by command and on the pages."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from ingest.audit.models import AuditEntry
from ingest.corrections.jobs import catch_up
from ingest.usage.models import Correction, Event
from tests.support.corrections import correct, undo
from tests.support.ledger import event, usage

ORDER = {"action": "delete", "select": {"app": "test"}, "reason": "Test traffic"}


@pytest.fixture
def stored(ledger):
    """Three requests of the app `test` that cost $0.30 each, and one of another app."""
    times = ("09:10", "09:50", "11:05")
    ledger.send(event(id=at, app="test", timestamp=f"2026-12-01T{at}:00Z", usage=usage(100_000)) for at in times)
    ledger.send([event(app="real", environment="production")])


@pytest.mark.parametrize("rolled_up", [True, False])
def test_a_preview_is_exact_to_the_instant_and_changes_nothing(ledger, stored, rolled_up):
    hit = {"kind": "exact", "result": "hit"}
    ledger.send([event(app="test", model="unknown"), event(app="test", response_cache=hit)])
    if rolled_up:
        ledger.roll_up()

    def preview(**select):
        answer = ledger.post("corrections?dry_run=true", {"action": "delete", "select": select}).json()
        return tuple(answer[name] for name in ("requests", "cost", "unpriced_requests", "response_cache_hits"))

    assert preview(app="test") == (4, "0.9", 1, 1)
    assert preview(app=["test"], **{"from": "2026-12-01T09:40:00Z", "to": "2026-12-01T11:05:00Z"}) == (1, "0.3", 0, 0)
    assert preview(ids=["09:10", "11:05", "absent"], environment="") == (2, "0.6", 0, 0)
    assert preview(model="unknown") == (1, None, 1, 0)
    assert preview(import_id=7) == preview(app="absent") == (0, "0", 0, 0)
    assert not Correction.objects.exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"select": {}}, "Say which requests"),
        ({"select": {"app": "test", "enviroment": "x"}}, "enviroment"),
        ({"select": {"app": "test", "ids": []}}, "may not be empty"),
        ({"select": {"app": "test", "from": "yesterday"}}, "Give a date"),
        ({"select": {"app": "absent"}}, "No stored request matches"),
        ({"reason": " "}, "Say why"),
        ({"set": {"app": "b"}}, "Deleting sets no labels"),
        ({"action": "relabel"}, "at least one label"),
        ({"action": "relabel", "set": {"team": "b"}}, "team"),
        ({"action": "relabel", "set": {"model": ""}}, "may not be blank"),
        ({"action": "relabel", "set": {"prompt": " (other)"}}, "Choose another value"),
        ({"action": "relabel", "set": {"tag.user": "(other)"}}, "Choose another value"),
    ],
)
def test_an_unclear_order_is_refused_with_its_cause(ledger, stored, change, named):
    answer = ledger.post("corrections", ORDER | change)
    assert (answer.status_code, named in answer.text, Correction.objects.count()) == (400, True, 0), answer.text


@pytest.mark.parametrize("labels", [None, {"region": "eu"}])
def test_ordering_or_undoing_twice_has_one_effect_and_one_audit_entry(ledger, stored, labels):
    action = "relabel" if labels else "delete"
    [number] = {correct(ledger, action, {"app": "test"}, labels, run=run) for run in (False, True, True)}
    assert [undo(ledger, number)["restored"] for _ in range(2)] == [3, 3]

    entries = AuditEntry.objects.filter(action__startswith="correction").order_by("pk")
    assert [(it.action, it.details["reason"], it.details["requests"]) for it in entries] == [
        ("correction.ordered", "A mistake", 3),
        ("correction.undone", "A mistake", 3),
    ]
    assert correct(ledger, action, {"app": "test"}, labels) != number


def test_the_command_shows_the_requests_and_changes_them_only_when_told_to(ledger, stored):
    def run(*arguments):
        call_command("correction", *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    order = ("relabel", "--app", "test", "--to", "2026-12-01 10:00", "--set", "environment=staging")
    assert "2 requests that cost $0.60" in run(*order)
    with pytest.raises(CommandError, match="reason: Say why"):
        run(*order, "--yes")
    assert not Correction.objects.exists()

    number = run(*order, "--yes", "--reason", "Test traffic").split()[-1]
    assert ledger.totals(environment="staging")["requests"] == 2
    assert "Set environment to staging: app test, before 2026-12-01 10:00 UTC (Test traffic)" in run("list")
    assert run("undo", number) == "Put back 2 of 2 requests.\n"


def test_a_confirmation_that_is_sent_again_spares_the_calls_that_were_sent_again(ledger, stored, signed_in):
    admin = signed_in()
    page = admin.get("/sources/corrections/new/?app=test&environment=")
    assert "$0.90" in page.text
    form = dict(page.context["select"].entries()) | page.context["change"].initial
    form |= {"action": "delete", "label": "app", "reason": "Wrong counts"}

    first = admin.post("/sources/corrections/new/", form)
    catch_up()
    ledger.send([event(id="09:10", app="test")])
    assert admin.post("/sources/corrections/new/", form).url == first.url
    catch_up()
    assert Event.objects.count() == 2


def test_an_admin_relabels_from_the_list_of_requests_and_undoes_it_while_a_worker_runs(live, page):
    calls = [event(app="mislabelled", environment="production", timestamp=None) for _ in range(3)]
    assert live.api.post("events", json=calls).is_success
    live.metrics(app="mislabelled")

    page.goto(f"{live.url}/requests/?app=mislabelled")
    page.get_by_role("link", name="Correct…").click()
    page.get_by_text("Change the selection").click()
    page.get_by_role("textbox", name="Environment").fill("production")
    page.get_by_role("button", name="Preview").click()
    page.get_by_text("App mislabelled, environment production").wait_for()
    page.get_by_label("Give them another label").check()
    page.get_by_label("Label", exact=True).select_option("environment")
    page.get_by_label("New value").fill("staging")
    page.get_by_label("Reason").fill("A load test")
    page.get_by_role("button", name="Correct 3 requests").click()
    page.get_by_text("Done", exact=True).wait_for()
    assert live.metrics(app="mislabelled", environment="staging")["totals"]["requests"] == 3

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    page.get_by_text("3 of 3", exact=True).wait_for()
    assert live.metrics(app="mislabelled", environment="production")["totals"]["requests"] == 3
