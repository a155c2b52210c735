"""Spreads each candidate's odds over a fine grid of yaws."""

import numpy as np

from nextview import Floats
from nextview_plugins.likelihoods.appearance.candidates import Candidates, Look
from nextview_plugins.likelihoods.appearance.evidence import Evidence, Weighed
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.similarity import RING_DEG, Similarity

STEP_DEG = 2.0
GRID_DEG = np.arange(0, 360, STEP_DEG)
_SHARED = 0.3  # of a look's variance
_FOLLOWED_DEG = 24.0  # the taught step up to which flow follows any object
_BEYOND_FLOW = 1.5  # the power of the step by which the shared error then grows
_TAIL = 5  # the degrees of freedom of a yaw's error, which is Student's t
_ASKEW_DEG = 20.0  # for each unit of u, since an object off the axis is seen askew
_UNTRIED = 18  # distinct yaws that an entry has
_WOULD_HAVE_SHOWN = 1.6  # had such a yaw been the true one, the search would most likely have proposed it
_OUT_OF_REACH = 14.0  # nats behind the leader


def yaw_of(weighed: Weighed, run: Candidates) -> tuple[float, float]:
    """A candidate's yaw and its standard deviation, from all the views that show it."""
    candidate, centre_deg = weighed.candidate, run.yaw_deg(weighed.candidate)
    looks = {view: candidate.looks[view] for view in weighed.shown or (candidate.best,)}
    yaws_deg = np.array([look.shows_deg - run.views[view].angle_deg for view, look in looks.items()])
    precisions = np.array([1 / (look.sd_deg**2 + (_ASKEW_DEG * look.fit[align.U]) ** 2) for look in looks.values()])
    offsets_deg = run.templates.apart_deg(candidate.entry, yaws_deg, centre_deg)
    offset_deg = float(np.average(offsets_deg, weights=precisions))
    # As for Student's t, looks that disagree widen the result.
    scatter = (_TAIL + precisions @ np.square(offsets_deg - offset_deg)) / (_TAIL + len(looks) - 1)
    least = least_sd_deg(candidate.entry, run, precisions.max() ** -0.5)
    return centre_deg + offset_deg, float(np.sqrt(max(scatter, 1) * ((1 - _SHARED) / precisions.sum() + least**2)))


def least_sd_deg(entry: int, run: Candidates, look_sd_deg: float) -> float:
    """The part of a look's error that more views do not average away. Between far-apart photos, all err alike."""
    return float(look_sd_deg * _SHARED**0.5 * max(run.templates.step_deg[entry] / _FOLLOWED_DEG, 1) ** _BEYOND_FLOW)


def yaw_table(evidence: Evidence, run: Candidates, similarity: Similarity) -> Floats:
    """(entries, yaws) odds against a stranger, such that each entry's are their mean over its yaws."""
    table = np.zeros((len(run.templates.parts), len(GRID_DEG)))
    followed = np.zeros(table.shape, bool)
    for each, log_odds in zip(evidence.weighed, evidence.log_odds, strict=True):
        if log_odds > evidence.log_odds[0] - _OUT_OF_REACH:
            entry, (yaw_deg, sd_deg) = each.candidate.entry, yaw_of(each, run)
            apart = run.templates.apart_deg(entry, GRID_DEG, yaw_deg) / max(sd_deg, STEP_DEG / 2)
            bump = (1 + np.square(apart) / _TAIL) ** (-(_TAIL + 1) / 2)
            table[entry] += np.exp(log_odds) * bump / bump.mean()
            followed[entry] |= run.templates.same_yaw(entry, GRID_DEG, yaw_deg)
    for leader in evidence.weighed[:1]:
        entry = leader.candidate.entry
        if (fold := run.templates.symmetry[entry]) and leader.shown:
            # Yaws that no look has tried stay open as far as the taught views say that they would look the same.
            total, nats = table[entry].mean(), _told_apart(leader, run, similarity)
            table[entry] += ~followed[entry] * total * _UNTRIED / fold * np.exp(-_WOULD_HAVE_SHOWN * nats)
            table[entry] *= total / table[entry].mean()
    return table


def _told_apart(weighed: Weighed, run: Candidates, similarity: Similarity) -> Floats:
    entry, nats = weighed.candidate.entry, np.zeros(len(GRID_DEG))
    for view in weighed.shown:
        look = weighed.look(view)

        def around(look: Look = look) -> Floats:
            visible = np.where(look.laid.inside > 0.5, look.laid.agrees, look.visible**2).astype(np.float32)
            return similarity.nats(
                (entry, np.array([look.shows_deg])), (entry, RING_DEG), mono=run.mono, visible=visible
            )

        ring = run.views[view].sighting.once(look, around)
        nats += np.interp(GRID_DEG + run.views[view].angle_deg, RING_DEG, ring, period=360)
    return nats
