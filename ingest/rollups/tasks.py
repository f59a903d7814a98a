"""The periodic tasks that add new events, apply price changes, shorten histograms and free the budgets of labels."""

from celery import shared_task

from ingest.rollups import compacting, jobs, repricing, unused_labels
from ingest.shared_jobs import SharedJob


@shared_task(every=2, base=SharedJob)
def roll_up() -> None:
    while jobs.add_new_events(call_for_help=roll_up.call_for_help):
        roll_up.note_progress()


@shared_task(every=1)
def reprice() -> None:
    while repricing.reprice_one_day():
        pass


@shared_task(every=60, bulk=True)
def compact_timings() -> None:
    compacting.compact_days()


@shared_task(every=6 * 3600, bulk=True)
def expire_label_values() -> None:
    unused_labels.expire()
