"""The default likelihood for photos. Its parts are in `nextview_plugins.appearance`."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from nextview import (
    EMPTY,
    UNKNOWN,
    Advice,
    Cells,
    Context,
    Entry,
    Floats,
    Hypotheses,
    NextviewError,
    ObservationModel,
    Overlay,
    Sighting,
    State,
    Track,
    setting,
)
from nextview_plugins.appearance import advice, changes
from nextview_plugins.appearance.bare import BareTable, is_blank
from nextview_plugins.appearance.candidates import Candidates, View
from nextview_plugins.appearance.compare import cell_places
from nextview_plugins.appearance.evidence import Evidence, evidence_of
from nextview_plugins.appearance.lessons import Lessons
from nextview_plugins.appearance.likeness import Likeness
from nextview_plugins.appearance.opinion import SecondOpinion
from nextview_plugins.appearance.outlook import predict
from nextview_plugins.appearance.pyramid import Pyramid
from nextview_plugins.appearance.scan import Scan
from nextview_plugins.appearance.shortlist import Shortlist
from nextview_plugins.appearance.weighing import Scales
from nextview_plugins.appearance.yaws import GRID_DEG, yaw_table

_BARE, _NOT_BARE = 3.0, -12.0  # log ratios for an empty table, against a stranger


@attrs.frozen
class AppearanceSettings:
    strangers: float = setting(
        0.2, doc="The share of runs expected to hold something never taught.", low=0.01, high=0.9
    )
    extractor: str | None = setting(None, doc="An extractor of `Cells` to ask for a second opinion on likely matches.")
    extractor_weight: float = setting(2.0, doc="The most log-odds that this opinion adds in one view.", low=0, high=3)


@attrs.define(eq=False)
class _Run:
    candidates: Candidates
    scales: Scales
    empty_table: Pyramid | None
    evidence: Evidence = attrs.Factory(Evidence)
    total: Floats | float = 0.0  # the log-likelihood of all views so far
    bare: float = 0.0


class _Taught:
    """What runs need of the lessons."""

    def __init__(self, lessons: Lessons) -> None:
        self.catalogue, self.symmetry = lessons.catalogue()
        self.shortlist, self.likeness = Shortlist(self.catalogue), Likeness(self.catalogue)
        self.bare = BareTable(self.catalogue)
        self.threads = ThreadpoolController().select(user_api="blas")


class Appearance:
    """Finds taught views in the frame, verifies the best, and weighs them against strangers and bystanders."""

    def __init__(self, settings: AppearanceSettings, context: Context) -> None:
        self._settings, self._opinion = settings, None
        self._numbers = np.flatnonzero([bool(entry.photos) for entry in context.library.entries])
        self._entries = [context.library.entries[number] for number in self._numbers]
        self._lessons = Lessons(context.library, self._entries)
        if settings.extractor:
            cells = context.features(settings.extractor, Cells)
            self._opinion = SecondOpinion(cells, self._entries, self._taught.catalogue, settings.extractor_weight)
        if context.for_runs:
            # One search now loads the compiled loops, so that the first run is as quick as any.
            self._scan(Pyramid(self._taught.catalogue.crop[0])).propose()

    @cached_property
    def _taught(self) -> _Taught:
        return _Taught(self._lessons)

    def _scan(self, pyramid: Pyramid) -> Scan:
        return Scan(self._taught.catalogue, self._taught.shortlist, pyramid)

    @cached_property
    def _hypotheses(self) -> Hypotheses:
        names = {name: index for index, name in enumerate(dict.fromkeys(entry.name for entry in self._entries))}
        objects, strangers = np.array([names[entry.name] for entry in self._entries]), self._settings.strangers
        share = (1 - strangers) / len(names) / np.bincount(objects)[objects] / len(GRID_DEG)

        def column(each_entry: np.ndarray, empty: float, unknown: float) -> np.ndarray:
            return np.append(np.repeat(each_entry, len(GRID_DEG)), [empty, unknown])

        yaws_deg = np.where(self._taught.symmetry[:, None] > 0, GRID_DEG, np.nan)
        return Hypotheses(
            names=tuple(names),
            objects=column(objects, EMPTY, UNKNOWN),
            yaw_deg=np.append(yaws_deg, [np.nan, np.nan]),
            log_prior=np.log(column(share, 0.03, strangers)),
            entries=column(self._numbers, -1, -2),
            symmetry=column(self._taught.symmetry, 0, 0),
        )

    def hypotheses(self, state: State) -> Hypotheses:
        return self._hypotheses

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """The whole run is weighed again, since a new view can show what to look for in the old ones."""
        angle_deg, image = sighting.viewpoint.angle_deg, sighting.frame.colour
        if image is None or angle_deg is None:
            raise NextviewError("objects taught from photos need a turntable's photos; teach meshes for depth scenes")
        run, pyramid = self._run(track, state), Pyramid(image)
        if is_blank(pyramid):
            return np.zeros(len(self._hypotheses))
        views = run.candidates.views
        bare = (
            self._taught.bare.shows(pyramid, views[-1].scan.pyramid if views else None, run.empty_table)
            if run.bare >= 0
            else False
        )
        run.bare += _BARE if bare else _NOT_BARE
        with self._taught.threads.limit(limits=1):  # the matrices are small, and a second thread only gets in the way
            run.candidates.add(View(angle_deg, self._scan(pyramid), sighting))
        # After one restart, a further swap is weighed as a bystander is, so that a run always ends.
        if not changes.consistent(run.candidates, self._taught.likeness, may_restart=not state.restarts):
            return np.zeros(len(self._hypotheses))
        run.evidence = evidence_of(*run.scales.weigh(), run.candidates, self._taught.likeness)
        table = yaw_table(run.evidence, run.candidates, self._taught.likeness)
        before, run.total = run.total, np.append(table, [run.bare, 0])
        return run.total - before

    def _run(self, track: Track, state: State) -> _Run:
        if self not in track.memory:
            candidates = Candidates(
                self._taught.catalogue, self._taught.symmetry, state.setup.fixed_camera, self._opinion
            )
            empty = state.setup.empty_table
            track.memory[self] = _Run(candidates, Scales(candidates), None if empty is None else Pyramid(empty))
        run: _Run = track.memory[self]
        return run

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        run = self._run(track, state)
        return predict(track.belief, run.evidence, run.candidates, self._taught.likeness, state)

    def explain(self, track: Track, state: State) -> Overlay | None:
        run = self._run(track, state)
        last, leader = len(run.candidates.views) - 1, next(iter(run.evidence.weighed), None)
        if leader is None or last not in leader.shown or run.candidates.views[last].sighting is not track.sightings[-1]:
            return None
        look, templates = leader.candidate.looks[last], self._taught.catalogue
        places = cell_places(templates, np.array([look.row]), look.fit[None])[0]
        places = (places / run.candidates.views[last].scan.pyramid.extent + 0.5).astype(np.float32)
        mask = (templates.crop[look.row][..., 3] > 127).view(np.uint8)
        pixels = cv2.resize(places, mask.shape)
        outlines = [
            cv2.approxPolyDP(each, 0.7, True)[:, 0]
            for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        ]

        def points(found: np.ndarray) -> tuple[tuple[float, float], ...]:
            return tuple((x, y) for x, y in found.astype(np.float64).round(4).tolist())

        return Overlay(
            outline=tuple(points(pixels[each[:, 1], each[:, 0]]) for each in outlines if len(each) > 2),
            agrees=points(places[(look.inside > 0.7) & (look.agrees >= 0.5)]),
            differs=points(places[(look.inside > 0.7) & (look.agrees < 0.5)]),
            entry=self._entries[leader.candidate.entry].id,
            shows_deg=round(look.shows_deg % 360, 1),
        )

    def advise(self, entries: Sequence[Entry]) -> Iterator[Advice]:
        wanted = {entry.id for entry in entries}
        new = [index for index, entry in enumerate(self._entries) if entry.id in wanted]
        for index in new:
            yield from advice.about_photos(self._entries[index], self._lessons[index])
        yield from advice.about_look_alikes(self._lessons, new)
