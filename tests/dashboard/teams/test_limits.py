"""A user or key that is limited to a team sees nothing of another team, on any URL."""

import re
from datetime import timedelta
from itertools import product

import pytest
from django.apps import apps
from django.test import Client
from django.urls import Resolver404, resolve

from dashboard.accounts.models import User
from dashboard.accounts.team_limits import OPEN_TO_TEAMS
from dashboard.alerts.models import Alert
from dashboard.diagnosis.findings.fixes import advise
from dashboard.fixes.models import TrackedFix
from dashboard.reports.models import SavedView
from dashboard.reports.query import UsageQuery
from dashboard.reports.requests import list_requests
from ingest.releases.models import Release
from ingest.teams.models import Team
from ingest.usage.access import FULL_ACCESS
from ingest.usage.dimensions import TITLES
from tests.support.alerts import HIT, MISS, ago, evaluate, release, run_of
from tests.support.customers import id_of, sum_up
from tests.support.ledger import api_client, event, usage
from tests.support.urls import methods_of, url_templates

MARKER = "zebra"
LABELS = ("app", "environment", "tenant_group", "region", "account", "session", "tenant", "tenant_name", "prefix")
THEIRS = {label: f"{MARKER}-{label}" for label in LABELS} | {"environment": f"{MARKER}-prod"}
THEIRS["tags"] = {f"{MARKER}-key": "on", "feature": f"{MARKER}-feature"}
QUERIES = [{}, {"period": "all", "group_by": "app,team,tag.feature", "dimension": "app", "week": f"{ago():%Y-%m-%d}"}]
NEEDED = {"model-replay": {"to_provider": "openai", "to_model": "gpt-5.4"}, "prompt": {"prompt": "support"}}
TIMES = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?|About \S+ more by")  # What moves with the clock.
AMOUNTS = re.compile(r"\$[\d,.]+|\d+\.\d+|\d+(?= requests)")
# The rows whose ids URLs take. Any other id is tried as 1.
NUMBERED = ("alerts.Alert", "releases.Release", "budgets.Budget")


def limited_user(team, role="on_call"):
    client = Client()
    client.force_login(User.objects.create(username=f"{role}-{team.pk}", role=role, team_ids=[team.pk]))
    return client


def add_budget(ledger, name, **filters):
    """One that is used up, with its alert."""
    assert ledger.post("budgets", {"name": name, "amount": "0.01", "filters": filters}).status_code == 201
    evaluate(ledger)


@pytest.fixture
def shop(ledger):
    """A team whose release of `support` has broken the cache."""
    ledger.post("teams", {"name": "Shop", "apps": ["shop"]})
    evaluate(ledger, release(app="shop", session="one", tenant="acme"), diagnose=True)
    add_budget(ledger, "Shop", team="Shop")
    sum_up(ledger)
    return Team.objects.get()


def add_other_team(ledger):
    """It has a prompt of its own, and also sends the first team's prompt and versions. Both are broken."""
    ledger.post("teams", {"name": f"{MARKER}-team", "apps": [THEIRS["app"]]})
    own_prompt = release(prompt=f"{MARKER}-prompt", model="claude-opus-4-5", **THEIRS)
    own_version = run_of(3, ago(minutes=50), f"{MARKER}-version", usage=usage(input=777_777), **THEIRS)
    evaluate(ledger, own_prompt, own_version, release(**THEIRS), diagnose=True)
    # The first team's tenant and session, which this team also serves and gives a name.
    shared = THEIRS | {"session": "one", "tenant": "acme"}
    ledger.send([event(timestamp=ago(minutes=40), prompt=f"{MARKER}-prompt", **shared)])
    assert ledger.post("events", [event(app=THEIRS["app"], timestamp=MARKER)]).json()["rejected"]  # For Sources.
    ledger.post("releases", {"prompt": "support", "version": f"{MARKER}-next", "reason": MARKER})
    [fix, *_] = ledger.get("fixes", app=THEIRS["app"]).json()["results"]
    done = ledger.client.patch(f"/api/v1/fixes/{fix['id']}", {"owner": MARKER, "state": "done"}, "application/json")
    assert done.status_code == 200
    add_budget(ledger, f"{MARKER}-budget", team=f"{MARKER}-team")
    add_budget(ledger, f"{MARKER}-shared", app=["shop", THEIRS["app"]])
    add_budget(ledger, f"{MARKER}-company")
    SavedView.objects.create(name=MARKER, address="/", team=Team.objects.get(name=f"{MARKER}-team"))
    SavedView.objects.create(name="For everyone", address=f"/?app={THEIRS['app']}")
    sum_up(ledger)


