"""How well each prefix is reused, and whether its writes pay for themselves."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from xxhash import xxh64_hexdigest

from dashboard.cache.requests import WRITES
from dashboard.diagnosis.analysis.topics import INTERVALS, OTHER_PREFIXES
from dashboard.diagnosis.models import PrefixSum
from dashboard.diagnosis.pricing import add_amounts
from dashboard.diagnosis.reading import Reading, Row
from dashboard.diagnosis.storage.queries import column_list
from ingest.db import compose
from ingest.formats.tokens import Tokens
from ingest.prices.rates import CACHE_WRITES
from ingest.usage.selection import Selection

SHOWN = 50
USED_ONCE = -2  # In place of the fingerprints that only one request sent, which would otherwise crowd out the rest.
UNNAMED = {0: "No fingerprint sent", OTHER_PREFIXES: "Other prefixes"}

BUSIEST = """(
    WITH uses AS (
        SELECT series_id, fingerprint, sum(requests) AS uses,
            sum(requests) = 1 AND fingerprint <> ALL({unnamed}::bigint[]) AS is_single
        FROM selected GROUP BY 1, 2
    ), folded AS (
        SELECT series_id, fingerprint, uses, CASE
            WHEN is_single AND series_id IN (SELECT series_id FROM uses WHERE is_single GROUP BY 1 HAVING count(*) > 1)
            THEN {used_once} ELSE fingerprint
        END AS listed_as FROM uses
    ), busiest AS (
        SELECT series_id, listed_as FROM folded GROUP BY 1, 2 ORDER BY sum(uses) DESC, 1, 2 LIMIT {limit}
    )
    SELECT {unchanged}, rate_number, listed_as AS fingerprint,
        CASE listed_as WHEN {used_once} THEN '' ELSE text END AS text
    FROM selected JOIN (folded JOIN busiest USING (series_id, listed_as)) USING (series_id, fingerprint)
) listed"""


@dataclass
class Prefix:
    prompt: str
    prompt_version: str
    model: str
    fingerprint: int  # 0 for requests that sent none.
    rows: list[Row]

    def _sum(self, column: str) -> int:
        return sum(getattr(row, column) for row in self.rows)

    @property
    def name(self) -> str:
        if self.fingerprint == USED_ONCE:
            return f"{self.requests:,} prefixes, each used once"
        return self.rows[0].text or UNNAMED.get(self.fingerprint, UNNAMED[0])

    @property
    def slug(self) -> str:
        return xxh64_hexdigest(f"{self.prompt} {self.prompt_version} {self.model} {self.fingerprint}".encode())

    @property
    def requests(self) -> int:
        return self._sum("requests")

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(*map(sum, zip(*(row.tokens for row in self.rows), strict=True)))

    @property
    def written(self) -> int | None:
        return self.tokens.cache_write if self._sum("counts_writes") else None

    @property
    def reuse_per_cold_write(self) -> float | None:
        return self._sum("hits") / cold_writes if (cold_writes := self._sum("cold_writes")) else None

    @property
    def share_read(self) -> float | None:
        """Of the tokens that could have been."""
        cacheable = self.tokens.cache_read + self._sum("missed")
        return self.tokens.cache_read / cacheable if cacheable else None

    @property
    def savings(self) -> Decimal | None:
        return add_amounts(row.price.savings(Tokens(*row.tokens[: WRITES.stop])) for row in self.rows)

    @cached_property
    def _usual(self) -> Row:
        return max(self.rows, key=lambda row: row.requests)

    @property
    def lifetime(self) -> int:
        return self._usual.lifetime

    @property
    def lifetime_ms(self) -> int:
        return self.lifetime * 1_000

    @property
    def break_even_reads(self) -> Decimal | None:
        """How often a write must be read to earn back its premium."""
        meter = max(CACHE_WRITES, key=lambda meter: getattr(Tokens(*self._usual.tokens), meter))
        premium, discount = (self._usual.price.savings(Tokens(**{name: 1})) for name in (meter, "cache_read"))
        return -premium / discount if self.written and premium is not None and discount else None

    @property
    def intervals(self) -> list[int]:
        """Requests by the time since the prefix was last sent, in the bins of INTERVALS and one beyond."""
        return list(map(sum, zip(*(row.intervals for row in self.rows), strict=True)))

    @property
    def share_within_lifetime(self) -> float | None:
        within = sum(count for end, count in zip(INTERVALS, self.intervals, strict=False) if end <= self.lifetime)
        return within / reuses if (reuses := sum(self.intervals)) else None


def busiest_prefixes(selection: Selection, currency: str | None = None) -> tuple[list[Prefix], bool]:
    """Those with the most requests, and whether there are more."""
    unchanged = column_list(field for field in PrefixSum.value_fields() if field.name not in ("fingerprint", "text"))
    source = compose(BUSIEST, unchanged=unchanged, unnamed=list(UNNAMED), used_once=USED_ONCE, limit=SHOWN + 1)
    rows = Reading(selection, currency).rows("prefixes", "prompt", "prompt_version", "model", source=source)
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.prompt, row.prompt_version, row.model, row.fingerprint].append(row)
    prefixes = [Prefix(*key, rows) for key, rows in grouped.items()]
    return sorted(prefixes, key=lambda prefix: -prefix.requests)[:SHOWN], len(prefixes) > SHOWN
