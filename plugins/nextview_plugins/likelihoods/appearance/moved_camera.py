"""From a camera that has moved far, a taught object looks like its own look-alike. So neither is ruled out.

What survives such a move is colour, and the extractor's distance. The constants were chosen on real photographs from a
camera that was raised by 24 degrees.
"""

import numpy as np

from nextview import Floats
from nextview_plugins.likelihoods.appearance.backdrop import NUDGED, Camera
from nextview_plugins.likelihoods.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.likelihoods.appearance.own_scale import cluttered
from nextview_plugins.matchers.templates import align

_COLOUR_WEIGHTS = {"hue shift": 3.0, "tint": 0.9, "green tint": 3.0}  # against the distance
# The misfit up to which the odds are even, and that costs a nat beyond it: if the backdrop shows a move, and if not.
_SHOWN, _SUSPECTED = (0.72, 0.02), (0.645, 0.012)
_NUDGED_FALL = 0.025  # the backdrop's likeness that costs a nat, beyond that of a mere nudge
_RIVALRY = 0.02  # the misfit that costs a nat against a better candidate
_UNLIKE = 2.0  # the misfit of a view that has no look
_ORBITING = 0.06  # the sd of a place, from which it is a bystander's: a moved camera shifts every view alike
_EXACT = 0.5  # the difference between its own photos' outlines, under which they agree to the pixel
_DISPLACED = 0.12  # a shift or a log zoom that shows a move, where the backdrop cannot


def log_odds(run: Candidates, camera: Camera, likeness: float) -> Floats:
    """For each candidate, against a stranger. They are at most even, so they never name anything."""

    def misfit(look: Look) -> float:
        of = look.measures
        # A blank backdrop cannot rule a move out. An outline that fits to the pixel, in its place, can.
        in_place = of["own small edge"] < _EXACT and max(of["shift"], of["zoom"]) < _DISPLACED
        if (
            not (camera == Camera.SHIFTED or (camera == Camera.BLANK and not in_place))
            or cluttered(of["scene clutter"]) > 0.5
        ):
            return _UNLIKE
        return of["pair distance"] + sum(weight * of[name] for name, weight in _COLOUR_WEIGHTS.items())

    def usual(candidate: Candidate) -> float:
        if np.std([look.fit[align.U] for look in candidate.looks.values()]) > _ORBITING:
            return _UNLIKE
        misfits = [*map(misfit, candidate.looks.values()), *[_UNLIKE] * (len(run.views) - len(candidate.looks))]
        return float(np.median(misfits))

    misfits = np.array(list(map(usual, run.all)))
    even, fall = _SHOWN if camera == Camera.SHIFTED else _SUSPECTED
    moved = min((even - misfits.min()) / fall, 0) + min((NUDGED - likeness) / _NUDGED_FALL, 0)
    return np.asarray(moved - (misfits - misfits.min()) / _RIVALRY)
