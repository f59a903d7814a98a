from datetime import timedelta

from tests.support.alerts import ago, evaluate, run_of, states

KIND = "revoked_version"


def test_only_requests_after_the_revocation_fire(ledger):
    evaluate(ledger, run_of(5, ago(minutes=10)))
    assert ledger.post("releases/support/v1/revoke", {"reason": "Leaks a key."}).json()["revoked_at"]
    evaluate(ledger, run_of(5, ago(minutes=5)))
    assert states(KIND) == []
    evaluate(ledger, run_of(1, ago()))
    assert states(KIND) == ["firing"]
    evaluate(ledger, run_of(20, ago() + timedelta(seconds=1), "v2"))
    assert states(KIND) == ["resolved"]


def test_it_fires_on_the_only_request_that_a_prompt_ever_had(ledger):
    ledger.post("releases", {"prompt": "support", "version": "v1"})
    ledger.post("releases/support/v1/revoke", {})
    evaluate(ledger, run_of(1, ago()))
    assert states(KIND) == ["firing"]
