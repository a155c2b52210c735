"""Measures a rig."""
