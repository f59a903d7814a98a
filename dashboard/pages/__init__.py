"""Views and charts."""
