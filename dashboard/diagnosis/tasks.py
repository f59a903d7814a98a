from celery import shared_task

from dashboard.diagnosis import jobs
from ingest.heap import release_free_memory


@shared_task(every=10, bulk=True)
def diagnose() -> None:
    if jobs.work_while_intake_is_calm():
        release_free_memory()
