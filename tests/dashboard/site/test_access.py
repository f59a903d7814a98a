"""Every URL against every role, key scope and no sign-in. A new URL fails here until ACCESS says who may use it."""

import re

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone

from dashboard.accounts.models import User
from ingest.usage.models import ApiKey
from tests.support.ledger import api_client
from tests.support.urls import methods_of, url_templates

ADMIN = {"admin"}
FINANCE = {"finance", "admin"}
ON_CALL = {"on_call", "admin"}
ANY_ROLE = {"viewer", "on_call", "finance", "admin"}
ADMIN_KEY = {"admin key"}
READ_KEY = {"read key", "admin key"}
INGEST_KEY = {"ingest key", "admin key"}
EVERYONE = ANY_ROLE | READ_KEY | INGEST_KEY | {"no role", "revoked key", "anonymous"}
NOBODY = set()

# Who may read, who may write, and the names of the URLs.
ACCESS = [
    (EVERYONE, NOBODY, "ready alive demo-sign-in oidc-start oidc-callback oidc-renew"),
    (EVERYONE, EVERYONE, "login first-admin choose-password"),
    (NOBODY, EVERYONE, "logout"),
    (ANY_ROLE, ANY_ROLE, "change-password"),
    (ADMIN, ADMIN, "users user-role add-team edit-team groups"),
    (ADMIN, NOBODY, "teams"),
    (NOBODY, ADMIN, "user-link remove-team remove-group"),
    (READ_KEY, ADMIN_KEY, "api:team-list api:team-detail"),
    (ANY_ROLE, NOBODY, "search settings audit-log api-docs"),
    (ANY_ROLE, NOBODY, "overview explore explore-csv requests requests-csv request label-values usage-arrived"),
    (ANY_ROLE, NOBODY, "tenants tenant sessions session"),
    (READ_KEY, NOBODY, "api:tenants api:sessions"),
    (ANY_ROLE, NOBODY, "misses prefixes ttl-replay isolation control-group response-caches conversation"),
    (ANY_ROLE, NOBODY, "model-replay fixes prompts prompt fixes-card misses-card ttl-card"),
    (ANY_ROLE, ON_CALL | FINANCE, "fix"),
    (READ_KEY, NOBODY, "api:model-replay api:tracked-fixes"),
    (READ_KEY, ADMIN_KEY, "api:fix"),
    (ANY_ROLE, NOBODY, "budgets budget digest"),
    (FINANCE, FINANCE, "add-budget edit-budget"),
    (NOBODY, FINANCE, "remove-budget"),
    (READ_KEY, ADMIN_KEY, "api:budget-list api:budget-detail"),
    (ANY_ROLE, ANY_ROLE, "saved-views"),
    (NOBODY, ANY_ROLE, "remove-view"),
    (ANY_ROLE, NOBODY, "statements statement statement-download prices price-history price-terms price-changes"),
    (ANY_ROLE, NOBODY, "exchange-rates sources"),
    (ANY_ROLE, ADMIN, "source-set-up"),
    (ADMIN, NOBODY, "key-arrivals"),
    (FINANCE, FINANCE, "price-add discount-add alias-add price-import price-withdraw"),
    (NOBODY, FINANCE, "statement-close statement-reopen price-apply"),
    (ANY_ROLE, NOBODY, "list-prices"),
    (FINANCE, FINANCE, "catalogue-apply catalogue-withdraw"),
    (NOBODY, FINANCE, "catalogue-upload"),
    (NOBODY, FINANCE, "exchange-rate-add exchange-rate-import exchange-rate-confirm exchange-rate-remove"),
    (ANY_ROLE, NOBODY, "bills bill bill-progress bill-file bill-lines bill-mappings reconciliation reconciliation-day"),
    (FINANCE, FINANCE, "bill-mapping-add"),
    (ANY_ROLE, NOBODY, "connections connection connection-progress"),
    (ADMIN, ADMIN, "connection-add connection-change"),
    (NOBODY, ADMIN, "connection-test connection-pull connection-remove"),
    (READ_KEY, ADMIN_KEY, "api:connection-list api:connection-detail"),
    (NOBODY, ADMIN_KEY, "api:connection-sync api:connection-test"),
    (NOBODY, FINANCE, "bill-upload bill-confirm bill-undo bill-mapping-remove"),
    (ANY_ROLE, NOBODY, "releases release release-card alerts alert alert-rules destinations"),
    (ON_CALL, ON_CALL, "register-release alert-rule"),
    (NOBODY, ON_CALL, "revoke-release reinstate-release acknowledge-alert silence-alert resolve-alert"),
    (ADMIN, ADMIN, "usage-upload undo-import keys add-destination edit-destination"),
    (NOBODY, ADMIN, "rotate-key revoke-key test-destination remove-destination"),
    (READ_KEY, NOBODY, "prometheus api:schema api:metrics api:metrics-csv api:misses api:ttl-replay"),
    (READ_KEY, NOBODY, "api:alerts api:fixes api:isolation api:rules api:verdict api:statement api:reconciliation"),
    (READ_KEY, ADMIN_KEY, "api:destination-list api:destination-detail api:rule"),
    (NOBODY, ADMIN_KEY, "api:destination-test api:resolve-alert"),
    (READ_KEY, ADMIN_KEY, "api:imports api:import"),
    (READ_KEY, INGEST_KEY, "api:releases"),
    (ANY_ROLE, NOBODY, "corrections correction"),
    (ADMIN, ADMIN, "correction-add"),
    (NOBODY, ADMIN, "correction-undo"),
    (READ_KEY, ADMIN_KEY, "api:correction-list api:correction-detail"),
    (NOBODY, INGEST_KEY, "api:events otlp-traces otlp-logs litellm-log"),
    (READ_KEY, ADMIN_KEY, "api:price-list api:discount-list api:alias-list api:exchange-rate-list api:bills api:bill"),
    (NOBODY, ADMIN_KEY, "api:price-detail api:discount-detail api:alias-detail api:revoke-release api:bill-confirm"),
]
RULES = {name: (readers, writers) for readers, writers, names in ACCESS for name in names.split()}
SAMPLE_PARAMETERS = {"month": "2026-11", "extension": "csv", "kind": "price"}
# A draft statement is a cache that reading fills.
WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b(?!.*(django_session|finance_draft))", re.IGNORECASE)


