from celery import shared_task

from dashboard.diagnosis import jobs


@shared_task(every=10, bulk=True)
def diagnose() -> None:
    jobs.work_while_intake_is_calm()
