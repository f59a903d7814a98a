"""Providers' wire formats, read into disjoint token counts. Nothing here uses Django."""
