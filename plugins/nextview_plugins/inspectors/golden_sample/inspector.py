"""The plugin."""

import functools
import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from nextview import (
    Cells,
    Context,
    Doubt,
    Entry,
    Examination,
    Features,
    Finding,
    Part,
    Sighting,
    State,
    setting,
    wrap_deg,
)
from nextview_plugins.inspectors.golden_sample import faults, whole
from nextview_plugins.inspectors.golden_sample.reference import LIMIT, Reference
from nextview_plugins.inspectors.golden_sample.spots import Spot
from nextview_plugins.inspectors.golden_sample.views import View
from nextview_plugins.inspectors.golden_sample.warping import flow_picture
from nextview_plugins.likelihoods.appearance.likelihood import cell_features
from nextview_plugins.matchers.templates.template_cache import TemplateCache

_KEPT = 8  # references in memory
_SAME_YAW_DEG = 12.0
_BETTER = 0.97  # of the misfit, for another yaw to be taken
_SEARCHES, _RIVALS = 2, 2  # in a run, for another yaw among all the taught photos; and how many each one offers
_HIDDEN = 0.04  # of the part: a view in which more is behind something does not count
_WIDE_DEG = 150  # views this far apart would have shown a bystander apart from the part
_BLIND = 0.35  # of the object's size: if no smaller mark would show, a pass would mean nothing


@attrs.frozen
class GoldenSampleSettings:
    size_tolerance: float = setting(0.03, doc="The share by which a good part's size may differ.", low=0.01, high=0.3)
    most_px: int = setting(
        600,
        doc="An object that fills more than this many pixels, squared, is compared at that size.",
        low=64,
        high=4096,
    )
    extractor: str | None = setting(
        None,
        doc="Of `Cells`, for samples that are single photos. Left out, `dinov2`, or else `colour-edges`.",
    )
    cells: int = setting(20, doc="Such a photo gets about this many cells, squared.", low=4, high=74)


@attrs.define(eq=False)
class _Run:
    """One object's, with its views under each yaw that has been tried."""

    yaw_deg: float
    views: dict[float, list[View]] = attrs.Factory(dict)
    searches: int = 0
    slipped: bool = False
    weighed: int = 0  # views, when the yaw was last in question


