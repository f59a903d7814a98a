"""Limits on bills, with their reasons."""

from datetime import timedelta

from ingest.limits import MIB

BILL_BYTES = 1000 * MIB  # As uploaded. Larger exports are sent gzipped.
BILL_JSON_BYTES = 32 * MIB  # JSON is parsed whole; a page of a provider's API is far smaller.
BILL_INLINE_BYTES = 4 * MIB  # Unpacked; about a second of work. A larger bill is read by a worker.
BILL_ITEMS = 200_000  # Distinct workspaces, keys and meters in one bill, which are held in memory.
BILL_TEXT_LENGTH = 512
RECONCILED_RANGE = timedelta(days=400)
