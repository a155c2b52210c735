"""What the paper's likelihoods, planner and refiner all take."""

from typing import TypeVar

import attrs

from nextview import Context, Keypoints, Match, Matches, setting

M = TypeVar("M", bound=Match)


@attrs.frozen
class PaperSettings:
    extractor: str | None = setting(None, doc="An extractor of `Keypoints` for this plugin. Left out, the matcher's.")
    match_distance: float | None = setting(None, doc="For this plugin. Left out, the matcher's.", low=0.01, high=0.8)
    branches: int = setting(10, doc="The children of each node of the vocabulary tree, k.", low=2, high=64)
    levels: int = setting(4, doc="The depth of the vocabulary tree, D.", low=1, high=8)

    def matches(self, context: Context, needs: type[M], otherwise: str | None = None) -> Matches[M]:
        if self.extractor:  # so that a misfit is laid to the plugin that named it
            context.features(self.extractor, Keypoints)
        return context.matches(needs, otherwise, extractor=self.extractor, match_distance=self.match_distance)
