"""Spreads each candidate's likelihood over a fine grid of yaws."""

import numpy as np

from nextview import Floats
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import SAME_YAW_DEG, Candidates, Look
from nextview_plugins.appearance.evidence import Evidence
from nextview_plugins.appearance.likeness import RING_DEG, Likeness
from nextview_plugins.appearance.weighing import YAWS, Weighed

STEP_DEG = 3.0
GRID_DEG = np.arange(0, 360, STEP_DEG)
LOOK_SD_DEG = 2.5  # of one clear look at an object with plenty to go by
SHARED_SD_DEG = 1.2  # the part that more views do not average away
_WIDE_SHARE, _WIDE = 0.03, 3.0  # errors have a heavy tail
_WOULD_HAVE_SHOWN = 1.6  # had such a yaw been the true one, the search would most likely have proposed it
_OUT_OF_REACH = 14.0  # nats behind the leader


def yaw_of(weighed: Weighed, run: Candidates) -> tuple[float, float]:
    """A candidate's yaw and its standard deviation, from all the views that show it."""
    candidate, centre_deg = weighed.candidate, run.yaw_deg(weighed.candidate)
    looks = {view: candidate.looks[view] for view in weighed.shown or (candidate.best,)}
    yaws_deg = np.array([look.shows_deg - run.views[view].angle_deg for view, look in looks.items()])
    weights = np.array([_sd_deg(look, run) ** -2 for look in looks.values()])
    offset_deg = float(weights @ run.apart_deg(candidate.entry, yaws_deg, centre_deg) / weights.sum())
    return centre_deg + offset_deg, float(np.sqrt(1 / weights.sum() + SHARED_SD_DEG**2))


def _sd_deg(look: Look, run: Candidates) -> float:
    """Yaw is read from edges that move against the rest as the object turns; and an off-axis object is seen askew."""
    points = run.catalogue.fine[look.row]
    flow = points[:, 4:6] - points[:, 4:6].mean(0)
    normal = np.arctan2(points[:, 9], points[:, 8]) / 2
    across_px = (flow[:, 0] * np.cos(normal) + flow[:, 1] * np.sin(normal)) * run.catalogue.level[look.row]
    plain = 0.12 / max(float(np.sqrt(np.square(across_px).mean())), 0.02)
    own = LOOK_SD_DEG * max(plain, 0.7) / max(look.visible, 0.3)
    return float(np.hypot(own, 30 * look.fit[align.U]))


def yaw_table(evidence: Evidence, run: Candidates, likeness: Likeness) -> Floats:
    """(entries, yaws) log-likelihoods."""
    table = np.full((len(run.symmetry), len(GRID_DEG)), evidence.unseen)
    by_entry: dict[int, list[int]] = {}
    for index, each in enumerate(evidence.weighed):
        if evidence.candidates[index] > max(evidence.unseen, evidence.candidates[0] - _OUT_OF_REACH):
            by_entry.setdefault(each.candidate.entry, []).append(index)
    for rank, (entry, indices) in enumerate(by_entry.items()):
        best, density = evidence.candidates[indices[0]], np.zeros(len(GRID_DEG))
        followed = np.zeros(len(GRID_DEG), bool)
        for index in indices:
            yaw_deg, sd_deg = yaw_of(evidence.weighed[index], run)
            apart = run.apart_deg(entry, GRID_DEG, yaw_deg)
            bump = sum(
                share / width * np.exp(-0.5 * np.square(apart / (width * sd_deg)))
                for share, width in ((1 - _WIDE_SHARE, 1), (_WIDE_SHARE, _WIDE))
            )
            density += np.exp(evidence.candidates[index] - best) * bump / np.mean(bump)
            followed |= np.abs(apart) < SAME_YAW_DEG
        total = density.mean()
        if rank == 0 and best > 0 and run.symmetry[entry] and evidence.weighed[indices[0]].shown:
            # Yaws that no look has tried stay open as far as the taught views say that they would look the same.
            nats = _told_apart(evidence.weighed[indices[0]], run, likeness)
            density += ~followed * YAWS / run.symmetry[entry] * np.exp(-_WOULD_HAVE_SHOWN * nats)
        density *= total / density.mean() / YAWS
        table[entry] = np.logaddexp(table[entry], best + np.log(density + 1e-30))
    return table


def _told_apart(weighed: Weighed, run: Candidates, likeness: Likeness) -> Floats:
    entry, nats = weighed.candidate.entry, np.zeros(len(GRID_DEG))
    for view in weighed.shown:
        look = weighed.candidate.looks[view]
        if look not in run.told_apart:
            shown = entry, np.array([look.shows_deg])
            visible = np.where(look.inside > 0.5, look.agrees, look.visible**2).astype(np.float32)
            run.told_apart[look] = likeness.nats(shown, (entry, RING_DEG), mono=run.mono, visible=visible)
        nats += np.interp(GRID_DEG + run.views[view].angle_deg, RING_DEG, run.told_apart[look], period=360)
    return nats
