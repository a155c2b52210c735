"""How each part of a taught view moves as the object turns, by optical flow to the neighbouring photos."""

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from nextview import Floats, Floats32, Image

FLOW_SIDE = 16
WIDER, PIXELS = 1.25, 128  # the flow is found in a box wider than the crop, since the object moves out of that
FURTHEST_DEG = 50  # that optical flow can follow
_CUT = round(PIXELS * (1 - 1 / WIDER) / 2)
_PEDESTAL = 50  # grey levels added to a cut-out, so that a black object stands out too
_TO_GREY = np.array([[0.3, 0.4, 0.1, _PEDESTAL]])  # dim enough to leave room for the pedestal
_DESCENT_STEPS = 12  # of DIS; more change nothing
_NEAR, _FAR, _FAR_WEIGHT = ((3, 3), 0.6), ((11, 11), 2), 0.01  # blurs, in cells: within the object, and beyond it
_CYLINDER_DEPTH = 0.85  # of a usual object's front, in its half widths
_STILL_FAVOUR = 1.03  # a guessed motion must fit this much better than starting from rest
_RIGID_FAVOUR = 1.5  # a rigid turn may fit this much worse than free flow, which also fits the noise
_TRIED_VIEWS = 3  # on which the kinds of motion are compared
_GRID = np.dstack(np.meshgrid(*[np.arange(PIXELS, dtype=np.float32)] * 2))


def cut_out(rgb: Image, mask: Image) -> Image:
    """The object in grey on black, so that neither a still backdrop nor a shadow pulls at the flow."""
    return np.asarray(cv2.multiply(cv2.transform(rgb, _TO_GREY), mask, scale=1 / 255))


def spin_flows(greys: Sequence[Sequence[Image]], reach_deg: Floats32, aspects: Floats) -> Floats32:
    """(T, 2, FLOW_SIDE, FLOW_SIDE, 2) in crops for each degree.

    `greys` are cut-outs: own, before and after. `aspects` are their boxes' widths over their heights.
    """
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(0)
    finder.setGradientDescentIterations(_DESCENT_STEPS)

    def rigid(view: int, way: int, turning: int, share: float = 1.0) -> Any:
        """From above, the picture just rotates. This is that share of the turn to a neighbour."""
        own, other = (_centroid(greys[view][each]) for each in (0, 1 + way))
        stretch, turn = np.array([aspects[view], 1]), np.radians(reach_deg[view, way]) * turning * (2 * way - 1)
        points, start, end = ((each * stretch) @ [1, 1j] for each in (_GRID, own, other))
        whole = np.exp(1j * turn)
        axis = (end - whole * start) / (1 - whole)
        moved = (np.exp(1j * turn * share) - 1) * (points - axis)
        return (np.dstack([moved.real, moved.imag]) / stretch).astype(np.float32)

    def cylinder(view: int, way: int, turning: int) -> Any:
        x, _, width, _ = cv2.boundingRect(greys[view][0])
        depth = np.sqrt(np.maximum((width / 2) ** 2 - (_GRID[..., 0] - x - width / 2) ** 2, 0))
        return np.dstack(
            [_CYLINDER_DEPTH * depth * np.radians(reach_deg[view, way]) * turning * (2 * way - 1), 0 * depth]
        )

    @functools.cache
    def free(view: int, way: int, guess: Any, turning: int) -> Any:
        """Fine print moves too far to be followed from rest, so it starts from a guess."""
        return finder.calc(greys[view][0], greys[view][1 + way], guess(view, way, turning).astype(np.float32))

    def misfit(flow: Any, *arguments: Any) -> float:
        views = range(0, len(greys), len(greys) // _TRIED_VIEWS + 1)
        back = (cv2.remap(greys[view][2], _GRID + flow(view, 1, *arguments), None, cv2.INTER_LINEAR) for view in views)
        return sum(cv2.norm(greys[view][0], each, cv2.NORM_L1) for view, each in zip(views, back, strict=True))

    flows = np.zeros((len(greys), 2, FLOW_SIDE, FLOW_SIDE, 2), np.float32)
    if reach_deg.min() > FURTHEST_DEG:
        return flows
    rotation = min((1, -1), key=lambda turning: misfit(rigid, turning))
    guesses = (cylinder, 0), (cylinder, 1), (cylinder, -1), (rigid, rotation)
    guess = min(guesses, key=lambda each: misfit(free, *each) * (_STILL_FAVOUR if each[1] else 1))
    from_above = misfit(rigid, rotation) < min(_RIGID_FAVOUR * misfit(free, *guess), misfit(lambda *_: 0) / 2)
    for view, way in zip(*np.nonzero(reach_deg <= FURTHEST_DEG), strict=True):
        if from_above:  # a template turns at most halfway to its neighbour, so the chord to there fits best
            flow = 2 * cv2.resize(rigid(view, way, rotation, 0.5)[_CUT:-_CUT, _CUT:-_CUT], (FLOW_SIDE, FLOW_SIDE))
        else:
            flow = _smoothed(free(view, way, *guess), greys[view][0])
        flows[view, way] = flow * WIDER / PIXELS / reach_deg[view, way]
    return flows


def _centroid(grey: Image) -> Floats:
    moments = cv2.moments(np.minimum(grey, _PEDESTAL))
    return np.asarray(np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1))


def _smoothed(flow: Any, grey: Image) -> Any:
    """Smooth within the object, and carry its motion outwards."""
    crop, size = np.s_[_CUT:-_CUT, _CUT:-_CUT], (FLOW_SIDE, FLOW_SIDE)
    inside = np.minimum(grey[crop], _PEDESTAL).astype(np.float32)
    weight = cv2.resize(inside, size, interpolation=cv2.INTER_AREA)[..., None]
    weighted = np.dstack([cv2.resize(flow[crop], size) * weight, weight])
    spread = cv2.GaussianBlur(weighted, *_NEAR) + _FAR_WEIGHT * cv2.GaussianBlur(weighted, *_FAR)
    return spread[..., :2] / (spread[..., 2:] + 2e-4)
