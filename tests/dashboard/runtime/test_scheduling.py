import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from unittest.mock import Mock

from dashboard.runtime.scheduling import Scheduler, periodic_tasks
from dashboard.site.celery import app


def first_run(entry):
    return entry.last_run_at + entry.schedule.run_every


def test_every_periodic_task_is_due_in_the_first_second_and_its_messages_expire():
    schedule = Scheduler(app).schedule
    assert schedule.keys() == periodic_tasks().keys()
    assert all(entry.options["expires"] for entry in schedule.values())
    assert all(first_run(entry) < datetime.now(UTC) + timedelta(seconds=1) for entry in schedule.values())


def test_frequent_tasks_never_start_together():
    frequent = [entry for entry in Scheduler(app).schedule.values() if entry.schedule.seconds <= 2]
    starts = sorted(map(first_run, frequent))
    assert min(later - earlier for earlier, later in pairwise(starts)) > timedelta(milliseconds=50)


def test_the_scheduler_sleeps_until_the_next_task_is_due():
    scheduler, ticks = Scheduler(app), 0
    scheduler.producer, scheduler.apply_entry = None, Mock()
    while scheduler.apply_entry.call_count < 5:
        time.sleep(max(scheduler.tick(), 0))
        ticks += 1
    assert ticks <= 3 * scheduler.apply_entry.call_count


def test_only_bulk_tasks_go_to_the_bulk_queue():
    queues = [app.amqp.router.route({}, "name", task_type=Mock(bulk=bulk))["queue"].name for bulk in (True, False)]
    assert queues == ["bulk", "default"]


def test_a_worker_that_celery_itself_starts_has_the_signals_connected():
    """A worker calls `init_worker` before it sets up logging. This needs a process that has imported nothing yet."""
    program = (
        "import sys; from dashboard.site.celery import app; app.loader.init_worker();"
        "print('dashboard.runtime.scheduling' in sys.modules)"
    )
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "dashboard.site.settings", "CELERY_SKIP_CHECKS": "true"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.stdout == "True\n", result.stderr
