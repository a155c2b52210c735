"""How each part of a taught view moves as the object turns, by optical flow to the neighbouring photos."""

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from nextview import Floats32, Image

FLOW_SIDE = 16
WIDER, PIXELS = 1.25, 128  # the flow is found in a box wider than the crop, since the object moves out of that
_FURTHEST_DEG = 50  # that optical flow can follow
_CUT = round(PIXELS * (1 - 1 / WIDER) / 2)


def cut_out(rgb: Image, mask: Image) -> Image:
    """The object in grey on black, so that neither a still backdrop nor a shadow pulls at the flow."""
    return np.asarray(cv2.multiply(cv2.transform(rgb, np.array([[0.3, 0.4, 0.1, 50]])), mask, scale=1 / 255))


def spin_flows(greys: Sequence[Sequence[Image]], reach_deg: Floats32) -> Floats32:
    """(T, 2, FLOW_SIDE, FLOW_SIDE, 2) in crops for each degree. `greys` are cut-outs: own, before and after."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(0)
    finder.setGradientDescentIterations(12)

    @functools.cache
    def flow(view: int, way: int, turning: int) -> Any:
        """Fine print moves too far to be followed from rest, so start from a turning cylinder's flow."""
        own, start = greys[view][0], np.zeros((PIXELS, PIXELS, 2), np.float32)
        x, _, width, _ = cv2.boundingRect(own)
        depth = np.sqrt(np.maximum((width / 2) ** 2 - (np.arange(PIXELS) - x - width / 2) ** 2, 0))
        start[..., 0] = 0.85 * depth * np.radians(reach_deg[view, way]) * turning * (2 * way - 1)
        return finder.calc(own, greys[view][1 + way], start)

    def misfit(turning: int) -> float:
        grid = np.dstack(np.meshgrid(*[np.arange(PIXELS, dtype=np.float32)] * 2))
        views = range(0, len(greys), len(greys) // 3 + 1)
        back = (cv2.remap(greys[view][2], grid + flow(view, 1, turning), None, cv2.INTER_LINEAR) for view in views)
        return sum(cv2.norm(greys[view][0], each, cv2.NORM_L1) for view, each in zip(views, back, strict=True))

    turning = min((0, 1, -1), key=lambda turning: misfit(turning) * (1.03 if turning else 1))
    flows = np.zeros((len(greys), 2, FLOW_SIDE, FLOW_SIDE, 2), np.float32)
    for view, way in zip(*np.nonzero(reach_deg <= _FURTHEST_DEG), strict=True):
        flows[view, way] = _smoothed(flow(view, way, turning), greys[view][0]) * WIDER / PIXELS / reach_deg[view, way]
    return flows


def _smoothed(flow: Any, grey: Image) -> Any:
    """Smooth within the object, and carry its motion outwards."""
    crop, size = np.s_[_CUT:-_CUT, _CUT:-_CUT], (FLOW_SIDE, FLOW_SIDE)
    weight = cv2.resize(np.minimum(grey[crop], 50).astype(np.float32), size, interpolation=cv2.INTER_AREA)[..., None]
    weighted = np.dstack([cv2.resize(flow[crop], size) * weight, weight])
    spread = cv2.GaussianBlur(weighted, (3, 3), 0.6) + 0.01 * cv2.GaussianBlur(weighted, (11, 11), 2)
    return spread[..., :2] / (spread[..., 2:] + 2e-4)
