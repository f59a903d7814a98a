from celery import shared_task
from django.utils import timezone

from dashboard.submissions.models import KEPT_FOR, Receipt


@shared_task(every=3600)
def forget_old_forms() -> None:
    Receipt.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
