"""Usage and bills with round costs, for tests of statements."""

from datetime import date
from io import BytesIO

from ingest.billing.imports import import_bill
from tests.support.ledger import event, usage

SEPTEMBER, OCTOBER, NOVEMBER = (date(2026, month, 1) for month in (9, 10, 11))


def call(day, input=10_000, read=100_000, write=0, output=0, **labels):
    """By default it costs $0.06 and saves $0.27."""
    return event(timestamp=f"2026-{day}T12:00:00Z", usage=usage(input, read, write, output), **labels)


def upload_bill(*lines, provider="anthropic", currency="USD"):
    """Each line is day, model, cost and kind."""
    rows = "".join(f"{line},{currency}\n" for line in lines)
    content = f"day,model,cost,kind,currency\n{rows}".encode()
    return import_bill(BytesIO(content), "bill.csv", "test", provider=provider, replace=True)
