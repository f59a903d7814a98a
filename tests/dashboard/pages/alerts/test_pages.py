from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from dashboard.alerts.models import Alert, Destination
from dashboard.pages.alerts import undecided
from dashboard.pages.alerts.story import cost_of_waiting
from ingest.audit.models import AuditEntry
from ingest.releases.models import Release
from tests.support.alerts import HIT, MISS, Receiver, ago, evaluate, release, run_of, states, webhook
from tests.support.ledger import usage

MARKUP = "<script>alert(1)</script>"


def test_a_release_page_shows_where_it_broke_and_that_another_prompt_fell_too(ledger, signed_in):
    start = ago(hours=1)
    other = run_of(30, ago(hours=4), prompt="other") + run_of(30, start, prompt="other", usage=MISS)
    drifting = {"usage": MISS, "prefix": lambda n: f"p{n}"}
    evaluate(ledger, release(start, new=drifting, prompt=MARKUP, region="eu-west-1"), other)
    client = signed_in("viewer")
    page = client.get(f"/releases/{Release.objects.get(version='v2').pk}/")
    text = page.text + client.get(page.context["evidence"].card_url).text
    for expected in ("Regressed", "Roll back to", "eu-west-1", "1 of 1 on the same models fell", "&lt;script&gt;"):
        assert expected in text
    assert MARKUP not in text


def test_an_alert_and_its_release_tell_one_story(ledger, signed_in):
    evaluate(ledger, release())
    client, alert = signed_in("on_call"), Alert.objects.get(kind="release_regressed")
    for text in (page_of_v2(client), client.get(f"/alerts/{alert.pk}/").text):
        for part in (alert.title, "Roll back to", f"/alerts/{alert.pk}/acknowledge/", "Revoke v2", "/prompts/profile/"):
            assert part in text

    client.post(f"/alerts/{alert.pk}/resolve/")
    assert "Resolved by" in client.get(f"/alerts/{alert.pk}/").text
    assert f'href="/alerts/{alert.pk}/"' in page_of_v2(client)


def test_a_broken_release_that_still_reads_its_tools_gets_no_credit_for_fewer_cold_writes(ledger, signed_in):
    reads_only_tools = usage(read=1_000, write=9_000)
    earlier = run_of(100, ago(hours=5), usage=lambda n: HIT if n % 10 else MISS)
    evaluate(ledger, earlier + run_of(60, ago(hours=1), "v2", usage=reads_only_tools))
    page = signed_in("viewer").get(f"/releases/{Release.objects.get(version='v2').pk}/")
    changes = {row.label: row.change for row in page.context["evidence"].figures}
    assert (changes["Cold writes"].arrow, changes["Cold writes"].tone) == ("↓", "neutral")
    assert (changes["Write share"].arrow, changes["Write share"].tone) == ("↑", "bad")


def page_of_v2(client):
    return client.get(f"/releases/{Release.objects.get(version='v2').pk}/").text


@pytest.mark.parametrize(
    ("earlier", "count", "usage", "obstacle"),
    [
        (0, 60, MISS, undecided.FIRST_VERSION),
        (10, 60, MISS, undecided.SHORT_BASELINE),
        (100, 10, HIT, undecided.FEW_REQUESTS),
        (100, 60, None, undecided.FEW_REQUESTS),
        (100, 60, lambda n: HIT if n % 4 else MISS, undecided.UNCLEAR),
    ],
)
def test_an_undecided_release_says_why_and_does_not_call_its_misses_harmless(
    ledger, signed_in, earlier, count, usage, obstacle
):
    evaluate(ledger, run_of(earlier, ago(hours=5)) + run_of(count, ago(hours=3), "v2", usage=usage))
    client = signed_in("viewer")
    assert obstacle.label in client.get("/releases/").text
    text = page_of_v2(client)
    assert "Insufficient data" in text
    assert obstacle.explanation in text
    assert "do not mean that the cache is broken" not in text


def test_a_fault_that_the_old_version_shares_is_not_called_a_warm_up(ledger, signed_in):
    start = ago(hours=3)
    evaluate(ledger, run_of(100, ago(hours=5)), release(start), run_of(60, start, usage=MISS))
    text = page_of_v2(signed_in("viewer"))
    assert undecided.SHARED.explanation in text
    assert "do not mean that the cache is broken" not in text


def test_a_canary_that_is_too_rare_to_stay_warm_is_called_harmless(ledger, signed_in):
    evaluate(ledger, run_of(100, ago(hours=5)), run_of(5, ago(hours=3), "v2", every=400, usage=MISS))
    assert "do not mean that the cache is broken" in page_of_v2(signed_in("viewer"))


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ("2026-12-01T03:00", "About $60 more by 09:00 CET"),
        ("2026-12-01T10:00", "About $230 more by 09:00 CET"),
        ("2026-03-29T01:00", "About $70 more by 09:00 CEST"),
    ],
)
def test_an_open_incident_prices_the_wait_until_morning(now, said):
    alert = Alert(cost_per_hour=Decimal(10), currency="USD")
    moment = datetime.fromisoformat(now).replace(tzinfo=ZoneInfo("Europe/Berlin"))
    assert cost_of_waiting(alert, moment) == said
    alert.resolved_at = moment
    assert cost_of_waiting(alert, moment) == ""


