from datetime import UTC, datetime

from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.alerts.verdicts.listing import releases_by_app
from dashboard.alerts.views import Pages
from dashboard.demo.simulator import Segment, Workload, simulate
from ingest.usage.access import Access
from tests.support.alerts import ago, evaluate, release, run_of
from tests.support.chained import Claude
from tests.support.ledger import api_client


def listed(ledger, *fields, **params):
    response = ledger.get("releases", **params)
    assert response.status_code == 200, response.content
    return [tuple(row[field] for field in fields) for row in response.json()["results"]]


def test_the_list_gives_each_releases_own_verdict_and_cause(ledger):
    segments = (Segment("tools", 2_000), Segment("system", 6_000, drift="request"))
    # At fixed times, since the simulator's arrivals follow the clock and two may fall within the first write.
    start, released, end = (datetime(2026, 12, 1, 9, minute, tzinfo=UTC) for minute in (0, 30, 50))
    workload = Workload(app="shop", per_hour=300).then(released, version="v2", segments=segments)
    evaluate(ledger, [call.event for call in simulate([workload], start, end, seed=1)], diagnose=True)
    assert listed(ledger, "app", "prompt", "version", "verdict", "cause", "drifting_segment") == [
        ("shop", "support", "v2", "regressed", "prefix_drift", "system"),
        ("shop", "support", "v1", "healthy", "first_use", None),
    ]


def test_a_release_says_whether_it_was_inferred(ledger):
    claude = Claude(ago(minutes=9), app="unlabelled")
    claude.converse(0, "someone")
    evaluate(ledger, claude.events, run_of(2, ago(minutes=5), app="labelled"))
    assert listed(ledger, "app", "inferred") == [("labelled", False), ("unlabelled", True)]


def test_releases_are_filtered_by_app_and_prompt(ledger):
    ledger.post("releases", {"prompt": "support", "version": "unsent"})
    evaluate(
        ledger,
        run_of(2, ago(minutes=9), app="shop"),
        run_of(2, ago(minutes=9), app="shop", environment="staging"),
        run_of(2, ago(minutes=8), app="bank"),
        run_of(2, ago(minutes=7), app="bank", prompt="loans"),
    )
    assert listed(ledger, "app", "version", prompt="support") == [(None, "unsent"), ("bank", "v1"), ("shop", "v1")]
    assert listed(ledger, "prompt", app="bank") == [("loans",), ("support",)]
    assert listed(ledger, "prompt", app="shop", prompt="loans") == []
    assert {app for *_, app in releases_by_app(Access(frozenset({"shop"})))} == {"shop"}
    assert {app for *_, app in releases_by_app(Access(frozenset({"shop", "bank"})))} == {"shop", "bank", None}
    assert ledger.get("releases", prompt="a\0").status_code == 400


def test_an_app_does_not_get_the_verdict_of_an_environment_that_it_is_not_in(ledger):
    evaluate(ledger, release(app="shop", environment="production"))
    evaluate(ledger, run_of(2, ago(minutes=5), "v2", app="bank", environment="staging"))
    assert listed(ledger, "app", "verdict")[:2] == [("bank", "warming"), ("shop", "regressed")]


def test_the_list_is_paged_and_more_rows_take_no_more_queries(ledger, monkeypatch):
    evaluate(ledger, *(run_of(2, ago(minutes=30 - n), f"v{n}") for n in range(8)), diagnose=True)
    ledger.get("releases")
    queries = []
    for size in (2, 6):
        monkeypatch.setattr(Pages, "page_size", size)
        with CaptureQueriesContext(connection) as captured:
            assert ledger.get("releases").json()["count"] == 8
        queries.append(len(captured))
    assert queries[1] <= queries[0]
    assert listed(ledger, "version", page=2) == [("v1",), ("v0",)]


def test_a_key_that_only_registers_releases_cannot_list_them(db):
    assert api_client("ingest").get("/api/v1/releases").status_code == 403
