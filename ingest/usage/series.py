"""Finds or creates the series of each call, and folds the values that a label's budget has no room for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cache, partial
from uuid import UUID

from django.db import transaction
from xxhash import xxh3_128_digest

from ingest.db import look_up
from ingest.heap import forget_when_calm
from ingest.prices.book import PriceBook
from ingest.usage import label_budget, tags
from ingest.usage.identity import key_of
from ingest.usage.label_budget import TAG_COMBINATION, Value
from ingest.usage.models import DIMENSIONS, FOLDED, LABELS, Labels, Series
from ingest.usage.models.series import ORIGINAL_LABELS, SUMMARIES, TagKey, product_of
from ingest.usage.rows import APP, MODEL, PROMPT, TAGS, TENANT_GROUP, VERSION, EventRow, Sender
from ingest.usage.series_table import forget_series_table

CACHED_SERIES = 200_000
BUDGETED = [LABELS.index(label) for label in DIMENSIONS]  # The app and prompt come before the labels that they hold.
NO_SENDER = Sender(app="")
STORED = "SELECT digest, id FROM usage_series WHERE digest = ANY(%t::uuid[])"

_ids: dict[Labels, int] = {}
forget_when_calm(_ids.clear)


def assign_series(calls: Sequence[EventRow], sender: Sender = NO_SENDER) -> Counter[tuple[str, str]]:
    """Set each call's series. Returns how many values were folded, by app and label."""
    unknown = []
    for call in calls:
        call.series_id = _ids.get(call.labels, 0)
        if not call.series_id:
            unknown.append(call)
    folded: Counter[tuple[str, str]] = Counter()
    if not unknown:
        return folded

    first_calls: dict[Labels, EventRow] = {}
    for call in unknown:
        first_calls.setdefault(call.labels, call)
    ids = _stored_ids(first_calls)
    allowed = _within_budgets({sent: call for sent, call in first_calls.items() if sent not in ids}, sender)
    ids |= series_ids({allowed[sent]: _day(first_calls[sent]) for sent in reversed(allowed)})
    for call in unknown:
        sent, call.labels = call.labels, allowed.get(call.labels, call.labels)
        call.series_id = ids[call.labels]
        if call.labels != sent:
            app = sender.app if call.labels[APP] == FOLDED else call.labels[APP]
            folded.update((app, LABELS[at]) for at in BUDGETED if call.labels[at] != sent[at])
            folded.update((app, name) for name in _folded_tags(sent[TAGS], call.labels[TAGS]))
    return folded


def series_ids(first_days: Mapping[Labels, date]) -> dict[Labels, int]:
    """The series of exactly these labels, whatever their budgets say. A new one is dated by the given day."""
    ids = _stored_ids(first_days)
    if new := {labels: _series(labels, day) for labels, day in first_days.items() if labels not in ids}:
        # One order everywhere, so that two batches with the same new series cannot deadlock.
        Series.objects.bulk_create(sorted(new.values(), key=lambda series: series.digest), ignore_conflicts=True)
        keys = sorted({(labels[APP], key) for labels in new for key in tags.from_text(labels[TAGS])})
        TagKey.objects.bulk_create([TagKey(app=app, key=key) for app, key in keys], ignore_conflicts=True)
        ids |= _stored_ids(new)
    return ids


def forget_series() -> None:
    _ids.clear()
    forget_series_table()
    label_budget.forget_values()


def _within_budgets(first_calls: Mapping[Labels, EventRow], sender: Sender) -> dict[Labels, Labels]:
    """The labels to store for each set that was sent. The key's own names and priced models are never folded."""
    allowed = {sent: list(sent) for sent in first_calls}
    own_names, prices = {APP: sender.app, TENANT_GROUP: sender.only_tenant_group}, cache(PriceBook.load)
    for position in BUDGETED:
        never_folded = ("", FOLDED, own_names.get(position))
        values = {sent: _value(allowed[sent], position) for sent in allowed if sent[position] not in never_folded}
        days: dict[Value, date] = {}
        for sent, value in values.items():
            days.setdefault(value, _day(first_calls[sent]))
        refused = label_budget.admit(days, sender.app)
        for sent, value in values.items():
            if value in refused and not (position == MODEL and _has_price(prices(), first_calls[sent])):
                allowed[sent][position] = FOLDED
    tagged = [(allowed[sent], _day(call)) for sent, call in first_calls.items() if sent[TAGS]]
    _fold_tags(tagged, sender)
    _fold_combinations(tagged, sender)
    return {sent: tuple(labels) for sent, labels in allowed.items()}


