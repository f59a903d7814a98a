"""What to fix first: for each prompt, the one change that the replay says would save the most."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from django.utils import timezone
from xxhash import xxh64_hexdigest

from dashboard.cache.changes import HISTORY
from dashboard.cache.timeline import DAY
from dashboard.diagnosis.analysis.topics import WATCH_SECONDS
from dashboard.diagnosis.findings.misses import read_misses
from dashboard.diagnosis.findings.replay import LEAST_SAVING, is_barred, objection_to
from dashboard.diagnosis.findings.scenario_costs import (
    MODELLED,
    OBSERVED,
    OFF,
    as_charged,
    cost_under,
    hit_rate_under,
    is_priced,
    replay_rows,
    reproduces_cost,
    setting_of,
    ttls_sold,
)
from dashboard.diagnosis.reading import Reading, Row
from ingest.formats.cache_rules import HOUR, cache_rules
from ingest.formats.tokens import Tokens
from ingest.iterables import grouped_by
from ingest.prices.rates import ZERO
from ingest.usage.selection import Selection

MONTH = timedelta(days=30)
HIGH_HIT_RATE, DOMINANT_SHARE = 0.7, Decimal("0.5")


class Target(NamedTuple):
    """What one fix applies to."""

    app: str
    environment: str
    prompt: str
    prompt_version: str
    provider: str
    model: str

    @property
    def of_any_version(self) -> tuple[str, ...]:
        return self.app, self.environment, self.prompt, self.provider, self.model


@dataclass
class Fix:
    target: Target
    kind: str  # change_ttl, turn_on, turn_off, stable_prefix, warm_up or padded.
    scenario: str
    action: str
    rows: list[Row] = field(repr=False)
    cost: Decimal  # Of the prompts seen, as they were and with the fix.
    cost_after: Decimal
    seen_for: timedelta
    evidence: str = ""
    alternatives: list["Fix"] = field(default_factory=list)  # They overlap with this fix, so they do not add to it.

    @property
    def id(self) -> str:
        """The same for one recommendation, whatever range it was found in."""
        return xxh64_hexdigest("\0".join((*self.target, self.kind, self.scenario)).encode())

    @property
    def saving(self) -> Decimal:
        return self.cost - self.cost_after

    @cached_property
    def per_month(self) -> Decimal:
        return self.saving * Decimal(MONTH / self.seen_for)

    @property
    def is_early(self) -> bool:
        """Less than a day says little of a month."""
        return self.seen_for < timedelta(days=1)

    @property
    def requests(self) -> int:
        return sum(row.requests for row in self.rows)

    @property
    def hit_rate(self) -> float | None:
        return hit_rate_under(MODELLED, self.rows)

    @property
    def hit_rate_after(self) -> float | None:
        return hit_rate_under(self.scenario, self.rows)


class OutputBound(NamedTuple):
    """A prompt whose bill stays high however well it caches."""

    cost: Decimal
    app: str
    prompt: str
    hit_rate: float
    output_share: Decimal


class Advice(NamedTuple):
    currency: str
    pending: bool
    replayed: list[Target]  # Those for which fixes were looked for.
    fixes: list[Fix]
    unreproduced: int  # The prompt versions that get no advice, because the replay cannot reproduce their cost.
    output_bound: OutputBound | None

    @property
    def per_month(self) -> Decimal | None:
        """What the fixes would save together. It is unknown if none could be looked for."""
        return sum((fix.per_month for fix in self.best_per_prompt), ZERO) if self.replayed else None

    @property
    def early_per_month(self) -> Decimal:
        return sum((fix.per_month for fix in self.best_per_prompt if fix.is_early), ZERO)

    @property
    def steady_per_month(self) -> Decimal:
        return sum((fix.per_month for fix in self.best_per_prompt if not fix.is_early), ZERO)

    @property
    def best_per_prompt(self) -> list[Fix]:
        """One version replaces another, so only the best fix among a prompt's versions adds to the total."""
        versions = grouped_by(lambda fix: fix.target.of_any_version, self.fixes)
        return [fixes[0] for fixes in versions.values()]

    def by_prompt(self) -> dict[tuple[str, str], "Advice"]:
        """The part for each app and prompt that was replayed."""
        fixes = grouped_by(lambda fix: (fix.target.app, fix.target.prompt), self.fixes)
        replayed = grouped_by(lambda target: (target.app, target.prompt), self.replayed)
        return {key: self._replace(replayed=targets, fixes=fixes.get(key, [])) for key, targets in replayed.items()}


