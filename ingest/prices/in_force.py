"""The terms and list prices in force. Intake asks for them, so each process keeps them until a price changes."""

from typing import NamedTuple

from django.db import connection

from ingest.db import binary_cursor
from ingest.prices.catalogue import Catalogue, bundled
from ingest.prices.models import TERM_MODELS, CatalogueUpdate, Term

# Whatever alters a price adds a row there. The time tells a restored database from the one that it replaced.
# A connection that finds the list prices unchanged only moves their date.
VERSION = """
    SELECT count(*), max(created_at), (
        SELECT listed_on FROM prices_catalogueupdate WHERE change_id IS NOT NULL AND withdrawal_id IS NULL
        ORDER BY change_id DESC LIMIT 1
    ) FROM prices_pricechange
"""


class InForce(NamedTuple):
    version: object
    terms: tuple[Term, ...]
    update: CatalogueUpdate | None

    @property
    def catalogue(self) -> Catalogue:
        return self.update.catalogue if self.update else bundled()


_latest = InForce(None, (), None)


def prices_in_force() -> InForce:
    global _latest
    with binary_cursor() as cursor:
        version = cursor.execute(VERSION, prepare=True).fetchone()
    if (known := _latest).version == version:
        return known
    terms = tuple(term for model in TERM_MODELS for term in model.objects.filter(withdrawal=None))
    in_force = InForce(version, terms, CatalogueUpdate.objects.standing().first())
    if not connection.in_atomic_block:  # A transaction may be halfway through a change.
        _latest = in_force
    return in_force
