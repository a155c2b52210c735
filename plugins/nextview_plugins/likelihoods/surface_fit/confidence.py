"""The calibrated model: from the cues of all places to the odds of each name, of its pose, and of a missed object.

    scores(x)        = w . x - sum over k of softplus(d_k . x)      so that any one doubt outweighs all the rest

    score(fit)       = scores(its cues)
    preference(fit)  = v . (score, merit, ...)                      among the rivals for one place
    odds(name)       = scores(the preferred fit's score, the neighbours, ...) + kin - how far its preference is behind
    odds(pose)       = scores(score, lead over the object's other poses, ...)
    odds(missed)     = scores(the place's cues, the neighbours) + searched_again     a taught object that has no fit

Odds are logarithms; those of names and of a miss are against a stranger. `benchmarks/fit/depth_confidence.py` fits
the weights on simulated scenes.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np
from scipy.special import expit, logit, softmax

from nextview import Floats, Ints, PoseQuality
from nextview_plugins.likelihoods import open_set
from nextview_plugins.likelihoods.surface_fit.cues import FIT, PLACE, Cues

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_NEAR_M = 0.3  # places within about this distance are likely to come from the same stock
_PRIOR_PLACES = 2.0  # what the usual share of strangers counts for, beside the neighbours themselves
_SUREST = 9.0  # no odds are higher: the simulation does not hold every way of being wrong
_EVEN = -1.0  # a leading fit with this score is right about half of the time
_POOR = 3.0  # a fit that scores this far under 0 is right only by luck
_MOST_COMPANY, _MOST_SLOPE = 2.3, 1.4  # a fit must itself supply half of the odds that a name usually needs
_SURE, _MOST_KIN = 3.0, 1.0  # a fit with this score is nearly always right; and the most that its copies gain by it
_OTHER_PRINT = 25.0  # no shape, however exact, names a colourful object whose hues hardly correlate with its own
_MISSED_AGAIN = 0.3  # simulated searches miss 4% of clear objects in one view, and 0.4% in three
_LEADS = np.array([7.0, 25.0])  # a rival pose past the first is unlikely, and past the second as good as none
_AT = {name: index for index, name in enumerate(FIT)}
_VIEWS, _HUGGING = (list(PLACE).index(name) for name in ("views", "hugging"))
_PREFERRED_BY = (
    "pattern",
    "detail",
    "hue pattern",
    "hue error",
    "through",
    "frayed",
    "leaks",
    "residual",
    "outline edge",
)
_POSED_BY = (
    "pixels",
    "seen",
    "visible",
    "third face",
    "views",
    "pattern",
    "detail",
    "residual for size",
    "frayed",
    "leaks",
)
# For each of the inputs below, whether it can only speak for (1) or against (-1).
NAME_SIGNS = (1, 1, 0, 0, 1, -1, -1, 0, 0, 0, 0)
POSE_SIGNS = (1, 1, 1, -1, 1, *(FIT[name] for name in _POSED_BY))
MISSED_SIGNS = (1, 0, 1, -1, 1, *(sign for name, sign in PLACE.items() if name != "views"))


@attrs.frozen(eq=False)
class Weights:
    """All but `preference` are for `scores`, which is the mean of a few fits: (fits, 1 + inputs, 1 + doubts)."""

    score: Floats
    preference: Floats
    name: Floats
    pose: Floats  # two of them: up to the shape's symmetry, and up to the print's
    missed: Floats
    strangers: Floats  # () their share in the simulated scenes

    @classmethod
    def load(cls) -> "Weights":
        return cls(**{name: np.array(value) for name, value in json.loads(WEIGHTS_FILE.read_text()).items()})


@attrs.frozen(eq=False)
class Odds:
    """Of one place."""

    fits: Ints  # (K,) the preferred fit of each entry, the best first
    qualities: tuple[PoseQuality, ...]
    names: Floats  # (K,)
    poses: Floats  # (2, K) that its pose is right if its name is, as in `Weights.pose`
    missed: float


def scores(weights: Floats, cues: Floats) -> Floats:
    sums = weights[:, 0] + np.tensordot(cues, weights[:, 1:], (-1, 1))
    return np.asarray((sums[..., 0] - np.logaddexp(0, sums[..., 1:]).sum(-1)).mean(-1))


def preference_inputs(cues: Cues, score: Floats) -> Floats:
    """A gap in merit says more where the best fit leaves little unexplained, and over more views."""
    behind, best = np.log(cues.merits + 0.05), cues.fits[cues.merits.argmax()]
    misfit = np.square(best[[_AT["frayed"], _AT["residual"], _AT["leaks"]]]).sum() + 0.03
    own = cues.fits[:, [_AT[name] for name in _PREFERRED_BY]]
    return np.column_stack([score, behind, 0.1 * behind / misfit, behind * best[_AT["views"]], own])


def _near(places: Sequence[Cues]) -> Floats:
    """(P, P) how many neighbours each place has in each other."""
    centres = np.reshape([place.centre for place in places], (-1, 3))
    nearness = np.exp(-0.5 * np.square(centres[:, None] - centres).sum(-1) / _NEAR_M**2) - np.eye(len(places))
    return np.asarray(nearness * [place.objects for place in places])


def kin(places: Sequence[Cues], scored: Sequence[Floats]) -> list[Floats]:
    """For each place's fits, the logarithm of 1 + how many neighbours surely have the same name: goods come in
    batches. Doubtful neighbours count for next to nothing, so that equal strangers do not vouch for each other."""
    sure = np.zeros((len(places), max((cues.entries.max(initial=0) for cues in places), default=0) + 1))
    for own, cues, score in zip(sure, places, scored, strict=True):
        if len(score):
            np.add.at(own, cues.entries, softmax(score) * expit(score.max() - _SURE))
    counts = _near(places) @ sure
    return [np.log1p(row[cues.entries]) for row, cues in zip(counts, places, strict=True)]


def neighbours(places: Sequence[Cues], best: Floats, strangers: float) -> Floats:
    """For each place, the odds of a taught object there, from the usual share of strangers and the `best` score of
    each other place near it: the mean of a beta posterior."""
    counts = _near(places)
    return np.asarray(
        logit((counts @ expit(best - _EVEN) + _PRIOR_PLACES * (1 - strangers)) / (counts.sum(1) + _PRIOR_PLACES))
    )


def name_inputs(cues: Cues, fit: int, score: float, around: float, taught: int) -> Floats:
    """In a larger library each object is rarer, and a small fit beside a large leftover may be a part of it."""
    coloured, good = cues.fits[fit, _AT["coloured"]], max(score, 0)
    context = np.array([around, np.log(taught), cues.leftovers])
    # A poor fit's luck depends on its company in other ways than a good fit's chances do.
    return np.array(
        [min(score, 0), good, good * coloured, coloured, *context, *(np.clip(-score / _POOR, 0, 1) * np.r_[1, context])]
    )


def pose_inputs(cues: Cues, fit: int, score: float, preference: Floats, level: int, tolerance_deg: float) -> Floats:
    others = (cues.entries == cues.entries[fit]) & (cues.turns_deg[level, fit] > tolerance_deg)
    leads = np.minimum(preference[fit] - np.logaddexp.reduce(preference[others], initial=-np.inf), _LEADS)
    loose, own = np.log(cues.qualities[fit].rotation_sd_deg + 0.3), cues.fits[fit]
    return np.array(
        [np.clip(score, -5, _SUREST), *leads, loose, own[_AT["symmetries"]], *(own[_AT[name]] for name in _POSED_BY)]
    )


def missed_inputs(cues: Cues, best: float, around: float, surest: float) -> Floats:
    """A middling fit hints at a taught object. A good one that is wrong all the same is on a look-alike stranger.
    The `surest` score of the whole scene tells how well the search works under this camera."""
    touches = cues.place[_HUGGING] > 0
    return np.array(
        [
            np.clip(best, -8, 0),
            np.clip(best, 0, 4),
            around,
            np.clip(surest, 0, 10),
            touches,
            *np.delete(cues.place, _VIEWS),
        ]
    )


def searched_again(cues: Cues) -> float:
    """Each further view's worth is one more search that has failed."""
    return float(np.log(_MISSED_AGAIN) * (np.exp(cues.place[_VIEWS]) - 1))


