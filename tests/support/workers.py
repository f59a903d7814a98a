"""Jobs on connections of their own, as other workers run them."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager

import pytest
from django.db import connection

from tests.support.services import wait_for

PATIENCE = 60
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

two_connections = pytest.mark.usefixtures("transactional_db")


def start(job):
    outcome = Future()

    def run():
        try:
            try:
                result = job()
            finally:
                connection.close()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def together(*jobs):
    return [outcome.result(2 * PATIENCE) for outcome in [start(job) for job in jobs]]


def start_blocked(job):
    """Returns once the job waits for a lock."""
    before, outcome = _waiting(), start(job)
    wait_for(lambda: outcome.done() or _waiting() > before)
    assert not outcome.done(), outcome.result()
    return outcome


def _waiting():
    with connection.cursor() as cursor:
        cursor.execute(WAITING)
        return cursor.fetchone()[0]


@contextmanager
def paused(job, after, dies=False):
    """Runs the job until its first call of `after`, an object and a name, returns. It goes on when the block ends."""
    (owner, name), arrived, go_on = after, threading.Event(), threading.Event()
    original = getattr(owner, name)

    def pause(*args, **kwargs):
        setattr(owner, name, original)
        result = original(*args, **kwargs)
        arrived.set()
        assert go_on.wait(PATIENCE)
        if dies:
            raise SystemExit
        return result

    setattr(owner, name, pause)
    outcome = start(job)
    try:
        wait_for(lambda: arrived.is_set() or outcome.done())
        assert arrived.is_set(), outcome.result()
        yield
    finally:
        setattr(owner, name, original)
        go_on.set()
    if not (dies and isinstance(outcome.exception(PATIENCE), SystemExit)):
        outcome.result(PATIENCE)
