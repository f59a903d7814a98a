"""Reads a file into a bill: its lines, its totals and the days that it covers."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from itertools import combinations
from typing import IO

from babel.numbers import is_currency

from ingest.billing.credits import is_credit_note, mark_credits
from ingest.billing.deliveries import part_of
from ingest.billing.models import Bill, Coverage, Grain, State
from ingest.billing.periods import DAY, zone_named
from ingest.billing.readers.lines import Basis, Line, Stated
from ingest.billing.readers.registry import Part, follow, parts_of
from ingest.billing.storage import LineWriter
from ingest.billing.tally import TableTotals, span_of
from ingest.prices.models import CatalogueUpdate
from ingest.tables import Ambiguous, TableError

ROWS_PER_REPORT = 20_000
TOKEN_CLASSES = ("input", "cache_read", "cache_write", "output")
NOTES = 10
CREDIT_NOTE = "This is a credit note. It adds to the bills of its days, and replaces nothing."
OPEN_DAYS = "Some days are partial or still open. They stay unknown until a later export."


class BillReader:
    def __init__(self, bill: Bill, report_progress: Callable[[], object]) -> None:
        self.bill = bill
        self.report_progress = report_progress
        given = bill.stated
        zone = zone_named(given["time_zone"]) if "time_zone" in given else None
        self.stated = Stated(given.get("provider", ""), given.get("currency", ""), zone)
        self.writer = LineWriter(bill)
        self.currency = self.stated.currency
        self.notes: dict[str, None] = {}

    def read(self, file: IO[bytes]) -> None:
        """Store the lines and fill in the bill. Call it in a transaction, since a bad row can come last."""
        follow(CatalogueUpdate.objects.catalogue())
        with localcontext(prec=100):
            parts = parts_of(file, self.bill.stated.get("date_order", ""), self.bill.stated.get("encoding", ""))
            tallies = [self._read_part(part) for part in parts]
            if not (tallies := [tally for tally in tallies if tally.extents]):
                raise TableError("The file has a header and no rows. Export a period with usage.")
            self.writer.flush()
            mark_credits(self.bill)
            self._check_overlaps(tallies)
            if any(tally.grain == Grain.REQUEST for tally in tallies) and (
                repeats := self.writer.merge_repeated_requests()
            ):
                self.notes[f"Request ids that are on several rows, which were added up: {repeats:,}."] = None
            self._summarise(tallies)

    def _read_part(self, part: Part) -> TableTotals:
        tally, basis = TableTotals(part), part.export.basis.value
        tally.providers.update(filter(None, [part.export.provider]))
        self.notes[part.note] = None
        zone = part.export.zone or self.stated.zone
        currency, row, width, report_at = "", None, 0, ROWS_PER_REPORT
        for line in part.export.read(part.table, self.stated):
            if line.currency != currency:
                currency = self._check_currency(line)
            if zone and line.starts.tzinfo is not zone:
                line.starts = line.starts.astimezone(zone)
            tally.add(line)
            if line.charge:
                self.writer.add(line, line.charge, basis)
            if line.note and len(self.notes) < NOTES:
                self.notes[line.note] = None
            if tally.rows >= report_at:
                report_at = tally.rows + ROWS_PER_REPORT
                self.report_progress()
            width, row = row.width if row else 0, line.row
        if row and row.width < min(width, len(part.table.header)):
            raise row.error("the last row is cut short, so the file may be incomplete. Download it again")
        return tally

    def _check_currency(self, line: Line) -> str:
        if code := line.currency.upper().replace("RMB", "CNY"):
            if not is_currency(code):
                raise line.row.error(f'"{line.currency[:20]}" is not a currency code such as USD')
            if self.currency not in ("", code):
                earlier = "was stated" if self.stated.currency else "is on earlier rows. Give each currency a file"
                raise line.row.error(f"it is in {code}, but {self.currency} {earlier}")
            self.currency = code
        return line.currency

    def _check_overlaps(self, tallies: list[TableTotals]) -> None:
        for one, other in combinations(tallies, 2):
            export = one.part.export
            names = {tally.part.table.name.rpartition("/")[2] for tally in (one, other)}
            are_parts = export.is_cloud and export is other.part.export and len(names) > 1
            if export.basis != other.part.export.basis or are_parts:
                continue
            (first, last), (other_first, other_last) = span_of([one]), span_of([other])
            if one.providers & other.providers and first <= other_last and other_first <= last:
                raise TableError(
                    f"{one.part.table.name} and {other.part.table.name} cover the same days, which would count twice. "
                    "Upload them one after the other: the later replaces the earlier."
                )

    def _summarise(self, tallies: list[TableTotals]) -> None:
        bill = self.bill
        # A cost file and a token file describe the same usage, so each figure comes from one of them.
        costs, counts = ([tally for tally in tallies if tally.part.export.basis == basis] for basis in Basis)
        totals = [tally.total for tally in costs or counts if tally.total is not None]
        tokens = [tally.tokens for tally in counts or costs if tally.tokens]
        providers = sorted({provider for tally in tallies for provider in tally.providers})
        bill.total = sum(totals, Decimal(0)) if totals else None
        bill.other_services = sum((tally.other_services for tally in tallies), Decimal(0))
        bill.tokens = dict(zip(TOKEN_CLASSES, map(sum, zip(*tokens, strict=True)), strict=True)) if tokens else None
        bill.rows = sum(tally.rows for tally in tallies)
        bill.format = "+".join(sorted({tally.part.format for tally in tallies}))
        bill.title = " and ".join(sorted({tally.part.export.title for tally in tallies}))
        bill.provider = ", ".join(providers) or self.stated.provider
        coverage = Coverage.objects.bulk_create(
            tally.coverage(bill, provider, extent)
            for tally in tallies
            for provider in tally.providers
            for extent in tally.extents.values()
        )
        first, last = span_of(tallies)
        bill.first_day, bill.last_day = first.date(), max([last.date(), *(each.end - DAY for each in coverage)])
        bill.currency = self._currency(needed=bool(totals))
        if providers and self.stated.provider not in ("", *providers):
            self.notes[f"The file is {bill.provider}'s, so the stated provider was not used."] = None
        if part_of(bill):
            self.notes["This is a numbered part of a delivery. If there are more, import them too: they add up."] = None
        if not self.writer.items:
            self.notes["The file has no LLM rows."] = None
        bill.is_credit_note = is_credit_note(bill) and not part_of(bill)
        if bill.is_credit_note:
            self.notes[CREDIT_NOTE] = None
        elif any((each.settled_start, each.settled_end) != (each.start, each.end) for each in coverage):
            self.notes[OPEN_DAYS] = None
        elif coverage and not bill.is_dated:
            note = f"The time of the export was not given, so the file may hold only a part of {bill.last_day}."
            self.notes[note] = None
        bill.notes = list(filter(None, self.notes))

    def _currency(self, needed: bool) -> str:
        if self.currency or not needed:
            return self.currency
        bill = self.bill
        # DeepSeek's amount file takes the currency of the cost file beside it.
        beside = Bill.objects.filter(state=State.IMPORTED, provider=bill.provider, account=bill.account)
        beside = beside.filter(coverage__basis=Basis.COST, first_day__lte=bill.last_day, last_day__gte=bill.first_day)
        if not bill.coverage.filter(basis=Basis.COST).exists() and (costs := beside.exclude(currency="").first()):
            return costs.currency
        raise Ambiguous("The file does not say which currency it is in. State the currency, such as USD or CNY.")
