import io
import threading

import pytest
from django.core.management import call_command
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor

from dashboard.runtime import progress
from tests.support.services import wait_for


@pytest.mark.parametrize("fails", [False, True])
def test_a_long_migration_says_that_it_is_still_working_until_it_ends(db, monkeypatch, fails):
    output, step, tickers = io.StringIO(), Migration("0099_long", "usage"), set()

    def run_long_step(executor, *args, **options):
        others = set(threading.enumerate())
        executor.progress_callback("apply_start", step)
        tickers.update(set(threading.enumerate()) - others)
        wait_for(lambda: output.getvalue().count("still working after") >= 2)
        if not fails:
            executor.progress_callback("apply_success", step)
        raise KeyboardInterrupt

    monkeypatch.setattr(progress, "EVERY_SECONDS", 0.01)
    monkeypatch.setattr(MigrationExecutor, "migrate", run_long_step)
    with pytest.raises(KeyboardInterrupt):
        call_command("migrate", stdout=output)

    assert "Applying usage.0099_long... still working after " in output.getvalue()
    assert output.getvalue().endswith(" s\n    ..." if fails else " s\n    ... OK\n")
    assert [ticker.is_alive() for ticker in tickers] == [False]
