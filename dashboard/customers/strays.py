"""A sender with a wrong clock scatters its events over thousands of days, and each day is a slice to sum.

The job takes only a few of those in a round, so that it does not keep a core from everyone else for minutes. It sums
the newest slices first, so recent days do not wait for them.
"""

from dashboard.customers.models import Slice

LONG_BACKLOG = 400  # Slices. A year of history that was imported on purpose stays under it.
FEW_EVENTS = 100
STRAYS_PER_ROUND = 8


def is_stray(summed: Slice) -> bool:
    """Whether it is nearly empty, and very many more wait."""
    return summed.requests < FEW_EVENTS and Slice.objects.filter(is_stale=True).count() > LONG_BACKLOG
