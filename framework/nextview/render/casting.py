"""Casts rays that share an origin, or a direction. Seen along them, each ray is a point in a plane."""

import attrs
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Floats, Floats32, Ints, jit

_RAYS_IN_A_CELL = 3
_SLACK = 1e-9  # in barycentric units, so that no ray slips between two faces
_FAR = 1e30


@attrs.frozen(eq=False)
class Hits:
    """The nearest face along each of the rays that meet one. Both sides of a face stop a ray."""

    rays: Ints  # (N,) which rays those are
    face: Ints
    distance: Floats32
    u: Floats32  # the weight of the face's second corner
    v: Floats32  # and of its third


def cast(vertices: Floats, faces: NDArray[np.uint32], rays: Floats32) -> Hits:
    """A vertex (x, y, w, d) lies on the ray through (x/w, y/w), at distance d. A ray (x, y, d) starts at distance d."""
    return Hits(*_cast(np.ascontiguousarray(vertices, np.float64), faces, np.ascontiguousarray(rays, np.float32)))


def warm_up() -> None:
    """Compile or load the caster now. The first time, that can take longer than a camera is given for a frame."""
    cast(np.ones((3, 4)), np.zeros((1, 3), np.uint32), np.zeros((1, 3), np.float32))


@jit
def _cast(
    vertices: Floats, faces: NDArray[np.uint32], rays: Floats32
) -> tuple[Ints, Ints, Floats32, Floats32, Floats32]:
    # The rays are sorted into a grid, so that a face meets only those in the cells that its box covers.
    count, left, right, top, bottom = len(rays), _FAR, -_FAR, _FAR, -_FAR
    for i in range(count):
        left, right = min(left, rays[i, 0]), max(right, rays[i, 0])
        top, bottom = min(top, rays[i, 1]), max(bottom, rays[i, 1])
    wide, high = max(right - left, 1e-9), max(bottom - top, 1e-9)
    scale = min(np.sqrt(count / _RAYS_IN_A_CELL / (wide * high)), count / max(wide, high))
    columns = int(wide * scale) + 2
    ends, cells = np.zeros((int(high * scale) + 2) * columns + 2, np.uint32), np.empty(count, np.uint32)
    for i in range(count):
        cells[i] = int((rays[i, 1] - top) * scale) * columns + int((rays[i, 0] - left) * scale)
        ends[cells[i] + 2] += 1
    for cell in range(1, len(ends)):
        ends[cell] += ends[cell - 1]
    xs, ys, starts, places = np.empty(count), np.empty(count), np.empty(count), cells
    for i in range(count):
        place = ends[cells[i] + 1]
        ends[cells[i] + 1] += 1
        xs[place], ys[place], starts[place], places[i] = rays[i, 0], rays[i, 1], rays[i, 2], place

    seen = np.empty((len(vertices), 2))
    for i in range(len(vertices)):
        seen[i, 0], seen[i, 1] = (
            vertices[i, 0] / max(vertices[i, 2], 1e-20),
            vertices[i, 1] / max(vertices[i, 2], 1e-20),
        )
    nearest, met = np.full(count, _FAR), np.full(count, -1, np.int32)
    us, vs = np.empty(count, np.float32), np.empty(count, np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        y0, y1 = min(seen[a, 1], seen[b, 1], seen[c, 1]), max(seen[a, 1], seen[b, 1], seen[c, 1])
        x0, x1 = min(seen[a, 0], seen[b, 0], seen[c, 0]), max(seen[a, 0], seen[b, 0], seen[c, 0])
        aw, bw, cw = vertices[a, 2], vertices[b, 2], vertices[c, 2]
        if min(aw, bw, cw) <= 0 < max(aw, bw, cw):  # it reaches behind the camera
            x0, x1, y0, y1 = left, right, top, bottom
        if y1 < top or y0 > bottom or x1 < left or x0 > right or max(aw, bw, cw) <= 0:
            continue
        # Each corner's weight is linear in the ray, up to a common factor (Olano and Greer, 1997).
        ax, ay, bx, by = vertices[a, 0], vertices[a, 1], vertices[b, 0], vertices[b, 1]
        cx, cy, ad, bd, cd = vertices[c, 0], vertices[c, 1], vertices[a, 3], vertices[b, 3], vertices[c, 3]
        px, py, p1 = by * cw - bw * cy, bw * cx - bx * cw, bx * cy - by * cx
        qx, qy, q1 = cy * aw - cw * ay, cw * ax - cx * aw, cx * ay - cy * ax
        rx, ry, r1 = ay * bw - aw * by, aw * bx - ax * bw, ax * by - ay * bx
        volume = ax * px + ay * py + aw * p1
        if abs(volume) <= 1e-13 * (abs(ax * px) + abs(ay * py) + abs(aw * p1)):  # it is seen edge on
            continue
        side = 1.0 if volume > 0 else -1.0
        first, last = int((max(x0, left) - left) * scale), int((min(x1, right) - left) * scale)
        for row in range(int((max(y0, top) - top) * scale), int((min(y1, bottom) - top) * scale) + 1):
            for ray in range(ends[row * columns + first], ends[row * columns + last + 1]):
                x, y = xs[ray], ys[ray]
                p, q, r = side * (px * x + py * y + p1), side * (qx * x + qy * y + q1), side * (rx * x + ry * y + r1)
                if min(p, q, r) > -_SLACK * (p + q + r):
                    share = 1 / (p + q + r)
                    distance = (p * ad + q * bd + r * cd) * share
                    if starts[ray] < distance < nearest[ray]:
                        nearest[ray], met[ray], us[ray], vs[ray] = distance, face, q * share, r * share

    which, found, values, hits = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty((3, count), np.float32),
        0,
    )
    for i in range(count):
        place = places[i]
        if met[place] >= 0:
            which[hits], found[hits] = i, met[place]
            values[0, hits], values[1, hits], values[2, hits] = nearest[place], us[place], vs[place]
            hits += 1
    return which[:hits], found[:hits], values[0, :hits], values[1, :hits], values[2, :hits]
