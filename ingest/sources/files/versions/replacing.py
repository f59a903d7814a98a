"""Decides what a file means for the earlier files that it resembles, and deletes the calls that it replaces."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import compress

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from ingest import limits
from ingest.corrections import jobs, orders
from ingest.corrections.criteria import Criteria
from ingest.iterables import batched
from ingest.sources.files.options import ADD, REPLACE, Options
from ingest.sources.files.versions.comparison import (
    SECOND,
    Likeness,
    Numbers,
    compare,
    repeated_rows,
    with_day_and_month_swapped,
)
from ingest.sources.files.versions.earlier import EarlierFile, EarlierFiles, imports_with_ids
from ingest.sources.files.versions.outlines import Outline
from ingest.tables import TableError
from ingest.usage.models import Correction, Event, UsageImport
from ingest.wording import counted


class Question(Exception):
    """The file may be a new version of an earlier one, or hold other calls. Nothing of it has been stored."""


@dataclass
class Plan:
    deletions: list[tuple[EarlierFile, Numbers]] = field(default_factory=list)  # With the keys of the calls.
    continues: EarlierFile | None = None
    needs_own_ids: bool = False  # Its rows are other calls than the earlier ones with the same ids.
    remarks: list[str] = field(default_factory=list)


def plan_for(file: Outline, earlier_files: EarlierFiles, options: Options, lacks_ids: bool) -> Plan:
    """Raises Question. A file that could not be read to its end says nothing about the rows that it lacks."""
    plan, is_taken = Plan(), np.zeros(len(file.rows), bool)
    for earlier, like in _similar_files(file, candidates_for(file, earlier_files, lacks_ids), options):
        dropped = like.dropped if file.is_complete else like.dropped[:0]
        # A row is one call. Of two files that look alike and were both kept, it replaces only the closer.
        has_closer = is_taken[like.changed_rows].sum() * 2 > len(like.changed)
        if has_closer or (options.if_similar == ADD and (len(like.changed) or len(dropped))):
            plan.needs_own_ids |= like.shares_ids
            continue
        is_taken[like.changed_rows] = True
        if options.if_similar == REPLACE:
            keys = np.concatenate([like.changed, dropped])
        elif not like.is_sure or (len(dropped) and (like.added or file.name == earlier.name)):
            raise Question(_describe(earlier, like, len(dropped)))
        else:
            keys = like.changed
            if len(dropped):
                plan.remarks.append(
                    f"{file.name} lacks {counted(len(dropped), 'call')} of {earlier}, which still count. "
                    "To delete those, import it again and say that it replaces the earlier file, "
                    "as in --if-similar replace"
                )
        plan.continues = plan.continues or (earlier if earlier.imports and not earlier.has_ids else None)
        if len(keys):
            plan.deletions.append((earlier, keys))
            plan.remarks.append(f"{file.name} is a new version of {earlier}, and replaces {len(keys):,} of its calls.")
    return plan


def candidates_for(file: Outline, earlier_files: EarlierFiles, lacks_ids: bool) -> list[EarlierFile]:
    if not len(file.rows):
        return []
    times = file.rows["time"].astype(np.int64)
    spans = [_span(each) for each in (times, with_day_and_month_swapped(times)) if each is not None]
    if not lacks_ids:
        return [each for each in earlier_files if each.is_near(*spans[0])]
    return earlier_files.to_compare_with(spans, file.name, file.is_undated) + imports_with_ids(*spans[0])


def _similar_files(
    file: Outline, candidates: list[EarlierFile], options: Options
) -> list[tuple[EarlierFile, Likeness]]:
    """The closest first."""
    outline_of = lru_cache(maxsize=1)(lambda place: candidates[place].outline())  # Each may have millions of rows.
    known = np.zeros(len(file.rows), bool)
    for place, earlier in enumerate(candidates):
        known[repeated_rows(file, outline_of(place), _newly_given(earlier, options))] = True
    similar = []
    for place, earlier in enumerate(candidates):
        old = outline_of(place)
        if not (len(old.rows) and (like := compare(file, old, known, _newly_given(earlier, options)))):
            continue
        if not earlier.has_ids:
            similar.append((earlier, like))
        elif len(like.changed) and not like.shares_ids:
            # Ids are worth keeping, so this always asks. The import's other calls may be from other files.
            similar.append((earlier, replace(like, is_sure=False, dropped=like.dropped[:0])))
    return sorted(similar, key=lambda each: (len(each[1].other_labels), each[0].name != file.name))


def _newly_given(earlier: EarlierFile, options: Options) -> set[str]:
    """Where the option is what it was, a call with another label has been relabelled on purpose."""
    before = earlier.imports[-1].labels if earlier.imports else {}
    return {label for label, value in options.labels.items() if before.get(label) != value}


def _span(times: Numbers) -> tuple[datetime, datetime]:
    return datetime.fromtimestamp(times.min() / SECOND, UTC), datetime.fromtimestamp(times.max() / SECOND, UTC)


def _describe(earlier: EarlierFile, like: Likeness, dropped: int) -> str:
    how = f"with another {' and '.join(like.other_labels)}" if like.other_labels else "in a changed form"
    counts = {"unchanged": like.repeated, how: len(like.changed)}
    has = " and ".join(f"{counted(count, 'call')} {state}" for state, count in counts.items() if count)
    lacks = f", lacks {dropped:,}" if dropped else ""
    adds = f", and adds {like.added:,}" if like.added else ""
    return (
        f"It looks like a new version of {earlier}. Of that file, it has {has}{lacks}{adds}. "
        f"Replacing deletes {counted(len(like.changed) + dropped, 'call')} of the earlier file, and can be undone."
    )


def carry_out(plan: Plan, record: UsageImport) -> int:
    """Deletes the replaced calls, and counts them. That comes first, since some new calls may have their ids."""
    if plan.continues:
        first = plan.continues.imports[0]
        record.first_version_id = first.first_version_id or first.pk
    for criteria in (
        each for earlier, keys in plan.deletions for each in _criteria(earlier, np.sort(keys.astype(np.int64)))
    ):
        try:
            with transaction.atomic():
                order = orders.submit(
                    record.imported_by,
                    Correction.Action.DELETE,
                    criteria,
                    f"Replaced by {record}"[: limits.REASON_LENGTH],
                )
                record.corrections.append(order.pk)
                record.replaced += order.requests
                record.save(update_fields=["corrections", "replaced"])
        except orders.Refused as error:
            raise TableError(f"The earlier version cannot be replaced. {error}") from None
    if plan.deletions:
        jobs.catch_up()
    return sum(len(keys) for _, keys in plan.deletions)


def _criteria(earlier: EarlierFile, sorted_keys: Numbers) -> Iterator[Criteria]:
    """A version that goes whole is selected by its import, and any other by the ids of its calls."""
    numbers: list[int | None] = [record.pk for record in earlier.imports]
    for number in numbers or [None]:
        events = earlier.events.filter(import_id=number)
        # Of an import with ids, only a part was looked at.
        if number and not earlier.has_ids and 0 < sum(1 for _ in _ids_of(events, sorted_keys)) == events.count():
            yield Criteria(import_id=number)
        else:
            for ids in batched(_ids_of(events, sorted_keys), limits.CORRECTED_IDS):
                yield Criteria(ids=ids, import_id=number)


def _ids_of(events: QuerySet[Event], sorted_keys: Numbers) -> Iterator[str]:
    for batch in batched(events.values_list("key", "request_id").iterator(), limits.CORRECTED_IDS):
        keys, ids = zip(*batch, strict=True)
        yield from compress(ids, sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys)
