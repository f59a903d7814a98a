"""Whatever `Access` leaves out is missing from every way of reading events and rollups."""

import pytest

from dashboard.accounts.models import User
from ingest.teams.models import OwnedApp
from ingest.usage.intake import take_in
from ingest.usage.models import ApiKey
from ingest.usage.rows import Sender
from tests.support.alerts import MISS, ago, evaluate, run_of
from tests.support.ledger import event

PERIOD = "period=all"
PAGES = [
    f"/?{PERIOD}",
    f"/explore/?{PERIOD}&group_by=prompt",
    f"/requests/?{PERIOD}",
    f"/requests/export.csv?{PERIOD}",
    f"/misses/?{PERIOD}",
    f"/requests/?{PERIOD}&only=misses",
    f"/requests/export.csv?{PERIOD}&only=misses",
    f"/prompts/?{PERIOD}",
    "/label-values/?dimension=prompt",
    "/sources/",
    "/prices/",
]


@pytest.fixture
def two_apps(ledger):
    for name, model in (("ours", "claude-sonnet-4-5"), ("theirs", "claude-opus-4-5")):
        labels = {"app": name, "prompt": f"{name}-prompt", "model": model, "id": lambda n, name=name: f"{name}-{n}"}
        evaluate(ledger, run_of(30, ago(hours=2), usage=MISS, session="s", **labels), diagnose=True)
        assert take_in([event(timestamp="never")], Sender(name)).rejected  # Sources lists this under the app.


@pytest.mark.usefixtures("two_apps")
def test_a_reader_limited_to_one_app_sees_nothing_of_another(signed_in, ledger):
    viewer = signed_in("viewer")

    def shows_theirs():
        texts = {page: viewer.get(page).getvalue().decode() for page in PAGES}
        texts["by id"] = viewer.get("/requests/?id=theirs-1", follow=True).text.replace("theirs-1", "")
        texts["prometheus"] = ledger.client.get("/metrics").text
        texts["api"] = ledger.get("metrics", group_by="model").text
        return {page for page, text in texts.items() if "theirs" in text or "opus" in text}

    assert shows_theirs() == {*PAGES, "by id", "prometheus", "api"}
    their_request = viewer.get("/requests/?id=theirs-1").url

    team_ids = [ledger.post("teams", {"name": "Ours", "apps": ["ours"]}).json()["id"]]
    for callers in (User.objects, ApiKey.objects):
        callers.update(team_ids=team_ids)
    assert shows_theirs() == set()
    assert viewer.get(their_request).status_code == 404
    assert (ledger.totals()["requests"], ledger.totals(app="theirs")["requests"]) == (30, 0)

    OwnedApp.objects.all().delete()
    assert ledger.totals()["requests"] == 0
