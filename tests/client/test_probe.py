"""The probe against stand-in providers, with a real server reading their usage."""

import re

import pytest

from cacheledger_client.probe import MAX_CALLS
from tests.client.stand_ins import CLAUDE, GPT

APIS = [("messages", CLAUDE), ("chat", GPT), ("responses", GPT)]


@pytest.fixture
def probe(command, provider, ingest_key, monkeypatch):
    monkeypatch.setenv("CACHELEDGER_PROBE_KEY", "tenant-a")
    monkeypatch.setenv("CACHELEDGER_PROBE_OTHER_KEY", "tenant-b")

    def run(api="messages", model=CLAUDE, *options):
        return command("probe", provider.url, "--api", api, "--model", model, "--pause", 0, *options)

    return run


def results(output):
    return re.findall(r"^(PASS|FAIL|UNKNOWN) ", output, re.MULTILINE)


@pytest.mark.parametrize(("api", "model"), APIS)
def test_a_provider_that_isolates_tenants_passes(probe, api, model):
    code, output = probe(api, model)

    assert (code, results(output)) == (0, ["PASS"] * 4)
    assert re.search(r"The 5 calls cost 0\.0\d+ USD", output)


@pytest.mark.parametrize(("api", "model"), APIS)
def test_a_provider_that_shares_its_cache_fails_on_isolation(probe, provider, api, model):
    provider.isolates_tenants = False
    code, output = probe(api, model)

    assert (code, results(output)) == (1, ["PASS", "PASS", "PASS", "FAIL"])


def test_a_provider_that_caches_nothing_is_not_called_isolated(probe, provider):
    provider.caches = False
    code, output = probe()

    assert (code, results(output)) == (1, ["PASS", "FAIL", "UNKNOWN", "UNKNOWN"])
    assert len(provider.calls) <= MAX_CALLS


def test_calls_are_stored_only_on_request(probe, live, app_name):
    probe()
    probe("messages", CLAUDE, "--record")

    assert live.metrics(app=app_name, environment="probe")["totals"]["requests"] == 5


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [("API_KEY", "wrong", "answered 401"), ("PROBE_OTHER_KEY", "tenant-a", "same"), ("PROBE_KEY", "", "two tenants")],
)
def test_no_money_is_spent_with_wrong_settings(probe, provider, monkeypatch, variable, value, said):
    monkeypatch.setenv(f"CACHELEDGER_{variable}", value)
    code, output = probe()

    assert (code, provider.calls) == (2, [])
    assert said in output
