"""The taught views as visual words, and their viewpoint weightings."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from nextview import Context, Floats, Keypoints, Matches
from nextview_plugins.papers.govender.matcher import HoughSettings, Votes, taught_keypoints
from nextview_plugins.papers.govender.settings import PaperSettings
from nextview_plugins.papers.vocabulary_tree import VocabularyTree


class Words:
    @classmethod
    def shared(cls, settings: PaperSettings, matches: Matches[Votes], context: Context) -> "Words":
        """Of the keypoints that the matcher pairs."""
        terms = getattr(matches.settings, "extractor", HoughSettings().extractor), settings.branches, settings.levels
        return context.shared((__name__, terms), lambda: cls(*terms, context))

    def __init__(self, extractor: str, branches: int, levels: int, context: Context) -> None:
        self.features = context.features(extractor, Keypoints)
        views = [view.descriptors for view in taught_keypoints(self.features, context.library)]
        self.sizes = np.array([len(view) for view in views])  # (views,) M_{o,theta}
        self._documents = [view.reshape(len(view), views[self.sizes.argmax()].shape[1]) for view in views]

        def grow() -> dict[str, Any]:
            return attrs.asdict(VocabularyTree.grow(self._documents, branches, levels))

        self.tree = VocabularyTree(
            **context.library.cached(None, (self.features.key, ("tree", branches, levels)), grow)
        )

    @cached_property
    def node_counts(self) -> Any:
        """A sparse (views, nodes) array: how many of a view's keypoints pass through each node of the tree."""
        return self.tree.counts(self._documents)

    def weightings(self) -> Floats:
        """(views,) the sum of w_i over the nodes that each of a view's keypoints passes through (section V-B)."""
        return np.asarray(self.node_counts @ self.tree.weights)
