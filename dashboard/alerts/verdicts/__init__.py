"""Verdicts on releases, and the figures around them."""
