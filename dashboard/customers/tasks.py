from celery import shared_task

from dashboard.customers import jobs
from ingest.heap import release_free_memory


@shared_task(every=2, bulk=True)
def sum_by_customer() -> None:
    if jobs.work_while_intake_is_calm():
        release_free_memory()


@shared_task(every=30, bulk=True)
def merge_customer_sums() -> None:
    if jobs.merge_while_intake_is_calm():
        release_free_memory()
