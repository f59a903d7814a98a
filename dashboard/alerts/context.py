"""The data that alert rules check. Each part is read from the database when a rule first asks for it."""

from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from itertools import pairwise

from dashboard.alerts.activity import FRESH
from dashboard.alerts.evidence.calls import Call, hit_rate
from dashboard.alerts.evidence.course import IMPROVED_CALLS, LEAST_BROKEN_CALLS, last_stretch
from dashboard.alerts.models import Alert, Judgement, Stream
from dashboard.alerts.traffic import Subject, Traffic, moment
from dashboard.alerts.verdicts.comparison import compare_release
from ingest.calendar import INSTANT
from ingest.iterables import grouped_by
from ingest.rollups import freshness
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.access import FULL_ACCESS

DAY = timedelta(days=1)
LOOK_BACK = 3 * DAY
LATEST_CALLS, RECENT_CALLS = 200, 2_000
RECENT_SPAN = timedelta(minutes=30)
WITHDRAWAL_CALLS = 20  # The fewest requests of other versions that show a version to be gone.
CLOCK_TOLERANCE = timedelta(minutes=1)  # A request dated further ahead is left out until its time comes.
ROLLUP_TOLERANCE = timedelta(minutes=1)
PAYING_HIT_RATE = 0.6  # At this hit rate, even writes at twice the price of input are earned back.


class RuleContext:
    """The traffic, verdicts and open alerts of one prompt, as every rule that checks a prompt receives them."""

    def __init__(self, subject: Subject, clock: datetime) -> None:
        self.subject, self.traffic = subject, Traffic(subject)
        self.streams = list(Stream.objects.filter(**subject.labels))
        self.now = self._latest_request(clock)
        self.start = max(self.now - LOOK_BACK, min(stream.first_seen for stream in self.streams))
        self.compare_release = cache(partial(compare_release, FULL_ACCESS))  # So that rules share its sums.

    def _latest_request(self, clock: datetime) -> datetime:
        """The time as of which the rules look at the prompt."""
        first, last = min(it.first_seen for it in self.streams), max(it.last_seen for it in self.streams)
        horizon = clock + CLOCK_TOLERANCE
        if last > horizon:
            if len(self.traffic.first(LATEST_CALLS, horizon, last)) == LATEST_CALLS:
                return last  # These are no strays. The sender's clock is ahead, and its breaks must not wait.
            return self._last_between(max(first, horizon - LOOK_BACK), horizon) or horizon
        if freshness.lag() > ROLLUP_TOLERANCE:  # Requests that wait for the rollups may show that a break is over.
            return self._last_between(max(last, clock - FRESH), horizon) or last
        return last

    def _last_between(self, start: datetime, end: datetime, versions: list[str] | None = None) -> datetime | None:
        return next((moment(call.at) for call in self.traffic.last(1, start, end, versions)), None)

    def name(self, version: str) -> str:
        return f"{self.subject} {version}".strip()

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        found = self.subject.judgements()
        return {it.release.version: it for it in found.select_related("release").order_by("first_seen")}

    @cached_property
    def open_alerts(self) -> list[Alert]:
        return list(Alert.objects.open().filter(**self.subject.labels))

    def forget_alerts(self) -> None:
        vars(self).pop("open_alerts", None)

    def open_alert(self, kind: str, version: str | None = None) -> Alert | None:
        return next((it for it in self.open_alerts if it.kind == kind and version in (None, it.prompt_version)), None)

    @cached_property
    def latest(self) -> list[Call]:
        """The last few requests. They are cheap to read, and usually show that no rule needs to read more."""
        return self.traffic.last(LATEST_CALLS, self.start, self.now)

    @cached_property
    def recent(self) -> list[Call]:
        if len(self.latest) < LATEST_CALLS:
            return self.latest
        return self.traffic.last(RECENT_CALLS, self.start, self.now)

    @cached_property
    def earlier(self) -> list[Call]:
        """Requests from before `recent`, for heavy traffic in which the recent ones span only a short time."""
        end = self.now - RECENT_SPAN
        if len(self.recent) < RECENT_CALLS or moment(self.recent[0].at) <= end:
            return []
        if end > self.start:
            return self.traffic.last(RECENT_CALLS, self.start, end)
        return self.traffic.first(RECENT_CALLS, self.start, moment(self.recent[0].at) - INSTANT)

    @cached_property
    def last_day(self) -> dict[str, Sums]:
        """The sums of the last 24 hours, for each version still in use."""
        sums = read_sums(self.subject.selection(FULL_ACCESS, self.now - DAY, self.now), ["prompt_version"])
        return {group.labels[0]: it for group, it in sums.items() if not self.is_withdrawn(group.labels[0])}

    def last_seen(self, version: str) -> datetime:
        if calls := [call for call in self.latest if call.version == version]:
            return moment(calls[-1].at)
        last = max((stream.last_seen for stream in self.streams if stream.version == version), default=self.now)
        return last if last <= self.now else self._last_between(self.start, self.now, [version]) or self.start

    def calls_since(self, start: datetime, version: str | None = None) -> list[Call]:
        """The recent calls from `start` on. If there were earlier ones, the last comes first, to show any pause."""
        calls = [call for call in self.recent if version in (None, call.version) and moment(call.at) >= start]
        if not calls or moment(self.recent[0].at) <= start:
            return calls
        versions = None if version is None else [version]
        return self.traffic.last(1, start, moment(calls[0].at) - INSTANT, versions) + calls

    def is_missing_now(self, version: str, healthy_rate: float) -> bool:
        """Whether the latest requests bear out a bad figure for the whole day. After a pause, a few are needed."""
        calls = [call for call in self.latest if call.version == version]
        lately = last_stretch(calls)[-IMPROVED_CALLS:]
        return len(lately) >= min(LEAST_BROKEN_CALLS, len(calls)) and (hit_rate(lately) or 0) < healthy_rate

    def is_withdrawn(self, version: str) -> bool:
        """Whether the version has been absent for much longer than any earlier pause between its requests."""
        if len(self.latest) < WITHDRAWAL_CALLS or any(it.version == version for it in self.latest[-WITHDRAWAL_CALLS:]):
            return False
        if self.last_seen(version) < self.start:
            return True
        positions = self._positions.get(version, [])
        longest_pause = max((later - earlier - 1 for earlier, later in pairwise(positions)), default=0)
        return not positions or len(self.recent) - positions[-1] - 1 >= 3 * longest_pause

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        """For each version, the positions of its requests in `recent`."""
        return grouped_by(lambda position: self.recent[position].version, range(len(self.recent)))
