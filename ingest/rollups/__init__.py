"""The jobs that turn events into sums, and the one way to read those sums."""
