from celery import shared_task

from dashboard.alerts import jobs
from dashboard.alerts.delivery import outbox


@shared_task(every=2)
def evaluate() -> None:
    jobs.evaluate()


@shared_task(every=5)
def run_timed_rules() -> None:
    jobs.run_timed_rules()


@shared_task(every=1)
def deliver() -> None:
    outbox.deliver_due()
