"""For parts that differ from each other: how far each patch is from the nearest patch of any good sample."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import scipy.special

from nextview import Cells, Features, Floats32, Frame, Image, Sighting, Viewpoint
from nextview_plugins.inspectors.golden_sample.canvas import Placed, shrunk_to

_FAULT_CELLS = 0.7  # the sd over which distances are pooled
_WORST_CELLS = 3
_USUAL_SD, _USUAL_WEIGHT = 0.22, 4  # of the log of good parts' scores; and how many samples that is worth
_ODD_SDS = 3.0
_STRANGERS, _STRANGER_SD = 0.2, 0.5  # their share, as the likelihood takes it; and the sd of their log scores
MOST_SAMPLES = 32  # the latest of which are kept, so that a view's time is bounded


def describe(features: Features[Cells], placed: Placed) -> Floats32:
    return features.of(Sighting(Frame(placed.picture), Viewpoint(0))).descriptors


class Bank:
    def __init__(self, samples: Floats32) -> None:
        """From (K, rows, columns, D) cells."""
        self._cells = samples.reshape(-1, samples.shape[-1])
        self._halves = np.einsum("nd,nd->n", self._cells, self._cells) / 2
        self.log_chance = float(np.log(2 * self._cells.var(0).sum() + 1e-3))  # of two cells picked at random

    def distances(self, cells: Floats32, where: Image) -> Floats32:
        """(rows, columns) each cell's squared distance to the nearest; 0 outside `where`."""
        own = cells.reshape(-1, cells.shape[-1])
        nearest = np.einsum("nd,nd->n", own, own) - 2 * (own @ self._cells.T - self._halves).max(1)
        counted = shrunk_to(where * np.float32(1), cells.shape[1::-1]) > 0.5
        return np.asarray(cv2.GaussianBlur(nearest.reshape(counted.shape) * counted, (0, 0), _FAULT_CELLS))


def log_score(apart: Floats32) -> float:
    return float(np.log(np.sort(apart, None)[-_WORST_CELLS:].mean().clip(min=1e-3)))


def usual(log_scores: Sequence[float] | Any) -> tuple[float, float]:
    """The mean and the sd of a further good part's log score, from those of samples that were each left out in turn."""
    middle = np.median(log_scores)
    log_scores = np.minimum(log_scores, middle + _ODD_SDS * _USUAL_SD)  # one odd sample must not blind the rest
    count, spread = len(log_scores), np.var(log_scores) * len(log_scores)
    variance = (spread + _USUAL_WEIGHT * _USUAL_SD**2) / (count - 1 + _USUAL_WEIGHT)
    return float(np.mean(log_scores)), float(np.sqrt(variance * (1 + 1 / count)))


def chance_of_the_object(score: float, mean: float, sd: float, log_chance: float) -> float:
    """Against a stranger, whose log score is normal about that of chance. Faulty parts are no third hypothesis."""
    own = -0.5 * (max(score - mean, 0) / sd) ** 2 - np.log(sd)
    stranger = -0.5 * (max(log_chance - score, 0) / _STRANGER_SD) ** 2 - np.log(_STRANGER_SD)
    return float(scipy.special.expit(own - stranger + np.log((1 - _STRANGERS) / _STRANGERS)))
