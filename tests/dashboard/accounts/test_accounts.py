import re
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import make_password
from django.core.management import CommandError, call_command
from django.db import IntegrityError
from django.test import Client
from django.utils import timezone

from dashboard.accounts import links, throttle
from dashboard.accounts.models import SignInAttempt, User
from ingest.audit.models import AuditEntry

pytestmark = pytest.mark.django_db

PASSWORD = "plum-orchard-ladder"
NEW_ADMIN = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture(autouse=True)
def quick_hashing(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def sign_in(username, password=PASSWORD, **meta):
    return Client().post("/login/", {"username": username, "password": password}, **meta).status_code


def choose_password(link):
    browser = Client()
    form = browser.get(link, follow=True)
    if form.status_code == 200:
        browser.post(form.request["PATH_INFO"], {"new_password1": PASSWORD, "new_password2": PASSWORD})
    return form.status_code


def test_the_first_admin_link_works_once(client):
    link = links.first_admin_link()
    assert client.post(link, NEW_ADMIN).status_code == 302
    assert client.get("/users/").status_code == 200
    assert Client().post(link, {**NEW_ADMIN, "username": "second"}).status_code == 404
    assert [(user.username, user.role) for user in User.objects.all()] == [("first", "admin")]
    assert links.first_admin_link() is None


def test_only_the_printed_link_makes_an_admin(client):
    demo_token = links.demo_link().rpartition("/")[2]
    for token in ("guess", demo_token):
        assert client.post(f"/setup/{token}", NEW_ADMIN).status_code == 404
    assert not User.objects.exists()


def test_a_common_password_is_refused(client):
    answer = client.post(links.first_admin_link(), {**NEW_ADMIN, "password1": "1234567890", "password2": "1234567890"})
    assert "too common" in answer.text
    assert not User.objects.exists()


def test_the_demo_link_signs_in_only_on_the_demo(client, settings):
    assert client.get(links.demo_link()).status_code == 404
    settings.DEMO = True
    assert client.get("/demo/guess").status_code == 404
    client.get(links.demo_link())
    assert "Example data" in client.get("/audit-log/").text


def test_a_new_user_chooses_a_password_through_a_link_that_works_once(signed_in):
    page = signed_in("admin").post("/users/", {"username": "controller", "role": "finance"})
    link = re.search(r"<pre>(.+)</pre>", page.text)[1]
    assert sign_in("controller") == 200
    assert choose_password(link) == 200
    assert sign_in("controller") == 302
    assert choose_password(link) == 404


def test_a_new_password_link_ends_the_old_one_even_if_its_form_is_open(client):
    user = User.objects.create(username="controller", role="finance")
    old = links.new_password_link(user)
    open_form = client.get(old).url
    new = links.new_password_link(user)
    assert client.post(open_form, {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 404
    assert (choose_password(old), choose_password(new)) == (404, 200)


@pytest.mark.parametrize(("name", "variant"), [("Olga", "olga"), ("Ольга", "ОЛЬГА"), ("olga", "ＯＬＧＡ")])
def test_capitals_do_not_make_another_user(signed_in, capsys, name, variant):
    User.objects.create_user(name, password=PASSWORD, role="viewer")
    assert "already exists" in signed_in("admin").post("/users/", {"username": variant, "role": "admin"}).text
    with pytest.raises(CommandError, match="already exists"):
        call_command("user", "create", variant)
    call_command("user", "link", variant)
    assert choose_password(capsys.readouterr().out.strip()) == 200
    assert sign_in(variant) == 302
    with pytest.raises(IntegrityError):
        User.objects.create(username=variant)


def test_capitals_give_no_more_guesses():
    assert [sign_in(name, "wrong") for name in ("olga", "Olga", "oLga", "olGa", "olgA", "OLGA")] == [200] * 5 + [429]


def test_users_who_already_differ_only_in_capitals_both_keep_their_accounts(client):
    names = ["Olga", "olga"]
    User.objects.bulk_create(User(username=name, password=make_password(f"{name}'s")) for name in names)
    import_module("dashboard.accounts.migrations.0003_folded_names_and_teams").fold_names(apps, None)
    assert [authenticate(username=name, password=f"{name}'s").username for name in names] == names
    assert authenticate(username="olga", password="Olga's") is None
    with pytest.raises(CommandError, match="already exists"):
        call_command("user", "create", "OLGA")


def test_a_locked_out_admin_gets_a_link_from_the_command_line(capsys):
    call_command("user", "create", "owner", "--role", "admin")
    call_command("user", "link", "owner")
    assert choose_password(capsys.readouterr().out.split()[-1]) == 200
    assert sign_in("owner") == 302
    with pytest.raises(CommandError, match="already exists"):
        call_command("user", "create", "owner")
    with pytest.raises(CommandError, match="no user named"):
        call_command("user", "link", "nobody")


def test_taking_a_role_away_ends_access_at_once_and_is_audited(signed_in):
    user, theirs = User.objects.create(username="leaver", role="finance"), Client()
    theirs.force_login(user)
    assert theirs.get("/audit-log/").status_code == 200
    signed_in("admin").post(f"/users/{user.pk}/role", {"role": ""})
    assert theirs.get("/audit-log/").status_code == 403
    entry = AuditEntry.objects.get(action="role.changed")
    assert (entry.actor, entry.subject, entry.details) == ("admin", "leaver", {"before": "finance", "after": ""})


def test_the_last_admin_keeps_the_role(signed_in):
    client = signed_in("admin")
    admin = User.objects.get()
    assert "only admin" in client.post(f"/users/{admin.pk}/role", {"role": "viewer"}, follow=True).text
    assert User.objects.get().role == "admin"


def test_the_audit_log_is_searchable_and_shows_markup_as_text(signed_in):
    AuditEntry.record("someone", "price.added", "<b>model</b>", reason="<i>renewal</i>")
    AuditEntry.record("someone", "key.created", "another subject")
    text = signed_in("viewer").get("/audit-log/", {"q": "renewal"}).text
    assert "&lt;b&gt;model" in text
    assert "&lt;i&gt;renewal" in text
    assert "another subject" not in text


def test_guessing_is_stopped_without_locking_the_user_out_elsewhere():
    User.objects.create_user("target", password=PASSWORD, role="viewer")
    assert [sign_in("target", "wrong") for _ in range(6)] == [200] * 5 + [429]
    assert sign_in("target") == 429
    assert sign_in("target", HTTP_X_FORWARDED_FOR="192.0.2.9") == 429
    assert sign_in("target", REMOTE_ADDR="192.0.2.7") == 302
    SignInAttempt.objects.update(at=timezone.now() - throttle.WINDOW - timedelta(seconds=1))
    assert sign_in("target") == 302


def test_one_address_cannot_try_many_names():
    tried = (SignInAttempt(username=f"user{n}", address="127.0.0.1") for n in range(throttle.PER_ADDRESS))
    SignInAttempt.objects.bulk_create(tried)
    assert sign_in("one-more") == 429


def test_behind_a_proxy_only_its_own_hop_counts(settings):
    settings.BEHIND_TLS_PROXY = True
    answers = [sign_in("target", HTTP_X_FORWARDED_FOR=f"192.0.2.{n}, 198.51.100.1") for n in range(6)]
    assert answers[-1] == 429
    assert sign_in("target", HTTP_X_FORWARDED_FOR="198.51.100.2") == 200


def test_taking_a_role_away_is_logged_with_its_outcome(signed_in):
    admin, page = signed_in(), f"/users/{User.objects.create(username='leaver', role='finance').pk}/role"
    assert '<label for="id_role">Role</label>' in admin.get(page).text
    admin.post(page, {"role": ""})
    assert "after: none" in admin.get("/audit-log/").text
