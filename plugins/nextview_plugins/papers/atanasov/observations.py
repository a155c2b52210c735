"""The observation model (section V): what the matcher retrieves for each model, in simulated scenes."""

import functools
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from nextview import (
    Floats,
    Ints,
    Layout,
    Library,
    Matches,
    PluginError,
    Request,
    Setup,
    Sighting,
    State,
    Track,
    geometry,
    parallel_map,
)
from nextview.render import Scene
from nextview_plugins.papers.atanasov import sensor
from nextview_plugins.papers.atanasov.matcher import TEMPLATES, Retrieved
from nextview_plugins.papers.atanasov.models import Models

YAWS_DEG = np.arange(6) * 60.0
SPHERE = geometry.viewsphere((0, 0, 0), sensor.RADIUS_M, 42)  # X, where the sensor may go
_NEIGHBOURS = 2  # at most, in a random scene


def nearest_viewpoint(directions: Floats) -> Ints:
    """The index into SPHERE for each direction (..., 3) from an object to a camera."""
    return np.asarray((directions @ SPHERE[:, :3, 3].T).argmax(-1))


def best_template(matches: Matches[Retrieved], sighting: Sighting, state: State) -> int:
    """-1 if there is no match."""
    return next((each.template for each in matches.of(sighting, state)), -1)


class Observations:
    def __init__(self, matches: Matches[Retrieved], models: Models, scenes: int, library: Library) -> None:
        def learn() -> dict[str, Ints]:
            task = functools.partial(_in_random_scenes, matches, models, scenes)
            return {"matches": np.array(parallel_map(task, range(len(models)), "Learning the observation model"))}

        self.key = matches.key, scenes
        # (models, scenes, V) the template that each model matched, at about yaw 0
        self._matched = library.cached(None, ("matches", self.key), learn)["matches"]

    def outcomes(self, interest: Sequence[int]) -> Ints:
        """(templates + 1,) the observation Z for each template, and last for no match at all.

        Z = l G + g for the l-th object of interest, and L_2 G + l for the l-th other model, whose view is ignored.
        """
        count, others = len(TEMPLATES), [model for model in range(len(self._matched)) if model not in interest]
        outcomes = np.empty((len(self._matched), count), np.int64)
        outcomes[list(interest)] = np.arange(len(interest) * count).reshape(-1, count)
        outcomes[others] = len(interest) * count + np.arange(len(others))[:, None]
        return np.append(outcomes, outcomes.max() + 1)

    def histograms(self, interest: Sequence[int], smoothing: float) -> Floats:
        """(L_2 N + 1, V, Z) h_i^x(z) = P(Z = z | x, H_i): each object of interest at each yaw, and last the null.

        Turning an object by a yaw is turning the viewpoint back by it, so each scene serves all six.
        """
        outcomes = self.outcomes(interest)
        counts = np.zeros((len(self._matched), len(SPHERE), outcomes.max() + 1))
        model, _, view = np.indices(self._matched.shape)
        np.add.at(counts, (model, view, outcomes[self._matched]), 1)
        back = np.array(
            [nearest_viewpoint(geometry.apply(geometry.turn_z(-yaw), SPHERE[:, :3, 3])) for yaw in YAWS_DEG]
        )
        null = np.delete(counts, list(interest), 0).sum(0)[back].sum(0)
        counts = np.concatenate([counts[list(interest)][:, back].reshape(-1, *null.shape), null[None]])
        shares = counts / counts.sum(2, keepdims=True)
        smoothed = shares * self._matched.shape[1] + smoothing / counts.shape[2]
        return np.asarray(smoothed / smoothed.sum(2, keepdims=True))


def _in_random_scenes(matches: Matches[Retrieved], database: Models, scenes: int, index: int) -> list[list[int]]:
    """The model stands anywhere within its yaw's bin, among a few others."""
    models, rng, matched = database.meshes(), np.random.default_rng([1, index]), []
    for yaw_deg in (np.arange(scenes) + 0.5) / scenes * 60 - 30:
        others = rng.integers(len(models), size=rng.integers(_NEIGHBOURS + 1))
        yaws_deg = [yaw_deg, *rng.uniform(0, 360, len(others))]
        scene = Scene(sensor.placed([models[each] for each in (index, *others)], yaws_deg, rng))
        views = sensor.cameras(models[index], SPHERE)
        state = State(Setup(Layout.sphere(views), has_depth=True), Request(), 0.0, _not_yet)
        sightings = (sensor.sense(scene, 0, models[index], view, rng) for view in views)
        matched.append([best_template(matches, each, state) for each in sightings])
    return matched


def _not_yet(track: Track) -> NoReturn:
    raise PluginError("the observation model is still being learnt")
