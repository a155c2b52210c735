"""Depth cameras over a table."""
