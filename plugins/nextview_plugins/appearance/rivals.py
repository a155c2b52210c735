"""Compares look-alikes with the leader, view by view.

One of them may have been aligned badly, or found on a twin beside the centre. Neither must separate two objects further
than their taught views differ in the part that can be seen.
"""

import numpy as np

from nextview import Floats
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import Candidates, Look
from nextview_plugins.appearance.likeness import Likeness
from nextview_plugins.appearance.placement import CENTRAL
from nextview_plugins.appearance.verifier import MISS
from nextview_plugins.appearance.weighing import Weighed, novelty

_PLAIN = 6.0  # the log ratio from which a look may be a look-alike's
_SAME_SIZE = 0.06  # log scale
_LUCK = 0.15  # nats in each view


def beside_leader(weighed: list[Weighed], scores: Floats, run: Candidates, likeness: Likeness) -> Floats:
    """The candidates' log-likelihoods, with those of the leader's look-alikes taken from the leader's."""
    leader, scores, best = weighed[scores.argmax()], scores.copy(), scores.max()
    for index, rival in enumerate(weighed):
        ours, theirs = leader.candidate.looks, rival.candidate.looks
        met = [view for view in leader.shown if view in theirs and theirs[view].overlaps(ours[view])]
        view = max(met, key=lambda view: theirs[view].same, default=None)
        if view is None or rival.candidate.entry == leader.candidate.entry or not _akin(ours[view], theirs[view]):
            continue
        # A rival that was also seen elsewhere keeps what it earned there.
        together = rival.shares[CENTRAL] > -1 and set(met) >= set(leader.shown) & set(rival.shown)
        views = sorted({*leader.shown, *rival.shown}) if together else list(leader.shown)
        score = best - _lead(leader, rival, views, theirs[view].shows_deg - ours[view].shows_deg, run, likeness)
        scores[index] = score if together else max(scores[index], score)
    return scores


def _akin(ours: Look, theirs: Look) -> bool:
    return bool(theirs.same > _PLAIN and abs(theirs.fit[align.SCALE] - ours.fit[align.SCALE]) < _SAME_SIZE)


def _lead(
    leader: Weighed, rival: Weighed, views: list[int], turned_deg: float, run: Candidates, likeness: Likeness
) -> float:
    """In nats, over some views that show one or both. The rival looks like the leader when `turned_deg` from it."""
    leads, visible, shows_deg = [], [], []
    for view in views:
        pair = leader.candidate.looks.get(view), rival.candidate.looks.get(view)
        seen = (leader if view in leader.shown else rival).candidate.looks[view]
        ours, theirs = (look if look and look.overlaps(seen) else None for look in pair)
        leads.append((ours.same if ours else MISS) - (theirs.same if theirs else MISS))
        visible.append(np.maximum((ours or seen).agrees, (theirs or seen).agrees))
        shows_deg.append(seen.shows_deg - turned_deg * (view not in leader.shown))
    one, other = (leader.candidate.entry, np.array(shows_deg)), (rival.candidate.entry, np.add(shows_deg, turned_deg))
    most = _LUCK + 2 * likeness.nats(one, other, mono=run.mono, visible=np.array(visible))
    # Of two close views, the one that tells more counts in full.
    told = sorted(zip(np.clip(leads, -most, most), views, strict=True), key=lambda each: -abs(each[0]))
    angles_deg = [run.views[view].angle_deg for _, view in told]
    return float(sum(lead * novelty(angles_deg[k], angles_deg[:k]) for k, (lead, _) in enumerate(told)))