def parameter_values():
    query = UsageQuery(FULL_ACCESS, ago(days=1), ago() + timedelta(hours=1))
    requests = {it.event.series.app: it.position for it in list_requests(query, count=1000)}
    return {
        "pk": {pk for name in NUMBERED for pk in apps.get_model(name).objects.values_list("pk", flat=True)},
        "position": requests.values(),
        "pseudonym": [id_of(value) for value in ("one", "acme", THEIRS["tenant"], THEIRS["session"])],
        "prompt": ["support", f"{MARKER}-prompt"],
        "version": ["v2", f"{MARKER}-version", f"{MARKER}-next"],
        "fix_id": {
            *TrackedFix.objects.values_list("pk", flat=True),
            "1",
            *(it.id for it in advise(query.selection).fixes),
        },
        "month": [f"{ago():%Y-%m}"],
        "extension": ["csv"],
        "kind": ["price"],
    }


def every_path():
    values = parameter_values()
    for template, names in url_templates():
        for chosen in product(*(values.get(name, [1]) for name in names)):
            path = template % dict(zip(names, chosen, strict=True))
            try:
                yield path, resolve(path)
            except Resolver404:
                pytest.fail(f"Add a value that {template} accepts to parameter_values().")


def text_of(answer):
    return (b"".join(answer.streaming_content) if answer.streaming else answer.content).decode()


def read_everything(user, key):
    """What each GET that succeeds shows. A call that does not know a parameter is asked again without it."""
    shown = {}
    for path, match in every_path():
        if match.view_name == "api:schema":  # It is slow, and reads no data.
            continue
        client = key if match.namespace == "api" or match.view_name == "prometheus" else user
        for number, query in enumerate(QUERIES):
            answer = client.get(path, query | NEEDED.get(match.url_name, {}))
            if answer.status_code == 400 and query:
                answer = client.get(path, {name: query[name] for name in ("period", "group_by")})
            assert answer.status_code < 500, path
            if answer.status_code == 200:
                shown[path, number] = text_of(answer)
    return shown


def amounts_in(shown):
    return {(path, amount) for (path, _), text in shown.items() for amount in AMOUNTS.findall(TIMES.sub("", text))}


def test_no_url_shows_another_teams_labels_or_money(ledger, shop):
    callers = limited_user(shop), api_client("admin", name="limited", team_ids=[shop.pk])
    alone = read_everything(*callers)
    add_other_team(ledger)
    beside = read_everything(*callers)

    assert [place for place, text in beside.items() if MARKER in text.lower()] == []
    assert amounts_in(beside) ^ amounts_in(alone) == set()
    assert "$" in beside["/", 0]
    assert "The budget Shop is used up" in beside["/alerts/", 0]
    assert "support v2" in beside["/alerts/", 0]
    links = {path for text in beside.values() for path in re.findall(r'<a [^>]*href="(/[^"?#]*)', text)}
    assert {resolve(path).view_name for path in links} - OPEN_TO_TEAMS == {"oidc-start"}
    for path in (f"/customers/tenants/{id_of('acme')}/", f"/customers/sessions/{id_of('one')}/"):
        assert "$" in beside[path, 0]
    for name in (*TITLES, "tag.feature"):
        assert MARKER not in callers[0].get("/label-values/", {"dimension": name}).text
    for theirs in ({"app": THEIRS["app"]}, {"team": f"{MARKER}-team"}, {"tag.feature": f"{MARKER}-feature"}):
        assert ledger.get("metrics", **theirs).json()["totals"]["requests"] > 0
        assert callers[1].get("/api/v1/metrics", theirs).json()["totals"]["requests"] == 0


