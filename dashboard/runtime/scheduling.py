"""When and where tasks run. A task declared with `@shared_task(every=SECONDS)` is periodic.

One that is also declared `bulk=True` goes to a worker of lower priority, so that rollups and alerts never wait for it.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from celery import Task, beat, current_app, signals
from django.db import close_old_connections
from django.dispatch import receiver

from dashboard.runtime.monitoring import jobs
from ingest.shared_jobs import SKIPPED, progressed

GOLDEN_RATIO = 1.618  # The fractional parts of its multiples are evenly spread, however many there are.


def periodic_tasks() -> dict[str, Any]:
    current_app.loader.import_default_modules()
    return {name: task for name, task in current_app.tasks.items() if hasattr(task, "every")}


def route(*args: Any, task: Task | None = None, **kwargs: Any) -> dict[str, str]:
    return {"queue": "bulk" if getattr(task, "bulk", False) else "default"}


class Scheduler(beat.Scheduler):
    """Runs each periodic task within a second of starting and then at its interval, so it needs no file."""

    def setup_schedule(self) -> None:
        now, tasks = datetime.now(UTC), periodic_tasks()
        # Jobs that start together take every core, and requests would wait for them.
        frequent_first = sorted(tasks, key=lambda name: (tasks[name].every, name))
        delays = {name: place * GOLDEN_RATIO % 1 for place, name in enumerate(frequent_first)}
        self.merge_inplace(
            {
                # A message that has waited while two newer ones were sent is dropped, so none pile up.
                name: {
                    "task": name,
                    "schedule": task.every,
                    "last_run_at": now + timedelta(seconds=delays[name] - task.every),
                    "options": {"expires": max(2 * task.every, 5)},
                }
                for name, task in tasks.items()
            }
        )

    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery would wake 10 ms before each task, and keep a core busy until it is due."""
        return n


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""


@signals.task_prerun.connect
def drop_broken_connections(task: Task, **kwargs: Any) -> None:
    if not task.request.is_eager:
        close_old_connections()


@receiver(progressed)
@signals.task_success.connect
def note_heartbeat(sender: Task, result: object = None, **kwargs: Any) -> None:
    """A skipped run proves nothing, since the run that it gave way to may be hung."""
    if hasattr(sender, "every") and result != SKIPPED:
        jobs.note_success(sender)
