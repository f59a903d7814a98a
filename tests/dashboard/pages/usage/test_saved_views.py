import pytest
from django.test import Client

from dashboard.accounts.models import User
from dashboard.reports.models import SavedView
from tests.support.ledger import event

ADDRESS = "/explore/?period=7d&group_by=app&interval=week"


def signed_in(name, role="viewer", teams=()):
    client = Client()
    client.force_login(User.objects.create(username=name, role=role, team_ids=list(teams)))
    return client


def listed(client):
    return [view.name for view, *_ in client.get("/views/").context["rows"]]


def test_a_view_is_saved_and_removed_by_its_author_or_an_admin(db):
    author, other, admin = signed_in("author"), signed_in("other"), signed_in("admin", "admin")
    for name in ("Weekly", "<b>Also"):
        assert author.post("/views/", {"name": name, "address": f"{ADDRESS}&page=3"}).status_code == 302
    assert "Another view has this name" in other.post("/views/", {"name": "Weekly", "address": "/"}).text
    assert [view.address for view in SavedView.objects.all()] == [ADDRESS, ADDRESS]
    assert "&lt;b&gt;Also" in other.get("/views/").text

    first, second = (f"/views/{view.pk}/remove/" for view in SavedView.objects.all())
    assert other.post(first).status_code == 403
    assert [client.post(url).status_code for client, url in [(author, first), (author, first), (admin, second)]] == [
        302
    ] * 3
    assert listed(other) == []


@pytest.mark.parametrize("address", ["//example.com/", "javascript:void(0)", "/bills/", "/customers/?find=acme"])
def test_only_a_filtered_page_without_a_search_can_be_saved(db, address):
    answer = signed_in("author").post("/views/", {"name": "Mine", "address": address})
    assert (bool(answer.context["obstacle"]), SavedView.objects.count()) == (True, 0)


def test_a_limited_user_sees_and_saves_only_for_their_teams(ledger):
    ledger.send([event(app="shop"), event(app="bank")])
    shop, bank = (ledger.post("teams", {"name": app, "apps": [app]}).json()["id"] for app in ("shop", "bank"))
    anyone, limited = signed_in("anyone"), signed_in("limited", teams=[shop])
    for name, filters in {"a": "", "b": "app=shop&team=shop", "c": "app=shop&app=bank", "d": "team=bank"}.items():
        anyone.post("/views/", {"name": name, "address": f"/?{filters}"})
    anyone.post("/views/", {"name": "e", "address": "/", "team": bank})
    for name, team in {"f": shop, "g": bank, "h": ""}.items():
        limited.post("/views/", {"name": name, "address": "/", "team": team})
    assert (listed(limited), listed(anyone)) == (list("abf"), list("abcdef"))