def advise(
    selection: Selection,
    currency: str | None = None,
    limit: int | None = 3,
    still_open: Callable[[list[Fix]], list[Fix]] = list,
) -> Advice:
    """`still_open` is given the fixes for the same requests, best first, and returns those to consider."""
    reading = Reading(selection, currency)
    pending = reading.pending
    rows = [row for row in replay_rows(reading, *Target._fields, "cohort") if row.cohort != "control"]
    by_target: dict[Target, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    priced, labels_of = list(filter(is_priced, rows)), attrgetter(*Target._fields)
    for row in priced:
        by_target[Target(*labels_of(row))][setting_of(row)].append(row)

    last_seen: dict[tuple[str, ...], float] = defaultdict(float)
    for row in rows:
        last_seen[row.app, row.environment, row.prompt] = max(last_seen[row.app, row.environment, row.prompt], row.last)

    best, replayed, unreproduced = [], [], 0
    for target, by_setting in by_target.items():
        in_use, firsts = _settings_in_use(by_setting, last_seen[target[:3]]), []
        reproduced = {setting: group for setting, group in in_use.items() if reproduces_cost(group)}
        unreproduced += len(reproduced) < len(in_use)
        if reproduced:
            replayed.append(target)
        for setting, group in reproduced.items():
            if fixes := still_open(_fixes(target, setting, group, reading)):
                fixes[0].alternatives = fixes[1:]
                firsts.append(fixes[0])
        best += _largest(firsts, 1)

    ranked = _largest(best, limit)
    _name_drift(ranked, reading)
    output_bound = _output_bound(priced)
    return Advice(reading.currency, pending, replayed, ranked, unreproduced, output_bound)


def _largest(fixes: list[Fix], limit: int | None) -> list[Fix]:
    return sorted(fixes, key=lambda fix: fix.per_month, reverse=True)[:limit]


def _settings_in_use(by_setting: dict[str, list[Row]], prompt_last_seen: float) -> dict[str, list[Row]]:
    """The requests with caching off, and those of the main TTL. The odd request under another TTL gets no advice."""
    current = {name: rows for name, rows in by_setting.items() if not _is_superseded(rows, prompt_last_seen)}
    if len(current) < 2:
        return current
    requests = {name: sum(row.requests for row in rows) for name, rows in current.items() if name != OFF}
    main = max(requests, key=lambda name: (requests[name], max(row.last for row in current[name])), default=OFF)
    return {name: rows for name, rows in current.items() if name in (OFF, main)}


def _is_superseded(rows: list[Row], prompt_last_seen: float) -> bool:
    """Whether the prompt has moved on to another version, model or TTL."""
    first, last = min(row.first for row in rows), max(row.last for row in rows)
    usual_gap = (last - first) / sum(row.requests for row in rows)
    return prompt_last_seen - last > max(HOUR, 10 * usual_gap, (last - first) / 10)


def _seen_for(rows: list[Row], reading: Reading) -> timedelta:
    """The time that these requests stand for. Quiet at either end of the range counts, if it is no unusual gap."""
    first, last = min(row.first for row in rows), max(row.last for row in rows)
    gap = max(row.longest_gap for row in rows)
    start, end = reading.start.timestamp(), min(reading.end, timezone.now()).timestamp()
    # Traffic that began or ended within the range has one gap fewer than it stands for: half goes at each end.
    start = start if first - start <= 2 * gap else first - gap / 2
    end = end if end - last <= 2 * gap else last + gap / 2
    if end - start <= DAY:
        return timedelta(seconds=max(HOUR, end - start))
    # Traffic has a daily rhythm, so each part of the day is averaged over the times that it was seen.
    by_watch = [sum(counts) for counts in zip(*(row.by_watch for row in rows), strict=True)]
    per_day = sum(
        count / (_times_passed(watch, end) - _times_passed(watch, start)) for watch, count in enumerate(by_watch)
    )
    return timedelta(days=sum(by_watch) / per_day)


def _times_passed(watch: int, until: float) -> float:
    days, seconds = divmod(until, DAY)
    return days + min(max(seconds / WATCH_SECONDS - watch, 0), 1)


def _fixes(target: Target, setting: str, rows: list[Row], reading: Reading) -> list[Fix]:
    cost, fixes = cost_under(MODELLED, rows), []
    for kind, scenario, action in _candidates(target, setting, rows):
        after = cost_under(scenario, rows)
        if cost and after is not None and cost - after >= cost * LEAST_SAVING and not objection_to(scenario, rows):
            fixes.append(Fix(target, kind, scenario, action, rows, cost, after, _seen_for(rows, reading)))
    return sorted(fixes, key=lambda fix: fix.cost_after)


def _candidates(target: Target, setting: str, rows: list[Row]) -> list[tuple[str, str, str]]:
    ttls = [ttl for ttl in ttls_sold(rows[0]) if ttl != setting and not is_barred(ttl)]
    if setting == OFF:
        return [("turn_on", ttl, f"Turn caching on, with the {ttl} TTL") for ttl in ttls]
    minimum = cache_rules(target.provider, target.model).minimum or 0
    repairs = {
        "stable_prefix": "Move the text that changes to the end of the prompt",
        "warm_up": "Warm the cache with one request before each burst, in each region",
        "padded": f"Lengthen the prefix to {minimum:,} tokens, the least that the model caches",
    }
    return [
        *(("change_ttl", ttl, f"Change the TTL from {setting} to {ttl}") for ttl in ttls),
        *[("turn_off", OFF, "Turn caching off")] * bool(setting),
        *(
            (name, name, action)
            for name, action in repairs.items()
            if any(getattr(r, name) != r.modelled for r in rows)
        ),
    ]


def _name_drift(fixes: list[Fix], reading: Reading) -> None:
    drifting = [fix for fix in fixes if fix.kind == "stable_prefix"]
    if not drifting:
        return
    filters = {**reading.selection.filters, "prompt": tuple(fix.target.prompt for fix in drifting)}
    days = replace(reading.whole_days, filters=filters)
    drifts = [drift for drift in read_misses(days, reading.currency).drift if drift.segment != HISTORY]
    for fix in drifting:
        version = fix.target.prompt, fix.target.prompt_version
        if drift := next((drift for drift in drifts if (drift.prompt, drift.prompt_version) == version), None):
            fix.evidence = drift.sentence
            if drift.segment:
                fix.action = f"Move what changes in the {drift.segment} segment to the end of the prompt"


def _output_bound(everything: list[Row]) -> OutputBound | None:
    found = []
    for (app, prompt), rows in grouped_by(lambda row: (row.app, row.prompt), everything).items():
        if (hit_rate := hit_rate_under(OBSERVED, rows) or 0) >= HIGH_HIT_RATE:
            outputs = (as_charged(row.price.cost(Tokens(output=Tokens(*row.observed).output)), row) for row in rows)
            output = sum(filter(None, outputs), ZERO)
            cost = output + (cost_under(OBSERVED, rows) or ZERO)
            if output > cost * DOMINANT_SHARE:
                found.append(OutputBound(cost, app, prompt, hit_rate, output / cost))
    return max(found, default=None)
