"""A few single misses to look at, behind the sums of a selection."""

from typing import NamedTuple

from dashboard.cache.causes import Cause
from dashboard.diagnosis.findings.conversations import in_conversation
from dashboard.diagnosis.findings.explanations import Explanation, explain
from dashboard.diagnosis.findings.missed_requests import newest_misses
from dashboard.reports.requests import Position, load_at, position_of
from ingest.usage.selection import Selection

RECENT_MISSES = 500  # Examples are chosen among this many, so that a long range takes no longer than a short one.


class Example(NamedTuple):
    miss: Explanation
    position: str
    has_conversation: bool


def recent_examples(selection: Selection, count: int) -> list[Example]:
    """The largest recent miss of each cause and prompt. The misses that every prompt has come last."""
    recent = newest_misses(selection).values_list("cause", "series__prompt", "tokens", "timestamp", "key")
    largest: dict[tuple[int, str], Position] = {}
    for cause, prompt, _, time, key in sorted(recent[:RECENT_MISSES], key=lambda it: (Cause(it[0]).is_normal, -it[2])):
        largest.setdefault((cause, prompt), (time, key))
    positions = list(largest.values())[:count]
    events = load_at(selection.access, positions)  # Retention may have dropped some of them.
    explained, conversations = explain(events), in_conversation(events)
    found = [explained[position] for position in positions if position in explained]
    return [Example(miss, position_of(miss.event), miss.event.pk in conversations) for miss in found]
