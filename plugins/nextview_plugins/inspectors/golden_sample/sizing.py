"""How large a part is against the taught object, from where its edges lie."""

from collections.abc import Sequence

import cv2
import numpy as np

from nextview_plugins.inspectors.golden_sample.canvas import grid
from nextview_plugins.inspectors.golden_sample.warping import Warped

_BAND = 1  # in which edges are taken
_POINTS = 2000
_FAINT = 0.05  # a gradient of this size is half an edge
_OUTLIER = 0.01  # of the object's size: an edge that is so far from the fit counts half
_SHARE_SD, _ALIKE = 0.2, 20  # of d, beforehand; and how many neighbouring points err as one


def log_size(warps: Sequence[Warped], share: float, step_deg: float, size: int) -> float:
    """By robust least squares across each edge, with p where the taught object has it at the view's angle:

        x = s p + shift + d (p_other - p_nearest)

    The last term takes up an error in that angle, which on a long object would pass for a change of size.
    """
    near, other, planes, step = warps[0], warps[-1], warps[0].bands[_BAND], 2**_BAND
    gradients = np.dstack([cv2.Sobel(planes[..., 0] + planes[..., 1], -1, x, 1 - x, ksize=1) for x in (1, 0)])
    length = np.hypot(gradients[..., 0], gradients[..., 1])
    on = (near.mask[::step, ::step] > 30) & (near.within[::step, ::step] > 0) & (length > _FAINT / 2)
    rows, columns = (each[:: np.count_nonzero(on) // _POINTS + 1] for each in np.nonzero(on))
    if len(rows) < 8:
        return 0.0
    normals = gradients[rows, columns] / np.hypot(length[rows, columns], _FAINT)[:, None]
    at = rows * step, columns * step
    shown, onward = grid(*near.mask.shape[::-1])[at], other.places[at] - near.places[at]
    taught = near.places[at] + share * onward
    # Points go round on arcs, and a blend of two photos puts them on the chords.
    taught = (taught - taught.mean(0)) * (1 + share * (1 - share) * np.radians(min(step_deg, 45)) ** 2 / 2, 1)
    design = np.column_stack([(normals * taught).sum(1), normals, (normals * onward).sum(1)])
    moved, trust = (normals * (shown - shown.mean(0) - taught)).sum(1), np.ones(len(rows))
    prior = np.diag([1e-6, 1e-6, 1e-6, _ALIKE * (_OUTLIER * size / _SHARE_SD) ** 2])
    for _ in range(4):
        fit = np.linalg.solve(design.T * trust @ design + prior, design.T * trust @ moved)
        trust = 1 / (1 + np.square((moved - design @ fit) / (_OUTLIER * size)))
    return float(np.log1p(max(fit[0], -0.9)))