def test_every_page_opens_with_and_without_data(ledger, signed_in):
    client, lists = signed_in("admin"), ["/releases/", "/alerts/", "/alerts/rules/", "/alerts/destinations/"]
    assert {client.get(path).status_code for path in lists} == {200}
    webhook()
    ledger.post("releases", {"prompt": "support", "version": "unused"})
    evaluate(ledger, release(count=120))
    details = [f"/releases/{it.pk}/" for it in Release.objects.all()] + [
        it.get_absolute_url() for it in Alert.objects.all()
    ]
    assert {client.get(path).status_code for path in lists + details} == {200}


def test_the_form_registers_a_release_and_refuses_another_fingerprint(signed_in):
    client, fields = signed_in("on_call"), {"prompt": "support", "version": "v2", "fingerprint": "abc"}
    assert client.post("/releases/new/", fields).status_code == 302
    assert "A version never changes" in client.post("/releases/new/", fields | {"fingerprint": "xyz"}).text
    assert "Enter a valid URL" in client.post("/releases/new/", fields | {"url": "javascript:alert(1)"}).text


def test_a_version_is_revoked_and_reinstated_on_record(ledger, signed_in):
    ledger.post("releases", {"prompt": "support", "version": "v2"})
    client, path = signed_in("on_call"), f"/releases/{Release.objects.get().pk}/"
    assert "Leaks a key" in client.post(f"{path}revoke/", {"reason": "Leaks a key"}, follow=True).text
    client.post(f"{path}reinstate/")
    assert Release.objects.get().revoked_at is None
    assert list(AuditEntry.objects.values_list("action", flat=True)[:2]) == ["release.reinstated", "release.revoked"]


def test_a_threshold_edited_in_the_browser_takes_effect(ledger, signed_in):
    client, fields = signed_in("on_call"), {"mode": "notice", "low": 50, "healthy": 70, "hold_minutes": 0}
    assert "greater than or equal to 1" in client.post("/alerts/rules/low_hit_rate/", fields | {"requests": 0}).text
    client.post("/alerts/rules/low_hit_rate/", fields | {"requests": 10})
    evaluate(ledger, run_of(10, ago(minutes=5), usage=MISS))
    assert states("low_hit_rate") == ["firing"]


def test_an_alert_is_silenced_until_a_time_and_unsilenced(ledger, signed_in):
    evaluate(ledger, release())
    client, path = signed_in("on_call"), f"{Alert.objects.get().get_absolute_url()}silence/"
    assert "Silenced until" in client.post(path, {"hours": 4}, follow=True).text
    assert "Silenced until" not in client.post(path, {"hours": 0}, follow=True).text
    client.post(path, {"hours": 0})
    logged = AuditEntry.objects.filter(action__startswith="alert.").values_list("action", flat=True)
    assert list(logged) == ["alert.unsilenced", "alert.silenced"]


def test_a_person_resolves_an_alert_and_the_page_says_so(ledger, signed_in):
    evaluate(ledger, release())
    client, path = signed_in("on_call"), f"{Alert.objects.get().get_absolute_url()}resolve/"
    text = client.post(path, follow=True).text
    assert (f"Resolved by {Alert.objects.get().resolved_by} at" in text, "Recovered" in text) == (True, False)
    assert "had already ended" in client.post(path, follow=True).text
    assert "Resolved by a person" in client.get("/alerts/").text


def test_a_rule_cannot_resolve_below_the_level_at_which_it_fires(ledger, signed_in):
    fields = {"mode": "notice", "low": 90, "healthy": 20, "requests": 100, "hold_minutes": 0}
    assert "This must be at least" in signed_in("on_call").post("/alerts/rules/low_hit_rate/", fields).text
    refused = ledger.client.patch("/api/v1/rules/low_hit_rate", {"thresholds": {"low": 90}}, "application/json")
    assert (refused.status_code, "This must be at least" in refused.text) == (400, True)


def test_a_destinations_secrets_are_never_shown_again(signed_in):
    client = signed_in("admin")
    with Receiver() as receiver:
        fields = {"name": "ops", "kind": "webhook", "url": f"{receiver.url}/t0ps3cret"}
        added = client.post("/alerts/destinations/new/", fields)
        destination = Destination.objects.get()
        tested = client.post(f"/alerts/destinations/{destination.pk}/test/", follow=True)
    assert destination.signing_secret in added.text
    assert ("Sent a test to ops" in tested.text, receiver.messages[0]["event"]) == (True, "test")
    refused = client.post("/alerts/destinations/new/", fields | {"name": "bad", "url": "t0ps3cret"})
    assert "This URL is not understood" in refused.text
    later = tested.text + refused.text + str(list(AuditEntry.objects.values()))
    assert "t0ps3cret" not in later + added.text
    assert destination.signing_secret not in later


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("finance", ["releases/new", "releases/1/revoke", "releases/1/reinstate", "alerts/rules/low_hit_rate"]),
        ("viewer", ["alerts/1/acknowledge", "alerts/1/silence", "alerts/1/resolve"]),
        ("on_call", ["alerts/destinations/new", "alerts/destinations/1/test", "alerts/destinations/1/remove"]),
    ],
)
def test_changes_need_their_role(signed_in, role, paths):
    client = signed_in(role)
    assert {client.post(f"/{path}/").status_code for path in paths} == {403}
