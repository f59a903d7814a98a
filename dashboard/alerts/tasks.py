from celery import shared_task

from dashboard.alerts import jobs
from dashboard.alerts.delivery import outbox


@shared_task(every=3)
def evaluate() -> None:
    jobs.evaluate()


@shared_task(every=2)
def deliver() -> None:
    outbox.deliver_due()
