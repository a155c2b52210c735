"""The plugin."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np
from threadpoolctl import ThreadpoolController

from nextview import (
    Advice,
    Bools,
    Cells,
    Context,
    Entry,
    Features,
    Floats,
    Hypotheses,
    Image,
    Match,
    NextviewError,
    ObservationModel,
    Overlay,
    Sighting,
    State,
    Track,
    Unavailable,
    get_logger,
    setting,
)
from nextview_plugins.likelihoods import open_set
from nextview_plugins.likelihoods.appearance import advice, consistency, pictures
from nextview_plugins.likelihoods.appearance.backdrop import Camera
from nextview_plugins.likelihoods.appearance.candidates import Candidates
from nextview_plugins.likelihoods.appearance.close_ups import CloseUpCache
from nextview_plugins.likelihoods.appearance.comparison import PRETRAINED, Comparer, View
from nextview_plugins.likelihoods.appearance.empty_table import EmptyTable, is_blank
from nextview_plugins.likelihoods.appearance.evidence import Evidence, weigh
from nextview_plugins.likelihoods.appearance.observation_model import predict
from nextview_plugins.likelihoods.appearance.yaws import GRID_DEG, yaw_table
from nextview_plugins.matchers.templates.frame_search import FrameSearch
from nextview_plugins.matchers.templates.matcher import aligned
from nextview_plugins.matchers.templates.pyramid import Pyramid
from nextview_plugins.matchers.templates.similarity import Similarity
from nextview_plugins.matchers.templates.template_cache import TemplateCache, used_photos

_BUILT_IN = "colour-edges"
_EMPTY, _NOT_EMPTY = 3.0, -12.0  # what one view says for a bare table, against a stranger
_FITTED_STRANGERS, _FITTED_OBJECTS = 0.2, 20  # the verifier's odds are for such runs
_CROWDING = 0.5  # the power of a library's size by which its look-alikes multiply


@attrs.frozen
class AppearanceSettings:
    strangers: float = setting(
        _FITTED_STRANGERS, doc="The share of runs expected to hold something never taught.", low=0.01, high=0.9
    )
    extractor: str | None = setting(
        None,
        doc=f"The extractor of `Cells` that every name rests on. Left out, `{PRETRAINED}`, or `{_BUILT_IN}` if that "
        "cannot be fetched.",
    )


@attrs.define(eq=False)
class _Run:
    candidates: Candidates
    empty_table: Pyramid | None
    camera: Camera = Camera.UNKNOWN
    likeness: float = 0.0  # of the backdrop
    evidence: Evidence = attrs.Factory(Evidence)
    objects: Floats | None = None  # (entries, yaws) log ratios
    empty: float = 0.0


class Appearance:
    """Compares matches closely, verifies them, and weighs them against strangers and bystanders."""

    cumulative = True  # a new view can show what to look for in the old ones

    def __init__(self, settings: AppearanceSettings, context: Context) -> None:
        self._settings, features = settings, cell_features(settings.extractor, context)
        self._cache, self._matches = TemplateCache.of(context), context.matches(Match)
        self._comparer = Comparer(self._cache, CloseUpCache(context.library, self._cache, features), features)
        self._threads = ThreadpoolController().select(user_api="blas")

    @cached_property
    def _similarity(self) -> Similarity:
        return Similarity(self._cache.templates)

    @cached_property
    def _empty_table(self) -> EmptyTable:
        return EmptyTable(self._cache.templates)

    @cached_property
    def _hypotheses(self) -> Hypotheses:
        entries, symmetry = self._cache.entries, self._cache.templates.symmetry
        names = {name: index for index, name in enumerate(dict.fromkeys(entry.name for entry in entries))}
        poses: dict[object, int] = {}  # an object's samples share a yaw, so they count as one resting pose
        first = [poses.setdefault((entry.name, entry.resting_pose), index) for index, entry in enumerate(entries)]
        objects, numbers, folds = (
            np.repeat(each, len(GRID_DEG))
            for each in ([names[entry.name] for entry in entries], self._cache.numbers[first], symmetry)
        )
        yaws_deg = np.where(symmetry[:, None] > 0, GRID_DEG, np.nan).ravel()
        return open_set.open_table(tuple(names), objects, self._settings.strangers, yaws_deg, numbers, folds)

    def hypotheses(self, state: State) -> Hypotheses:
        return self._hypotheses

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        if sighting.viewpoint.angle_deg is None:
            raise NextviewError("objects taught from photos need a turntable's photos; teach meshes for depth scenes")
        run = self._run(track, state)
        with self._threads.limit(limits=1):  # the matrices are small, and a second thread only gets in the way
            view = View(sighting.viewpoint.angle_deg, FrameSearch.of(self._cache, sighting), sighting)
            if not is_blank(view.search.pyramid):
                self._take_in(view, run, state)
        objects = np.zeros(len(self._hypotheses) - 2) if run.objects is None else run.objects
        return np.append(objects, [run.empty, 0])

    def _take_in(self, view: View, run: _Run, state: State) -> None:
        candidates, pyramid = run.candidates, view.search.pyramid
        earlier = candidates.views[-1].search.pyramid if candidates.views else None
        bare = run.empty >= 0 and self._empty_table.shows(pyramid, earlier, run.empty_table)
        run.empty += _EMPTY if bare else _NOT_EMPTY
        candidates.add(view, *aligned(self._cache, view.search, self._matches.of(view.sighting, state)))
        # After one restart, a further swap is weighed as a bystander is, so that a run always ends.
        if not consistency.consistent(candidates, self._similarity, may_restart=not state.restarts):
            return
        best = candidates.best_look(len(candidates.views) - 1)
        if len(candidates.views) == 1:
            camera, run.likeness = self._comparer.camera(view, best)
            run.camera = Camera.FIXED if state.setup.fixed_camera else camera
        view.flaw = self._comparer.flaw(view, best, run.likeness)
        run.evidence = weigh(candidates, run.camera, run.likeness, self._similarity)
        odds = yaw_table(run.evidence, candidates, self._similarity)
        odds /= max(len(odds) / _FITTED_OBJECTS, 1) ** _CROWDING
        prior_odds = (1 - _FITTED_STRANGERS) / _FITTED_STRANGERS / len(odds)
        run.objects = np.log(odds / prior_odds + np.exp(run.evidence.unseen)).ravel()

    def _run(self, track: Track, state: State) -> _Run:
        if self not in track.memory:
            empty = state.setup.empty_table
            track.memory[self] = _Run(Candidates(self._comparer), None if empty is None else Pyramid(empty))
        run: _Run = track.memory[self]
        return run

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        run = self._run(track, state)
        return predict(track.belief, run.evidence, run.candidates, self._similarity, state)

    def explain(self, track: Track, state: State) -> Overlay | None:
        run = self._run(track, state)
        views, leader = run.candidates.views, next(iter(run.evidence.weighed), None)
        if leader is None or len(views) - 1 not in leader.shown or views[-1].sighting is not track.sightings[-1]:
            return None
        return pictures.overlay(leader.look(len(views) - 1), views[-1], self._cache)

    def draw(self, state: State) -> Iterator[Image]:
        for track in state.tracks.values():
            run = self._run(track, state)
            looks = run.evidence.weighed[0].candidate.looks if run.evidence.weighed else {}
            for number, view in enumerate(run.candidates.views):
                yield pictures.side_by_side(looks.get(number), view, self._comparer)

    def masks(self, entry: Entry) -> Mapping[float, Bools]:
        masks = self._cache.masks(self._cache.entries.index(entry))
        return {photo.angle_deg: mask for photo, mask in zip(used_photos(entry), masks, strict=True)}

    def advise(self, entries: Sequence[Entry]) -> Iterator[Advice]:
        wanted = {entry.id for entry in entries}
        new = [index for index, entry in enumerate(self._cache.entries) if entry.id in wanted]
        for index in new:
            yield from advice.about_photos(self._cache.entries[index], self._cache[index], self._cache.masks(index))
        yield from advice.about_look_alikes(self._cache, new)


def cell_features(extractor: str | None, context: Context, **changes: object) -> Features[Cells]:
    try:
        return context.features(extractor or PRETRAINED, Cells, **changes)
    except Unavailable as error:
        if extractor:
            raise
        get_logger().warning(
            f"recognising with the built-in extractor {_BUILT_IN!r}, which names fewer objects: {error}"
        )
        return context.features(_BUILT_IN, Cells, **changes)
