"""The odds that a fit is the object itself, and not something else that is partly like it."""

import numpy as np

from nextview import Floats, Ints
from nextview_plugins.fitting import evidence as e

# A logistic regression, fitted by benchmarks/fit/depth_confidence.py on simulated tables. Each cue has one weight for
# a camera whose only fault is noise, and one for a camera as rough as a real Kinect.
WEIGHTS = {
    "bias": (0.75, 3.12),
    "log area": (1.04, 0.42),
    "log seen": (0.00, 0.05),
    "hidden": (0.00, -2.79),
    "through": (-17.74, -15.88),
    "missing": (-4.58, 0.00),
    "sunk": (-7.49, -7.82),
    "leak": (-4.16, -4.94),
    "partial": (-6.41, -8.93),
    "residual": (-3.57, -1.60),
    "curved": (0.82, 2.86),
    "stands": (1.09, 1.56),
    "coloured": (5.78, 4.57),
    "hue error": (-14.91, -11.33),
    "lightness": (-3.21, -4.77),
    "pattern": (6.97, 5.66),
    "detail": (5.27, 2.96),
    "contrast": (-7.44, -2.72),
}
_WEIGHTS = np.array(list(WEIGHTS.values()))
FITTED_STRANGERS = 0.37  # the share of strangers on those tables
_MERIT_FLOOR_M2, _MERIT_SHARE = 1e-4, 0.03  # the difference in merit that is worth one nat between rivals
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


def log_odds(inputs: Floats, roughness: float) -> float:
    return min(float(inputs @ _WEIGHTS @ blend(roughness)), _MOST)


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
    return float(np.clip(0.02 * 0.005 * views / max(area_m2, 1e-6), 0.008, 0.4) * 0.2 ** (views - 1))
