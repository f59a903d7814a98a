from django.db import migrations

# PostgreSQL's own sum of bigints is a numeric, which is slow to make. This one stays a bigint, and fails on overflow.
BIGINT_SUM = """
    CREATE AGGREGATE rollups_sum(bigint) (SFUNC = int8pl, STYPE = bigint, COMBINEFUNC = int8pl, PARALLEL = SAFE)
"""


class Migration(migrations.Migration):
    dependencies = [("rollups", "0003_media")]

    operations = [migrations.RunSQL(BIGINT_SUM, "DROP AGGREGATE rollups_sum(bigint)")]
