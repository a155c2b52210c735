"""What the extractors of `Cells` share."""

import math

import cv2
import numpy as np

from nextview import Image, NextviewError, Sighting


def rgb_of(sighting: Sighting) -> Image:
    if (image := sighting.frame.colour) is None:
        raise NextviewError("this extractor needs colour or mono frames")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)) if image.ndim == 2 else image


def grid_for(image: Image, cells: int) -> tuple[int, int]:
    """Rows and columns of nearly square cells, about `cells` squared in all."""
    tall = math.sqrt(image.shape[0] / image.shape[1])
    return max(round(cells * tall), 1), max(round(cells / tall), 1)
