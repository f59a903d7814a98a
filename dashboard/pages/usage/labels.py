"""Labels as pages name them, and the values that the filter bar offers."""

from collections.abc import Sequence

import numpy as np
from django.http import HttpRequest, JsonResponse
from psycopg.sql import SQL

from dashboard.accounts.access import access_of
from dashboard.pages.components import NOT_SET
from dashboard.reports.query import dimension_named
from dashboard.reports.report import Row
from ingest.db import fetch
from ingest.usage.selection import Selection

OFFERED_VALUES = 5000  # A longer list is slow to open; any value still works in the URL.
# The series that have lost all their requests, as to a correction.
EMPTIED = SQL("""
    SELECT series_id FROM rollups_monthsum
    WHERE series_id IN (SELECT series_id FROM rollups_monthsum WHERE requests = 0) GROUP BY 1 HAVING sum(requests) = 0
""")


def labels_of(row: Row, dimensions: Sequence[str]) -> dict[str, str]:
    return {name: row[name] for name in dimensions}


def name_of(row: Row, dimensions: Sequence[str]) -> str:
    values = labels_of(row, dimensions).values()
    return " · ".join(value or NOT_SET for value in values) if any(values) else NOT_SET


def label_values(request: HttpRequest) -> JsonResponse:
    dimension = dimension_named("dimension", request.GET.get("dimension", ""))
    groups = Selection(access_of(request), with_response_cache_hits=True).groups(dimension)
    emptied = [pk for (pk,) in fetch(EMPTIED)]
    numbers = np.unique(groups.numbers[~np.isin(groups.ids, emptied)])
    return JsonResponse({"values": [groups.labels[number][0] for number in numbers[:OFFERED_VALUES]]})
