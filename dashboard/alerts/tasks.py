from celery import shared_task

from dashboard.alerts import jobs
from dashboard.alerts.delivery import outbox
from ingest.shared_jobs import SharedJob


@shared_task(every=2, base=SharedJob)
def evaluate() -> None:
    jobs.evaluate(evaluate.call_for_help)


@shared_task(every=5)
def run_timed_rules() -> None:
    jobs.run_timed_rules()


@shared_task(every=1)
def deliver() -> None:
    outbox.deliver_due()
