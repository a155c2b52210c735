"""Fits taught surfaces to depth frames: the working parts of `default` for depth."""
