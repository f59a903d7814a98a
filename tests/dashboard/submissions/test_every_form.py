"""Chromium sends every form twice. A new form is found by itself, and fails here if it needs a value in ANSWERS."""

import json
import re
from itertools import count

import pytest

from dashboard.accounts import links
from dashboard.accounts.models import User
from dashboard.demo.simulator import Workload, simulate
from ingest.billing.connections import pulling
from ingest.billing.connections.models import Connection
from ingest.corrections import jobs as corrections
from tests.dashboard.site.test_access import ADMIN, RULES
from tests.support.alerts import Receiver, ago, evaluate, release
from tests.support.billing_apis import SECRET, BillingApis
from tests.support.bills import post_bill
from tests.support.books import call
from tests.support.catalogues import catalogue_of, model
from tests.support.diagnosis import diagnose
from tests.support.form_sender import Button, FormSender, stored

PASSWORD = "a long enough password"
PASSWORDS = ("password", "password1", "password2", "old_password", "new_password1", "new_password2")
PRICE = {"provider": "anthropic", "model": "claude-sonnet-4-5", "effective_from": "2026-01-01", "input": "2"}
PRICE |= {"cache_read": "0.2", "cache_write": "2.5", "output": "10"}
USAGE = "timestamp,provider,model,input_tokens,output_tokens\n2026-12-01T09:30Z,openai,gpt-5,10,5\n"
BILL = "day,model,cost,currency\n2026-10-02,Our Sonnet,1,USD\n"
# By URL name and field. Any other field that is required gets a word, or its first choice.
ANSWERS = {
    "first-admin": {"username": "olga"},
    "login": {"username": "olga"},
    "price-add": PRICE,
    "discount-add": PRICE | {"percent": "10"},
    "alias-add": PRICE,
    "price-import": {"file": f"{','.join(PRICE)}\n{','.join((PRICE | {'input': '1'}).values())}\n"},
    "catalogue-upload": {"file": json.dumps(catalogue_of(model()))},
    "exchange-rate-add": {"date": "2026-10-01", "base": "EUR", "quote": "USD", "rate": "1.1"},
    "exchange-rate-import": {"file": "date,base,quote,rate\n2026-10-02,EUR,USD,110\n"},  # It must be confirmed.
    "bill-upload": {"provider": "anthropic", "file": BILL},
    "usage-upload": {"file": USAGE},
    "correction-add": {"prompt": "mistake", "action": "delete"},
    "add-budget": {"amount": "100"},
    "add-destination": {"kind": "webhook"},
    "connection-add": {"secret": SECRET},
    "fix": {"owner": "olga"},
}
# These wait until no other form is left, since they take away what others need.
TAKES_AWAY = re.compile("remove|revoke|resolve|undo|withdraw")
TAKE_FORMS = {name for name, (_, writers) in RULES.items() if writers >= ADMIN}
SIGN_OUT = Button("logout", "Sign")


@pytest.fixture
def sender(server, visitor):
    words = (f"word{number}" for number in count())
    with Receiver() as receiver, BillingApis() as provider:

        def answers(url_name):
            usual = {"text": next(words), "url": receiver.url, "base_url": provider.url}
            return usual | dict.fromkeys(PASSWORDS, PASSWORD) | ANSWERS.get(url_name, {})

        yield FormSender(visitor, server.url, answers, lambda: stored() | {"messages": len(receiver.posts)})


def send(sender, url, button=None):
    """And then the form that it leads to, such as a confirmation."""
    if button and sender.page.request.get(url).status == 404:
        return  # Another form took the page away, as a new price may a fix. The next round finds one that is there.
    sender.page.goto(url)
    button = button or sender.shown()[-1]
    further = sender.send_twice(button) if button in sender.shown() else []
    while further := [each for each in further if each not in sender.sent | {SIGN_OUT} and not takes_away(each)]:
        further = sender.send_twice(further[0])


def takes_away(button):
    return bool(TAKES_AWAY.search(button.url_name))


def test_every_form_has_one_effect_and_no_error_when_it_is_sent_twice(sender, ledger):
    idle = [it.event for it in simulate([Workload(every_seconds=720)], ago(days=3), ago(hours=1))]  # It has a fix.
    evaluate(ledger, release(), idle, [call("10-02"), call("11-02", prompt="mistake")], diagnose=True)
    post_bill(ledger, BILL, provider="openai", preview=True)  # To discard.

    send(sender, links.first_admin_link())
    while unsent := {button: url for button, url in sender.find_unsent(TAKE_FORMS).items() if button != SIGN_OUT}:
        due = [button for button in unsent if not takes_away(button)] or list(unsent)
        for button in due:
            if button not in sender.sent:
                send(sender, unsent[button], button)
                corrections.catch_up()
                diagnose(ledger)
        for connection in Connection.objects.filter(state=Connection.State.SYNCING):
            pulling.pull(connection.pk)
    send(sender, sender.url, SIGN_OUT)
    send(sender, links.new_password_link(User.objects.get(username="olga")))
    sender.page.context.clear_cookies()
    send(sender, f"{sender.url}/login/")

    assert sender.faults == []
    assert TAKE_FORMS - sender.effective == set()
