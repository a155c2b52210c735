"""Scores methods on the same episodes, and reports on them."""

from nextview.evaluation.job import evaluate

__all__ = ["evaluate"]
