"""Releases cut into real and simulated traffic, to measure how often and how soon the verdict is right."""
