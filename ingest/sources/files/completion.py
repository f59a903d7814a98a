"""Fills in what a file's events lack."""

import re
from collections import Counter
from datetime import datetime

import msgspec

from ingest.formats.responses import ProviderResponse
from ingest.sources.files import counts, responses
from ingest.sources.files.options import Options
from ingest.sources.files.row_ids import ASIDE, LATER_DIMENSIONS, Aside, RowIds
from ingest.sources.records import Record, as_number, part
from ingest.tables import Ambiguous, column_key
from ingest.tables.values import date_order_shown, parse_moment
from ingest.usage import tags
from ingest.usage.parsing import FIELDS

RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)")
DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?\b|\d{4}-\d\d-\d\dT|\d\d?/\d\d?/\d\d|\d\d?\.\d\d?\.\d{4}|1\d{9}(\d{3})?(\.\d+)?$"
)
NAMED_FIELDS = 20
NO_RESPONSE, NOTHING_ASIDE = ProviderResponse(), Aside()

STATE_A_TIME = "state a time for such rows, as in --time 2026-12-01T09:30Z, or the word now"
NO_OUTPUT = "no output count, whose cost covers the prompt only"


class Completion:
    """For one file. `complete` raises ValueError for a time that cannot be read, or what only an option can supply."""

    def __init__(self, options: Options, notes: Counter[str]) -> None:
        self.options = options
        self.notes = notes
        # Not the other labels, so that importing again with one more fills it in.
        self.ids = RowIds([options.labels.get("provider"), options.labels.get("model"), options.time])
        self.made_id = self.is_undated = False  # Of the last event. An undated one is dated now.
        self.has_times = False

    def complete(self, event: Record) -> Record:
        if isinstance(time := event.get("timestamp"), str) and not RFC_3339.fullmatch(time):
            event["timestamp"] = self._moment(time) if time else None
        response = _response(event)
        if not isinstance(aside := event.pop(ASIDE, None), Aside):
            aside = NOTHING_ASIDE
        self.made_id = not (event.get("id") or response.call_id)
        if self.made_id:
            content = event | {"timestamp": _instant(event.get("timestamp"))}
            event["id"] = self.ids.next_for(content, is_whole=not aside.lost_a_value)
        if aside.fault:
            raise ValueError(aside.fault)
        event |= aside.fields
        lacks_output = isinstance(tokens := event.get("tokens"), dict) and tokens and "output" not in tokens
        lacks = [self._date(event, aside)]
        if not event.keys() <= FIELDS:
            self._move_unknown_fields(event)
        for label, value in self.options.labels.items():
            if not event.get(label) and not (label == "model" and response.model_name):
                event[label] = value
        if not event.get("provider"):
            lacks.append("provider is not given. State one, as in --provider anthropic")
        if not (event.get("model") or "response" in event):
            lacks.append("model is not given. State one, as in --model claude-sonnet-4-5")
        if any(lacks):  # All at once, so that the second try works.
            raise ValueError("; ".join(filter(None, lacks)))
        self.notes[NO_OUTPUT] += bool(lacks_output)
        return event

    def _date(self, event: Record, aside: Aside) -> str:
        """Gives the reason if the row is left without a time. It is dated now only on request."""
        self.is_undated = False
        if event.get("timestamp"):
            self.has_times = True
        elif created := responses.time_of(part(event, "response")):
            self.has_times, event["timestamp"] = True, self._moment(created) if isinstance(created, str) else created
        elif self.options.time:
            event["timestamp"] = self.options.time
        elif self.options.dates_now:
            self.is_undated = True
        elif aside.lost_its_time or "timestamp" in event:
            return f"timestamp is empty. Fill it in, or {STATE_A_TIME}"
        elif unread := next((name for name in event if _holds_a_time(name, event[name])), None):
            return f"timestamp is not given. If {unread[:60]} is the time of the call, rename it. Or {STATE_A_TIME}"
        else:
            return f"timestamp is not given. It decides the price and the month, so {STATE_A_TIME}"
        return ""

    def _moment(self, text: str) -> datetime:
        def date_order() -> str:
            if order := self.options.date_order or date_order_shown(text):
                return order
            raise Ambiguous("may have the day or the month first. State the date order")

        try:
            moment = parse_moment(text.strip(), date_order)
        except ValueError as error:
            raise ValueError(f"timestamp {error}") from None
        if not (moment.tzinfo or self.options.zone):
            raise ValueError("timestamp has no time zone. State one, as in --zone UTC")
        return moment if moment.tzinfo else moment.replace(tzinfo=self.options.zone)

    def _move_unknown_fields(self, event: Record) -> None:
        """Dimensions and tags are set, and those like counts go into the usage block. Others are dropped."""
        for name in event.keys() - FIELDS if LATER_DIMENSIONS else ():
            if dimension := LATER_DIMENSIONS.get(column_key(name)):
                event.setdefault(dimension, event.pop(name))
        tagged = {name: key for name in event if (key := tags.key_in(name[:4].lower() + name[4:]))}
        if tagged and not event.get("tags"):
            event["tags"] = {key: event.pop(name) for name, key in tagged.items()}
        unknown = {name: event.pop(name) for name in sorted(event.keys() - FIELDS)}
        found = {name: count for name, value in unknown.items() if (count := counts.count_in(name, value))}
        moved = found if found and counts.add_to_block(event, found) else {}
        for name in unknown.keys() - moved.keys():
            note = f"the field {name[:60]}, which is ignored"
            if note in self.notes or len(self.notes) < NAMED_FIELDS:
                self.notes[note] += 1


def _holds_a_time(name: str, value: object) -> bool:
    return name not in FIELDS and isinstance(value, str | int | float) and bool(DATE.match(str(value)))


def _instant(time: object) -> object:
    """The same for every spelling of a time, so that a copy saved by a spreadsheet gets the same ids."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return as_number(time.timestamp() if isinstance(time, datetime) else time)


def _response(event: Record) -> ProviderResponse:
    try:
        return msgspec.convert(event["response"], ProviderResponse) if "response" in event else NO_RESPONSE
    except msgspec.ValidationError:
        return NO_RESPONSE  # The intake will say what is wrong with it.
