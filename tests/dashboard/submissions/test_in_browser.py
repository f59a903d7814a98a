import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from dashboard.accounts.models import User
from dashboard.alerts.models import Alert, Destination
from ingest.usage.models import ApiKey
from tests.support.alerts import evaluate, release

AT_ONCE = """button => Promise.all([1, 2, 3].map(async () => {
    const answer = await fetch(location.href, { method: "POST", body: new FormData(button.form) });
    return answer.text();
}))"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page):
    page.get_by_label("Username").fill("olga")
    page.get_by_label("Password").fill("her password")
    press(page, "Sign in")
    page.wait_for_selector("nav")


@pytest.fixture
def visit(server, visitor):
    User.objects.create_user("olga", password="her password", role="admin")

    def visit(path):
        visitor.goto(server.url + path)
        sign_in(visitor)
        return visitor

    return visit


def test_requests_that_arrive_together_all_get_the_one_secret(visit):
    page = visit("/alerts/destinations/new/")
    page.fill("[name=name]", "ops")
    page.select_option("[name=kind]", "webhook")
    page.fill("[name=url]", "http://127.0.0.1:9/hook")
    answers = page.get_by_role("button", name="Add", exact=True).evaluate(AT_ONCE)
    assert [Destination.objects.get().signing_secret in answer for answer in answers] == [True] * 3


def test_reloading_a_new_key_shows_the_same_one(visit):
    page = visit("/sources/keys/")
    page.fill("[name=name]", "checkout")
    press(page, "Create key")
    expect(page.get_by_text("Your new key")).to_be_visible()
    page.reload()
    expect(page.locator("main")).to_contain_text(ApiKey.objects.get().hint.rstrip("…"))
    expect(page.get_by_text("Your new key")).to_be_visible()


def test_acknowledging_after_the_sign_in_has_ended_returns_to_the_alert(visit, ledger, server):
    evaluate(ledger, release())
    page = visit(path := Alert.objects.get().get_absolute_url())
    Session.objects.all().delete()
    press(page, "Acknowledge")
    sign_in(page)
    assert page.url == server.url + path
    press(page, "Acknowledge")
    expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)


@pytest.mark.parametrize("cause", ["a wrong value", "the sign-in has ended"])
def test_a_refused_form_keeps_what_was_typed(visit, cause):
    page = visit("/budgets/new/")
    page.fill("[name=name]", "Support")
    page.fill("[name=amount]", "0")
    if cause == "a wrong value":
        press(page, "Add")
        expect(page.locator(".errorlist")).to_be_visible()
    else:
        Session.objects.all().delete()
        press(page, "Add")
        sign_in(page)
    expect(page.locator("[name=name]")).to_have_value("Support")
