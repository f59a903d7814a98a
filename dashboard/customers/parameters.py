"""The parameters of a ranking, which the API and the pages share."""

from django.http import QueryDict

from dashboard.customers.identities import MODELS
from dashboard.customers.ranking import Only
from dashboard.customers.weights import SORTS, Order
from dashboard.reports.query import QueryError, choice
from ingest import limits
from ingest.usage.hashing import hash_of_pseudonym, identity_hasher

ORDERS = ["highest", "lowest"]
PAGE_SIZE = 50


def order_of(params: QueryDict) -> Order:
    figure = choice("sort", params.get("sort") or "cost", list(SORTS))
    return Order(figure, choice("order", params.get("order") or "highest", ORDERS) == "lowest")


def only_of(params: QueryDict) -> Only:
    only = {}
    for kind in MODELS:
        if "" in (values := params.getlist(kind)):
            raise QueryError(kind, "Give the value as the app sends it.")
        hashes = list(map(identity_hasher(), values))
        for text in params.getlist(f"{kind}_id"):
            if not (hashed := hash_of_pseudonym(text)):
                raise QueryError(f"{kind}_id", f"A pseudonym has 16 hexadecimal digits. For the value, use `{kind}`.")
            hashes.append(hashed)
        if hashes:
            only[kind] = hashes
    return only


def page_of(params: QueryDict, size: int = PAGE_SIZE) -> tuple[int, int]:
    """The offset and the limit."""
    offset = _number(params, "offset", 0, range(10**9))
    return offset, _number(params, "limit", size, range(1, limits.RANKED_ROWS + 1))


def _number(params: QueryDict, name: str, default: int, allowed: range) -> int:
    text = params.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) in allowed):
        raise QueryError(name, f"Give a whole number from {allowed[0]:,} to {allowed[-1]:,}.")
    return int(text)
