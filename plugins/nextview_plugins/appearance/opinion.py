"""A second opinion on each promising look, from any extractor that gives `Cells`."""

from collections.abc import Sequence

import numpy as np

from nextview import Cells, Entry, Features, Floats, Floats32, Ints, Sighting, progress
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.compare import cell_places

# As shares of the likeness of two neighbouring taught photos. With DINOv2 on 30 simulated episodes, the right object's
# looks had a median of 0.86, and 95% were over 0.66; the other objects' had a median of 0.27.
_PASS, _SPAN = 0.55, 0.3


class SecondOpinion:
    """Nothing is known of the descriptors' scale, so each entry's own photos set it."""

    def __init__(
        self, features: Features[Cells], entries: Sequence[Entry], catalogue: Catalogue, weight: float
    ) -> None:
        self._features, self._catalogue, self._weight = features, catalogue, weight
        self._taught: list[Floats32] = []  # for each template, (cells, D)
        self._usual = np.zeros(len(catalogue.owner))
        for index, entry in enumerate(progress(entries, "Describing")):
            grids = dict(zip((np.float32(p.angle_deg) for p in entry.photos), features.taught(entry), strict=True))
            rows = np.arange(*catalogue.first[index : index + 2])
            own = [grids[angle].descriptors for angle in self._catalogue.angle_deg[rows]]
            fits = np.zeros((len(rows), 6), np.float32)
            places = cell_places(self._catalogue, rows, fits)
            inside = self._catalogue.crop[rows][:, 2::4, 2::4, 3] > 200
            self._taught += [_at(grid, where).astype(np.float16) for grid, where in zip(own, places, strict=True)]
            following = own[1:] + own[:1]
            self._usual[rows] = np.median(list(map(self._likeness, rows.tolist(), following, places, inside)))

    def of(self, sighting: Sighting, rows: Ints, fits: Floats32, visible: Floats32) -> Floats:
        """Log ratios to add, given how much of each cell of each template is on the object and in sight."""
        grid, places = self._features.of(sighting).descriptors, cell_places(self._catalogue, rows, fits)
        likeness = np.array(
            [self._likeness(row, grid, *rest) for row, *rest in zip(rows, places, visible, strict=True)]
        )
        return np.asarray(self._weight * ((likeness / self._usual[rows].clip(0.05) - _PASS) / _SPAN).clip(-1, 1))

    def _likeness(self, row: int, grid: Floats32, places: Floats32, weights: Floats32) -> float:
        """1 if the frame equals the template at these places; 0 if it is no closer there than anywhere else."""
        taught, every = self._taught[row].astype(np.float32), grid.reshape(-1, grid.shape[-1])
        near = np.square(taught - _at(grid, places)).sum(-1)
        far = np.square(taught - every.mean(0)).sum(-1) + every.var(0).sum()
        return float(((1 - near / (far + 1e-12)) * weights).sum() / (weights.sum() + 1e-6))


def _at(grid: Floats32, places: Floats32) -> Floats32:
    size = np.array(grid.shape[1::-1])
    x, y = np.moveaxis((places * size.max() + size / 2).astype(int).clip(0, size - 1), -1, 0)
    return np.asarray(grid[y, x])
