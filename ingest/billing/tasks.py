from celery import shared_task

from ingest.billing import imports
from ingest.billing.models import Bill, State


@shared_task(every=2, bulk=True)
def read_waiting_bills() -> None:
    for pk in Bill.objects.filter(state=State.READING).order_by("pk").values_list("pk", flat=True):
        imports.read_deferred(pk)


@shared_task(every=3600, bulk=True)
def forget_unconfirmed_bills() -> None:
    imports.forget_unconfirmed()
