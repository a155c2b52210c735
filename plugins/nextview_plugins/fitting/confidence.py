"""The odds that a fit is the object itself, and not something else that is partly like it."""

import numpy as np

from nextview import Floats, Ints
from nextview_plugins.fitting import evidence as e

# A logistic regression, fitted by benchmarks/fit/depth_confidence.py on simulated tables. Each cue has one weight for
# a camera whose only fault is noise, and one for a camera as rough as a real Kinect.
WEIGHTS = {
    "bias": (1.19, 1.77),
    "log area": (0.00, 0.40),
    "log seen": (1.06, 1.87),
    "through": (-18.53, -8.98),
    "denied": (-25.00, -25.00),
    "missing": (-2.41, 0.00),
    "sunk": (-2.41, -1.90),
    "leak": (-4.15, -4.39),
    "spill": (-45.00, -30.00),
    "partial": (-5.82, -6.28),
    "residual": (-3.13, -1.28),
    "curved": (0.55, 1.34),
    "stands": (0.55, 1.29),
    "coloured": (3.60, 4.44),
    "hue error": (-13.45, -7.09),
    "hue clash": (-4.64, -5.01),
    "hue pattern": (4.72, 3.01),
    "hue contrast": (-2.57, -0.74),
    "other print": (-11.84, -12.26),
    "lightness": (-3.93, -3.00),
    "pattern": (0.87, 0.00),
    "detail": (5.68, 6.35),
    "contrast": (0.00, -0.44),
}
_WEIGHTS = np.array(list(WEIGHTS.values()))
FITTED_STRANGERS = 0.37  # the share of strangers on those tables
_MERIT_FLOOR_M2, _MERIT_SHARE = 1e-4, 0.03  # the difference in merit that is worth one nat between rivals
# What merit and score count for between one object's poses, for the two kinds of camera; set on simulated tables.
_POSE_WEIGHTS = np.array([[1.0, 2.5], [2.0, 0.5]])
_GLIMPSE = 22.0  # times the share that is seen, it bounds the log-odds: a tenth of an object never names it
# A rough camera keeps a right fit's "through", "leak" and "hue error" under these, nine times in ten or more.
_FRAYED, _RAGGED, _CAST = 0.25, 0.2, 0.45
_USUAL_RIM = 0.2  # the share of a compact object's points that are at an edge; a thin one has more that can be ragged
_SAME_PRINT = 0.6  # the hue pattern that a colourful print nearly always reaches
# One view misses an object with a chance that falls with its area, down to a floor; and so does each further view.
_MISSED_M2, _LEAST_MISSED, _MISSED_AGAIN = 1.5e-4, np.array([0.008, 0.03]), np.array([0.2, 0.4])
_MOST = 9.0  # no fit is surer than this: the simulation does not hold every way of being wrong


