"""Compares the outline of a rendering with the way in which a view's surfaces end."""

import numpy as np
from numpy.typing import NDArray

from nextview import Floats, Floats32, jit
from nextview.geometry import dot
from nextview_plugins.extractors.surface_points.extractor import SUPPORT
from nextview_plugins.matchers.point_pairs import tallies as t
from nextview_plugins.matchers.point_pairs.depth_view import FREE, Images, Owners, along, tolerance_m, vector_at

_ASIDE = 4  # pixels from an outline, where an edge in the image is there by chance
BARE, SHOWN, AGREES, COVERED, FLUSH = range(5)  # a pixel of the rendering; the last is level with a support


@jit
def follow_outline(
    state: NDArray[np.int8],
    planes: Floats,
    top: int,
    left: int,
    diameter_m: float,
    images: Images,
    owners: Owners,
    place: int,
    sums: Floats,
) -> None:
    """An object ends where its shape does. Walk outwards from each pixel at the rim, to see how the surface ends.

    `planes` has the shape's tangent plane at each pixel of the rendering.
    """
    depth, noise, normals, segments, borders = (
        images.depth_m,
        images.noise_m,
        images.normals,
        images.segments,
        images.borders,
    )
    edges, (height, width), focal = images.edges, depth.shape, images.intrinsics[0, 0]
    intrinsics = images.intrinsics
    for y in range(2, state.shape[0] - 2):
        for x in range(2, state.shape[1] - 2):
            if state[y, x] == BARE or state[y, x] == COVERED:
                continue
            round_it = state[y - 1, x], state[y + 1, x], state[y, x - 1], state[y, x + 1]
            if min(round_it) != BARE and (max(round_it) < COVERED or state[y, x] != AGREES):
                continue
            du = dv = 0.0
            for k in range(25):
                other = state[y + k // 5 - 2, x + k % 5 - 2]
                if other in (BARE, COVERED) or (other == FLUSH and state[y, x] == AGREES):
                    du, dv = du + k % 5 - 2, dv + k // 5 - 2
            length = np.sqrt(du * du + dv * dv)
            if length < 5:  # a pinhole, or a speck
                continue
            du, dv, v, u = du / length, dv / length, y + top, x + left
            pixel_m, edge = depth[v, u] / focal, 0.0
            if min(round_it) == BARE and edges[v, u, 0] + edges[v, u, 2] > 0:
                edge = _edge(edges, v, u, dv, du, 0)
                sums[t.OUTLINE] += pixel_m
                sums[t.OUTLINE_EDGE] += pixel_m * edge
                sums[t.OTHER_EDGE] += (
                    pixel_m * (_edge(edges, v, u, dv, du, _ASIDE) + _edge(edges, v, u, dv, du, -_ASIDE)) / 2
                )
            if state[y, x] != AGREES:
                continue
            tolerance = tolerance_m(noise[v, u], pixel_m, diameter_m)
            steps, row_at, column_at = 0, v, u
            own = segments[along(v, -2 * dv, height), along(u, -2 * du, width)]  # the rim may be just over a seam
            while (
                steps * pixel_m < 2.2 * tolerance
                and not borders[row_at, column_at]
                and segments[row_at, column_at] == (own if own >= 0 else segments[v, u])
            ):
                steps += 1
                row_at, column_at = along(v, dv * steps, height), along(u, du * steps, width)
            leak = min(max((steps * pixel_m / tolerance - 0.7) / 1.5, 0.0), 1.0) * pixel_m
            sums[t.LEAK_EDGE] += leak * edge
            if owners[row_at, column_at] != FREE and owners[row_at, column_at] != place:
                sums[t.ADJOINS] += leak
            else:
                sums[t.LEAKS] += leak
                normal = planes[y, x, 0], planes[y, x, 1], planes[y, x, 2]
                ray = (column_at - intrinsics[0, 2]) / focal, (row_at - intrinsics[1, 2]) / intrinsics[1, 1], 1.0
                level = abs(depth[row_at, column_at] * dot(normal, ray) + planes[y, x, 3]) < tolerance
                sums[t.LEAKS_FLAT] += leak * (level and dot(normal, vector_at(normals, row_at, column_at)) > 0.8)
            past = along(v, dv * (steps + 3), height), along(u, du * (steps + 3), width)
            step = (depth[past] - depth[v, u]) / ((steps + 3) * pixel_m)
            if past[0] in (0, height - 1) or past[1] in (0, width - 1) or (depth[past] > 0 and step < -1.5):
                sums[t.OCCLUDED] += pixel_m - leak
            elif depth[past] <= 0 or step > 1.5:
                sums[t.DROPS] += pixel_m - leak
            else:
                sums[t.RESTS if segments[past] == SUPPORT else t.TOUCHES] += pixel_m - leak


@jit
def _edge(edges: Floats32, v: int, u: int, dv: float, du: float, aside: int) -> float:
    """The strongest edge that runs across a direction, within a pixel of a spot along it."""
    best = 0.0
    for k in range(aside - 1, aside + 2):
        xx, xy, yy = vector_at(edges, along(v, dv * k, edges.shape[0]), along(u, du * k, edges.shape[1]))
        best = max(best, (xx - yy) * (du * du - dv * dv) + 4 * xy * du * dv)
    return best
