"""Checks of miss diagnosis against the simulator's truth and against recorded traces."""
