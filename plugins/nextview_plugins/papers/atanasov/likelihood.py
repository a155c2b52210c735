"""Hypotheses over class and yaw, updated by the tree's output (sections III, V and VI)."""

import functools

import attrs
import numpy as np

from nextview import (
    UNKNOWN,
    Context,
    Floats,
    Hypotheses,
    NextviewError,
    ObservationModel,
    PluginError,
    Sighting,
    State,
    Track,
    geometry,
    wrap_deg,
)
from nextview_plugins.papers.atanasov.detector import TEMPLATES, YAWS_DEG, Detector, TreeSettings, nearest_viewpoint
from nextview_plugins.table_map import world_from_table

_AIMED_DEG = 6.0
_MAX_INTEREST = 30


@attrs.frozen(eq=False)
class Problem:
    """One set of objects of interest, B_2. It is in the run's memory, for the paper's planner."""

    hypotheses: Hypotheses
    histograms: Floats  # (H, V, Z)
    models: tuple[int, ...]
    key: object  # for caches

    @classmethod
    def of(cls, state: State) -> "Problem":
        if cls not in state.memory:
            raise PluginError("planner 'algorithm-1' needs the likelihood 'tree', whose viewsphere it plans on")
        problem: Problem = state.memory[cls]
        return problem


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
        self._detector = Detector(settings, context)
        self._detector.matches  # noqa: B018  (learnt now, so that no run waits for it)
        self._problem = functools.lru_cache(4)(self._posed)

    def hypotheses(self, state: State) -> Hypotheses:
        problem = state.memory[Problem] = self._problem(state.request.interest)
        return problem.hypotheses

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """log h_i^x(z), from the closest viewpoint x on the object's sphere. Lines 10 to 14 of Algorithm 1."""
        problem, points, places = Problem.of(state), sighting.region.points_m, track.memory.setdefault("eyes", [])
        turned_away = self._settings.aimed_only and state.setup.layout.free and not aimed(sighting)
        again = sighting.viewpoint.angle_deg is None and any(
            np.linalg.norm(eye(sighting) - each) < 0.02 for each in places
        )
        if points is None or turned_away or again:
            return np.zeros(len(problem.hypotheses))
        places.append(eye(sighting))
        direction = (eye(sighting) - points.mean(0)) @ world_from_table(state)[:3, :3]
        template = self._detector.match(sighting)
        track.memory.setdefault("static", self._static(template, direction, problem))
        outcome = self._detector.outcomes(problem.models)[template]
        return np.asarray(np.log(problem.histograms[:, nearest_viewpoint(direction), outcome]))

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        poses = [state.setup.camera_at(viewpoint) for viewpoint in state.setup.layout.viewpoints]
        eyes = np.array([np.zeros(3) if pose is None else pose[:3, 3] for pose in poses])
        directions = (eyes - (0 if track.position_m is None else track.position_m)) @ world_from_table(state)[:3, :3]
        histograms = Problem.of(state).histograms
        return ObservationModel(np.arange(len(histograms)), histograms[:, nearest_viewpoint(directions)])

    @staticmethod
    def _static(template: int, direction: Floats, problem: Problem) -> int:
        """The hypothesis that the top match alone stands for: its model, turned to show the camera that template."""
        model, view = divmod(template, len(TEMPLATES))
        if model not in problem.models:
            return len(problem.hypotheses) - 1
        yaw_deg = np.degrees(np.arctan2(direction[1], direction[0]) - np.arctan2(*TEMPLATES[view, 1::-1, 3]))
        return problem.models.index(model) * len(YAWS_DEG) + int(np.abs(wrap_deg(YAWS_DEG - yaw_deg)).argmin())

    def _posed(self, interest: tuple[str, ...] | None) -> Problem:
        library, entries = self._library, self._detector.entries
        wanted = set(interest or library.names) - set(self._settings.clutter)
        models = tuple(index for index, entry in enumerate(entries) if entry.name in wanted)
        if not 0 < len(models) <= _MAX_INTEREST:
            raise NextviewError(
                f"the tree needs 1 to {_MAX_INTEREST} meshes of interest, not {len(models)}; use --interest"
            )
        rows = [entries[model] for model in models for _ in YAWS_DEG]
        up = np.array([0.0, 0.0, 1.0])
        symmetry = [geometry.Shape.of(library, entries[model]).symmetry(up, colour=False) for model in models]
        hypotheses = Hypotheses(
            library.names,
            np.array([*(library.names.index(entry.name) for entry in rows), UNKNOWN]),
            np.append(np.tile(YAWS_DEG, len(models)), np.nan),
            np.zeros(len(rows) + 1),
            np.array([*map(library.entries.index, rows), -1]),
            np.append(np.repeat(symmetry, len(YAWS_DEG)), 1),
        )
        key = (self._detector.key, self._settings.scenes, self._settings.smoothing, models)
        return Problem(hypotheses, self._detector.histograms(models), models, key)
