"""From "Where is your usage?" to word of what has arrived."""

import re

import pytest
from django.test import Client

from dashboard.pages.sources.recipes import EXAMPLE_KEY, recipes
from dashboard.pages.sources.routes import ROUTES
from ingest.usage.models import ApiKey
from tests.support.alerts import ago
from tests.support.ledger import event


def create_key(client, route):
    page = client.post(f"/sources/set-up/?route={route}", {"name": "helpdesk"}).text
    return page, re.search(r'id="secret">.*?<pre>(\S+?)<', page)[1]


def test_every_recipe_belongs_to_one_route():
    assert sorted(name for route in ROUTES.values() for name in route.recipes) == sorted(recipes())


@pytest.mark.parametrize("route", [name for name, route in ROUTES.items() if route.needs_key])
def test_the_instructions_contain_the_new_key(signed_in, route):
    page, secret = create_key(signed_in("admin"), route)
    assert secret in page.partition("Send usage")[2]
    assert EXAMPLE_KEY not in page
    assert ApiKey.objects.get().scope == "ingest"


def test_a_provider_is_chosen_by_name(signed_in):
    assert 'connections/add/openai/">OpenAI' in signed_in("admin").get("/sources/set-up/?route=provider").text


def test_a_viewer_reads_every_route_and_creates_no_key(signed_in):
    viewer = signed_in("viewer")
    for name, route in ROUTES.items():
        page = viewer.get(f"/sources/set-up/?route={name}").text
        assert (route.title in page, "Create key" in page) == (True, False)
    assert viewer.post("/sources/set-up/?route=http", {"name": "helpdesk"}).status_code == 403
    assert viewer.get("/sources/set-up/?route=pigeon").status_code == 400


def test_the_page_tells_of_a_rejection_and_then_of_what_arrived(signed_in, ledger):
    admin = signed_in("admin")
    page, secret = create_key(admin, "http")
    ApiKey.objects.update(created_at=ago(hours=1))  # A fault is dated at the start of the test's transaction.
    url = re.search(r'data-watch="([^"]+)"', page)[1]
    app = Client(headers={"Authorization": f"Bearer {secret}"})

    def after(sent):
        app.post("/api/v1/events", sent, content_type="application/json")
        ledger.roll_up()
        return admin.get(url).text

    ledger.send([event(timestamp=None)])
    ledger.roll_up()
    assert "Waiting for the first request" in admin.get(url).text

    rejected = after(event(timestamp="never"))
    assert ("Rejected events" in rejected, "data-watch" in rejected, "has arrived" in rejected) == (True, True, False)

    arrived = after(event(timestamp=None))
    assert "Usage from helpdesk has arrived" in arrived
    assert ("No prompt version" in arrived, "data-watch" in arrived) == (True, False)
