"""The likelihood plugins. Algorithm A keeps a belief over objects (Eq. 1), and B over objects and poses (Eq. 2)."""

import abc
from typing import Literal

import attrs
import numpy as np
from scipy import sparse

from nextview import Context, Floats, Hypotheses, Ints, Match, PluginError, Sighting, State, Track, setting
from nextview_plugins.papers.govender import equations
from nextview_plugins.papers.govender.hough import TRANSLATION_BINS
from nextview_plugins.papers.govender.matcher import Votes, counts_by_view
from nextview_plugins.papers.govender.settings import PaperSettings
from nextview_plugins.papers.govender.taught_views import TaughtViews, table_deg
from nextview_plugins.papers.govender.words import Words


@attrs.frozen
class ModelSettings(PaperSettings):
    algorithm: Literal["a", "b"] = setting("b", doc="A belief over objects (a), or over objects and poses (b).")


class _Model(abc.ABC):
    def __init__(self, settings: ModelSettings, context: Context) -> None:
        self._views = TaughtViews.shared(context)
        self._by_view = settings.algorithm == "b"
        self._poses = self._views.poses
        # The objects that have photos, and each view's place among them.
        self._objects, self._object_of = np.unique(self._poses.objects, return_inverse=True)

    def hypotheses(self, state: State) -> Hypotheses:
        count = len(self._objects)
        objects = Hypotheses(self._poses.names, self._objects, np.full(count, np.nan), np.zeros(count))
        return self._poses if self._by_view else objects

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """P(f | o) for algorithm A, and P(f | o, theta + delta) for algorithm B."""
        scores = self._score_models(sighting, state)
        return scores[self._views.shown(table_deg(sighting))] if self._by_view else scores

    @abc.abstractmethod
    def _score_models(self, sighting: Sighting, state: State) -> Floats:
        """The log-likelihood of each object for algorithm A, or of each taught view for algorithm B."""

    def _best_views(self, values: Floats | Ints) -> Floats:
        """For algorithm A, the max over theta of a value for each view."""
        if self._by_view:
            return np.asarray(values, np.float64)
        best = np.full(len(self._objects), -np.inf)
        np.maximum.at(best, self._object_of, values)
        return best


@attrs.frozen
class IndependentSettings(ModelSettings):
    p_a: float = setting(1.0, doc="The weight of a word that an object was not taught with.", low=1e-9)
    p_b: float = setting(2.0, doc="The weight of a word that it was taught with.", low=1e-9)
    filtered: bool = setting(False, doc="Use only the keypoints that survive Hough voting.")


class Independent(_Model):
    """Section IV-A. With `filtered`, the baseline of Table II."""

    def __init__(self, settings: IndependentSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._matches = settings.matches(context, Votes)
        self._words = Words.shared(settings, self._matches, context)
        self._settings, counts = settings, self._words.node_counts
        if not self._by_view:
            views = np.arange(len(self._poses))
            counts = sparse.csr_array((np.ones(len(views)), (self._object_of, views))) @ counts
        self._knows = (counts > 0).astype(np.float64)  # (models, nodes)
        self._known = self._knows @ (self._words.tree.children == 0)

    def _score_models(self, sighting: Sighting, state: State) -> Floats:
        settings, tree = self._settings, self._words.tree
        descriptors = self._words.features.of(sighting).descriptors
        if settings.filtered:
            matches = self._matches.of(sighting, state)
            descriptors = descriptors[matches[0].survivors if matches else []]
        hits = self._knows @ np.bincount(tree.words(descriptors), minlength=len(tree.centres))
        return equations.independent(hits, len(descriptors), self._known, tree.word_count, settings.p_a, settings.p_b)


@attrs.frozen
class BinarySettings(ModelSettings):
    p_c: float = setting(0.7, doc="The chance that the true model wins the vote.", low=0.001, high=0.999)


class Binary(_Model):
    """Section IV-B. In Eqs. 6 and 8 the inner argmax is read as a max. The best match wins, so any matcher will do."""

    def __init__(self, settings: BinarySettings, context: Context) -> None:
        super().__init__(settings, context)
        self._p_c, self._matches = settings.p_c, settings.matches(context, Match)

    def _score_models(self, sighting: Sighting, state: State) -> Floats:
        won = np.zeros(len(self._poses))
        for best in self._matches.of(sighting, state)[:1]:
            if best.shows_deg is None and self._by_view:
                raise PluginError(f"{self._matches.plugin} gives no shows_deg, which algorithm b needs")
            won[self._views.nearest(best.entry, best.shows_deg or 0)] = 1
        return equations.binary(self._best_views(won).astype(np.int64), self._p_c)


@attrs.frozen
class OcclusionSettings(ModelSettings):
    p_d: float = setting(0.9, doc="The chance that a taught keypoint is visible.", low=0.5, high=0.999)


class Occlusion(_Model):
    """Section IV-C. Algorithm A takes Eq. 15: P(f | o) is proportional to the max over theta of P(f | o, theta)."""

    def __init__(self, settings: OcclusionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._p_d, self._matches = settings.p_d, settings.matches(context, Votes)
        self._words = Words.shared(settings, self._matches, context)
        self._p_e = 1 / (self._words.tree.word_count * TRANSLATION_BINS**2)  # 1 / (N |X|)

    def _score_models(self, sighting: Sighting, state: State) -> Floats:
        matched = counts_by_view(self._matches.of(sighting, state), self._views)
        seen = len(self._words.features.of(sighting).xy)
        return self._best_views(equations.occlusion(matched, self._words.sizes, seen, self._p_d, self._p_e))
