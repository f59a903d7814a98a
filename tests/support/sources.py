"""What the tests of the other routes in share."""

from django.db import connection

MARKER = "xyzzy-private-text"  # Stands in every prompt and answer.
COUNTS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def counts(figures):
    """Requests, then uncached, read, written and output tokens."""
    return tuple(figures[name] for name in COUNTS)


def database_text():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names(cursor)
        cursor.execute(" UNION ALL ".join(f'SELECT whole::text FROM "{table}" whole' for table in tables))
        return "\n".join(text for (text,) in cursor)
