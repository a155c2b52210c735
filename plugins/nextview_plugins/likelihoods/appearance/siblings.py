"""Taught objects that differ on one side only are a family, and a stranger may be one more of it.

Such a stranger fits as well as any of them, and by luck one better than the rest. So a name needs the telling part
itself to have been seen, and to agree. With s the greatest share of that part that has agreed in one view:

    log odds against an untaught sibling = EVEN + RISE max(s - LUCK, 0)

The constants were chosen on simulated labels, where s was at most 0.26 for siblings and at least 0.4 for the object.
"""

from collections.abc import Sequence

import numpy as np

from nextview_plugins.likelihoods.appearance.candidates import Look
from nextview_plugins.matchers.templates.similarity import RING_DEG, Similarity

EVEN, _RISE, _LUCK = 2.0, 20.0, 0.2
_ONE_SIDE = 0.3  # in a family, the median side differs by less than this share of the most telling one
_LEAST_PX = 15.0  # pixels' worth on that side, under which the share is mostly noise
_SIDES_DEG = RING_DEG[::4]


def log_odds(looks: Sequence[Look], rival: int, ahead_deg: float, similarity: Similarity, mono: bool) -> float:
    """For the leader's looks, and an entry that fits in its place when turned by `ahead_deg`; inf if that is no kin."""
    entry, shows_deg = looks[0].entry, np.array([look.shows_deg for look in looks])
    sides = similarity.pixels((entry, _SIDES_DEG), (rival, _SIDES_DEG + ahead_deg), mono=mono)
    if sides.max() < max(_LEAST_PX, np.median(sides) / _ONE_SIDE):
        return np.inf
    agrees = np.array([look.laid.agrees for look in looks])
    agreed = similarity.pixels((entry, shows_deg), (rival, shows_deg + ahead_deg), mono=mono, visible=agrees)
    return float(EVEN + _RISE * max(agreed.max() / sides.max() - _LUCK, 0))
