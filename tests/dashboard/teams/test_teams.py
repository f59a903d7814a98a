"""Teams and model families as dimensions, and what a team routes and limits."""

import io
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from dashboard.accounts.models import User
from dashboard.alerts.models import Delivery
from dashboard.finance.adjustments import charges
from dashboard.finance.closing import close_month
from dashboard.finance.ledger import Ledger
from ingest.audit.models import AuditEntry
from ingest.prices.names import family_name
from ingest.sources import keys
from ingest.teams.models import Team
from ingest.usage.models import ApiKey
from tests.support.alerts import evaluate, release
from tests.support.books import OCTOBER, SEPTEMBER, call, upload_bill
from tests.support.ledger import event


def requests_by(ledger, name, **params):
    return {row[name]: row["requests"] for row in ledger.metrics(group_by=name, **params)["rows"]}


def test_an_app_that_moves_takes_its_history_along(ledger):
    ledger.send([event(app=app) for app in ("shop", "shop", "cart", "bank", "lab")])
    retail = ledger.post("teams", {"name": "Retail", "apps": ["shop", "cart"]}).json()
    ledger.post("teams", {"name": "Payments", "apps": ["bank"]})
    assert requests_by(ledger, "team") == {"Retail": 3, "Payments": 1, None: 1}

    ledger.client.patch(f"/api/v1/teams/{retail['id']}", {"apps": ["shop", "bank"]}, "application/json")
    assert requests_by(ledger, "team") == {"Retail": 3, None: 2}
    assert requests_by(ledger, "app", team="") == {"cart": 1, "lab": 1}
    assert requests_by(ledger, "app", team="Retail", interval="minute", start="2026-12-01", end="2026-12-02") == {
        "shop": 2,
        "bank": 1,
    }
    answer = ledger.metrics(group_by="team,model_family", interval="day")
    assert sum(Decimal(row["cost"]) for row in answer["rows"]) == Decimal(answer["totals"]["cost"])
    assert AuditEntry.objects.get(action="team.changed").details["moved_from"] == {"bank": "Payments"}


def test_a_team_is_charged_what_its_apps_are_and_a_signed_month_keeps_its_teams(ledger, signed_in):
    def charged(month):
        return {row.label: (row.billed, row.adjustment) for row in charges(Ledger().statement(month), "team")}

    ledger.post("teams", {"name": "Retail", "apps": ["shop", "cart"]})
    ledger.send([call("09-01", app=app) for app in ("shop", "shop", "cart", "lab")])
    ledger.roll_up()
    upload_bill("2026-09-01,claude-sonnet-4-5,0.24,tokens")
    close_month(SEPTEMBER, "test")
    signed = {"Retail": (Decimal("0.18"), 0), "(no team)": (Decimal("0.06"), 0), "Unallocated": (0, 0)}
    assert charged(SEPTEMBER) == signed

    ledger.post("teams", {"name": "Checkout", "apps": ["cart"]})
    assert (charged(SEPTEMBER), Ledger().statement(OCTOBER).adjustments) == (signed, [])
    ledger.send([call("09-02", app="cart")])
    ledger.roll_up()
    upload_bill("2026-09-02,claude-sonnet-4-5,0.06,tokens")
    assert charged(OCTOBER) == {"Checkout": (0, Decimal("0.06")), "Unallocated": (0, 0)}
    assert "Retail" in signed_in("viewer").get("/statements/2026-09/", {"by": "team"}).text


def test_adding_a_team_twice_adds_one(ledger):
    answers = [ledger.post("teams", {"name": "Retail", "apps": ["shop"]}) for _ in range(2)]
    assert [(it.status_code, it.json()) for it in answers] == [(201, answers[0].json()), (200, answers[0].json())]
    assert "Another team has this name" in ledger.post("teams", {"name": "retail", "apps": ["shop"]}).text
    assert Team.objects.count() == AuditEntry.objects.filter(action="team.added").count() == 1


