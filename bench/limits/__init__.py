"""Input past each limit, sent to every route that takes input."""
