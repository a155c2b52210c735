"""The static detector (section IV) and its observation model (section V)."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from nextview import Context, Features, Floats, Ints, Sighting, geometry, parallel_map, setting, unknown_name
from nextview.render import Model, Scene
from nextview_plugins.extractors.fpfh import PointFeatures
from nextview_plugins.papers.atanasov import sensor
from nextview_plugins.papers.vocabulary_tree import VocabularyTree

YAWS_DEG = np.arange(6) * 60.0
TEMPLATES = geometry.viewsphere((0, 0, 0), sensor.RADIUS_M, 48, elevations_deg=(15, 35, 55))  # V_G
SPHERE = geometry.viewsphere((0, 0, 0), sensor.RADIUS_M, 42)  # X, where the sensor may go
_VERSION = 1  # of what is cached
_NEIGHBOURS = 2  # at most, in a random scene


@attrs.frozen
class TreeSettings:
    extractor: str = setting("fpfh", doc="Any extractor of point features.")
    branches: int = setting(16, doc="Of the tree, below its first level.", low=2, high=256)
    levels: int = setting(5, doc="Of the tree.", low=1, high=10)
    clutter: tuple[str, ...] = setting((), doc="Taught objects that are clutter composites. Left out, two are made.")
    scenes: int = setting(12, doc="Random scenes for each model, each seen from 42 viewpoints.", low=1, high=1000)
    smoothing: float = setting(2.0, doc="The count that is spread evenly over each histogram.", low=1e-6)
    aimed_only: bool = setting(True, doc="Where the camera can turn, ignore views that do not face the object.")


def nearest_viewpoint(directions: Floats) -> Ints:
    """The index into SPHERE for each direction (..., 3) from an object to a camera."""
    return np.asarray((directions @ SPHERE[:, :3, 3].T).argmax(-1))


class Detector:
    """The models B_1 are the library's surfaces and then any composites. Template l G + g is model l from V_G[g]."""

    def __init__(self, settings: TreeSettings, context: Context) -> None:
        library, self._settings = context.library, settings
        for name in set(settings.clutter) - set(library.names):
            raise unknown_name("object", name, library.names)
        self.entries = [entry for entry in library.entries if entry.surface]
        self._library, self._features = library, context.features(settings.extractor, PointFeatures)
        self.models = len(self.entries) + 2 * (not settings.clutter)
        self.key = (_VERSION, self._features.key, settings.branches, settings.levels, self.models)
        arrays: dict[str, Any] = dict(library.cached(None, ("templates", self.key), self._grow))
        self.documents = np.split(arrays.pop("descriptors"), arrays.pop("ends")[:-1])
        self._tree = VocabularyTree(**arrays)
        self._vectors = self._tree.vectors(self.documents)

    def match(self, sighting: Sighting) -> int:
        """The template with the lowest relevance score; -1 for a cloud with no features."""
        return self.retrieve(self._features.of(sighting).descriptors)

    def retrieve(self, descriptors: Any) -> int:
        return int(self._tree.relevance(descriptors, self._vectors).argmin()) if len(descriptors) else -1

    @functools.cached_property
    def matches(self) -> Ints:
        """(models, scenes, V) the template that each model matched, at about yaw 0, in random scenes."""

        def learn() -> dict[str, Ints]:
            task = functools.partial(_in_random_scenes, self, self._settings.scenes)
            return {"matches": np.array(parallel_map(task, range(self.models), "Learning the observation model"))}

        return self._library.cached(None, ("matches", self.key, self._settings.scenes), learn)["matches"]

    def outcomes(self, interest: Sequence[int]) -> Ints:
        """(templates + 1,) the observation Z for each template, and last for no match at all.

        Z = l G + g for the l-th object of interest, and L_2 G + l for the l-th other model, whose view is ignored.
        """
        count, others = len(TEMPLATES), [model for model in range(self.models) if model not in interest]
        outcomes = np.empty((self.models, count), np.int64)
        outcomes[list(interest)] = np.arange(len(interest) * count).reshape(-1, count)
        outcomes[others] = len(interest) * count + np.arange(len(others))[:, None]
        return np.append(outcomes, outcomes.max() + 1)

    def histograms(self, interest: Sequence[int]) -> Floats:
        """(L_2 N + 1, V, Z) h_i^x(z) = P(Z = z | x, H_i): each object of interest at each yaw, and last the null.

        Turning an object by a yaw is turning the viewpoint back by it, so each scene serves all six.
        """
        outcomes = self.outcomes(interest)
        counts = np.zeros((self.models, len(SPHERE), outcomes.max() + 1))
        model, _, view = np.indices(self.matches.shape)
        np.add.at(counts, (model, view, outcomes[self.matches]), 1)
        back = np.array(
            [nearest_viewpoint(geometry.apply(geometry.turn_z(-yaw), SPHERE[:, :3, 3])) for yaw in YAWS_DEG]
        )
        null = np.delete(counts, list(interest), 0).sum(0)[back].sum(0)
        counts = np.concatenate([counts[list(interest)][:, back].reshape(-1, *null.shape), null[None]])
        shares = counts / counts.sum(2, keepdims=True)
        smoothed = shares * self._settings.scenes + self._settings.smoothing / counts.shape[2]
        return np.asarray(smoothed / smoothed.sum(2, keepdims=True))

    def meshes(self) -> list[Model]:
        paths = (self._library.folder(entry) / str(entry.surface) for entry in self.entries)
        return [*(sensor.standing(geometry.Surface.load(path)) for path in paths), *sensor.composites()][: self.models]

    def _grow(self) -> dict[str, Any]:
        """The first level of the tree is one feature of each model: the one nearest to that model's mean."""
        models = parallel_map(
            functools.partial(_templates, self._features), self.meshes(), "Making templates", worth=30
        )
        features = [each for each in map(np.concatenate, models) if len(each)]
        seeds = np.array([each[np.linalg.norm(each - each.mean(0), axis=1).argmin()] for each in features])
        documents = [document for templates in models for document in templates]
        tree = VocabularyTree.grow(documents, self._settings.branches, self._settings.levels, seeds)
        ends = np.cumsum([len(document) for document in documents])
        return attrs.asdict(tree) | {"descriptors": np.concatenate(documents), "ends": ends}


def _templates(features: Features[PointFeatures], model: Model) -> list[Any]:
    scene, rng = Scene([(model, np.eye(4))]), np.random.default_rng(0)
    return [
        features.of(sensor.sense(scene, 0, model, each, rng)).descriptors for each in sensor.cameras(model, TEMPLATES)
    ]


def _in_random_scenes(detector: Detector, scenes: int, index: int) -> list[list[int]]:
    """The model stands anywhere within its yaw's bin, among a few others."""
    models, rng, matches = detector.meshes(), np.random.default_rng([1, index]), []
    for yaw_deg in (np.arange(scenes) + 0.5) / scenes * 60 - 30:
        others = rng.integers(len(models), size=rng.integers(_NEIGHBOURS + 1))
        yaws_deg = [yaw_deg, *rng.uniform(0, 360, len(others))]
        scene = Scene(sensor.placed([models[each] for each in (index, *others)], yaws_deg, rng))
        views = sensor.cameras(models[index], SPHERE)
        matches.append([detector.match(sensor.sense(scene, 0, models[index], view, rng)) for view in views])
    return matches
