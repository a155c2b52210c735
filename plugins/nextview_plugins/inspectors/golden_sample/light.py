"""Pictures as light: a change of gain for each channel, and the bands in which they are compared."""

from typing import Any

import cv2
import numpy as np

from nextview import Floats, Image
from nextview_plugins.matchers.templates.pyramid import DARK, colours

Bands = list[Any]  # of float32 pictures, each half as large as the one before

_LINEAR = np.square(np.arange(256, dtype=np.float32))


def gain(picture: Image, expected: Image, where: Any) -> Floats:
    """(3,) the log of how much brighter each channel is than expected, in a region."""
    return np.asarray(np.log(np.add(cv2.mean(picture, where)[:3], DARK) / np.add(cv2.mean(expected, where)[:3], DARK)))


def relit(picture: Image, log_gain: Floats) -> Image:
    table = (np.arange(256)[:, None, None] + DARK) * np.exp(log_gain) - DARK
    return np.asarray(cv2.LUT(picture, table.round().clip(0, 255).astype(np.uint8)))


def pyramid(image: Any, count: int) -> Bands:
    found = [image]
    while len(found) < count:
        found.append(cv2.pyrDown(found[-1]))
    return found


def bands(picture: Image, count: int) -> Bands:
    """In `colours`. They are averaged as light is, so that a frame's own blur leaves the coarser ones as they were."""
    return [colours(np.sqrt(each)) for each in pyramid(cv2.LUT(picture, _LINEAR), count)]
