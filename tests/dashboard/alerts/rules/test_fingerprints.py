import pytest

from tests.support.alerts import ago, evaluate, run_of, states

KIND = "fingerprints"
PRIVATE = {"prefix_scope": "private", "tenant": lambda n: f"t{n % 5}"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"prefix": lambda n: f"replica{n % 2}"}, ["firing"]),
        ({"prefix": lambda n: "usual" if n > 3 else "stray"}, []),
        ({"prefix": lambda n: f"tenant{n % 5}", **PRIVATE}, []),
        ({"prefix": lambda n: f"request{n}", **PRIVATE}, ["firing"]),
    ],
)
def test_several_fingerprints_fire_unless_each_is_a_tenants_own(ledger, fields, expected):
    evaluate(ledger, run_of(30, ago(minutes=10), **fields))
    assert states(KIND) == expected


@pytest.mark.parametrize(("sent", "expected"), [("other", ["firing"]), ("registered", [])])
def test_one_fingerprint_fires_if_it_is_not_the_registered_one(ledger, sent, expected):
    ledger.post("releases", {"prompt": "support", "version": "v1", "fingerprint": "registered"})
    evaluate(ledger, run_of(10, ago(minutes=10), prefix=sent))
    assert states(KIND) == expected
