"""Takes the shadow out of a spin's masks.

A shadow is the table's colour, only darker. So may a grey object be; but what an object sweeps is symmetric about the
axis, whereas a shadow falls to one side, or has a soft edge, or is equally dark in every photo.
"""

from typing import Any

import cv2
import numpy as np

from nextview import Bools, Image
from nextview_plugins.matchers.templates.morphology import (
    central,
    contrast,
    grown,
    largest,
    mirrored,
    opened,
    reached,
    shrunk,
)

_DARKEST, _FAINTEST = 0.3, 0.985  # how much of the light a shadow may leave
_TINT = 0.05  # by which a shadow's channels may differ, in shares of the table's
_COLOURED = 0.4  # the share of an object that must be no shadow's colour, for the rest to be taken for shadow
_EVEN = 0.02  # of the light, within which a hard shadow is of one darkness
_LEAST_HARD, _EVEN_SHARE = 0.003, 0.4  # the share of the masks that shows that darkness, and how much of it agrees
_LEAST_SHADE, _LEAST_KEPT = 0.01, 0.3  # shares of a mask: less shade is not worth cutting, and less left is a mistake
_SHARP = 0.6  # a sharp edge has this share of its contrast within a pixel of it


def without_shadows(frames: list[Image], masks: list[Bools], table: Any, tolerance: float) -> list[Bools]:
    """`table` is the platter's colour."""
    lights, greys, sharps = [], [], []
    for frame in frames:
        ratio = cv2.transform(frame.astype(np.float32) + 1, np.diag(1 / (table + 1.0)))
        light = cv2.transform(ratio, np.full((1, 3), 1 / 3))
        tint = largest(cv2.absdiff(ratio, cv2.merge([light] * 3)))
        near = contrast(frame)
        lights.append(light)
        greys.append((tint < _TINT + 2 / (table.mean() + 1)) & (light > _DARKEST) & (light < _FAINTEST))
        sharps.append((near > tolerance) & (near > _SHARP * contrast(frame, 3)))
    solid = [opened(mask & ~grey) for mask, grey in zip(masks, greys, strict=True)]
    coloured = np.sum(solid) > _COLOURED * np.sum(masks)
    axis_px = mirror_axis_px(np.sum(solid if coloured else np.logical_and(sharps, masks), 0))
    swept = np.any(masks, 0)
    swept = np.logical_or.accumulate(swept, 1) & np.logical_or.accumulate(swept[:, ::-1], 1)[:, ::-1]
    lopsided = ~grown(mirrored(swept, axis_px), 2)
    hard = _hard_shadow(
        [light[m & g & lopsided & ~grown(s)] for light, m, g, s in zip(lights, masks, greys, sharps, strict=True)],
        masks,
    )

    trimmed = []
    for index, (frame, mask, grey) in enumerate(zip(frames, masks, greys, strict=True)):
        # Seen from the far side, the object is roughly its own mirror image, and its shadow is not.
        body = mask & mirrored(masks[(index + len(masks) // 2) % len(masks)], axis_px)
        seeds = ~mask | (grey & lopsided)
        if hard is not None:
            flat = opened(grey & (np.abs(lights[index] - hard) < _EVEN) & ~sharps[index])
            seeds |= flat & (~body | coloured) & reached(grown(flat, 2), ~mask)
        shade = reached(opened(grey & ~sharps[index]) & (~shrunk(body, 2) | coloured), seeds)
        markers = np.zeros(mask.shape, np.int32)
        markers[mask & ~grown(shade, 2) & (solid[index] | shrunk(mask & ~shade, 3))] = 2
        markers[shade & ~sharps[index] & (mask | ~grown(mask))] = 1
        if (mask & shade).sum() > _LEAST_SHADE * mask.sum():
            flooded = cv2.watershed(np.ascontiguousarray(frame), markers)
            kept = opened(mask & ((flooded != 1) & grown(flooded == 2) | ~grown(opened(mask & shade), 4)))
            mask = kept if kept.sum() > _LEAST_KEPT * mask.sum() else mask
        trimmed.append(central(mask))
    return trimmed


def mirror_axis_px(swept: Any) -> float:
    """The column about which a picture is most nearly its own mirror image."""
    rows = np.fft.rfft(np.sqrt(swept), 2 * swept.shape[1])
    return float(np.fft.irfft(np.square(rows).sum(0)).argmax() / 2)


def _hard_shadow(samples: list[Any], masks: list[Bools]) -> float | None:
    """How dark the shadow is, if it is of one darkness."""
    light = np.concatenate(samples)
    if len(light) < _LEAST_HARD * np.sum(masks):
        return None
    darkness = float(np.median(light))
    return darkness if np.mean(np.abs(light - darkness) < _EVEN) > _EVEN_SHARE else None
