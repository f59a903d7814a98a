from celery import shared_task

from ingest.rollups import jobs


@shared_task(every=2)
def roll_up() -> None:
    while jobs.add_new_events():
        pass


@shared_task(every=2)
def reprice() -> None:
    while jobs.reprice_one_day():
        pass
