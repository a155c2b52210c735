"""Nearest neighbours among DINOv2's patches, with no geometry, as a peer. It follows CNOS (Nguyen et al., 2023).

It takes four views, divides distances by those between an object's own neighbouring photos, and is scored at each data
set's best threshold, which no user has.
"""

import time

import numpy as np

from nextview import Frame, Sighting, Viewpoint, read_image
from nextview_plugins.extractors.dinov2 import Dinov2, Dinov2Settings

CELLS, VIEWS = 20, 4
OTHER_LIGHT = 0.05  # added to an object's own distance
FURTHEST = 1.5  # in those distances; a hidden patch costs no more


class Dinov2Recipe:
    def __init__(self, objects):
        self._shallow, deep = (Dinov2(Dinov2Settings(cells=CELLS, layers=layers), None) for layers in (6, 12))
        self._taught = {}
        for folder in sorted(objects.iterdir()):
            photos = sorted(folder.iterdir())
            grids = [_patches(self._shallow, photo) for photo in photos]
            own = [grid[_foreground(_patches(deep, photo))] for grid, photo in zip(grids, photos, strict=True)]
            scale = np.mean([_distances(each, grids[index - 1]).mean() for index, each in enumerate(own)])
            self._taught[folder.name] = np.vstack(own), np.cumsum([0, *map(len, own)]), scale + OTHER_LIGHT

    def identify(self, recording):
        """The likeliest name, and its cost."""
        photos = sorted(recording.iterdir())
        views = [_patches(self._shallow, photos[k]) for k in np.unique(np.arange(VIEWS) * len(photos) // VIEWS)]

        def cost(name):
            bank, firsts, scale = self._taught[name]
            apart = [np.minimum(_distances(bank, view) / scale, FURTHEST) for view in views]
            return np.sort((np.add.reduceat(apart, firsts[:-1], 1) / np.diff(firsts)).min(1))[:2].mean()

        costs = {name: cost(name) for name in self._taught}
        return min(costs.items(), key=lambda each: each[1])

    def score(self, recordings, truths):
        started = time.perf_counter()
        answers = [(*self.identify(recordings / case), truth["object"]) for case, truth in truths.items()]
        answer_ms = round(1000 * (time.perf_counter() - started) / len(answers))
        threshold = min((cost for name, cost, truth in answers if name != truth), default=np.inf)
        return {"right": int(sum(cost < threshold for _, cost, _ in answers)), "answer_ms": answer_ms}


def _patches(extractor, path):
    return extractor.extract(Sighting(Frame(read_image(path)), Viewpoint(0))).descriptors


def _foreground(grid):
    """The patches that are more like the oddest ones in the middle than like the frame's rim."""
    like_rim = (grid @ np.vstack([grid[0], grid[-1], grid[:, 0], grid[:, -1]]).T).max(2)
    down, across = np.meshgrid(*(np.linspace(-1, 1, count) for count in grid.shape[:2]), indexing="ij")
    oddness = (1 - like_rim) * np.exp(-4 * across**2 - 2 * down**2)
    return (grid @ grid[oddness > 0.75 * oddness.max()].T).max(2) > like_rim


def _distances(taught, grid):
    return 1 - (taught @ grid.reshape(-1, grid.shape[2]).T).max(1)
