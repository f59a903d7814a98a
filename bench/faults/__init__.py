"""Kills every part of a loaded installation at random, and checks that nothing acknowledged is lost or doubled."""
