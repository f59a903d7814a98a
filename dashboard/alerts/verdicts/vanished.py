"""Forgets an inferred release when a late event has given all its requests another name."""

from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import Subject, Traffic


def has_vanished(judgement: Judgement) -> bool:
    release, traffic = judgement.release, Traffic(Subject.of(judgement))
    return release.inferred and not traffic.first(1, judgement.first_seen, judgement.last_seen, [release.version])


def forget_if_vanished(judgement: Judgement) -> bool:
    if not has_vanished(judgement):
        return False
    release, subject = judgement.release, Subject.of(judgement)
    Stream.objects.filter(**subject.labels, version=release.version).delete()
    Judgement.objects.filter(pk=judgement.pk).delete()
    if not release.judgements.exists():
        release.delete()
    return True
