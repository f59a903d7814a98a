"""The write side: facts in, sums out."""
