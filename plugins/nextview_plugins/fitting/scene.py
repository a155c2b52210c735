"""One run's reading of the table: the views so far, and the things that account for their points."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from nextview import Bools, Floats, Ints, geometry
from nextview_plugins.fitting import evidence
from nextview_plugins.fitting.fitter import Fit, Fitter

MAX_VIEWS = 6  # that are fitted together; older ones are dropped
_LEAST_AREA_M2 = 4e-4  # of a thing that nothing fits; less is noise, or a sliver at an edge
_LEAST_SEED = 20  # points
_PLAUSIBLE = -2.0  # the log-odds at which a fit claims its points
# For each round of the search: the share of the shortlist, the reference points, and the log-odds of a fit that spares
# its surface the round. What a first view leaves unexplained gets a longer list, and a last view one more round.
_ROUNDS = ((0.15, 12, 5.0), (0.5, 20, 4.0))
_LATER_ROUNDS = (_ROUNDS[0], (1.0, 20, 4.0))
_LAST_ROUNDS = (*_LATER_ROUNDS, (0.2, 60, 1.0))
_HOPELESS = -7.0  # a fit with lower log-odds, or this far behind its leader, is not tried against the next view
_RIVALS = 8


@attrs.frozen
class Effort:
    """How hard the search tries."""

    shapes: int = 28  # the longest shortlist
    seeds: int = 40  # the most searches in one view


@attrs.frozen(eq=False)
class Thing:
    """Something on the table."""

    members: Bools  # which points of all the views, end to end
    fits: list[Fit]  # what it may be, best first


class Scene:
    def __init__(self, fitter: Fitter, effort: Effort) -> None:
        self._fitter, self._effort = fitter, effort
        self._rng = np.random.default_rng(0)
        self.scans: list[geometry.Scan] = []
        self.views: list[evidence.View] = []
        self.things: dict[int, Thing] = {}
        self._next_id = 0

    def add(self, scan: geometry.Scan, *, alone: bool = False, last: bool = False) -> None:
        """Read the table again with one more view, or `alone` with only that."""
        drop = len(self.views) if alone else max(len(self.views) + 1 - MAX_VIEWS, 0)
        dropped = sum(len(view.points) for view in self.views[:drop])
        self.scans, self.views = [*self.scans[drop:], scan], [*self.views[drop:], evidence.view_of(scan)]
        free = self.everything()
        fits = [
            refined
            for thing in self.things.values()
            for fit in thing.fits * (not alone)
            if fit.log_odds > max(_HOPELESS, thing.fits[0].log_odds + _HOPELESS)
            for refined in self._fitter.refined(fit.index, [fit.pose], fit.shifts[drop:], self.views, free)
        ]
        leaders = self._leaders(fits)
        fits += [twin for fit in leaders for twin in self._fitter.twins(fit, self.views, free)]
        fits = self._searched(fits, _LAST_ROUNDS if last else _LATER_ROUNDS if len(self.views) > 1 else _ROUNDS)
        before = {key: np.pad(thing.members[dropped:], (0, len(scan.points))) for key, thing in self.things.items()}
        self.things = {}
        for thing in self._things(fits):
            shared = {key: np.count_nonzero(members & thing.members) for key, members in before.items()}
            key = max(shared, key=lambda key: shared[key], default=None)
            if key is None or not shared[key]:
                key, self._next_id = self._next_id, self._next_id + 1
            before.pop(key, None)
            self.things[key] = thing

    @property
    def roughness(self) -> float:
        return max(view.roughness for view in self.views)

    def rows(self, thing: Thing, view: int = -1) -> Ints:
        """A thing's points in one view."""
        return np.flatnonzero(self._split(thing.members)[view])

    def areas_m2(self, thing: Thing) -> Floats:
        """(views,) how much of a thing each view shows."""
        return np.array(
            [view.areas_m2[own].sum() for view, own in zip(self.views, self._split(thing.members), strict=True)]
        )

    def unexplained_beside_m2(self, fit: Fit, thing: Thing) -> float:
        """The area of the other things that touch a fit, and that nothing fits plausibly."""
        near = np.concatenate(fit.lies) > 0
        strange = [each for each in self.things.values() if not each.fits or each.fits[0].log_odds <= _PLAUSIBLE]
        return sum(self.areas_m2(each).sum() for each in strange if each is not thing and near[each.members].any())

    def everything(self) -> list[Bools]:
        """For each view, all of its points."""
        return self._split(self._everything())

    def _everything(self) -> Bools:
        return np.ones(sum(len(view.points) for view in self.views), bool)

    def _split(self, flags: Bools) -> list[Bools]:
        return np.split(flags, np.cumsum([len(view.points) for view in self.views[:-1]], dtype=int))

    def _free_of(self, fits: Iterable[Fit]) -> Bools:
        free = self._everything()
        for fit in fits:
            free &= ~fit.on
        return free

    def _again(self, fit: Fit, free: Bools) -> Fit:
        """A fit, without the points that others explain."""
        if free[np.concatenate(fit.lies) > 0].all():
            return fit
        return self._fitter.judged(fit.index, fit.pose, fit.shifts, self.views, self._split(free))

    def _searched(self, fits: list[Fit], rounds: Iterable[tuple[float, int, float]]) -> list[Fit]:
        """Add fits for each surface of the newest view that no convincing fit explains, the largest first."""
        view, scan, fitter, budget = self.views[-1], self.scans[-1], self._fitter, self._effort.seeds
        sizes = np.bincount(view.segments)
        for share, references, convincing in rounds:
            leaders = self._leaders(fits)
            for segment in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _LEAST_SEED)]:
                settled = [fit for fit in leaders if fit.log_odds > convincing]
                unclaimed = np.all(
                    [fit.lies[-1] < evidence.CLOSE for fit in settled] or [np.ones(len(view.points), bool)], 0
                )
                seed = np.flatnonzero((view.segments == segment) & unclaimed)
                if len(seed) < max(_LEAST_SEED, 0.2 * sizes[segment]) or not budget:
                    continue
                budget -= 1
                distances = np.linalg.norm(view.points - view.points[seed].mean(0), axis=1)
                near = (scan.clusters == scan.clusters[seed[0]]) | (distances < 0.08)
                around = np.flatnonzero(
                    near & (distances < 0.6 * fitter.largest_m) & unclaimed & (view.segments != segment)
                )
                free = self._split(self._free_of(settled))
                order = fitter.shortlist(scan, seed, self._rng)[: int(np.ceil(share * self._effort.shapes))]
                rough = fitter.search(view, seed, around, free[-1], order, references, self._rng)
                found = self._polished(rough, free)
                fits = fits + found
                leaders = self._leaders(leaders + found)
        return fits

    def _polished(self, rough: Sequence[tuple[float, int, Floats]], free: list[Bools]) -> list[Fit]:
        fitter, shifts = self._fitter, np.zeros((0, 3))
        rough = [each for each in rough[:_RIVALS] if each[0] > 0.3 * rough[0][0]]
        fits = [fit for _, index, pose in rough for fit in fitter.refined(index, [pose], shifts, self.views, free)]
        fits.sort(key=lambda fit: -fit.merit)
        best = {fit.index: fit for fit in reversed(fits[:3]) if fit.merit > 0}
        return fits + [twin for fit in best.values() for twin in fitter.twins(fit, self.views, free)]

    def _leaders(self, fits: Iterable[Fit]) -> list[Fit]:
        """Plausible fits that can all be right together, chosen greedily."""
        leaders: list[Fit] = []
        claimed = ~self._everything()
        for fit in sorted((fit for fit in fits if fit.log_odds > _PLAUSIBLE), key=_rank):
            if _fits_among(fit, leaders, claimed):
                leaders.append(fit)
                claimed |= fit.on
        return leaders

    def _things(self, fits: list[Fit]) -> list[Thing]:
        """The leaders, and the clusters of what they leave; each with the fits that compete for it."""
        leaders = self._leaders(fits)
        owners = np.full(len(self._everything()), -1)
        for level in (evidence.CLOSE, evidence.ON):
            for index, fit in reversed(list(enumerate(leaders))):
                owners[np.concatenate(fit.lies) == level] = index
        points, areas = (
            np.concatenate([getattr(view, name) for view in self.views]) for name in ("points", "areas_m2")
        )
        which = np.repeat(np.arange(len(self.views)), [len(view.points) for view in self.views])
        groups = [owners == index for index in range(len(leaders))]
        rest = np.flatnonzero(owners < 0)
        labels = geometry.clusters(points[rest], 1.3 * geometry.GAP_M)
        for label in np.flatnonzero(np.bincount(labels, areas[rest]) >= _LEAST_AREA_M2):
            members = np.zeros(len(owners), bool)
            members[rest[labels == label]] = True
            # What mostly hugs a fitted object is that object's ragged edge.
            fringe = any(
                np.concatenate(fit.lies)[members].astype(bool).mean() > 0.7
                and areas[members].sum() < 0.25 * fit.sums[evidence.EXPLAINED]
                for fit in leaders
            )
            if not fringe and np.bincount(which[members], areas[members]).max() >= _LEAST_AREA_M2:
                groups.append(members)
        things = []
        for index, members in enumerate(groups):
            others = leaders[:index] + leaders[index + 1 :]
            free = self._free_of(others)
            rivals = [
                fit for fit in fits if 2 * np.count_nonzero(fit.on & members) > np.count_nonzero(fit.on & free) > 0
            ]
            kept: list[Fit] = []
            for fit in sorted(rivals, key=_rank):
                if (
                    len(kept) < _RIVALS
                    and (fit in leaders or _fits_among(fit, others, ~free))
                    and sum(fit.index == other.index for other in kept) < 5
                    and not any(fit.matches(other) for other in kept)
                ):
                    kept.append(fit)
            things.append(Thing(members, sorted((self._again(fit, free) for fit in kept), key=_rank)))
        return things


def _fits_among(fit: Fit, others: Iterable[Fit], claimed: Bools) -> bool:
    """Whether a fit explains other points than some fits that have `claimed` theirs, and fills other space."""
    new = np.count_nonzero(fit.on & claimed) < 0.3 * np.count_nonzero(fit.on)
    return bool(new) and not any(fit.collides(other) or other.collides(fit) for other in others)


def _rank(fit: Fit) -> float:
    """Best first: by merit, discounted where the fit is probably something else."""
    return float(-max(fit.merit, 1e-6) / (1 + np.exp(-fit.log_odds / 2)))
