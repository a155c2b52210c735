"""The default likelihood for depth: a row for each pose that the tracker has fitted, against "unknown"."""

from collections.abc import Iterator, Sequence

import attrs
import cv2
import numpy as np
from scipy.special import logit

from nextview import (
    EMPTY,
    UNKNOWN,
    Advice,
    Context,
    Entry,
    Floats,
    Hypotheses,
    ObservationModel,
    Overlay,
    PluginError,
    Sighting,
    State,
    Track,
    geometry,
    setting,
)
from nextview_plugins.fitting import confidence, evidence
from nextview_plugins.fitting.fitter import Fit, Fitter
from nextview_plugins.fitting.scene import Scene, Thing
from nextview_plugins.table_map import TableMap

_NEVER = -40.0  # a log-likelihood
_SAME_POSE_M = 0.015
_DOTS = 60  # of each kind, in an overlay


@attrs.frozen
class SurfaceFitSettings:
    strangers: float = setting(
        0.05, doc="The share of things on the table that were never taught.", low=0.001, high=0.9
    )


class SurfaceFit:
    def __init__(self, settings: SurfaceFitSettings, context: Context) -> None:
        self._prior_shift = float(logit(confidence.FITTED_STRANGERS) - logit(settings.strangers))
        self._library, self._fitter = context.library, Fitter.of(context)
        self._objects = [self._library.names.index(self._library.entries[entry].name) for entry in self._fitter.entries]

    def hypotheses(self, state: State) -> Hypotheses:
        return self._table([], None, state)

    def propose(self, sighting: Sighting, track: Track, state: State) -> Hypotheses:
        return self._table(self._distinct(track, state), sighting, state)

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """The views of one surface share their errors, so they are judged together, when the newest is scored."""
        table = track.belief.hypotheses
        if sighting.viewpoint is not state.visited[-1]:
            return np.zeros(len(table))
        thing, scene, fits = _thing(track, state), state.memory[Scene], self._distinct(track, state)
        scores = np.full(len(table), _NEVER)
        if thing is None:
            bare = any(scan.table is not None for scan in scene.scans)
            scores[table.objects == UNKNOWN], scores[table.objects == EMPTY] = 0.0, 7.0 if bare else 0.0
            return np.asarray(scores - table.log_prior)
        areas = scene.areas_m2(thing)
        views = float(areas.sum() / areas.max())  # one that shows half as much counts as half
        missed = confidence.chance_of_a_miss(float(areas.sum()), views, scene.roughness)
        scores[table.objects == UNKNOWN] = 0.0
        scores[len(fits) : EMPTY] = np.log(missed / (1 - missed) / len(table.names))
        parts = [confidence.as_a_part(float(areas.sum()), scene.unexplained_beside_m2(fit, thing)) for fit in fits]
        scores[: len(fits)] = confidence.posterior(
            np.array([self._objects[fit.index] for fit in fits]),
            np.array([fit.log_odds for fit in fits]) - parts + self._prior_shift,
            np.array([fit.score for fit in fits]),
            np.array([fit.merit for fit in fits]),
            views,
            scene.roughness,
        )
        return np.asarray(scores - table.log_prior)

    def observation_model(self, track: Track, state: State) -> ObservationModel:
        """A view tells the truth as often as it shows a new side of the track, and otherwise tells nothing."""
        rows, table = np.argsort(-track.belief.log_p)[:8], TableMap.of(state)
        tells = 0.9 * (table.novelty(track, state) if table else np.ones(len(state.allowed)))
        probability = np.zeros((len(rows), len(tells), len(rows) + 1))
        probability[..., :-1] = tells[:, None] * (0.98 * np.eye(len(rows))[:, None] + 0.02 / len(rows))
        probability[..., -1] = 1 - tells
        return ObservationModel(rows, probability, 1 - tells)

    def explain(self, track: Track, state: State) -> Overlay | None:
        """The leading fit's outline, with the points that lie on it and those that do not."""
        thing, scene = _thing(track, state), state.memory[Scene]
        if thing is None:
            return None
        scan, rows = scene.scans[-1], scene.rows(thing)
        size, dots = np.array(scan.depth_m.shape[::-1]), scan.pixels[rows, ::-1]
        fit = thing.fits[0] if thing.fits and track.belief.verdict().object else None
        covered, on = dots, np.zeros(len(rows), bool)
        if fit:
            camera_from_object = np.linalg.inv(scan.world_from_camera) @ geometry.rigid(None, fit.shifts[-1]) @ fit.pose
            spots = geometry.project(geometry.apply(camera_from_object, fit.shape.field.points), scan.intrinsics)
            covered, on = spots.round().astype(int), fit.lies[-1][rows] == evidence.ON
        mask = np.zeros(scan.depth_m.shape, np.uint8)
        mask[*covered[((covered >= 0) & (covered < size)).all(1)].T[::-1]] = 1
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        contours = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]

        def fractions(pixels: np.ndarray) -> tuple[tuple[float, float], ...]:
            return tuple((x, y) for x, y in ((pixels + 0.5) / size).round(4).tolist())

        step = len(rows) // _DOTS + 1
        return Overlay(
            tuple(fractions(cv2.approxPolyDP(each, 0.8, True)[:, 0]) for each in contours if len(each) > 3),
            fractions(dots[on][::step]),
            fractions(dots[~on][::step]) if fit else (),
            self._library.entries[self._fitter.entries[fit.index]].id if fit else None,
        )

    def advise(self, entries: Sequence[Entry]) -> Iterator[Advice]:
        for index, shape in zip(self._fitter.entries, self._fitter.shapes, strict=True):
            entry = self._library.entries[index]
            if entry in entries and shape.diameter_m < 0.04:
                text = (
                    f"{entry.name} is only {shape.diameter_m * 100:.1f} cm across, which a depth camera barely resolves"
                )
                yield Advice((entry.name,), text)

    def _distinct(self, track: Track, state: State) -> list[Fit]:
        """A track's fits, less those that only the shape's symmetry tells from a better one."""
        thing, fits = _thing(track, state), list[Fit]()
        for fit in thing.fits if thing else ():
            # With a yaw tolerance, the user wants to know which way the label faces.
            same = fit.shape.symmetric & (
                fit.shape.same_colours | (state.request.yaw_tolerance_deg is None) | (not fit.coloured)
            )
            if not any(fit.matches(other, _SAME_POSE_M, fit.shape.twins[same]) for other in fits):
                fits.append(fit)
        return fits

    def _table(self, fits: list[Fit], sighting: Sighting | None, state: State) -> Hypotheses:
        """The fits; each object at a pose that the search has missed; nothing; and something never taught."""
        names, extra = self._library.names, len(self._library.names) + 2
        objects = np.array([self._objects[fit.index] for fit in fits] + [*range(len(names)), EMPTY, UNKNOWN])
        yaws, symmetry = np.full(len(objects), np.nan), np.ones(len(objects), int)
        for row, fit in enumerate(fits):
            up = fit.table[:3] if fit.table.any() else np.array([0.0, 0.0, 1.0])
            symmetry[row] = fit.shape.symmetry(up @ fit.pose[:3, :3], colour=fit.coloured)
            yaws[row] = geometry.heading_deg(fit.pose, up) if symmetry[row] else np.nan
        if sighting and sighting.viewpoint.world_from_camera is None:
            yaws -= sighting.viewpoint.angle_deg or 0
        first_entries = dict(zip(reversed(self._objects), reversed(self._fitter.entries), strict=True))
        entries = [self._fitter.entries[fit.index] for fit in fits] + [
            first_entries.get(each, -1) for each in objects[len(fits) :]
        ]
        poses = np.array([fit.pose for fit in fits] + [np.full((4, 4), np.nan)] * extra)
        log_prior = -np.log(np.bincount(objects + 2)[objects + 2])
        return Hypotheses(names, objects, yaws % 360, log_prior, np.array(entries), symmetry, poses)


def _thing(track: Track, state: State) -> Thing | None:
    """None for the track that stands for a bare table."""
    if Thing not in state.memory:
        raise PluginError("likelihood 'surface-fit' needs the tracker 'fitted', whose fits it weighs")
    thing: Thing | None = state.memory[Thing].get(track.id)
    return thing
