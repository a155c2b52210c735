"""The static detector (section IV): the template that is most relevant to a cloud, by a vocabulary tree."""

import functools
from typing import Any

import attrs
import numpy as np

from nextview import UNKNOWN, Context, Features, Match, Sighting, State, geometry, parallel_map, setting
from nextview.render import Model, Scene
from nextview_plugins.extractors.fpfh import PointFeatures
from nextview_plugins.papers.atanasov import sensor
from nextview_plugins.papers.atanasov.models import Models
from nextview_plugins.papers.vocabulary_tree import VocabularyTree

TEMPLATES = geometry.viewsphere((0, 0, 0), sensor.RADIUS_M, 48, elevations_deg=(15, 35, 55))  # V_G
_VERSION = 1  # of what is cached


@attrs.frozen(eq=False, kw_only=True)
class Retrieved(Match):
    """`score` is minus the relevance s(q, d). A composite that nobody taught has the entry UNKNOWN."""

    template: int  # l G + g, for model l from V_G[g]


@attrs.frozen
class DetectorSettings:
    extractor: str = setting("fpfh", doc="Any extractor of point features.")
    branches: int = setting(16, doc="Of the tree, below its first level.", low=2, high=256)
    levels: int = setting(5, doc="Of the tree.", low=1, high=10)
    clutter: tuple[str, ...] = setting((), doc="Taught objects that are clutter composites. Left out, two are made.")


class Detector:
    gives = Retrieved

    def __init__(self, settings: DetectorSettings, context: Context) -> None:
        library, self._settings = context.library, settings
        self.models, self._features = (
            Models(library, settings.clutter),
            context.features(settings.extractor, PointFeatures),
        )
        key = (_VERSION, self._features.key, settings.branches, settings.levels, len(self.models))
        arrays: dict[str, Any] = dict(library.cached(None, ("templates", key), self._grow))
        self.documents = np.split(arrays.pop("descriptors"), arrays.pop("ends")[:-1])
        self._tree = VocabularyTree(**arrays)
        self._vectors = self._tree.vectors(self.documents)

    def match(self, sighting: Sighting, state: State) -> list[Retrieved]:
        return self.retrieve(self._features.of(sighting).descriptors)

    def retrieve(self, descriptors: Any) -> list[Retrieved]:
        """The template with the lowest relevance score; none for a cloud with no features."""
        if not len(descriptors):
            return []
        relevance = self._tree.relevance(descriptors, self._vectors)
        template, entries = int(relevance.argmin()), self.models.entries
        model = template // len(TEMPLATES)
        return [Retrieved(entries[model] if model < len(entries) else UNKNOWN, -relevance[template], template=template)]

    def _grow(self) -> dict[str, Any]:
        """The first level of the tree is one feature of each model: the one nearest to that model's mean."""
        models = parallel_map(
            functools.partial(_templates, self._features), self.models.meshes(), "Making templates", worth=30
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
