"""What a worker does while another one runs the evaluator's round: it judges verdicts beside it."""

from collections import deque

from django.db import transaction
from django.utils import timezone

from dashboard.alerts import steps
from dashboard.alerts.activity import ABSORBING
from dashboard.alerts.checks import isolated
from dashboard.alerts.corrections import corrected_streams
from dashboard.alerts.models import Judgement
from dashboard.alerts.traffic import Subject
from dashboard.alerts.turns import IS_ONE_INSTANT, judgements_in_turn
from dashboard.alerts.verdicts.judging import is_final, judge_again
from dashboard.alerts.verdicts.vanished import has_vanished
from ingest.iterables import grouped_by
from ingest.locks import lock

HELPING_SECONDS = 1  # Then the worker looks at the queue again.


def judge_beside_the_round() -> bool:
    """Takes whole subjects from the far end of the round's queue. Returns whether it judged any."""
    due = Judgement.objects.filter(stale=True, not_before__lte=timezone.now()).select_related("release")
    by_subject = grouped_by(Subject.of, judgements_in_turn(due.exclude(IS_ONE_INSTANT), None))
    queue = deque(judgement for of_subject in reversed(by_subject.values()) for judgement in of_subject)
    return sum(_judge_if_free(it.pk, Subject.of(it)) for it in steps.within(HELPING_SECONDS, queue)) > 0


@transaction.atomic
def _judge_if_free(pk: int, subject: Subject) -> bool:
    """Whatever may delete a release is left to the round, since alerts refer to releases."""
    lock(ABSORBING, shared=True)
    if not (steps.take(subject) and (judgement := steps.if_stale(pk))):
        return False
    started, is_corrected = timezone.now(), corrected_streams(subject).exists()
    if is_corrected or is_final(judgement) or has_vanished(judgement):
        return False
    with isolated(subject):
        judge_again(judgement)
    steps.mark_judged(pk, started, judgement)
    return True
