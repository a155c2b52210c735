"""A change of light, as a gain for each channel."""

from typing import Any

import cv2
import numpy as np

from nextview import Floats, Image
from nextview_plugins.matchers.templates.pyramid import DARK


def gain(picture: Image, expected: Image, where: Any) -> Floats:
    """(3,) the log of how much brighter each channel is than expected, in a region."""
    return np.asarray(np.log(np.add(cv2.mean(picture, where)[:3], DARK) / np.add(cv2.mean(expected, where)[:3], DARK)))


def relit(picture: Image, log_gain: Floats) -> Image:
    table = (np.arange(256)[:, None, None] + DARK) * np.exp(log_gain) - DARK
    return np.asarray(cv2.LUT(picture, table.round().clip(0, 255).astype(np.uint8)))
