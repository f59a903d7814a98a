import pytest

from dashboard.alerts import checks
from tests.support.alerts import Receiver


@pytest.fixture(autouse=True)
def no_hidden_faults(request, monkeypatch):
    """The evaluator logs a fault and carries on, which would let a test of "does not fire" pass on a crash."""

    def fail(*args):
        raise

    if "caplog" not in request.fixturenames:
        monkeypatch.setattr(checks.logger, "exception", fail)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
