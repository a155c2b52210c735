"""Draws a posed shape's depth from its samples. Each pose is the camera from the object."""

import numpy as np

from nextview import Floats, Floats32, Ints, jit
from nextview.geometry import Field, dot, minus, moved, row, turned

_DISC = 0.75  # a sample's radius, in spacings: enough to leave few pinholes


@jit
def render(field: Field, pose: Floats, intrinsics: Floats, shape: tuple[int, int]) -> tuple[int, int, Floats, Ints]:
    """Each sample as a disc: a window's top and left, and in it the depth and the sample, which is -1 where bare."""
    samples, normals, radius = field.points, field.normals, _DISC * field.spacing
    fx, fy, cx, cy = intrinsics[0, 0], intrinsics[1, 1], intrinsics[0, 2], intrinsics[1, 2]
    spots, count = np.empty((len(samples), 10)), 0
    for j in range(len(samples)):
        (x, y, z), normal = moved(pose, row(samples, j)), turned(pose, row(normals, j))
        if z > 10 * radius and dot(normal, (x, y, z)) < 0:
            u, v = fx * x / z + cx, fy * y / z + cy
            if abs(u - shape[1] / 2) < shape[1] and abs(v - shape[0] / 2) < shape[0]:
                for k, value in enumerate((u, v, 1.1 * fx * radius / z, x, y, z, *normal, float(j))):
                    spots[count, k] = value
                count += 1
    if not count:
        return 0, 0, np.zeros((0, 0)), np.zeros((0, 0), np.int64)
    margin = int(spots[:count, 2].max()) + 4
    left, top = int(spots[:count, 0].min()) - margin, int(spots[:count, 1].min()) - margin
    size = int(spots[:count, 1].max()) + margin + 1 - top, int(spots[:count, 0].max()) + margin + 1 - left
    depth, order, shown = np.zeros(size), np.full(size, 1e9), np.full(size, -1)
    for i in range(count):
        point, normal, reach = (
            (spots[i, 3], spots[i, 4], spots[i, 5]),
            (spots[i, 6], spots[i, 7], spots[i, 8]),
            spots[i, 2],
        )
        for v in range(int(spots[i, 1] - top - reach) + 1, int(spots[i, 1] - top + reach) + 1):
            for u in range(int(spots[i, 0] - left - reach) + 1, int(spots[i, 0] - left + reach) + 1):
                ray = (u + left - cx) / fx, (v + top - cy) / fy, 1.0
                z = dot(normal, point) / min(dot(normal, ray), -1e-6)
                offset = minus((ray[0] * z, ray[1] * z, z), point)
                apart = dot(offset, offset) / radius
                if apart < radius and z + apart < order[v, u]:  # of one surface's discs, the most central
                    depth[v, u], order[v, u], shown[v, u] = z, z + apart, int(spots[i, 9])
    return top, left, depth, shown


def rendered(field: Field, pose: Floats, intrinsics: Floats, shape: tuple[int, ...]) -> Floats32:
    """The depth image of a posed shape, with 0 round it."""
    image, (top, left, depth, shown) = (
        np.zeros(shape, np.float32),
        render(field, pose, intrinsics, (shape[0], shape[1])),
    )
    pixels = np.argwhere(shown >= 0) + np.array([top, left])
    framed = ((pixels >= 0) & (pixels < shape)).all(1)
    image[*pixels[framed].T] = depth[shown >= 0][framed]
    return image