def _fold_tags(tagged: Sequence[tuple[list[str], date]], sender: Sender) -> None:
    """Each tag has a budget for its values, and they share one for their keys. A key that finds no room is dropped."""
    for values_of in (_tag_keys, _tag_values):
        days: dict[Value, date] = {}
        for labels, day in tagged:
            days |= {value: day for value in values_of(labels).values() if value not in days}
        refused = label_budget.admit(days, sender.app)
        for labels, _ in tagged if refused else ():
            over = {key for key, value in values_of(labels).items() if value in refused}
            kept = {key: text for key, text in tags.from_text(labels[TAGS]).items() if key not in over}
            labels[TAGS] = tags.to_text(kept if values_of is _tag_keys else kept | dict.fromkeys(over, FOLDED))


def _fold_combinations(tagged: Sequence[tuple[list[str], date]], sender: Sender) -> None:
    """A few values of each of many tags still multiply. Past their budget the tags keep only their keys, or nothing."""
    for keeps_keys in (True, False):
        days: dict[Value, date] = {}
        for labels, day in tagged:
            if labels[TAGS]:
                days.setdefault(_combination(labels), day)
        refused = label_budget.admit(days, sender.app)
        tagged = [(labels, day) for labels, day in tagged if refused and _combination(labels) in refused]
        for labels, _ in tagged:
            labels[TAGS] = tags.to_text(dict.fromkeys(tags.from_text(labels[TAGS]), FOLDED)) if keeps_keys else ""


def _combination(labels: Sequence[str]) -> Value:
    """Those of keys alone have their own budget, so that there is room for them when the other is full."""
    has_values = any(text != FOLDED for text in tags.from_text(labels[TAGS]).values())
    return Value(TAG_COMBINATION if has_values else "tag keys", labels[TAGS], labels[APP])


def _tag_keys(labels: Sequence[str]) -> dict[str, Value]:
    return {key: Value("tags", key, labels[APP]) for key in tags.from_text(labels[TAGS])}


def _tag_values(labels: Sequence[str]) -> dict[str, Value]:
    pairs = tags.from_text(labels[TAGS]).items()
    return {key: Value(tags.PREFIX + key, text, labels[APP]) for key, text in pairs if text != FOLDED}


def _folded_tags(sent: str, stored: str) -> set[str]:
    kept = tags.from_text(stored)
    if len(kept) > 1 and set(kept.values()) == {FOLDED} and sent != stored:
        return {"tags"}  # No one tag is to blame.
    changed = (key for key, text in tags.from_text(sent).items() if kept.get(key) != text)
    return {tags.PREFIX + key if key in kept else "tags" for key in changed}


def expire_values(in_use: Iterable[Series], since: date) -> None:
    """Free the budgets of the values that none of these series has. They are those in use from `since` on."""
    values: dict[Value, date] = {}
    for series in in_use:
        labels = series.labels
        values |= {_value(labels, at): series.first_seen for at in BUDGETED if labels[at] not in ("", FOLDED)}
        values |= dict.fromkeys([*_tag_keys(labels).values(), *_tag_values(labels).values()], series.first_seen)
        if labels[TAGS]:
            values[_combination(labels)] = series.first_seen
    label_budget.keep_only(values, since)


def _value(labels: Sequence[str], position: int) -> Value:
    app, prompt = "" if position == APP else labels[APP], labels[PROMPT] if position == VERSION else ""
    return Value(LABELS[position], labels[position], app, prompt)


def _has_price(prices: PriceBook, call: EventRow) -> bool:
    return prices.rates_at(product_of(call.labels), call.timestamp, call.tokens.prompt) is not None


def _day(call: EventRow) -> date:
    return call.timestamp.date()


def _digest(labels: Labels) -> UUID:
    """A dimension that was added later counts only once it has a value, so that stored series keep their digests."""
    later = "".join(f"\0{label}" for label in labels[ORIGINAL_LABELS:]).rstrip("\0")
    return UUID(bytes=xxh3_128_digest(("\0".join(labels[:ORIGINAL_LABELS]) + later).encode()))


def _series(labels: Labels, first_day: date) -> Series:
    named = dict(zip(LABELS, labels, strict=True))
    return Series(
        digest=_digest(labels),
        product_key=key_of(*product_of(labels)),
        first_seen=first_day,
        **{name: key_of(*(named[label] for label in kept)) for name, kept in SUMMARIES.items()},
        **named,
    )


def _stored_ids(wanted: Iterable[Labels]) -> dict[Labels, int]:
    ids = {labels: _ids.get(labels, 0) for labels in wanted}
    if by_digest := {_digest(labels): labels for labels, cached in ids.items() if not cached}:
        stored = {by_digest[digest]: found for digest, found in look_up(STORED, by_digest)}
        if len(_ids) > CACHED_SERIES:
            _ids.clear()
        transaction.on_commit(partial(_ids.update, stored))
        ids |= stored
    return {labels: found for labels, found in ids.items() if found}
