"""Dated prices, exchange rates and the cost arithmetic."""
