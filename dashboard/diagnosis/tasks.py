from celery import shared_task

from dashboard.diagnosis import jobs
from ingest.heap import release_free_memory
from ingest.shared_jobs import SharedJob


@shared_task(every=10, bulk=True, base=SharedJob)
def diagnose() -> None:
    if jobs.work_while_intake_is_calm(diagnose.call_for_help, diagnose.note_progress):
        release_free_memory()
