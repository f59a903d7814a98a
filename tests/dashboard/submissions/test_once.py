import re
from copy import deepcopy
from datetime import timedelta

import pytest
from django.contrib.messages import get_messages
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.test import Client

from dashboard.accounts.models import SignInAttempt, User
from dashboard.submissions import answers
from dashboard.submissions.models import KEPT_FOR, Receipt
from dashboard.submissions.tasks import forget_old_forms
from ingest.encryption import UnreadableSecret, decrypt
from ingest.prices.models import ExchangeRate
from ingest.teams.models import Team
from ingest.usage.models import ApiKey

KEYS = "/sources/keys/"
NEW_KEY = {"name": "checkout", "scope": "ingest"}


@pytest.fixture
def admin(signed_in, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    client = signed_in()
    client.handler.enforce_csrf_checks = True
    return client


def filled_in(client, page, **fields):
    return {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', client.get(page).text)[1], **fields}


def said(response):
    return [str(message) for message in get_messages(response.wsgi_request)]


def test_reloading_a_new_key_shows_the_same_one_which_the_server_cannot_read(admin):
    form = filled_in(admin, KEYS, **NEW_KEY)
    first, second = admin.post(KEYS, form), admin.post(KEYS, form)
    assert ApiKey.objects.get().hint in first.text
    assert (second.text, second["Cache-Control"]) == (first.text, first["Cache-Control"])
    receipt = Receipt.objects.get()
    assert {type(decrypt(receipt.answer, key)) for key in ("", receipt.digest)} == {UnreadableSecret}


def test_other_fields_another_file_or_a_fresh_page_make_another_form(admin):
    form = filled_in(admin, KEYS, **NEW_KEY)
    for sent in (form, form | {"name": "search"}, filled_in(admin, KEYS, **NEW_KEY)):
        admin.post(KEYS, sent)
    assert ApiKey.objects.count() == 3
    for day in ("01", "02"):
        file = SimpleUploadedFile("rates.csv", f"date,base,quote,rate\n2026-01-{day},EUR,USD,1.1\n".encode())
        admin.post("/exchange-rates/import/", form | {"file": file})
    assert ExchangeRate.objects.count() == 2


@pytest.mark.parametrize("since", ["time passed", "signed out", "session ended", "another browser"])
def test_a_secret_is_not_shown_again_later_or_to_anyone_else(admin, monkeypatch, since):
    form = filled_in(admin, KEYS, **NEW_KEY)
    admin.post(KEYS, form)
    if since == "time passed":
        monkeypatch.setattr(answers, "PAGE_FRESH_FOR", timedelta())
    elif since == "signed out":
        admin.logout()
    elif since == "session ended":
        admin.session.flush()
    again = (Client() if since == "another browser" else admin).post(KEYS, form)
    assert (again.url, ApiKey.objects.count()) == (KEYS, 1)
    assert "so nothing was done again" in said(again)[0]


def test_a_repeat_gets_the_first_answers_message_once(admin):
    form = filled_in(admin, "/users/teams/new/", name="Support")
    cookies = deepcopy(admin.cookies)
    admin.post("/users/teams/new/", form)
    assert admin.post("/users/teams/new/", form, follow=True).text.count("Saved Support") == 1
    admin.cookies = cookies
    assert admin.post("/users/teams/new/", form, follow=True).text.count("Saved Support") == 1


@pytest.mark.parametrize("got_first_answer", [True, False])
def test_changing_a_password_twice_leaves_the_browser_signed_in(admin, got_first_answer):
    user = User.objects.get()
    user.set_password("the old password")
    user.save()
    admin.force_login(user)
    new = dict.fromkeys(["new_password1", "new_password2"], "the new password")
    form = filled_in(admin, "/password/", old_password="the old password", **new)
    cookies = deepcopy(admin.cookies)
    admin.post("/password/", form)
    if not got_first_answer:
        admin.cookies = cookies
    again = admin.post("/password/", form, follow=True)
    assert (again.redirect_chain, "Your password is changed." in again.text) == ([("/", 302)], True)


def test_a_refusal_and_a_wrong_password_are_judged_anew(admin):
    Team.objects.create(name="Support")
    form = filled_in(admin, "/users/teams/new/", name="Support", apps="chat")
    assert admin.post("/users/teams/new/", form).context["form"].errors
    Team.objects.all().delete()
    assert admin.post("/users/teams/new/", form).status_code == 302

    stranger = Client()
    guess = filled_in(stranger, "/login/", username="admin", password="a wrong guess")
    stranger.post("/login/", guess), stranger.post("/login/", guess)
    assert SignInAttempt.objects.count() == 2


def test_a_form_that_failed_after_saving_is_not_run_again(admin, monkeypatch):
    form = filled_in(admin, "/users/teams/new/", name="Support")
    admin.raise_request_exception = False
    with monkeypatch.context() as patch:
        patch.setattr("django.contrib.messages.success", lambda *arguments: 1 / 0)
        assert admin.post("/users/teams/new/", form).status_code == 500
    again = admin.post("/users/teams/new/", form)
    assert (again.status_code, "Check whether it was saved" in again.text) == (409, True)


@pytest.mark.parametrize(
    ("referrer", "page"),
    [
        ("http://testserver/alerts/7/?from=mail", "/alerts/7/%3Ffrom%3Dmail"),
        ("http://elsewhere.example/alerts/", "/alerts/7/acknowledge/"),
        ("http://testserver//elsewhere.example/", "/alerts/7/acknowledge/"),
    ],
)
def test_signing_in_again_returns_to_the_page_of_the_form(client, db, referrer, page):
    answer = client.post("/alerts/7/acknowledge/", headers={"Referer": referrer})
    assert answer.url == f"/login/?next={page}"
    assert "nothing was saved" in client.get(answer.url).text


def test_opening_an_action_leads_to_its_page(admin):
    assert admin.get("/alerts/7/acknowledge/").url == "/alerts/7/"
    assert admin.get("/sources/keys/7/rotate/").url == KEYS


def test_a_form_from_an_earlier_sign_in_leads_back_to_its_page(admin):
    form = filled_in(admin, KEYS, **NEW_KEY)
    admin.cookies["csrftoken"] = "n" * 32
    answer = admin.post(KEYS, form)
    assert (answer.status_code, f'href="{KEYS}"' in answer.text, ApiKey.objects.count()) == (403, True, 0)


def test_old_receipts_are_forgotten(db):
    Receipt.objects.bulk_create([Receipt(digest="old"), Receipt(digest="new")])
    Receipt.objects.filter(digest="old").update(at=F("at") - KEPT_FOR)
    forget_old_forms()
    assert Receipt.objects.get().digest == "new"
