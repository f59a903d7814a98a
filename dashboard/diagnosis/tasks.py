from celery import shared_task

from dashboard.diagnosis import jobs
from ingest.heap import releasing_if_long
from ingest.shared_jobs import SharedJob


@shared_task(every=10, bulk=True, base=SharedJob)
def diagnose() -> None:
    with releasing_if_long():
        jobs.work_while_intake_is_calm(diagnose.call_for_help, diagnose.note_progress)