PATHS = [url % {name: SAMPLE_PARAMETERS.get(name, "1") for name in names} for url, names in url_templates()]


@pytest.fixture
def callers(db):
    clients = {f"{scope} key": api_client(scope) for scope in ("ingest", "read", "admin")}
    clients |= {"anonymous": Client(), "revoked key": api_client("admin", name="revoked")}
    ApiKey.objects.filter(name="revoked").update(expires_at=timezone.now())
    for role in (*ANY_ROLE, ""):
        clients[role or "no role"] = client = Client()
        client.force_login(User.objects.create(username=role or "newcomer", role=role))
    assert clients.keys() == EVERYONE
    return clients


def attempt(client, method, path):
    """Whether the call got past the guards, and whether it wrote anything. It is rolled back."""
    cookies = client.cookies.copy()
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        answer = client.generic(method, path)
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.update(cookies)
    # 303 is the answer to a GET of an address that only takes a form.
    turned_away = answer.status_code in (303, 401, 403, 405) or answer.get("Location", "").startswith("/login/?next=")
    return not turned_away, any(WRITES.match(query["sql"]) for query in queries)


def test_every_url_has_a_rule_and_every_rule_a_url():
    assert {resolve(path).view_name for path in PATHS} == RULES.keys()


def test_each_url_admits_exactly_those_it_should(callers):
    wrong = []
    for path in PATHS:
        name = resolve(path).view_name
        readers, writers = RULES[name]
        admitted = {method: set() for method in methods_of(resolve(path).func)}
        for who, client in callers.items():
            for method in admitted:
                got_in, wrote = attempt(client, method, path)
                admitted[method] |= {who} if got_in else set()
                if wrote and (who not in writers or method == "GET"):
                    wrong.append(f"{method} {name} stored something for {who}")
        got_to_read, got_to_write = admitted.pop("GET"), set().union(*admitted.values())
        if got_to_read != readers:
            wrong.append(f"{name} is read by {sorted(got_to_read)}")
        # A page that changes nothing may answer any method as it does GET.
        if got_to_write != writers and not (writers is NOBODY and got_to_write <= readers):
            wrong.append(f"{name} is written by {sorted(got_to_write)}")
    assert not wrong, "\n".join(wrong)
