"""Compares a frame with one taught photo at their own resolution, after dense alignment: marks, notches and pins."""

from typing import Any

import cv2
import numpy as np

from nextview import Floats32, Image
from nextview_plugins.likelihoods.appearance.overlay import CELLS, GRID, TOUCHED, local_mean
from nextview_plugins.matchers.templates.morphology import SQUARE, largest
from nextview_plugins.matchers.templates.pyramid import LOG_GREY, PER_NAT

_FLOW_PX = 72  # across the pictures in which flow is found; a finer flow would explain real differences away
_BAND = 0.05  # of the picture's side: how far outside the outline an extra piece is looked for
_BLOBS = 0.025, 0.08  # of the picture's side: the sizes of difference that are measured
_LAMP_CELLS = 1.3  # the sd over which a moved lamp changes the shading smoothly
_MOST_SHADING = 0.25 * PER_NAT
_PLAIN_STEP = 0.5 * PER_NAT  # a larger difference says no more
_PRIOR_SD = np.array([0.1, 0.1, 0.1, 0.02, 8.0])  # of what alignment left: shifts, log scale, stretch and degrees
_FLOW_SD = 0.02  # in crops, of the flow along one cell's worth of clear edge
_OUTLIER = 0.3 * _FLOW_SD  # from which a cell's flow is trusted by half
_BLEED = 128  # for each so many pixels across, the backdrop bleeds one more into the object
_FAINT = 30.0  # the squared gradient, in grey levels, that is half an edge


def compare(
    taught: Image, mask: Image, shown: Image, seen: Floats32, turning: Floats32
) -> tuple[dict[str, float], Floats32]:
    """The measures, and (CELLS, CELLS) how much each cell differs, from 0 to 1.

    The pictures are aligned squares in the same light. `turning` (CELLS, CELLS, 2) is in crops for each degree.
    """
    side = len(mask)
    taught, shown = (np.asarray(cv2.LUT(each, LOG_GREY), np.uint8) for each in (taught, shown))
    inside = _cells(mask) * np.float32(1 / 255)
    outside = (cv2.dilate(inside, SQUARE) < TOUCHED).astype(np.float32) + 1e-3
    small, small_shown = _cells(taught).astype(np.float32), _cells(shown).astype(np.float32)
    shading = _spread(small_shown - small, inside**4 * seen).mean(2, keepdims=True).clip(-_MOST_SHADING, _MOST_SHADING)
    behind = _spread(small_shown, outside)
    # The taught photo as it would look here: in this shading, and before this backdrop.
    alpha = mask * np.float32(1 / 255)
    changes = (np.repeat(shading, 3, 2), behind - _spread(small, outside))
    on, off = (cv2.add(taught, _enlarged(change, side), dtype=cv2.CV_8U) for change in changes)
    expected: Any = cv2.blendLinear(on, off, alpha, 1 - alpha)

    flow, tensor = _flow(expected, shown, cv2.dilate(inside, SQUARE) * seen)
    grid = np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
    shown = np.asarray(
        cv2.remap(shown, grid + _enlarged(flow * side, side), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    )
    turn_deg, turn_sd_deg, strain = _rigid_part(flow, tensor, turning)

    core = cv2.erode(mask, SQUARE, iterations=1 + side // _BLEED) > 127
    band = (cv2.dilate(mask, SQUARE, iterations=round(_BAND * side)) > 127) & ~core
    apart = np.minimum(cv2.max(_beyond(expected, shown), _beyond(shown, expected)), np.uint8(_PLAIN_STEP))
    bare = largest(cv2.absdiff(shown, cv2.convertScaleAbs(_enlarged(behind, side))))
    # Beyond the outline, the taught photo's shadow or backdrop may be gone, and that is no difference.
    apart = np.where(cv2.dilate(mask, SQUARE) > 0, apart, np.minimum(apart, bare)) * np.float32(1 / _PLAIN_STEP)
    in_sight = _enlarged(seen, side) > 0.5
    measures = {"strain": strain, "residual": cv2.mean(apart, (core & in_sight).view(np.uint8))[0]}
    for name, within in (("mark", core & in_sight), ("edge", band), ("any", core)):
        for size, share in zip(("small", "large"), _BLOBS, strict=True):
            width = max(round(share * side), 3)
            measures[f"{size} {name}"] = float(cv2.blur(apart * within, (width, width)).max())
    return measures | {"flow turn": turn_deg, "flow turn sd": turn_sd_deg}, _cells(apart * (core | band))


def _cells(picture: Any) -> Any:
    return cv2.resize(picture, (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def _enlarged(cells: Any, side: int) -> Any:
    return cv2.resize(cells, (side, side))


def _spread(values: Floats32, weights: Floats32) -> Any:
    """A weighted local mean, carried on to where there is no weight."""
    both = np.dstack([values * weights[..., None], weights])
    both = cv2.GaussianBlur(both, (0, 0), _LAMP_CELLS) + 1e-3 * both.mean((0, 1)) + 1e-9
    return both[..., :-1] / both[..., -1:]


def _beyond(one: Image, other: Image) -> Any:
    """How far each pixel is from the range of the other picture's about that place."""
    return largest(cv2.max(cv2.subtract(one, cv2.dilate(other, SQUARE)), cv2.subtract(cv2.erode(other, SQUARE), one)))


def _flow(expected: Image, shown: Image, weights: Floats32) -> tuple[Floats32, Floats32]:
    """Each cell's flow in crops, and its (2, 2) structure tensor, which says in which directions that is known."""
    size = (min(_FLOW_PX, len(shown)),) * 2
    one, other = (
        cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        for each in (expected, shown)
    )
    finder: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setCoarsestScale(1)
    flow = _cells(finder.calc(one, other, None)) / np.float32(size[0])
    x, y = (cv2.Sobel(one, cv2.CV_32F, k, 1 - k, ksize=1) for k in (1, 0))
    scale = 1 / (x * x + y * y + _FAINT)
    xx, xy, yy = (_cells(each * scale) * weights for each in (x * x, x * y, y * y))
    smooth = local_mean(np.dstack([flow * (xx + yy)[..., None], xx + yy]))
    return smooth, np.dstack([xx, xy, xy, yy]).reshape(CELLS, CELLS, 2, 2)


def _rigid_part(flow: Floats32, tensor: Floats32, turning: Floats32) -> tuple[float, float, float]:
    """The turn that the flow holds, with its sd, by robust least squares; and the rms of what no pose explains."""
    design = np.empty((CELLS**2, 2, len(_PRIOR_SD)))
    design[..., :2], design[..., 2], design[..., 4] = np.eye(2), GRID.reshape(-1, 2), turning.reshape(-1, 2)
    design[..., 3] = GRID.reshape(-1, 2) * [0, 1]
    moved, tensor, trust = flow.reshape(-1, 2, 1), tensor.reshape(-1, 2, 2), np.ones((CELLS**2, 1, 1))
    for _ in range(2):
        weighted = (tensor * trust @ design).reshape(-1, len(_PRIOR_SD)) / _FLOW_SD**2
        covariance = np.linalg.inv(weighted.T @ design.reshape(weighted.shape) + np.diag(_PRIOR_SD**-2))
        pose = covariance @ weighted.T @ moved.reshape(-1, 1)
        left = moved - design @ pose
        squares = left.mT @ tensor @ left
        trust = 1 / (1 + squares / _OUTLIER**2)
    strain = np.sqrt(squares.sum() / (np.trace(tensor, axis1=1, axis2=2).sum() + 1e-3))
    return float(pose[4, 0]), float(np.sqrt(covariance[4, 4])), float(strain)
