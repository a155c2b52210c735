"""Hypotheses over class and yaw, updated by the tree's output (sections III, V and VI)."""

import functools
from collections.abc import Iterable

import attrs
import numpy as np

from nextview import (
    UNKNOWN,
    Context,
    Floats,
    Hypotheses,
    Ints,
    Matches,
    NextviewError,
    ObservationModel,
    PluginError,
    Sighting,
    State,
    Track,
    geometry,
    setting,
    wrap_deg,
)
from nextview_plugins.papers.atanasov.matcher import TEMPLATES, Retrieved
from nextview_plugins.papers.atanasov.models import Models
from nextview_plugins.papers.atanasov.observations import YAWS_DEG, Observations, best_template, nearest_viewpoint
from nextview_plugins.table_map import world_from_table

_AIMED_DEG = 6.0
_MAX_INTEREST = 30
SAME_PLACE_M = 0.02


@attrs.frozen
class TreeSettings:
    extractor: str | None = setting(None, doc="Left out, the matcher's.")
    branches: int | None = setting(None, doc="Left out, the matcher's.", low=2, high=256)
    levels: int | None = setting(None, doc="Left out, the matcher's.", low=1, high=10)
    clutter: tuple[str, ...] | None = setting(None, doc="Left out, the matcher's.")
    scenes: int = setting(12, doc="Random scenes for each model, each seen from 42 viewpoints.", low=1, high=1000)
    smoothing: float = setting(2.0, doc="The count that is spread evenly over each histogram.", low=1e-6)
    aimed_only: bool = setting(True, doc="Where the camera can turn, ignore views that do not face the object.")


@attrs.frozen(eq=False, kw_only=True)
class Problem(Hypotheses):
    """The hypotheses for one set of objects of interest, B_2, with all that the paper's planner needs beside them."""

    histograms: Floats  # (H, V, Z)
    outcomes: Ints  # (templates + 1,) the Z for each
    models: tuple[int, ...]  # those of interest
    matches: Matches[Retrieved]
    aimed_only: bool
    key: object  # for caches

    @classmethod
    def of(cls, track: Track) -> "Problem":
        if not isinstance(track.belief.hypotheses, cls):
            raise PluginError("planner 'algorithm-1' needs the likelihood 'tree', whose viewsphere it plans on")
        return track.belief.hypotheses

    def counted(self, sightings: Iterable[Sighting], state: State) -> list[Sighting]:
        """Those that are evidence: the first from each place, of those that face the object."""
        counted = list[Sighting]()
        for each in sightings:
            turned_away = self.aimed_only and state.setup.layout.free and not aimed(each)
            again = each.viewpoint.angle_deg is None and any(
                np.linalg.norm(eye(each) - eye(other)) < SAME_PLACE_M for other in counted
            )
            if not (each.region.points_m is None or turned_away or again):
                counted.append(each)
        return counted

    def static(self, track: Track, state: State) -> int:
        """The hypothesis that the first match alone stands for: its model, turned to show the camera that template."""
        for first in self.counted(track.sightings, state)[:1]:
            model, view = divmod(best_template(self.matches, first, state), len(TEMPLATES))
            if model in self.models:
                yaw = np.arctan2(*_direction(first, state)[1::-1]) - np.arctan2(*TEMPLATES[view, 1::-1, 3])
                return self.models.index(model) * len(YAWS_DEG) + int(
                    np.abs(wrap_deg(YAWS_DEG - np.degrees(yaw))).argmin()
                )
        return len(self) - 1


def _direction(sighting: Sighting, state: State) -> Floats:
    """From the object to the camera, in the table's axes."""
    return np.asarray((eye(sighting) - np.asarray(sighting.region.points_m).mean(0)) @ world_from_table(state)[:3, :3])


def eye(sighting: Sighting) -> Floats:
    camera = sighting.viewpoint.world_from_camera
    return np.zeros(3) if camera is None else camera[:3, 3]


def aimed(sighting: Sighting) -> bool:
    """Whether the camera faces the centroid of what it sees."""
    camera, points = sighting.viewpoint.world_from_camera, sighting.region.points_m
    if camera is None or points is None:
        return False
    return bool(geometry.unit(points.mean(0) - camera[:3, 3]) @ camera[:3, 2] > np.cos(np.radians(_AIMED_DEG)))


class Tree:
    def __init__(self, settings: TreeSettings, context: Context) -> None:
        self._settings, self._library = settings, context.library
        own = {name: getattr(settings, name) for name in ("extractor", "branches", "levels", "clutter")}
        self._matches = context.matches(Retrieved, **own)
        self._models = Models(context.library, getattr(self._matches.settings, "clutter", ()))
        self._observations = Observations(self._matches, self._models, settings.scenes, context.library)
        self._problem = functools.lru_cache(4)(self._posed)

    def hypotheses(self, state: State) -> Problem:
        return self._problem(state.request.interest)

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """log h_i^x(z), from the closest viewpoint x on the object's sphere. Lines 10 to 14 of Algorithm 1."""
        problem = Problem.of(track)
        if sighting not in problem.counted([*track.sightings, sighting], state):
            return np.zeros(len(problem))
        outcome = problem.outcomes[best_template(self._matches, sighting, state)]
        return np.asarray(np.log(problem.histograms[:, nearest_viewpoint(_direction(sighting, state)), outcome]))

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        poses = [state.setup.camera_at(viewpoint) for viewpoint in state.setup.layout.viewpoints]
        eyes = np.array([np.zeros(3) if pose is None else pose[:3, 3] for pose in poses])
        directions = (eyes - (0 if track.position_m is None else track.position_m)) @ world_from_table(state)[:3, :3]
        histograms = Problem.of(track).histograms
        return ObservationModel(np.arange(len(histograms)), histograms[:, nearest_viewpoint(directions)])

    def _posed(self, interest: tuple[str, ...] | None) -> Problem:
        library, entries = self._library, [self._library.entries[index] for index in self._models.entries]
        wanted = set(interest or library.names) - set(self._models.clutter)
        models = tuple(index for index, entry in enumerate(entries) if entry.name in wanted)
        if not 0 < len(models) <= _MAX_INTEREST:
            raise NextviewError(
                f"the tree needs 1 to {_MAX_INTEREST} meshes of interest, not {len(models)}; use --interest"
            )
        rows = [entries[model] for model in models for _ in YAWS_DEG]
        up = np.array([0.0, 0.0, 1.0])
        symmetry = [geometry.Shape.of(library, entries[model]).symmetry(up, colour=False) for model in models]
        return Problem(
            library.names,
            np.array([*(library.names.index(entry.name) for entry in rows), UNKNOWN]),
            np.append(np.tile(YAWS_DEG, len(models)), np.nan),
            np.zeros(len(rows) + 1),
            np.array([*map(library.entries.index, rows), -1]),
            np.append(np.repeat(symmetry, len(YAWS_DEG)), 1),
            histograms=self._observations.histograms(models, self._settings.smoothing),
            outcomes=self._observations.outcomes(models),
            models=models,
            matches=self._matches,
            aimed_only=self._settings.aimed_only,
            key=(self._observations.key, self._settings.smoothing, models),
        )
