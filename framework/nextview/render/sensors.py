"""What a sensor makes of a scene. Light is linear; stored images have a gamma of 2."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from nextview.base.arrays import Floats32, Image

_GRAZING_COSINE = 0.2  # structured light returns nothing from a surface more slanted than this


def linear(colours: ArrayLike) -> Floats32:
    """The light that 8-bit values stand for, from 0 to 1."""
    return np.asarray(np.square(np.asarray(colours, np.float32) / np.float32(255)))


def expose(light: Floats32, rng: np.random.Generator, noise: float = 0.0, mono: bool = False) -> Image:
    """An 8-bit image of (H, W, 3) light, with noise whose standard deviation is in grey levels."""
    levels = np.sqrt(cv2.cvtColor(light, cv2.COLOR_RGB2GRAY) if mono else light) * np.float32(255)
    if noise:
        levels += rng.standard_normal(levels.shape, np.float32) * np.float32(noise)
    return np.asarray(cv2.convertScaleAbs(np.maximum(levels, 0)), np.uint8)


def noisy_depth(depth_m: Floats32, facing: Floats32, rng: np.random.Generator, noise: float = 0.0025) -> Floats32:
    """Depth as a Kinect reads it: with a standard deviation of `noise` d^2, and with holes on grazing surfaces."""
    read = depth_m + rng.standard_normal(depth_m.shape, np.float32) * np.float32(noise) * np.square(depth_m)
    return np.where(facing > _GRAZING_COSINE, read, np.float32(0))
