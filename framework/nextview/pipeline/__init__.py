"""The one loop: capture, extract, match, track, score, plan and decide. Teaching builds the same stages."""
