import re
from html import unescape

import pytest
from django.urls import reverse

from dashboard.accounts.models import User
from dashboard.pages.search import SHOWN
from tests.support.alerts import ago, evaluate
from tests.support.customers import id_of, sum_up
from tests.support.ledger import event


@pytest.fixture
def viewer(signed_in):
    return signed_in("viewer")


@pytest.fixture
def two_apps(ledger):
    for app, model in (("helpdesk", "claude-sonnet-4-5"), ("payroll", "claude-opus-4-5")):
        names = {name: f"{app}-{name}" for name in ("id", "prompt", "tenant", "session")}
        labels = {"app": app, "model": model, "prompt_version": "v7", "tenant_name": f"{app[::-1].title()} Ltd"}
        ledger.send([event(timestamp=ago(hours=2), **names, **labels)])
        release = {"prompt": names["prompt"], "version": "v7", "app": app, "reason": f"Shorter {app} greeting"}
        assert ledger.post("releases", release).status_code in (200, 201)
    evaluate(ledger)
    sum_up(ledger)


def found(client, text):
    """Where the results lead."""
    response = client.get("/search/", {"q": text})
    if response.status_code == 302:
        return [response.url]
    assert response.status_code == 200
    return [unescape(url) for url in re.findall(r'<li><a href="([^"]+)"', response.text.partition("<main")[2])]


@pytest.mark.usefixtures("two_apps")
def test_the_search_box_holds_only_what_was_searched_for(viewer):
    assert 'name="q" value="help"' in viewer.get("/search/?q=help").text
    customer = viewer.get(reverse("tenant", args=[id_of("helpdesk-tenant")])).text
    assert 'name="q" value="" placeholder="Search"' in customer


@pytest.mark.usefixtures("two_apps")
def test_each_kind_of_thing_is_found_and_its_link_opens(viewer):
    expected = {
        "HELPDESK": "/?app=helpdesk",
        "desk-prom": reverse("prompt", query={"prompt": "helpdesk-prompt"}),
        "sonnet": "/?model=claude-sonnet-4-5",
        "helpdesk-prompt v7": "/releases/",
        "shorter helpdesk": "/releases/",
        "ksedpleh": reverse("tenant", args=[id_of("helpdesk-tenant")]),
        "helpdesk-tenant": reverse("tenant", args=[id_of("helpdesk-tenant")]),
        "helpdesk-session": reverse("session", args=[id_of("helpdesk-session")]),
        " helpdesk-id ": "/requests/",
        "slack": reverse("destinations"),
        "helpdesk-prompt · v7": "/releases/",
        "misses": reverse("misses"),
        "invoices": reverse("bills"),
    }
    for text, part in expected.items():
        [url] = [url for url in found(viewer, text) if part in url]
        assert viewer.get(url, follow=True).status_code == 200, text


@pytest.mark.usefixtures("two_apps")
def test_a_reader_limited_to_a_team_finds_nothing_of_another(viewer, ledger):
    def finds(app):
        texts = [app, app[::-1], f"shorter {app}", id_of(f"{app}-tenant")]
        texts += [f"{app}-{name}" for name in ("id", "prompt", "tenant", "session")]
        return {bool(found(viewer, text)) for text in texts}

    assert finds("payroll") == {True}
    User.objects.update(team_ids=[ledger.post("teams", {"name": "Support", "apps": ["helpdesk"]}).json()["id"]])
    assert (finds("helpdesk"), finds("payroll"), found(viewer, "opus")) == ({True}, {False}, [])


def test_an_exact_name_comes_first_among_too_many(ledger, viewer):
    ledger.send(event(app=name) for name in ["zap", *(f"a-zap-{n}" for n in range(SHOWN))])
    urls = found(viewer, "zap")
    assert (urls[0], len(urls)) == ("/?app=zap", SHOWN)
    assert "More results" in viewer.get("/search/?q=zap").text


def test_a_page_is_found_only_by_those_who_may_open_it(signed_in):
    assert found(signed_in("viewer"), "rotate") == []
    assert found(signed_in("admin"), "rotate") == [reverse("keys")]


@pytest.mark.usefixtures("two_apps")
def test_odd_text_finds_nothing_and_stays_text(viewer):
    for text in ("", "\0", "%", "<b>", "x" * 5000):
        assert found(viewer, text) == []
    assert "<b>" not in viewer.get("/search/?q=<b>").text