def cues(sums: Floats, seen: float, stands: bool) -> Floats:
    """The regression's inputs, in the order of `WEIGHTS`, from the tallies of all views.

    `seen` is the share of the shape's surface that any view confirms.
    """
    area = max(sums[e.EXPLAINED], 1e-6)
    facing = max(sums[e.AGREED] + sums[e.THROUGH] + sums[e.MISSING] + sums[e.HIDDEN], 1e-6)
    through, sunk, leak = np.sqrt(sums[[e.THROUGH, e.SUNK, e.LEAK]] / area + 0.002)
    thin = max(np.sqrt(sums[e.RIM] / area / _USUAL_RIM), 1)
    shape = [
        1.0,
        np.log(min(area, 0.02) / 0.005),
        np.log(max(seen, 0.01) / 0.35),
        through,
        max(through - _FRAYED, 0),
        np.sqrt(sums[e.MISSING] / facing + 0.01),
        sunk,
        leak,
        max(leak - _RAGGED * thin, 0),
        sums[e.PARTIAL] / area,
        np.log(sums[e.RESIDUAL] / area / 0.07 + 0.1),
        min(1 - np.linalg.norm(sums[e.FACING : e.HUES]) / area, 0.25) * 4,
        stands,
    ]
    if sums[e.PAINTED] < area / 2:
        return np.array(shape + [0.0] * (len(WEIGHTS) - len(shape)))
    mean = sums / sums[e.PAINTED]
    (pattern, contrast), (detail, printed) = e.likeness(sums, e.LIGHTS), e.likeness(sums, e.DETAILS)
    hue_pattern, hue_contrast = _hue_likeness(mean[e.HUES :])
    hue_error = np.sqrt(mean[e.HUE_ERROR] + 0.02)
    colour = [
        1.0,
        hue_error,
        max(hue_error - _CAST, 0),
        hue_pattern,
        hue_contrast,
        hue_contrast * max(_SAME_PRINT - hue_pattern, 0),
        max(abs(mean[e.LIGHTS] - mean[e.LIGHTS + 1]) - 0.3, 0),
        max(pattern, 0),
        max(detail, 0) * np.sqrt(min(area, 0.01) / 0.005),
        (contrast + printed) / 2,
    ]
    return np.array(shape + colour)


def _hue_likeness(mean: Floats) -> tuple[float, float]:
    """As `evidence.likeness`, for hues. A colour cast moves them all alike, so it changes neither number."""
    seen, taught, (seen_square, taught_square, product) = mean.reshape(3, 3)
    seen_variance, taught_variance = seen_square - seen @ seen, taught_square - taught @ taught
    correlation = (product - seen @ taught) / np.sqrt((seen_variance + 0.01) * (taught_variance + 0.01))
    return correlation, taught_variance / (taught_variance + 0.03)


def blend(roughness: float) -> Floats:
    """(2,) the share of each column of `WEIGHTS`, for a scan's roughness."""
    rough = min(max((roughness - 0.1) / 0.2, 0.0), 1.0)
    return np.array([1 - rough, rough])


def score(inputs: Floats, roughness: float) -> float:
    """The regression's output."""
    return float(inputs @ _WEIGHTS @ blend(roughness))


def log_odds(score: float, seen: float) -> float:
    return min(score, _MOST, _GLIMPSE * seen)


def as_a_part(area_m2: float, unexplained_m2: float) -> float:
    """The log-odds that a fit loses for touching something much larger that nothing fits. A stranger has many small
    parts, and a handle or a rim easily passes for a pen."""
    return 1.5 * float(np.log(max(unexplained_m2 / (2 * area_m2), 1)))


def posterior(objects: Ints, odds: Floats, scores: Floats, merits_m2: Floats, views: float, roughness: float) -> Floats:
    """Each rival fit's log-odds against "unknown", once they have competed for the same points.

    An object has the log-odds of its best fit, less what that fit leaves unexplained of the leader's merit. Its poses
    share that by their merits and their scores.
    """
    if not len(objects):
        return np.zeros(0)
    scale_m2 = _MERIT_FLOOR_M2 + _MERIT_SHARE * max(merits_m2[0], 0)
    rivals, (by_merit, by_score) = np.empty(len(objects)), _POSE_WEIGHTS @ blend(roughness)
    for own in (objects == each for each in set(objects)):
        poses = by_merit * np.sqrt(views) * merits_m2[own] / scale_m2 + by_score * scores[own]
        behind = max(merits_m2[0] - merits_m2[own].max(), 0) / scale_m2
        rivals[own] = odds[own].max() - behind + poses - np.logaddexp.reduce(poses)
    return rivals


def chance_of_a_miss(area_m2: float, views: float, roughness: float) -> float:
    """The chance that a thing which nothing fits is a taught object all the same, whose pose the search missed."""
    first = np.clip(_MISSED_M2 * views / max(area_m2, 1e-6), _LEAST_MISSED @ blend(roughness), 0.4)
    return float(first * (_MISSED_AGAIN @ blend(roughness)) ** (views - 1))
