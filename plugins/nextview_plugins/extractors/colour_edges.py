"""Each cell's colour, and a histogram of its edges' directions. It needs no download."""

import attrs
import cv2
import numpy as np

from nextview import Cells, Context, Sighting, setting
from nextview_plugins.extractors.grids import grid_for, rgb_of

_CELL_PX = 8
_DIRECTIONS = 8
_DARK = 12.0  # added before logs, so that noise in the dark is no feature
_CHROMA_WEIGHT = 1.5  # makes a plain change of hue count about as much as an edge that comes or goes


@attrs.frozen
class ColourEdgesSettings:
    cells: int = setting(14, doc="A picture gets about this many cells, squared.", low=4, high=74)


class ColourEdges:
    gives = Cells

    def __init__(self, settings: ColourEdgesSettings, context: Context) -> None:
        self._cells = settings.cells
        angles = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
        self._ways = np.array([np.cos(angles), np.sin(angles)], np.float32)

    def extract(self, sighting: Sighting) -> Cells:
        """All are differences of logs, which a brighter lamp leaves as they were."""
        rgb = rgb_of(sighting)
        rows, columns = grid_for(rgb, self._cells)
        small = cv2.resize(rgb, (columns * _CELL_PX, rows * _CELL_PX), interpolation=cv2.INTER_AREA)
        logs = cv2.GaussianBlur(np.log(small + np.float32(_DARK)), (3, 3), 0)
        light = cv2.transform(logs, np.full((1, 3), 1 / 3))
        gradient = np.dstack([cv2.Sobel(light, -1, x, 1 - x, ksize=1) for x in (1, 0)])
        edges = np.maximum(gradient.reshape(-1, 2) @ self._ways, 0).reshape(*light.shape, -1)
        colour, edges = (
            each.reshape(rows, _CELL_PX, -1).mean(1).reshape(rows, columns, _CELL_PX, -1).mean(2)
            for each in (logs - light[..., None], edges)
        )
        return Cells(np.dstack([_CHROMA_WEIGHT * colour, np.sqrt(edges)]).astype(np.float32))
