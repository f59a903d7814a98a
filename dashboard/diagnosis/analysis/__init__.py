"""What a run of requests shows, worked out in NumPy one column at a time. Nothing here uses Django."""