class GoldenSample:
    def __init__(self, settings: GoldenSampleSettings, context: Context) -> None:
        self._settings, self._context, self._cache = settings, context, TemplateCache.of(context)
        self._reference = functools.lru_cache(_KEPT)(self._learn)

    def _learn(self, samples: tuple[Entry, ...]) -> Reference:
        return Reference(self._context.library, self._cache, samples, self._settings.most_px, self._features)

    def _features(self) -> Features[Cells]:
        return cell_features(self._settings.extractor, self._context, cells=self._settings.cells)

    def examine(self, sightings: Sequence[Sighting], part: Part, state: State) -> Examination:
        reference = self._reference(part.samples)
        run: _Run = state.memory.setdefault((self, reference.entry), _Run(part.yaw_deg))
        if reference.single:
            views = clear = self._views(run, run.yaw_deg, sightings[:1], part)
            found = [*faults.in_one_photo(views[0])]
        else:
            self._settle_yaw(run, sightings, part)
            views, alone = self._views(run, run.yaw_deg, sightings, part), len(state.allowed) == 1
            counted = list(_counted(views, all_round=alone or not state.allowed.any()))
            clear, found = [view for view, _ in counted], [*faults.in_a_spin(counted, alone)]
        if clear:
            found += [*whole.size(clear, self._settings.size_tolerance), *whole.colour(clear)]
        findings = tuple(each for each in found if isinstance(each, Finding))
        unsure = whole.changed_rig(views, clear, run.slipped, state)
        if np.asarray(sightings[0].frame.colour).ndim == 2 and not reference.templates.mono.any():
            unsure = "the frames are grey, and the object was taught in colour"
        blind = reference.smallest_px > _BLIND * reference.canvas.size * reference.zoom and not reference.features
        if blind and not (findings or unsure or state.allowed.any()):
            unsure = "the taught photos differ too much from each other for a mark to show; teach in smaller steps"
        return Examination(
            tuple(index < len(views) and views[index] in clear and not blind for index in range(len(sightings))),
            findings,
            tuple(each for each in found if isinstance(each, Doubt)),
            unsure,
            run.yaw_deg,
            confidence=views[0].confidence,
        )

    def smallest_fault_px(self, samples: tuple[Entry, ...]) -> float | None:
        smallest_px = self._reference(samples).smallest_px
        return smallest_px if math.isfinite(smallest_px) else None

    def _views(self, run: _Run, yaw_deg: float, sightings: Sequence[Sighting], part: Part) -> list[View]:
        views, reference = run.views.setdefault(yaw_deg, []), self._reference(part.samples)
        marks = tuple(mark for entry in part.samples for mark in entry.marks)
        views += [View.of(reference, self._cache, each, yaw_deg, marks) for each in sightings[len(views) :]]
        return views

    def _settle_yaw(self, run: _Run, sightings: Sequence[Sighting], part: Part) -> None:
        """Before a difference is believed, try the other yaws at which the object looks much the same."""
        views = self._views(run, run.yaw_deg, sightings, part)
        odd = max(views[run.weighed :], key=lambda view: view.z.max(), default=None)
        run.weighed = len(views)
        if odd is None or odd.z.max() < LIMIT:
            return
        fold = int(odd.reference.templates.symmetry[0])
        rivals = [part.yaw_deg, *run.views, *(run.yaw_deg + 360 * turn / fold for turn in range(1, fold))]
        if run.searches < _SEARCHES:
            run.searches += 1
            rivals += [shows_deg - odd.label for shows_deg in _alike_deg(odd)]
        tried, sighting = [run.yaw_deg], sightings[views.index(odd)]
        for yaw_deg in rivals:
            if np.abs(wrap_deg(np.subtract(tried, yaw_deg))).min() < _SAME_YAW_DEG:
                continue
            tried.append(yaw_deg)
            [rival] = self._views(_Run(yaw_deg), yaw_deg, [sighting], part)
            if rival.misfit < _BETTER * odd.misfit:
                now, then = (self._views(run, each, sightings, part) for each in (yaw_deg, run.yaw_deg))
                if sum(view.misfit for view in now) < _BETTER * sum(view.misfit for view in then):
                    run.yaw_deg = yaw_deg
                if not rival.spots and views[0] is not odd and not views[0].spots and now[0].spots:
                    run.slipped |= whole.other_side(odd, rival)  # each is of a good part, but no yaw fits both


def _alike_deg(view: View) -> list[float]:
    """The angles of other taught photos that optical flow lays over a view about as well as the nearest."""
    spin, pose = view.reference.spin, view.pose
    misfits = spin.misfits(flow_picture(pose.placed.picture, spin.canvas), view.compared.mask)
    angles_deg = spin.templates.angle_deg.astype(np.float64)
    near = np.abs(wrap_deg(angles_deg - pose.shows_deg)) < _SAME_YAW_DEG
    near[view.compared.warps[0].photo] = True
    order = [photo for photo in np.argsort(misfits) if not near[photo] and misfits[photo] < 1.2 * misfits[near].min()]
    return [float(angles_deg[photo]) for photo in order[:_RIVALS]]


def _counted(views: Sequence[View], all_round: bool) -> Iterator[tuple[View, list[Spot]]]:
    """The views in which nothing hides the part, each with the spots that are the part's own."""
    crowded = any(view.scene.bystander for view in views)
    all_round |= any(abs(wrap_deg(view.label - views[0].label)) > _WIDE_DEG for view in views)
    for view in views:
        on = view.compared.mask > 127
        cut_off = (on & (view.pose.placed.within == 0) & (view.compared.warps[0].within > 0)).sum() / max(on.sum(), 1)
        hidden = sum(spot.covers for spot in view.spots if spot.by_a_thing)
        if all_round and not crowded:
            hidden, spots = 0.0, view.spots
        else:
            spots = [spot for spot in view.spots if not spot.by_a_thing]
        if cut_off < 3 * _HIDDEN and (hidden < _HIDDEN or not crowded):
            yield view, spots if hidden < _HIDDEN else []
