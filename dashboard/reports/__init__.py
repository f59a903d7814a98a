"""The one query layer and the figures behind pages, API, exports and alerts."""
