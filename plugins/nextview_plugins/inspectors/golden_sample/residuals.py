"""How far a frame is from what the taught photos lead one to expect, in standard deviations, at several sizes.

In each band b of a Gaussian pyramid, with d the difference in log brightness and in two of chroma,

    z_b(x)^2 = min over the expected pictures of  sum over channels of  d_b(x)^2 / (own_b(x) + floor_b + slip_b(x))

`own` is the mean square of d there when a taught photo is itself expected from its neighbours, or from other samples.
`slip` is what a small error in the warp does at an edge or at the outline.
A fault shows in neighbouring bands, so z is their mean.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from nextview import Floats32, Image
from nextview_plugins.inspectors.golden_sample.canvas import Canvas, looked_up
from nextview_plugins.inspectors.golden_sample.light import Bands, pyramid
from nextview_plugins.inspectors.golden_sample.warping import Warped

_FLOOR = np.array(
    [0.007, 0.005, 0.005], np.float32
)  # the least sd in the third band; a sensor's noise is in finer ones
_SLIP_PX, _SLIP_REACH = 0.6, 5  # the sd of a warp's error; and across how many pixels an edge then shows
_LEVELS = 0.6  # the sd in grey levels that rounding and compression leave in any band; it counts in the dark
_LIMB = 0.25  # the sd of log colour at the outline, where a side is just coming into view
_COARSE_BAND = 3  # in which a change of light is found
_LAMP = 0.15  # of the object's size: the sd over which shading may change smoothly
_MOST_SHADING = 0.2  # of log brightness
_NOISE_PX, _FAULT_PX = 2.6, 1.7  # of a band: the sd over which noise is taken to be alike, and that of a fault
_USUAL_Z, _MOST_EXCUSED = 0.9, 2.5  # the most that a good view's median is; and how much noisier a view may be
_ONES = np.ones((1, 3), np.float32)
_PLAIN_MARK = 0.7  # of log brightness: twice or half as bright


def differences(shown: Bands, warps: Sequence[Warped], share: float, canvas: Canvas) -> list[Bands]:
    """Of a frame's bands from each warped photo's; and with two, from a blend with `share` of the second."""
    found = []
    for warp in warps:
        apart = [a - b for a, b in zip(shown, warp.bands, strict=True)]
        masks = pyramid(warp.mask * np.float32(1 / 255), len(apart))
        small, inside = apart[_COARSE_BAND], masks[_COARSE_BAND] ** 4
        own, behind = (_median(small, where) for where in (inside > 0.5, inside < 1e-6))
        weighted = np.dstack([(small[..., 0] - own[0]).clip(-_MOST_SHADING, _MOST_SHADING) * inside, inside])
        weighted = cv2.GaussianBlur(weighted, (0, 0), _LAMP * canvas.size / 2**_COARSE_BAND)
        light = np.broadcast_to(own - behind, small.shape).copy()
        light[..., 0] += weighted[..., 0] / (weighted[..., 1] + 1e-3)
        for band, mask in zip(apart, masks, strict=True):
            band -= cv2.add(cv2.resize(light, mask.shape[::-1]) * cv2.merge([mask] * 3), np.r_[behind.tolist(), 0.0])
        found.append(apart)
    if len(found) == 2:
        found.append([cv2.addWeighted(a, 1 - share, b, share, 0) for a, b in zip(*found, strict=True)])
    return found


def _median(values: Floats32, where: Any) -> Floats32:
    return np.asarray(np.median(values[where], 0) if where.any() else np.zeros(3), np.float32)


def squares(apart: Sequence[Bands]) -> Bands:
    """The local mean square of a good view's `differences`. Each band is kept at half its size."""
    least = (np.min(np.square(band), 0) for band in zip(*apart, strict=True))
    return [np.asarray(cv2.GaussianBlur(cv2.pyrDown(each), (0, 0), _NOISE_PX / 2.3)) for each in least]


def carried(noise: Bands, places: Floats32) -> Bands:
    """A photo's `squares`, at the `places` of a warp."""
    return [
        looked_up(band, (cv2.resize(places, band.shape[1::-1]) + 0.5) * np.float32(0.5 ** (level + 1)) - 0.5)
        for level, band in enumerate(noise)
    ]


def variances(own: Bands, expected: Bands, mask: Image) -> Bands:
    found = []
    masks = pyramid(mask * np.float32(1 / 255), len(own))
    for level, (noise, planes, inside) in enumerate(zip(own, expected, masks, strict=True)):
        across, down = (cv2.Sobel(planes, -1, x, 1 - x, ksize=1, scale=_SLIP_PX / 2 ** (1 + level)) for x in (1, 0))
        limb = cv2.Sobel(inside, -1, 1, 0, ksize=1, scale=_LIMB / 2**level)
        alike = cv2.magnitude(limb, _LEVELS * np.exp(-planes[..., 0]))
        edges = cv2.accumulateSquare(cv2.merge([alike] * 3), cv2.accumulateSquare(down, np.square(across)))
        floor = np.square(_FLOOR) * (0.5 + 2 / 2**level)
        noise = cv2.resize(cv2.add(noise, np.r_[floor.tolist(), 0.0]), planes.shape[1::-1])
        found.append(cv2.add(noise, cv2.blur(edges, (_SLIP_REACH,) * 2)))
    return found


def scores(apart: Sequence[Bands], variance: Bands, where: Image) -> tuple[Floats32, float]:
    """(h, w) z, which is 0 outside `where`; and the mean square of z before a noisy view is excused."""
    bands, misfit = [], 0.0
    for level, noise in enumerate(variance):
        inverse, inside = 1 / noise, cv2.resize(where, noise.shape[1::-1]) > 0
        sums = (cv2.transform(np.square(each[level]) * inverse, _ONES) for each in apart)
        z = np.sqrt(functools.reduce(np.minimum, sums)) * inside
        z = cv2.GaussianBlur(z, (0, 0), _FAULT_PX)
        values = z[inside][:: 1 + inside.size // 8000] if inside.any() else np.zeros(1)
        misfit += float(np.square(values.clip(max=10)).mean()) / len(variance)
        bands.append(z / np.float32(np.clip(np.median(values) / _USUAL_Z, 1, _MOST_EXCUSED)))
    return _over_bands(bands), misfit


def _over_bands(bands: Bands) -> Floats32:
    """The greatest mean of two neighbouring bands, at the size of the first."""
    best = above = bands[-1]
    for band in bands[-2::-1]:
        above, best = (cv2.resize(each, band.shape[::-1]) for each in (above, best))
        best, above = np.maximum(best, (band + above) / 2), band
    return np.asarray(best)


def smallest_mark_px(variance: Bands, mask: Image, limit: float) -> float:
    """The width of the least plain, round mark whose z would reach a limit on nine tenths of the mask."""
    inside = cv2.erode(mask, np.ones((5, 5), np.uint8)) > 127
    sds = [np.sqrt(each[..., 0]) for each in variance]
    for width in 2 * 1.25 ** np.arange(22) if inside.any() else ():
        # A disc, under a Gaussian of the variance that each band has by then.
        blurs = (0.5 + (1 / 3 + _FAULT_PX**2) * 4**level for level in range(len(sds)))
        shown = [_PLAIN_MARK * -math.expm1(-(width**2) / 8 / blur) / sd for blur, sd in zip(blurs, sds, strict=True)]
        if np.quantile(_over_bands(shown)[inside], 0.1) > limit:
            return float(width)
    return math.inf
