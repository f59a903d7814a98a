from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from ingest.usage.models import Route
from ingest.usage.rows import Sender

SENDER = Sender(app="import", route=Route.FILE)
REPLACE, ADD = "replace", "add"  # What a file that resembles an earlier one does.


@dataclass(frozen=True)
class Options:
    """What the person importing knows and the file does not say. Whatever a file states is kept."""

    labels: dict[str, str] = field(default_factory=dict)
    time: datetime | None = None
    dates_now: bool = False  # In place of `time`, and unlike it no part of a row's id.
    zone: tzinfo | None = None
    date_order: str = ""
    encoding: str = ""
    decimal_mark: str = ""
    if_similar: str = ""