def test_a_team_stays_while_a_user_or_working_key_is_limited_to_it(ledger, signed_in):
    path = f"/api/v1/teams/{ledger.post('teams', {'name': 'Retail'}).json()['id']}"
    signed_in().post("/users/", {"username": "clerk", "role": "viewer", "teams": ["Retail"]})
    call_command("key", "create", "reader", "--scope", "read", "--team", "Retail", stdout=io.StringIO())
    refusal = ledger.client.delete(path).json()["detail"]
    assert "clerk" in refusal
    assert "key reader" in refusal

    signed_in().post(f"/users/{User.objects.get(username='clerk').pk}/role", {"role": "viewer"})
    keys.revoke(ApiKey.objects.get(name="reader"), "test")
    assert ledger.client.delete(path).status_code == 204


def test_a_rotated_key_keeps_its_limit_and_an_unknown_team_makes_no_key(ledger):
    ledger.send([event(app="shop"), event(app="bank")])
    ledger.roll_up()
    with pytest.raises(CommandError, match="No team is called “Retail”"):
        call_command("key", "create", "reader", "--scope", "read", "--team", "Retail")
    ledger.post("teams", {"name": "Retail", "apps": ["shop"]})
    call_command("key", "create", "reader", "--scope", "read", "--team", "Retail", stdout=io.StringIO())
    rotated = Client(headers={"Authorization": f"Bearer {keys.rotate(ApiKey.objects.get(name='reader'), 'test')}"})
    assert rotated.get("/api/v1/metrics").json()["totals"]["requests"] == 1


def test_an_admin_cannot_be_limited(ledger, signed_in):
    ledger.post("teams", {"name": "Retail"})
    answer = signed_in().post("/users/", {"username": "clerk", "role": "admin", "teams": ["Retail"]})
    assert "cannot be limited" in answer.text


def test_a_destination_gets_the_alerts_of_its_teams_apps(ledger):
    for team, app in (("Retail", "shop"), ("Payments", "bank")):
        ledger.post("teams", {"name": team, "apps": [app]})
        settings = {"kind": "webhook", "url": "http://127.0.0.1:9/", "notices": False, "teams": [team]}
        assert ledger.post("destinations", {"name": team} | settings).json()["teams"] == [team]
    evaluate(ledger, release(app="shop"), release(app="lab"))
    assert [(it.destination.name, it.alert.app) for it in Delivery.objects.all()] == [("Retail", "shop")]

    path = f"/api/v1/destinations/{Delivery.objects.get().destination_id}"
    assert ledger.client.patch(path, {"name": "Pager"}, "application/json").json()["teams"] == ["Retail"]


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5"),
        ("claude-3-5-sonnet-v2@20241022", "claude-sonnet-3-5"),
        ("gpt-4.1-mini-2025-04-14", "gpt-4.1-mini"),
        ("models/gemini-2.5-pro-preview-05-06", "gemini-2.5-pro"),
        ("deepseek-v3.2-exp", "deepseek-v3.2"),
        ("deepseek/deepseek-v3-0324", "deepseek-v3"),
        ("meta-llama/Llama-3.1-8B-Instruct", "llama-3.1-8b-instruct"),
        ("", ""),
    ],
)
def test_a_model_has_one_family_name(model, family):
    assert family_name(model) == family


def test_one_model_on_several_hosts_is_one_row(ledger, signed_in):
    bedrock = {"provider": "bedrock", "model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}
    profile = {"provider": "bedrock", "model": "team-profile"}
    ledger.send([event(id="first"), event(**bedrock), event(**profile), event(model="claude-haiku-4-5")])
    assert ledger.post("aliases", {"name": profile["model"]} | bedrock).status_code == 201
    assert requests_by(ledger, "model_family") == {"claude-sonnet-4-5": 3, "claude-haiku-4-5": 1}

    viewer, chosen = signed_in("viewer"), {"period": "all", "model_family": "claude-sonnet-4-5"}
    assert len(viewer.get("/requests/", chosen).context["rows"]) == 3
    assert viewer.get("/misses/", chosen).status_code == 200
    assert viewer.get("/explore/", chosen | {"group_by": "model_family,team"}).status_code == 200
    assert "Model family" in viewer.get("/requests/", {"id": "first"}, follow=True).text
