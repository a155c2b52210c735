"""Finds, builds and checks plugins."""
