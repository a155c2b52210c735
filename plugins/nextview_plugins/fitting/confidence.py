"""The odds that a fit is the object itself, and not something else that is partly like it."""

import numpy as np

from nextview import Floats, Ints
from nextview_plugins.fitting import evidence as e

# A logistic regression, fitted by benchmarks/fit/depth_confidence.py on simulated tables. Each cue has one weight for
# a camera whose only fault is noise, and one for a camera as rough as a real Kinect.
WEIGHTS = {
    "bias": (1.88, 1.03),
    "log area": (0.44, 0.03),
    "log seen": (0.00, 0.00),
    "hidden": (0.00, -1.59),
    "through": (-16.42, -5.13),
    "missing": (0.00, 0.00),
    "sunk": (-7.02, -2.81),
    "leak": (-7.51, -6.55),
    "partial": (-3.77, -2.76),
    "residual": (-3.37, -1.68),
    "curved": (0.20, 2.03),
    "stands": (0.00, 1.89),
    "coloured": (4.36, 3.86),
    "hue error": (-12.59, -8.67),
    "lightness": (-3.46, -3.50),
    "pattern": (6.41, 5.60),
    "detail": (8.63, 6.24),
    "contrast": (-6.46, -4.18),
}
_WEIGHTS = np.array(list(WEIGHTS.values()))
FITTED_STRANGERS = 0.37  # the share of strangers on those tables
_MERIT_FLOOR_M2, _MERIT_SHARE = 1e-4, 0.03  # the difference in merit that is worth one nat between rivals
_GLIMPSE = 22.0  # times the share that is seen, it bounds the log-odds: a tenth of an object never names it
# A flat face fits any other flat face exactly, so no close fit makes up for a surface that runs on past the shape's
# edge by more than edges are ragged. Set on boxes that differ in one side by 25 mm.
_LEAK, _RAGGED, _SPILL = list(WEIGHTS).index("leak"), 0.2, np.array([40.0, 15.0])
_MOST = 9.0  # no fit is surer than this: the simulation does not hold every way of being wrong


def cues(sums: Floats, seen: float, stands: bool) -> Floats:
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
        np.log(sums[e.RESIDUAL] / area / 0.07 + 0.1),
        min(1 - np.linalg.norm(sums[e.FACING :]) / area, 0.25) * 4,
        stands,
    ]
    if sums[e.PAINTED] < area / 2:
        return np.array(shape + [0.0] * (len(WEIGHTS) - len(shape)))
    mean = sums / sums[e.PAINTED]
    (pattern, contrast), (detail, printed) = e.likeness(sums, e.LIGHTS), e.likeness(sums, e.DETAILS)
    colour = [
        1.0,
        np.sqrt(mean[e.HUE_ERROR] + 0.02),
        max(abs(mean[e.LIGHTS] - mean[e.LIGHTS + 1]) - 0.3, 0),
        max(pattern, 0),
        max(detail, 0) * np.sqrt(min(area, 0.01) / 0.005),
        (contrast + printed) / 2,
    ]
    return np.array(shape + colour)


def blend(roughness: float) -> Floats:
    """(2,) the share of each column of `WEIGHTS`, for a scan's roughness."""
    rough = min(max((roughness - 0.1) / 0.2, 0.0), 1.0)
    return np.array([1 - rough, rough])


def log_odds(inputs: Floats, roughness: float, seen: float) -> float:
    weighed = inputs @ _WEIGHTS - _SPILL * max(inputs[_LEAK] - _RAGGED, 0)
    return min(float(weighed @ blend(roughness)), _MOST, _GLIMPSE * seen)


def posterior(objects: Ints, odds: Floats, merits_m2: Floats, views: float) -> Floats:
    """Each rival fit's log-odds against "unknown", once they have competed for the same points.

    An object has the log-odds of its best fit, less what that fit leaves unexplained of the leader's merit. Its poses
    share that by merit.
    """
    if not len(objects):
        return np.zeros(0)
    scale_m2 = _MERIT_FLOOR_M2 + _MERIT_SHARE * max(merits_m2[0], 0)
    scores = np.empty(len(objects))
    for own in (objects == each for each in set(objects)):
        poses = 2.5 * np.sqrt(views) * (merits_m2[own] - merits_m2[own].max()) / scale_m2
        behind = max(merits_m2[0] - merits_m2[own].max(), 0) / scale_m2
        scores[own] = odds[own].max() - behind + poses - np.logaddexp.reduce(poses)
    return scores


def chance_of_a_miss(area_m2: float, views: float) -> float:
    """The chance that a thing which nothing fits is a taught object all the same, whose pose the search missed."""
    return float(np.clip(0.03 * 0.005 * views / max(area_m2, 1e-6), 0.008, 0.4) * 0.2 ** (views - 1))
