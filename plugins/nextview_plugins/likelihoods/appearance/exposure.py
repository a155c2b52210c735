"""Whether a frame was taken so unlike the taught photos that a poor match says nothing.

Each limit lies between what strangers show in the usual light, and what makes a taught object fail to match.
"""

from typing import Any

import cv2
import numpy as np

from nextview import Image
from nextview_plugins.likelihoods.appearance import backdrop
from nextview_plugins.matchers.templates.morphology import contrast
from nextview_plugins.matchers.templates.pyramid import DARK, Pyramid

_BRIGHTEST, _DARKER = 0.995, 0.45  # a quantile of a picture, and its share of the taught one's in a dark frame
_RELIT, _TINTED = 0.55, 0.18  # changes of the backdrop's log brightness, and of its tint
_WHITE, _BURNT = 250, 0.15  # a level that holds no detail, and the further share of the object that has it
_STEEPEST, _WHOLE_STEP_PX = 0.985, 4  # the quantile of edges that is measured, and the radius that holds a whole one
_BLURRED = 0.72  # of the taught sharpness
_NOISY = 0.016  # more than the taught noise, in log brightness


def of_the_light(scenery: Image, pyramid: Pyramid, likeness: float) -> str | None:
    """`scenery` is a taught thumbnail, and `likeness` its backdrop's."""
    then, now = (
        np.quantile(each[..., :3].max(2), _BRIGHTEST) for each in (scenery, pyramid.image(backdrop.FINE_LEVEL))
    )
    if now < _DARKER * then:
        return "much darker"
    change = backdrop.relighting(scenery, pyramid)
    relit = abs(change.mean()) > _RELIT or (change.std() > _TINTED and not pyramid.mono)
    return "in another light" if relit and likeness > backdrop.NUDGED else None


def of_the_object(taught: Image, shown: Image) -> str | None:
    """From a close-up with its mask, and the frame warped onto it."""
    inside, taught = taught[..., 3] > 127, np.ascontiguousarray(taught[..., :3])
    then, now = (np.count_nonzero(each.max(2)[inside] > _WHITE) for each in (taught, shown))
    if now - then > _BURNT * inside.sum():
        return "overexposed"
    if _sharpness(shown) < _BLURRED * _sharpness(taught):
        return "blurred"
    return "noisy" if _noise(shown) > _noise(taught) + _NOISY else None


def _sharpness(picture: Image) -> float:
    """The share of their whole step that the steepest edges take within a pixel."""
    near: Any = contrast(picture)
    steepest = near >= np.quantile(near[::2, ::2], _STEEPEST)
    return float(near[steepest].sum() / (contrast(picture, _WHOLE_STEP_PX)[steepest].sum() + 1))


def _noise(picture: Image) -> float:
    light = np.log(picture + np.float32(DARK))
    return float(np.median(np.abs(light - cv2.blur(light, (3, 3)))[::2, ::2]))