def odds(weights: Weights, places: Sequence[Cues], taught: int, strangers: float, tolerance_deg: float) -> list[Odds]:
    """For each place, in a library of so many objects.

    The simulated scenes are rich in strangers, so as to learn from them. By Bayes' rule, the odds of a name then
    shift by the difference that the user's share of `strangers` makes to `neighbours`:
    wholly for a lone object, and little in a crowd.
    """
    scored = [scores(weights.score, cues.fits) for cues in places]
    best, found = np.array([score.max(initial=-np.inf) for score in scored]), []
    copies = kin(places, scored)
    for index, (around, expected) in enumerate(
        zip(*(neighbours(places, best, share) for share in (float(weights.strangers), strangers)), strict=True)
    ):
        cues, score, shift = places[index], scored[index], expected - around
        missed = float(scores(weights.missed, missed_inputs(cues, best[index], around, best.max()))) + searched_again(
            cues
        )
        # A miss is never given as likelier than a stranger, so that no name can rest on a leftover's company.
        given = min(missed, 0)
        shift += np.logaddexp(0, given)  # the name's weights set it against a stranger and a miss together
        if not len(score):
            found.append(Odds(np.zeros(0, int), (), np.zeros(0), np.zeros((2, 0)), given))
            continue
        preference = preference_inputs(cues, score) @ weights.preference
        order = np.argsort(-preference, kind="stable")
        fits = order[np.sort(np.unique(cues.entries[order], return_index=True)[1])]
        alone = scores(weights.name, np.array([name_inputs(cues, fit, score[fit], around, taught) for fit in fits]))
        rivals = np.ones((len(fits), len(fits)), bool)
        gain = np.minimum(copies[index][fits], _MOST_KIN) * (score[fits] > 0)
        most = np.minimum(_MOST_COMPANY + _MOST_SLOPE * np.maximum(score[fits], 0) + gain, _SUREST)
        most = np.minimum(most, _OTHER_PRINT * (0.95 - cues.fits[fits, _AT["other hues"]]))
        names = open_set.against_stranger(preference[fits], np.minimum(alone + shift + gain, most), rivals)
        poses = [
            [scores(own, pose_inputs(cues, fit, score[fit], preference, level, tolerance_deg)) for fit in fits]
            for level, own in enumerate(weights.pose)
        ]
        found.append(Odds(fits, tuple(cues.qualities[fit] for fit in fits), names, np.minimum(poses, _SUREST), given))
    return found
