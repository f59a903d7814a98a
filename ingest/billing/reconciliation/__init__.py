"""Compares what was billed with what was metered, and explains the difference.

`days` decides what can be compared, `queries` and `requests` fetch sums, `sheets` sets the two sides beside each other,
`grouping` cuts them as finely as the bill allows, `causes` explains each group, and `bridge` runs it all.
"""

from ingest.billing.in_force import billed_providers
from ingest.billing.reconciliation.bridge import reconcile
from ingest.billing.reconciliation.results import Cause, Reconciliation, Row

__all__ = ["Cause", "Reconciliation", "Row", "billed_providers", "reconcile"]
