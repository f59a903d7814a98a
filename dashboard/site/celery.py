import sys

from celery import Celery

_path = sys.path.copy()
app = Celery("cacheledger")
sys.path[:] = _path  # Celery puts the working folder first, where an `ingest.py` would take the place of our package.
app.set_default()  # Other packages reach it as `current_app`, from any thread.
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
