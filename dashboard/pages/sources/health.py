"""What is wrong with the usage that each app sends, and how to fix it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from django.utils import timezone
from django.utils.timesince import timesince

from dashboard.pages.sources.forms import in_form_terms
from dashboard.reports.numbers import UNKNOWN, number, percent
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.sources.activity import Latest, latest_by_app
from ingest.sources.otlp.traces import uncounted_by_app
from ingest.usage.access import Access
from ingest.usage.models import ApiKey, KeyUse, Problem, UsageImport
from ingest.usage.problems import SHOWN_FOR
from ingest.usage.rows import Sender
from ingest.usage.selection import Selection
from ingest.usage.withheld import EXPLANATIONS
from ingest.wording import counted

NAMED_MODELS = 5
NAMED_BY_THE_REASON = ("address", "key", "method")  # Of the parts for which a batch is refused.
ALIKE_BY_CHANCE = 0.05  # Of requests. Between two busy routes, a few have the same counts without being one call.
MANY = 0.01  # Of requests. A few streams are always cut off.

Level = Literal["bad", "warn", "info"]  # The figures are incomplete, may mislead, or could say more.
LEVELS: tuple[Level, ...] = ("bad", "warn", "info")


class Finding(NamedTuple):
    level: Level
    title: str
    evidence: str
    fix: str
    page: str = ""  # The name of the page on which it is fixed.
    requests: str = ""  # The subset of the app's requests that show it.


PROBLEMS: dict[str, Finding] = {
    Problem.Kind.REJECTED: Finding(
        "bad",
        "Rejected events",
        "",
        "Correct the cause and send the events again; repeats count once. "
        "On /api/v1/events, ?dry_run=true checks without storing.",
    ),
    Problem.Kind.REFUSED: Finding(
        "bad", "Refused batches", "", "Nothing in them was stored. Correct the cause and send them again."
    ),
    Problem.Kind.CLOCK_SKEW: Finding(
        "warn", "Clock skew", "", "Synchronise the app's clock, and check that it does not send local time as UTC."
    ),
    Problem.Kind.REUSED_ID: Finding(
        "warn", "Id collisions", "", "Send the provider's response id, which is different for each call."
    ),
    Problem.Kind.DOUBLED: Finding(
        "bad",
        "Looks counted twice",
        "",
        "Send each call by one route. Or give both routes the same app and provider, and the call's start as its time.",
    ),
    Problem.Kind.FOLDED_LABEL: Finding(
        "warn",
        "A label's values explode",
        "",
        "Tokens and money are still counted. Give the label few values; ids belong in id, session or tenant.",
    ),
    Problem.Kind.CONTRADICTORY: Finding(
        "info",
        "Contradictory counts",
        "",
        "Send the provider's usage block untouched. Some providers report such counts themselves.",
    ),
    Problem.Kind.UNREAD_COUNT: Finding(
        "warn",
        "Unread counts",
        "",
        "Send the provider's usage block untouched. If it already is, this version does not know the field yet. "
        "The count is kept with each request.",
        requests="unread_counts",
    ),
    Problem.Kind.BAD_VALUE: Finding(
        "info", "Values that were left out", "", "Send a plain number in this field, or leave the field out."
    ),
}


@dataclass
class AppHealth:
    name: str
    latest: Latest = field(default_factory=Latest)
    by_model: dict[str, Sums] = field(default_factory=dict)
    last_day: int = 0
    unversioned: int = 0
    uncounted_traces: int = 0
    problems: list[Problem] = field(default_factory=list)
    last_key: ApiKey | None = None
    faulty_imports: list[UsageImport] = field(default_factory=list)

    @cached_property
    def sums(self) -> Sums:
        return total_of(self.by_model.values())

    @property
    def last_call(self) -> str:
        return _ago(self.latest.at) if self.latest.at else UNKNOWN

    @property
    def per_hour(self) -> float:
        return self.last_day / 24

    @cached_property
    def findings(self) -> list[Finding]:
        return sorted([*self._at_intake(), *self._in_usage()], key=lambda finding: LEVELS.index(finding.level))

    def _at_intake(self) -> Iterator[Finding]:
        for problem in self.problems:
            if problem.kind == Problem.Kind.DOUBLED and problem.count < self.sums.requests * ALIKE_BY_CHANCE:
                continue
            times = "once," if problem.count == 1 else f"{number(problem.count)} times, most recently"
            how_often = f"This happened {times} {_ago(problem.last_at)}."
            if problem.kind == Problem.Kind.WITHHELD:
                if self.sums.estimated:  # Otherwise another route or a correction has supplied the fact.
                    title, fact, fix = EXPLANATIONS[problem.field]
                    evidence = f"The tool does not report {fact}, so the cost is an estimate. {how_often}"
                    yield Finding("warn", title, evidence, fix, requests="estimated")
                continue
            is_plain = problem.kind == Problem.Kind.REFUSED and problem.field in NAMED_BY_THE_REASON
            where = f"{problem.field}: " if problem.field and not is_plain else ""
            evidence = f"{where}{problem.reason.rstrip('.')}. {how_often}"
            if problem.app != self.name:
                evidence += f" This app sends with the key {problem.app}, so its calls may be among them."
            yield PROBLEMS[problem.kind]._replace(evidence=evidence)
        if revoked_at := self._cut_off_at():
            yield Finding(
                "bad",
                "Key revoked",
                f"The {self.last_key} stopped working {_ago(revoked_at)}, and no call has arrived since.",
                "If the app still runs, give it a working key. An admin can create one under Keys.",
            )
        for record in self.faulty_imports:
            yield Finding(
                "bad",
                "Incomplete import",
                f"{record.name}, imported {_ago(record.started_at)}: {in_form_terms(record.fault)}",
                "An admin can import a corrected file, or undo the import, under Import files.",
            )
        if self.uncounted_traces:
            yield Finding(
                "bad",
                "Spans of model calls are missing",
                f"In {number(self.uncounted_traces)} of the app's traces, an agent or chain has token counts, "
                "but no span of a model call has arrived. That usage is not counted.",
                "Export every span of a trace, and check that the model's client is instrumented.",
            )

    def _cut_off_at(self) -> datetime | None:
        """When the key that the app last sent with stopped working, unless another has taken over."""
        ended = self.last_key.expires_at if self.last_key else None
        return ended if ended and (self.latest.at or ended) <= ended <= timezone.now() else None

    def _in_usage(self) -> Iterator[Finding]:
        sums, latest = self.sums, self.latest
        # A call that failed has no usage to send.
        if (missing := sums.missing_usage - sums.errors) > 0:
            yield Finding(
                "bad" if missing >= sums.requests * MANY else "warn",
                "Missing usage",
                f"{self._share(missing)} came without token counts, not counting failed ones.",
                "For OpenAI-style streams, set stream_options.include_usage and read the stream to its end.",
            )
        if currencies := sorted({rate.currency for rate in sums.missing_rates}):
            yield Finding(
                "bad",
                "No exchange rate",
                f"Prices in {', '.join(currencies)} cannot be converted on some days.",
                "Add a rate. It is used for up to 31 days.",
                "exchange-rates",
            )
        if unpriced := {m: part for m, part in self.by_model.items() if part.unpriced and not part.missing_rates}:
            yield Finding(
                "bad",
                "Unpriced models",
                f"There is no price for {self._share(total_of(unpriced.values()).unpriced)}: "
                f"{_some_of(list(unpriced))}.",
                "Add a price, or an alias for a deployment name. Past requests are repriced.",
                "prices",
            )
        if sums.estimated:
            yield Finding(
                "info",
                "Estimated costs",
                f"The cost is an estimate for {self._share(sums.estimated)}.",
                "Each request's page gives the reason. If cache writes have no lifetime, send cache_ttl.",
                requests="estimated",
            )
        if mute := [
            m for m, part in self.by_model.items() if part.requests > part.missing_usage and not part.reporting_reads
        ]:
            yield Finding(
                "warn",
                "Cache fields never reported",
                f"No request reports cache reads on {_some_of(mute)}, so hit rate and savings are unknown.",
                "Send the whole usage block. vLLM needs --enable-prompt-tokens-details, SGLang --enable-cache-report.",
            )
        if self.unversioned:
            yield Finding(
                "info",
                "No prompt version",
                f"{self._share(self.unversioned)} came without a version, so releases cannot be judged.",
                "Send prompt and prompt_version.",
            )
        if sums.requests and latest.without_fingerprint:
            yield Finding(
                "info",
                "No fingerprint",
                f"{percent(latest.without_fingerprint / latest.sampled, 0)} of the latest requests have none, "
                "so drift in the prefix cannot be seen.",
                "Wrap your client with the Python library, or send the request body in the field named request.",
            )

    def _share(self, requests: int) -> str:
        return f"{number(requests)} of {counted(self.sums.requests, 'request')}"


def _ago(moment: datetime) -> str:
    return "just now" if timezone.now() - moment < timedelta(minutes=1) else f"{timesince(moment, depth=1)} ago"


def _some_of(models: list[str]) -> str:
    others = len(models) - NAMED_MODELS
    return ", ".join(sorted(models)[:NAMED_MODELS]) + (f" and {number(others)} more" if others > 0 else "")


def apps_health(access: Access) -> list[AppHealth]:
    """Every app that has sent anything, the worst first."""
    now = timezone.now()
    apps = _Apps()
    for app, latest in latest_by_app(access).items():
        apps[app].latest = latest
    for group, sums in read_sums(Selection(access, now - SHOWN_FOR, now), ("app", "model")).items():
        apps[group.labels[0]].by_model[group.labels[1]] = sums
    for group, sums in read_sums(Selection(access, now - SHOWN_FOR, now, {"prompt_version": [""]}), ("app",)).items():
        apps[group.labels[0]].unversioned = sums.requests
    for group, sums in read_sums(Selection(access, now - timedelta(days=1), now), ("app",)).items():
        apps[group.labels[0]].last_day = sums.requests
    for app, count in uncounted_by_app(access, now - SHOWN_FOR).items():
        apps[app].uncounted_traces = count
    _add_senders_faults(apps, access, now - SHOWN_FOR)
    return sorted(apps.values(), key=_worst_first)


def health_of_key(key: ApiKey, senders: set[str]) -> list[AppHealth]:
    """That of the apps that have sent with a key. Before any has, only what went wrong since the key was made."""
    if senders:
        return apps_health(Access(frozenset(senders)))
    app = Sender.of(key).app
    return [AppHealth(app, problems=list(Problem.objects.filter(app=app, last_at__gte=key.created_at)))]


def _add_senders_faults(apps: "_Apps", access: Access, since: datetime) -> None:
    sent_for = defaultdict(set)  # By the name under which a key's faults are noted.
    for use in KeyUse.objects.filter(last_at__gte=since).select_related("key").order_by("last_at"):
        sent_for[Sender.of(use.key).app].add(use.app)
        if use.app in apps:
            apps[use.app].last_key = use.key
    for problem in Problem.objects.filter(last_at__gte=since).order_by("-last_at"):
        for app in filter(access.allows, (problem.is_unread and sent_for[problem.app]) or [problem.app]):
            apps[app].problems.append(problem)
    for record in UsageImport.objects.filter(started_at__gte=since).exclude(fault=""):
        for app in filter(access.allows, record.apps):
            apps[app].faulty_imports.append(record)


class _Apps(dict[str, AppHealth]):
    def __missing__(self, name: str) -> AppHealth:
        return self.setdefault(name, AppHealth(name))


def _worst_first(app: AppHealth) -> tuple[int, str]:
    return LEVELS.index(app.findings[0].level) if app.findings else len(LEVELS), app.name
