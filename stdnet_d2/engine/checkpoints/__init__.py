"""Saving, reading and fetching weights."""
