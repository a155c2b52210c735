"""Whether rays in any directions meet a mesh."""

import numpy as np

from nextview.base.arrays import Bools, Floats, jit
from nextview.geometry.vectors import cross, dot, minus, row

_LEAF = 4  # faces, at most


def blocked(corners: Floats, origins: Floats, directions: Floats) -> Bools:
    """`corners` is (F, 3, 3), and the rays are (N, 3). Both sides of a face stop a ray."""
    # A balanced tree of boxes, in the order of a heap. Each level halves its boxes' faces along their longest spread.
    depth = max(int(np.ceil(np.log2(len(corners) / _LEAF))), 0)
    order = np.linspace(0, len(corners), -(-len(corners) // 2**depth) * 2**depth, endpoint=False).astype(int)
    centres = np.ascontiguousarray(corners.sum(1).T, np.float32)
    for level in range(depth):
        groups = centres[:, order].reshape(3, 2**level, -1)
        keys = groups[np.ptp(groups, axis=2).argmax(0), np.arange(2**level)]
        halved = keys.argpartition(keys.shape[1] // 2, axis=1)
        order = np.take_along_axis(order.reshape(keys.shape), halved, 1).ravel()
    points = np.ascontiguousarray(corners[order], np.float64).reshape(2**depth, -1, 3)
    levels = [np.hstack([points.min(1), -points.max(1)])]
    while len(levels[-1]) > 1:
        levels.append(np.minimum(levels[-1][::2], levels[-1][1::2]))
    boxes = np.vstack([levels[-1], *levels[::-1]]) * [1, 1, 1, -1, -1, -1]
    return _blocked(
        boxes, points, np.array(origins, np.float64, order="C"), np.array(directions, np.float64, order="C")
    )


@jit
def _blocked(boxes: Floats, leaves: Floats, origins: Floats, directions: Floats) -> Bools:
    met = np.zeros(len(origins), np.bool_)
    for ray in range(len(origins)):
        origin, direction, node = row(origins, ray), row(directions, ray), 1
        inverse = 1 / (direction[0] or 1e-20), 1 / (direction[1] or 1e-20), 1 / (direction[2] or 1e-20)
        while node and not met[ray]:
            near, far = 0.0, 1e30
            for k in range(3):
                one, other = (boxes[node, k] - origin[k]) * inverse[k], (boxes[node, k + 3] - origin[k]) * inverse[k]
                near, far = max(near, min(one, other)), min(far, max(one, other))
            if near <= far and node < len(leaves):
                node *= 2
                continue
            if near <= far:
                points = leaves[node - len(leaves)]
                for first in range(0, len(points), 3):  # Moller and Trumbore's test
                    corner = row(points, first)
                    a, b = minus(row(points, first + 1), corner), minus(row(points, first + 2), corner)
                    p, t = cross(direction, b), minus(origin, corner)
                    q, scale = cross(t, a), 1 / (dot(a, p) or 1e-200)
                    u, v = dot(t, p) * scale, dot(direction, q) * scale
                    met[ray] |= min(u, v, 1 - u - v) >= 0 and dot(b, q) * scale > 0
            while node % 2:  # on to the next box that is not within this one
                node //= 2
            node += node > 0
    return met
