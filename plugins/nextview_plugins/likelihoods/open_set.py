"""What both default likelihoods share: a stranger, an empty scene, rivals for one place, and views that err alike.

Every likelihood here is a log ratio against a stranger, so the row of UNKNOWN always scores 0.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nextview import EMPTY, UNKNOWN, Bools, Floats, Hypotheses, Ints

EMPTY_SHARE = 0.03  # of runs that are expected to hold nothing
CLOSE_DEG = 26.0  # views this near share most of their mistakes; chosen on simulated episodes


def open_table(
    names: Sequence[str],
    objects: Ints,
    strangers: float,
    yaw_deg: Floats,
    entries: Ints,
    symmetry: Ints,
    poses: Floats | None = None,
) -> Hypotheses:
    """These rows, then EMPTY and UNKNOWN. All objects are equally likely, and so are each one's rows."""
    counts = np.bincount(objects)
    share = (1 - strangers) / np.count_nonzero(counts) / counts[objects]
    return Hypotheses(
        names=tuple(names),
        objects=np.append(objects, [EMPTY, UNKNOWN]),
        yaw_deg=np.append(yaw_deg, [np.nan, np.nan]),
        log_prior=np.log(np.append(share, [EMPTY_SHARE, strangers])),
        entries=np.append(entries, [EMPTY, UNKNOWN]),
        symmetry=np.append(symmetry, [0, 0]),
        poses=None if poses is None else np.concatenate([poses, np.full((2, 4, 4), np.nan)]),
    )


def novelty(apart_deg: ArrayLike) -> Floats:
    """How much a view adds to one that is so far from it: 1 - exp(-(apart / CLOSE_DEG)^2)."""
    return np.asarray(-np.expm1(-np.square(np.divide(apart_deg, CLOSE_DEG))))


def view_weights(apart_deg: Floats, told: Floats) -> Floats:
    """(V,) each view's novelty, given the views that told more. `apart_deg` is (V, V)."""
    rank = np.argsort(np.argsort(-told, kind="stable"))
    return novelty(np.where(rank < rank[:, None], apart_deg, np.inf).min(1, initial=np.inf))


def independent_views(count: ArrayLike, correlation: float) -> Floats:
    """What n views are worth if any two err with correlation rho: n / (1 + rho (n - 1))."""
    return np.asarray(np.divide(count, 1 + correlation * np.maximum(np.subtract(count, 1), 0)))


def against_stranger(fit: Floats, log_odds: Floats, same_place: Bools) -> Floats:
    """(C,) log ratios for candidates that compete for places.

    One thing stands in a place. Whether it is taught is asked of the candidate b that fits best there, which has
    `log_odds` against a stranger. Which taught thing it is, `fit` says:

        log P(views | c) / P(views | stranger) = log_odds[b] - (fit[b] - fit[c])

    `same_place` is (C, C), and true on its diagonal.
    """
    best = np.where(same_place, fit, -np.inf).argmax(1)
    return np.asarray(log_odds[best] - (fit[best] - fit))