def test_every_other_url_is_closed_whatever_the_role(shop):
    callers = [*(limited_user(shop, role) for role in ("on_call", "finance")), api_client(team_ids=[shop.pk])]
    matches = {match.view_name: (path, match.func) for path, match in every_path()}
    assert matches.keys() >= OPEN_TO_TEAMS
    for name in matches.keys() - OPEN_TO_TEAMS:
        path, view = matches[name]
        if getattr(view, "login_required", True) is False and not hasattr(view, "cls"):
            continue  # Signing in.
        for client, method in product(callers, methods_of(view)):
            answer = client.generic(method, path)
            is_for_anyone = name in ("ready", "alive")
            assert is_for_anyone or answer.status_code in (401, 403) or answer.url.startswith("/login/"), name


def test_another_teams_alerts_and_shared_versions_cannot_be_changed(ledger, shop):
    add_other_team(ledger)
    user, key = limited_user(shop), api_client(team_ids=[shop.pk])
    theirs = Alert.objects.filter(app=THEIRS["app"]).firing().first()
    for action in ("acknowledge", "resolve", "silence"):
        assert user.post(f"/alerts/{theirs.pk}/{action}/", {"hours": "1"}).status_code == 404
    assert key.post(f"/api/v1/alerts/{theirs.pk}/resolve").status_code == 404

    shared = Release.objects.get(prompt="support", version="v2")
    assert user.post(f"/releases/{shared.pk}/revoke/").status_code == 403
    assert user.post("/releases/new/", {"prompt": "support", "version": "v9"}).status_code == 403
    assert key.post("/api/v1/releases", {"prompt": "support", "version": "v9"}).status_code == 403
    assert key.post("/api/v1/releases", {"prompt": "search", "version": "v1"}).status_code == 201
    evaluate(ledger, run_of(3, ago(minutes=2), "v3", app="shop"))
    user.post(f"/releases/{Release.objects.get(version='v3').pk}/revoke/")
    assert list(Release.objects.exclude(revoked_at=None).values_list("version", flat=True)) == ["v3"]


@pytest.mark.parametrize("action", ["acknowledge", "silence", "resolve"])
def test_in_a_fault_of_several_teams_each_acts_only_on_its_own_alerts(ledger, action):
    team = Team.objects.get(pk=ledger.post("teams", {"name": "Shop", "apps": ["shop"]}).json()["id"])
    start = ago(minutes=12)

    def fault(app):
        return run_of(300, start, app=app, prompt=app, usage=lambda number: HIT if number < 240 else MISS)

    evaluate(ledger, fault("shop") + fault("bank"))
    drops = Alert.objects.filter(kind="hit_rate_drop")
    assert len({it.incident for it in drops}) == 1
    limited_user(team).post(f"/alerts/{drops.get(app='shop').pk}/{action}/", {"hours": "1"})
    evaluate(ledger, fault("post"))

    untouched = drops.firing().filter(acknowledged_at=None, silenced_until=None)
    assert sorted(it.app for it in untouched) == ["bank", "post"]


def test_a_limited_key_sends_only_for_its_teams_apps(shop):
    events = [event(app="shop"), event(app="bank"), event()]
    receipt = api_client("ingest", team_ids=[shop.pk]).post("/api/v1/events", events, "application/json").json()
    assert [(it["index"], it["field"]) for it in receipt["rejected"]] == [(1, "app"), (2, "app")]


def test_moving_an_app_changes_what_its_teams_see_at_once(ledger, shop):
    key = api_client("read", team_ids=[shop.pk])
    assert key.get("/api/v1/metrics").json()["totals"]["requests"] == 160
    ledger.post("teams", {"name": "Retail", "apps": ["shop"]})
    assert key.get("/api/v1/metrics").json()["totals"]["requests"] == 0
    assert "No usage from your teams" in limited_user(shop).get("/").text

    shop.delete()
    assert key.get("/api/v1/metrics").json()["totals"]["requests"] == 0
