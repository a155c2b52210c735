"""The odds that a fit is the object itself, and not something else that is partly like it."""

import numpy as np

from nextview import Floats, Ints
from nextview_plugins.fitting import evidence as e

# A logistic regression, fitted by benchmarks/depth_confidence.py on simulated tables.
WEIGHTS = {
    "bias": 9.0,
    "log area": 1.0,
    "log seen": 1.5,
    "hidden": -3.0,
    "through": -14.0,
    "missing": -3.0,
    "sunk": -10.0,
    "leak": -10.0,
    "partial": -3.0,
    "residual": -6.0,
    "tilt": -10.0,
    "curved": 2.0,
    "stands": 1.5,
    "coloured": 2.0,
    "hue error": -6.0,
    "hue bias": -5.0,
    "lightness": -2.0,
    "pattern": 6.0,
    "contrast": -3.0,
}
_WEIGHTS = np.array(list(WEIGHTS.values()))
_MERIT_FLOOR_M2, _MERIT_SHARE = 1e-4, 0.03  # the difference in merit that is worth one nat between rivals
_MOST = 9.0  # no fit is surer than this: the simulation does not hold every way of being wrong


def cues(sums: Floats, views: int, seen: float, stands: bool) -> Floats:
    """The regression's inputs, in the order of `WEIGHTS`, from the tallies of all views.

    `seen` is the share of the shape's surface that any view confirms.
    """
    area = max(sums[e.EXPLAINED], 1e-6)
    facing = max(sums[e.AGREED] + sums[e.THROUGH] + sums[e.MISSING] + sums[e.HIDDEN], 1e-6)
    shape = [
        1.0,
        np.log(min(area, 0.02) / 0.005),
        np.log(max(seen, 0.01) / 0.35),
        sums[e.HIDDEN] / facing,
        np.sqrt(sums[e.THROUGH] / area + 0.002),
        np.sqrt(sums[e.MISSING] / facing + 0.01),
        np.sqrt(sums[e.SUNK] / area + 0.002),
        np.sqrt(sums[e.LEAK] / area + 0.002),
        sums[e.PARTIAL] / area,
        np.sqrt(sums[e.RESIDUAL] / area),
        np.sqrt(sums[e.TILT] / area),
        min(1 - np.linalg.norm(sums[e.FACING :]) / area, 0.25) * 4,
        stands,
    ]
    if sums[e.PAINTED] < area / 2:
        return np.array(shape + [0.0] * (len(WEIGHTS) - len(shape)))
    mean = sums / sums[e.PAINTED]
    seen_variance = max(mean[e.SEEN_SQUARE] - mean[e.SEEN_LIGHT] ** 2, 0)
    taught_variance = max(mean[e.TAUGHT_SQUARE] - mean[e.TAUGHT_LIGHT] ** 2, 0)
    covariance = mean[e.PRODUCT] - mean[e.SEEN_LIGHT] * mean[e.TAUGHT_LIGHT]
    colour = [
        1.0,
        mean[e.HUE_ERROR],
        np.linalg.norm(mean[e.HUE_BIAS : e.FACING]),
        max(abs(mean[e.SEEN_LIGHT] - mean[e.TAUGHT_LIGHT]) - 0.3, 0),
        covariance / np.sqrt((seen_variance + 0.02) * (taught_variance + 0.02)),
        taught_variance / (taught_variance + 0.04),
    ]
    return np.array(shape + colour)


def log_odds(inputs: Floats) -> float:
    return min(float(inputs @ _WEIGHTS), _MOST)


def posterior(objects: Ints, odds: Floats, merits_m2: Floats) -> Floats:
    """Each rival fit's log-odds against "unknown", once they have competed for the same points.

    An object has the log-odds of its best fit, less what that fit leaves unexplained of the leader's merit. Its poses
    share that by merit.
    """
    if not len(objects):
        return np.zeros(0)
    scale_m2 = _MERIT_FLOOR_M2 + _MERIT_SHARE * max(merits_m2[0], 0)
    scores = np.empty(len(objects))
    for own in (objects == each for each in set(objects)):
        poses = 2 * (merits_m2[own] - merits_m2[own].max()) / scale_m2
        behind = max(merits_m2[0] - merits_m2[own].max(), 0) / scale_m2
        scores[own] = odds[own].max() - behind + poses - np.logaddexp.reduce(poses)
    return scores


def chance_of_a_miss(area_m2: float, views: float) -> float:
    """The chance that a thing which nothing fits is a taught object all the same, whose pose the search missed."""
    return float(np.clip(0.08 * np.sqrt(0.005 * views / max(area_m2, 1e-6)), 0.04, 0.45) * 0.1 ** (views - 1))
