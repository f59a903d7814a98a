from celery import shared_task

from dashboard.customers import jobs
from ingest.heap import releasing_if_long


@shared_task(every=2, bulk=True)
def sum_by_customer() -> None:
    with releasing_if_long():
        jobs.work_while_intake_is_calm()


@shared_task(every=30, bulk=True)
def merge_customer_sums() -> None:
    with releasing_if_long():
        jobs.merge_while_intake_is_calm()
