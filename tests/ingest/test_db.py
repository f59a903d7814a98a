import pytest
from psycopg.sql import SQL

from ingest.db import fetch, planner_settings

CURRENT = SQL("SELECT current_setting('enable_sort'), current_setting('work_mem')")


@pytest.mark.django_db(transaction=True)
def test_planner_settings_give_way_to_the_outer_ones():
    [usual] = fetch(CURRENT)
    with planner_settings(enable_sort="off"):
        with planner_settings(enable_sort="off", work_mem="77MB"):
            assert fetch(CURRENT) == [("off", "77MB")]
        assert fetch(CURRENT) == [("off", usual[1])]
    assert fetch(CURRENT) == [usual]
