"""The few (entry, yaw) pairs that a run follows, and what each view showed of each."""

import statistics
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from nextview import Floats, Floats32, Ints
from nextview_plugins.likelihoods.appearance import network, own_scale, verifier
from nextview_plugins.likelihoods.appearance.comparison import CROWDED, Comparer, Comparison, View
from nextview_plugins.matchers.templates.template_set import TemplateSet

_PROMISING, _PLAIN = 3.0, 8.0  # log ratios: worth seeking in other views, and never to be dropped
_FOLLOWED, _KEPT = 4, 10  # how many candidates are sought in every view, and how many are remembered
_NAMELESS = -2.0  # a `start` that leaves the odds about even
_CONTENDS = 0.3  # of the leader's promise


@attrs.frozen(eq=False)
class Look(Comparison):
    """A comparison, verified."""

    present: float  # log ratio, against nothing like the object
    same: float  # log ratio, against a look-alike
    start: float  # see `verifier.fused`
    sd_deg: float  # of `shows_deg`

    @classmethod
    def of(cls, comparison: Comparison, view: View) -> "Look":
        weights, measures = verifier.fitted(), comparison.measures
        z, given = own_scale.standardised(weights, *own_scale.inputs(measures))
        judges = (
            own_scale.ratios(weights, z, given),
            network.ratios(weights, comparison.maps[None], z[None], given[None])[0],
        )
        present, same, start = map(float, verifier.verify(verifier.joined(*judges), view.clutter))
        if measures["blind"]:  # a name must rest on the extractor
            same, start = min(same, 0), _NAMELESS
        turns = measures["flow turn"], measures["descriptor turn"]
        turn_deg, sd_deg = map(float, verifier.turn(weights, verifier.turn_inputs(measures), *turns))
        fields: dict[str, Any] = attrs.asdict(comparison, recurse=False) | {
            "shows_deg": comparison.shows_deg + turn_deg
        }
        return cls(**fields, present=present, same=same, start=start, sd_deg=sd_deg)

    @property
    def visible(self) -> float:
        return 1 - self.measures["unlike"]


@attrs.define(eq=False)
class Candidate:
    entry: int
    looks: dict[int, Look]  # by the view's number in the run
    tried: set[int]  # the views in which it was found or sought

    @property
    def best(self) -> int:
        """The view that shows it most plainly."""
        return self.plainest_first[0]

    @property
    def plainest_first(self) -> list[int]:
        return sorted(self.looks, key=lambda view: -self.looks[view].present)


@attrs.define(eq=False)
class Candidates:
    comparer: Comparer
    views: list[View] = attrs.Factory(list)
    all: list[Candidate] = attrs.Factory(list)

    @property
    def templates(self) -> TemplateSet:
        return self.comparer.cache.templates

    @property
    def mono(self) -> bool:
        """Whether the camera, or the whole library, has no colour."""
        return all(view.search.pyramid.mono for view in self.views) or bool(self.templates.mono.all())

    @property
    def clutter(self) -> Floats:
        return np.array([view.clutter for view in self.views])

    @property
    def misses(self) -> Floats:
        """(V,) the log chance that each view fails to show a taught object."""
        return np.asarray(verifier.miss(self.clutter))

    @property
    def _looks(self) -> list[Look]:
        return [look for candidate in self.all for look in candidate.looks.values()]

    @property
    def flaw(self) -> str | None:
        """What is amiss with at least half of the frames."""
        flaws = [view.flaw for view in self.views if view.flaw]
        return statistics.mode(flaws) if flaws and 2 * len(flaws) >= len(self.views) else None

    def best_look(self, view: int) -> Look | None:
        looks = (each.looks[view] for each in self.all if view in each.looks)
        return max(looks, key=lambda look: look.present, default=None)

    def yaw_deg(self, candidate: Candidate) -> float:
        return candidate.looks[candidate.best].shows_deg - self.views[candidate.best].angle_deg

    def add(self, view: View, rows: Ints, fits: Floats32) -> None:
        """Take in a view, with its matches. Each joins a candidate, or becomes one."""
        number = len(self.views)
        self.views.append(view)
        looks = [Look.of(comparison, view) for comparison in self.comparer.first(view, rows, fits)]
        if view.clutter >= CROWDED and number and not any(look.present > _PLAIN for look in (*looks, *self._looks)):
            looks += [Look.of(each, view) for each in self.comparer.elsewhere(view, number - 1, list(looks))]
        # A taught look-alike that the matcher left out would otherwise lose to its twin unheard.
        for look in tuple(looks):
            if look.present > _PROMISING and not any(o.present > look.present and o.overlaps(look) for o in looks):
                looks += [Look.of(comparison, view) for comparison in self.comparer.twins(view, look, looks)]
        self.all += [Candidate(look.entry, {number: look}, {number}) for look in looks]
        self._merge()
        self._complete()
        self._merge()

    def _promise(self, candidate: Candidate, misses: Floats) -> float:
        return sum(look.present - misses[view] for view, look in candidate.looks.items())

    def _merge(self) -> None:
        """Candidates that have come to the same yaw are one, with the better look from each view."""
        kept, misses = list[Candidate](), self.misses
        for candidate in sorted(self.all, key=lambda each: -each.looks[each.best].present):
            if not (same := next(iter(self._at_yaw_of(candidate, kept)), None)):
                kept.append(candidate)
                continue
            same.tried |= candidate.tried
            for view, look in candidate.looks.items():
                if view not in same.looks or look.present > same.looks[view].present:
                    same.looks[view] = look
        kept.sort(key=lambda each: -self._promise(each, misses))
        self.all = [each for rank, each in enumerate(kept) if rank < _KEPT or each.looks[each.best].present > _PLAIN]

    def _at_yaw_of(self, candidate: Candidate, others: Iterable[Candidate]) -> Iterable[Candidate]:
        entry, yaw_deg = candidate.entry, self.yaw_deg(candidate)
        return (
            each
            for each in others
            if each.entry == entry and self.templates.same_yaw(entry, self.yaw_deg(each), yaw_deg)
        )

    def _complete(self) -> None:
        """Look for the leading candidates in the views that did not show them of themselves."""
        promises = [self._promise(each, self.misses) for each in self.all]
        least = max(_PROMISING, _CONTENDS * max(promises, default=0))
        followed = [
            each
            for rank, (each, promise) in enumerate(zip(self.all, promises, strict=True))
            if (rank < _FOLLOWED and promise > least) or each.looks[each.best].present > _PLAIN
        ]
        for number, view in enumerate(self.views):
            wanted = [candidate for candidate in followed if number not in candidate.tried]
            entries = np.array([candidate.entry for candidate in wanted])
            angles_deg = np.array([self.yaw_deg(candidate) for candidate in wanted]) + view.angle_deg
            hints = np.array([candidate.looks[candidate.best].fit[:3] for candidate in wanted])
            for candidate, found in zip(wanted, self.comparer.sought(view, entries, angles_deg, hints), strict=True):
                candidate.tried.add(number)
                if found:
                    candidate.looks[number] = Look.of(found, view)
