"""What a fix that is done has saved, and whether that is more than chance."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from math import sqrt
from typing import Literal

from msgspec import Struct

from dashboard.diagnosis.findings.replay import LEAST_SAVING
from ingest.prices.rates import ZERO

LEAST_REQUESTS = 100  # Before the fix, and after it.
Verdict = Literal["paid", "no_saving", "cost_more", "cannot_tell"]


class MonthResult(Struct):
    """The cost of the prompts that were sent after the fix, without output."""

    month: date
    requests: int = 0
    cost_without: Decimal = ZERO  # Had the fix not been made.
    saving: Decimal = ZERO
    is_replayed: bool = True  # Otherwise `cost_without` comes from the days before the fix.
    is_sound: bool = True  # Requests that the replay cannot reproduce get a result of their own, without money.


class Measurement(Struct):
    currency: str
    requests_before: int
    through: date  # The last day that was measured.
    months: list[MonthResult] = []
    unpriced_requests: int = 0  # Since the fix. They are in no month.


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    predicted_share: Decimal

    @property
    def months(self) -> list[MonthResult]:
        return [month for month in self.measurement.months if month.is_sound]

    @property
    def requests(self) -> int:
        return sum(month.requests for month in self.months)

    @property
    def is_replayed(self) -> bool:
        return all(month.is_replayed for month in self.months)

    @property
    def cost_without(self) -> Decimal:
        return sum((month.cost_without for month in self.months), ZERO)

    @property
    def predicted(self) -> Decimal | None:
        """At the volume and prices that there really were."""
        return self.cost_without * self.predicted_share if self.requests else None

    @property
    def realised(self) -> Decimal | None:
        return None if self.doubt else self._saving

    @property
    def verdict(self) -> Verdict:
        if self.doubt:
            return "cannot_tell"
        return "no_saving" if abs(self._saving) <= self._margin else "paid" if self._saving > 0 else "cost_more"

    @property
    def doubt(self) -> str:
        """Why it cannot be told whether the fix paid, or "" if it can."""
        if (before := self.measurement.requests_before) < LEAST_REQUESTS:
            return (
                f"It takes {LEAST_REQUESTS} priced requests in the two weeks before the fix, and after any earlier fix"
                f" of this prompt. There were {before:,}."
            )
        if self.requests < LEAST_REQUESTS and self.months != self.measurement.months:
            return "The replay cannot reproduce what the requests since the fix cost, or why they hit."
        if self.requests < LEAST_REQUESTS:
            return (
                f"It takes {LEAST_REQUESTS} priced requests on whole days after the fix."
                f" There have been {self.requests:,}."
            )
        if max(abs(self._saving), self.predicted or ZERO) < self._margin:
            return "There is too little traffic to tell a saving of this size from chance."
        return ""

    @property
    def _saving(self) -> Decimal:
        return sum((month.saving for month in self.months), ZERO)

    @property
    def _margin(self) -> Decimal:
        """Two periods also differ by chance: by two standard errors, if a request's cost varies by about its mean."""
        chance = 0 if self.is_replayed else 2 * sqrt(1 / self.measurement.requests_before + 1 / self.requests)
        return self.cost_without * max(LEAST_SAVING, Decimal(chance))
