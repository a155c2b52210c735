"""An extractor turns a sighting into features. nextview computes them once, and caches those of the taught photos."""

import attrs
import cv2
import numpy as np

from nextview import Cells, Context, NextviewError, Sighting, setting


@attrs.frozen
class Settings:
    columns: int = setting(32, doc="How many cells span the frame's width.", low=2, high=256)
    edge_weight: float = setting(4.0, doc="How much edges count, against colour.", low=0, high=100)


class ColourCells:
    gives = Cells  # the default likelihood takes Cells; the first paper's likelihoods take Keypoints

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings

    def extract(self, sighting: Sighting) -> Cells:
        """Five numbers for each cell. They are differences of logs, which a brighter lamp leaves as they were."""
        image, columns = sighting.frame.colour, self._settings.columns
        if image is None:
            raise NextviewError("this extractor needs colour or mono frames")
        height, width = image.shape[:2]
        logs = np.log(np.broadcast_to(np.atleast_3d(image), (height, width, 3)) + 8.0)
        grey = logs.mean(axis=2)
        edges = self._settings.edge_weight * np.abs(np.dstack(np.gradient(grey)))
        pixels = np.dstack([logs - grey[..., None], edges])
        size = columns, max(round(columns * height / width), 1)
        cells = [cv2.resize(pixels[..., each], size, interpolation=cv2.INTER_AREA) for each in range(pixels.shape[2])]
        return Cells(np.dstack(cells).astype(np.float32))
