"""The answers that pages, the API and alerts ask for, each read from stored sums."""
