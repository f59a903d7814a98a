"""The order in which stale verdicts and prompts get the evaluator's time, so that no app's backlog delays another."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from math import ceil
from typing import TypeVar

from django.db.models import F, Max, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from dashboard.alerts.activity import FRESH
from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import Subject, moment
from ingest.iterables import grouped_by

Item = TypeVar("Item")
Owner = TypeVar("Owner")
Row = TypeVar("Row", bound=Judgement | Stream)

# An id sent as a label makes a stream and a verdict of each request. One request shows no break, so these go last.
IS_ONE_INSTANT = Q(first_seen=F("last_seen"))
HEAD_OF_THE_QUEUE = moment(0)  # As a stream's `not_before`, it marks a new verdict.
NEW_RELEASES_FIRST = 4  # Of each app, so that one with a flood of new versions cannot keep the others waiting.


def judgements_in_turn(due: QuerySet[Judgement], most_instants: int | None) -> deque[Judgement]:
    """Each app's newest releases go first. Those that have already regressed wait for those that may yet."""
    by_prompt = _in_turns(sorted(_worth_loading(due, most_instants), key=_urgency), Subject.of)
    by_app = _in_turns(by_prompt, lambda it: it.app, _last_turns(Judgement, by_prompt))
    new = grouped_by(lambda it: it.app, (it for it in by_prompt if _is_new(it) and not it.regressed_at))
    first = {it for of_app in new.values() for it in of_app[:NEW_RELEASES_FIRST]}
    return deque(sorted(by_app, key=lambda it: (is_one_instant(it), it.regressed_at is not None, it not in first)))


def streams_in_turn(due: QuerySet[Stream], most_instants: int | None) -> deque[Stream]:
    """One for each subject. Those with a new verdict go first. Within an app, whichever has waited longest."""
    by_subject: dict[Subject, Stream] = {}
    for stream in _worth_loading(due, most_instants):
        by_subject.setdefault(subject_of(stream), stream)
    streams = list(by_subject.values())
    by_app = _in_turns(streams, lambda it: it.app, _last_turns(Stream, streams))
    return deque(sorted(by_app, key=lambda it: (is_one_instant(it), not has_new_verdict(it))))


def subject_of(stream: Stream) -> Subject:
    return Subject(stream.environment, stream.prompt, stream.app)


def is_one_instant(row: Judgement | Stream) -> bool:
    return row.first_seen == row.last_seen


def has_new_verdict(stream: Stream) -> bool:
    return stream.not_before == HEAD_OF_THE_QUEUE


def awaits_first_verdict(judgement: Judgement) -> bool:
    return judgement.judged_at is None and _is_new(judgement) and not is_one_instant(judgement)


def would_hold_up_a_page(judgement: Judgement) -> bool:
    """Another look at a known break is slow, and can wait while another prompt's new verdict has yet to be checked."""
    if not judgement.regressed_at:
        return False
    streams = Stream.objects.filter(stale=True, live=True, not_before=HEAD_OF_THE_QUEUE)
    waiting = set(map(subject_of, streams))
    return bool(waiting) and Subject.of(judgement) not in waiting


def _worth_loading(due: QuerySet[Row], most_instants: int | None) -> list[Row]:
    if not due.exists():
        return []
    # Half are the latest, so that a batch with no times of its own does not wait for an earlier flood of ids. Half have
    # waited longest, so that a later flood cannot pass it for ever.
    chosen: list[int] = []
    for order in (("not_before", "first_seen"), ("-last_seen",)):
        turn = Window(RowNumber(), partition_by="app", order_by=order)
        in_turn = due.filter(IS_ONE_INSTANT).order_by(turn, *order).values_list("pk", flat=True)
        chosen += in_turn[: most_instants and ceil(most_instants / 2)]
    instants = due.in_bulk(chosen)
    others = due.exclude(IS_ONE_INSTANT).order_by("not_before")
    return [*others, *(instants[pk] for pk in dict.fromkeys(chosen) if pk in instants)]


def _last_turns(model: type[Row], waiting: list[Row]) -> dict[str, float]:
    """About when each waiting app was last served, or else arrived. It carries the turns over from round to round."""
    rows = model.objects.filter(app__in={it.app for it in waiting})
    return {app: at.timestamp() for app, at in rows.values_list("app").annotate(Max("not_before"))}


def _in_turns(items: Iterable[Item], owner: Callable[[Item], Owner], rank: Mapping[Owner, float] = {}) -> list[Item]:
    """Each owner's first item, then each one's second, and so on. Within a turn, owners go by rank."""
    taken: Counter[Owner] = Counter()

    def turn(item: Item) -> tuple[int, float]:
        taken[owner(item)] += 1
        return taken[owner(item)], rank.get(owner(item), 0)

    return sorted(items, key=turn)


def _urgency(judgement: Judgement) -> tuple[int, float]:
    """The newest release that is live and undecided comes first. History goes oldest first, as baselines do."""
    if judgement.last_seen < timezone.now() - FRESH:
        return 2, judgement.first_seen.timestamp()
    return (0, -judgement.first_seen.timestamp()) if _is_new(judgement) else (1, judgement.not_before.timestamp())


def _is_new(judgement: Judgement) -> bool:
    return judgement.first_seen >= timezone.now() - FRESH and not judgement.healthy_at
