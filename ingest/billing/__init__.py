"""Providers' bills and their reconciliation with metered usage."""
