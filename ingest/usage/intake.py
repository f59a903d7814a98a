"""The one way in for usage, whatever the route."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from ingest.formats.blocks import CONTRADICTORY, INCOMPLETE
from ingest.formats.withheld import names_of
from ingest.usage.bodies import JsonText
from ingest.usage.decoding import EventDecoder
from ingest.usage.erasure import keep_erased
from ingest.usage.key_uses import note_uses
from ingest.usage.models import FOLDED, Problem
from ingest.usage.parsing import BadEvent
from ingest.usage.problems import Fault, Tally, note_problems, note_rejections, with_few_fields
from ingest.usage.providers import follow_stored_providers
from ingest.usage.rows import APP, EventRow, Sender
from ingest.usage.storage import store
from ingest.usage.tenant_names import note_tenant_names

Given = JsonText | dict[str, Any]

SKEW_WORTH_A_WARNING = timedelta(minutes=5)
NAMED_UNKNOWN_FIELDS = 20
REASONS = {
    Problem.Kind.CLOCK_SKEW: "The time is ahead of the server's clock",
    Problem.Kind.REUSED_ID: "The id belongs to a different call as well; both are kept",
    Problem.Kind.FOLDED_LABEL: f"The label has too many values, so new ones are counted as {FOLDED}",
    Problem.Kind.CONTRADICTORY: "The provider's counts do not add up, and were clamped",
    Problem.Kind.UNREAD_COUNT: "The count is not understood or does not add up, so the cost is an estimate",
    Problem.Kind.WITHHELD: "The tool does not report this, so the cost is an estimate",
    Problem.Kind.BAD_VALUE: "The value cannot be read, so the event was stored without it",
}


class Rejection(Struct):
    index: Annotated[int, Meta(description="The event's position in the batch, from 0.")]
    id: str | None
    field: str | None
    reason: str


class Receipt(Struct):
    accepted: int
    updated: int
    duplicates: int
    rejected: list[Rejection]
    warnings: list[str]


class Decoded(NamedTuple):
    calls: list[EventRow]
    rejected: list[Rejection]  # For the sender.
    faults: list[Fault]  # The same, for the Apps page.


def take_in(events: Iterable[Given], sender: Sender) -> Receipt:
    """Store the valid events and give a reason for each of the others. On return, they are committed."""
    decoder = EventDecoder(sender)
    calls, rejected, faults = decode_all(events, decoder)
    receipt = Receipt(0, 0, 0, rejected, unknown_field_warnings(decoder))
    problems: Tally = Counter()
    if calls:
        follow_stored_providers(calls)
        keep_erased(calls)
        outcome = store(calls, sender)
        note_tenant_names(calls)
        receipt.accepted, receipt.updated, receipt.duplicates = outcome.accepted, outcome.updated, outcome.duplicates
        problems.update({(app, Problem.Kind.REUSED_ID, "id"): n for app, n in outcome.reused_ids.items()})
        problems.update({(app, Problem.Kind.FOLDED_LABEL, label): n for (app, label), n in outcome.folded.items()})
        ahead = decoder.now + SKEW_WORTH_A_WARNING
        for call in calls:
            if call.timestamp > ahead:
                problems[call.labels[APP], Problem.Kind.CLOCK_SKEW, "timestamp"] += 1
            if call.flags & CONTRADICTORY:
                problems[call.labels[APP], Problem.Kind.CONTRADICTORY, "usage"] += 1
            if call.leftovers:
                problems.update((call.labels[APP], Problem.Kind.UNREAD_COUNT, name) for name in call.leftovers)
            if call.flags & INCOMPLETE:
                problems.update((call.labels[APP], Problem.Kind.WITHHELD, name) for name in names_of(call.open_facts))
            for name in call.bad_values:
                problems[call.labels[APP], Problem.Kind.BAD_VALUE, name] += 1
        problems = with_few_fields(problems, Problem.Kind.UNREAD_COUNT)
        if sender.key_id:
            note_uses(sender.key_id, {call.labels[APP] for call in calls})

    receipt.warnings += sorted({f"{field}: {REASONS[kind]}" for _, kind, field in problems})
    if not sender.import_id:  # An import keeps its own rejections, which a corrected file takes back.
        receipt.warnings += note_rejections(sender, faults)
    note_problems([(app, kind, field, REASONS[kind], count) for (app, kind, field), count in problems.items()])
    return receipt


def decode_all(events: Iterable[Given], decoder: EventDecoder) -> Decoded:
    calls, rejected, faults = decoded = Decoded([], [], [])
    for index, event in enumerate(events):
        try:
            calls += decoder.decode(event)
        except BadEvent as bad:
            rejected.append(Rejection(index, bad.id, bad.field or None, bad.reason))
            faults.append(Fault(bad.app or "", bad.field, bad.reason))
    return decoded


def unknown_field_warnings(decoder: EventDecoder) -> list[str]:
    return [f"{name[:100]}: Unknown field, ignored" for name in sorted(decoder.unknown_fields)[:NAMED_UNKNOWN_FIELDS]]
