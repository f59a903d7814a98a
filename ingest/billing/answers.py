"""The API's answers, as the types that its documentation is made from."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct

from ingest.billing.models import Bill
from ingest.billing.reconciliation import Reconciliation
from ingest.billing.reconciliation.implied import ImpliedPrice, implied_prices
from ingest.billing.reconciliation.results import Causes


class BillAnswer(Struct):
    """`total` is the whole file's, and `other_services` is the part of it that is not for LLMs."""

    id: int
    state: str
    progress: float
    error: str | None
    file_name: str
    format: str | None
    provider: str | None
    account: str
    currency: str | None
    total: Decimal | None
    other_services: Decimal
    tokens: dict[str, int] | None
    first_day: date | None
    last_day: date | None
    rows: int
    notes: list[str]
    uploaded_by: str
    uploaded_at: datetime

    @classmethod
    def of(cls, bill: Bill) -> "BillAnswer":
        fields = {name: getattr(bill, name) for name in cls.__struct_fields__}
        for name in ("error", "format", "provider", "currency"):
            fields[name] = fields[name] or None
        return cls(**fields)


class BillList(Struct):
    count: int
    next: str | None
    previous: str | None
    results: list[BillAnswer]


class CauseAmount(Struct):
    cause: str
    amount: Decimal


class ReconciledRow(Struct):
    day: date
    account: str
    model: str
    billed: Decimal
    metered: Decimal
    difference: Decimal
    causes: list[CauseAmount]
    estimated: bool


class ReconciliationAnswer(Struct):
    """The money covers the compared days, and is null if there are none. `estimated`: valued at our prices."""

    provider: str
    currency: str
    time_zone: str
    pending: bool
    billed: Decimal | None
    metered: Decimal | None
    difference: Decimal | None
    causes: list[CauseAmount]
    estimated: bool
    unknown_days: list[date]
    unknown_metered: Decimal | None
    stated: Decimal | None
    matched_requests: int
    implied_prices: list[ImpliedPrice]
    bills: list[int]
    notes: list[str]
    rows: list[ReconciledRow]

    @classmethod
    def of(cls, result: Reconciliation) -> "ReconciliationAnswer":
        worked_out: dict[str, Any] = {
            "time_zone": str(result.zone),
            "causes": _listed(result.causes),
            "implied_prices": implied_prices(result.rows),
            "bills": [bill.pk for bill in result.bills],
            "rows": [
                ReconciledRow(
                    row.day,
                    row.account,
                    row.model,
                    row.billed,
                    row.metered,
                    row.difference,
                    _listed(row.causes),
                    row.estimated,
                )
                for row in result.rows
            ],
            **({} if result.is_known else dict.fromkeys(("billed", "metered", "difference"))),
            **(dict.fromkeys(("unknown_metered", "stated")) if result.lacks_rate else {}),
        }
        return cls(
            **{name: getattr(result, name) for name in cls.__struct_fields__ if name not in worked_out}, **worked_out
        )


def _listed(causes: Causes) -> list[CauseAmount]:
    return [CauseAmount(cause.value, amount) for cause, amount in causes.items() if amount]
