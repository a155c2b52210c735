"""Renders a posed shape and compares it with one view: pixel by pixel, and along its outline.

Every pose here is the camera from the object.
"""

import numpy as np
from numpy.typing import NDArray

from nextview import Bools, Floats, Floats32, Ints, jit
from nextview.geometry import Field, Vector, dot, minus, moved, row, turned, unturned
from nextview_plugins.extractors.surface_points.extractor import SUPPORT
from nextview_plugins.matchers.point_pairs import tallies as t
from nextview_plugins.matchers.point_pairs.depth_view import FREE, Images, Owners, along, tolerance_m, vector_at
from nextview_plugins.matchers.point_pairs.looks import DETAIL, LIGHT
from nextview_plugins.matchers.point_pairs.outline import AGREES, COVERED, FLUSH, SHOWN, follow_outline
from nextview_plugins.matchers.point_pairs.rendering import render

_NEAR = 2.5  # tolerances, within which a surface is a misfit and not another thing
_GRAZING = 0.25  # the cosine under which a camera often has no reading
_SINKS = 0.012  # times the depth: light enters many objects, which then read this much further than the table


@jit
def _correlate(sums: Floats, at: int, seen: Vector, taught: Vector, area: float) -> None:
    for k in range(3):
        sums[at + k] += area * seen[k]
        sums[at + 3 + k] += area * taught[k]
    sums[at + 6] += area * dot(seen, seen)
    sums[at + 7] += area * dot(taught, taught)
    sums[at + 8] += area * dot(seen, taught)


@jit
def _paint(sums: Floats, looks: Floats32, v: int, u: int, paint: Floats, j: int, area: float) -> None:
    difference = minus(vector_at(looks, v, u), row(paint, j))
    sums[t.PAINTED] += area
    sums[t.HUE_ERROR] += area * min(dot(difference, difference), 1.0)
    _correlate(sums, t.HUES, vector_at(looks, v, u), row(paint, j), area)
    for at, column in ((t.LIGHTS, LIGHT), (t.DETAILS, DETAIL)):
        seen, taught = np.float64(looks[v, u, column]), paint[j, column]
        for k, value in enumerate((seen, taught, seen * seen, taught * taught, seen * taught)):
            sums[at + k] += area * value


@jit
def glance(
    field: Field, pose: Floats, diameter_m: float, images: Images, owners: Owners, count: int, slack: float
) -> Floats:
    """Rough tallies from a shape's first few samples, with tolerances `slack` times as wide."""
    samples, normals, paint, sums = field.points, field.normals, field.colours, np.zeros(t.COUNT)
    intrinsics, depth, nearest, noise, seen_normals, segments, _, looks, _, planes, _, support_at, _ = images
    count = min(count, len(samples))
    share = 0.77 * field.spacing**2 * len(samples) / count  # of the surface, for each sample
    for j in range(count):
        (x, y, z), normal = moved(pose, row(samples, j)), turned(pose, row(normals, j))
        u = int(intrinsics[0, 0] * x / max(z, 1e-3) + intrinsics[0, 2] + 1.5) - 1
        v = int(intrinsics[1, 1] * y / max(z, 1e-3) + intrinsics[1, 2] + 1.5) - 1
        if z < 1e-3 or not (0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
            continue
        tolerance, s = slack * tolerance_m(noise[v, u], z / intrinsics[0, 0], diameter_m), support_at[v, u]
        if s >= 0 and dot(row(planes, s), (x, y, z)) + planes[s, 3] < -tolerance - 0.5 * _SINKS * z:
            sums[t.SUNK] += 0.5 * share
        cosine = -dot(normal, (x, y, z)) / np.sqrt(x * x + y * y + z * z)
        if cosine < _GRAZING:
            continue
        area, error = share * cosine, (depth[v, u] - z) * cosine / tolerance
        if depth[v, u] <= 0:
            sums[t.MISSING] += area
        elif error < -1:
            sums[t.HIDDEN] += area
        elif error > 1:
            sums[t.THROUGH if (nearest[v, u] - z) * cosine > _NEAR * tolerance else t.DENTED] += area / slack
        elif segments[v, u] == SUPPORT:
            sums[t.FRAYED] += area
        elif owners[v, u] == FREE:
            sums[t.AGREED] += area
            sums[t.RESIDUAL] += area * error * error
            sums[t.TILT] += area * min(2 - 2 * dot(normal, vector_at(seen_normals, v, u)), 0.7)
            if looks[v, u, LIGHT] >= 0 and paint[j, LIGHT] >= 0:
                _paint(sums, looks, v, u, paint, j, area / slack)
    return sums


@jit
def compare(
    field: Field,
    pose: Floats,
    diameter_m: float,
    images: Images,
    owners: Owners,
    place: int,
    free_m2: Floats,
    seen: Bools,
) -> tuple[Floats, Ints]:
    """The tallies, and the pixels that agree. Those that another `place` owns count for nothing.

    `free_m2` is each segment's area without an owner. The samples that the view confirms are marked `seen`.
    """
    intrinsics, depth, _, noise, seen_normals, segments, _, looks, _, planes, plane_tolerances, support_at, walled = (
        images
    )
    normals, paint, sums, focal = field.normals, field.colours, np.zeros(t.COUNT), intrinsics[0, 0]
    top, left, rendered, shown = render(field, pose, intrinsics, depth.shape)
    state, pixels, count = np.zeros(shown.shape, np.int8), np.empty(shown.size, np.int64), 0
    tangents = np.empty((*shown.shape, 4))
    explained = np.zeros((len(free_m2), 2))  # of each segment: what agrees, and what is near and has no owner
    for y in range(2, shown.shape[0] - 2):
        for x in range(2, shown.shape[1] - 2):
            j, z, v, u = shown[y, x], rendered[y, x], y + top, x + left
            if j < 0:
                continue
            area, state[y, x] = (z / focal) ** 2, SHOWN
            if not (0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
                sums[t.HIDDEN], state[y, x] = sums[t.HIDDEN] + area, COVERED
                continue
            ray = (u - intrinsics[0, 2]) / focal, (v - intrinsics[1, 2]) / intrinsics[1, 1], 1.0
            normal, segment = turned(pose, row(normals, j)), segments[v, u]
            cosine, tolerance = (
                -dot(normal, ray) / np.sqrt(dot(ray, ray)),
                tolerance_m(noise[v, u], z / focal, diameter_m),
            )
            tangents[y, x, 0], tangents[y, x, 1], tangents[y, x, 2] = normal
            tangents[y, x, 3] = -z * dot(normal, ray)
            slant = max(cosine, _GRAZING) / tolerance
            error = (depth[v, u] - z) * slant
            # Cameras round off edges and corners, by about as much sideways as they err in depth.
            blur = int(tolerance * focal / z) + 1
            inner = _bend(rendered, y, x, max(blur, 2)) < max(blur, 2) * z / focal
            if segment >= 0 and owners[v, u] == FREE and abs(error) < _NEAR:
                explained[segment, 1] += area
            if depth[v, u] <= 0:
                sums[t.MISSING] += area * (cosine > _GRAZING)
            elif error < -1:
                sums[t.HIDDEN if error < -_NEAR else t.BULGING if inner else t.FRAYED] += area
                state[y, x] = COVERED
            elif segment == SUPPORT and _flush(planes, plane_tolerances, support_at[v, u], ray, z):
                sums[t.SHARED], state[y, x] = sums[t.SHARED] + area, FLUSH
            elif error > 1 or segment == SUPPORT:  # a support is known so exactly that it denies even sheet metal
                slight = error < _NEAR and segment != SUPPORT
                frayed = (slight and not inner) or _beside(depth, segments, v, u, blur, z + 1 / slant)
                sums[t.FRAYED if frayed else t.DENTED if slight else t.THROUGH] += area
            elif owners[v, u] != FREE and owners[v, u] != place:
                sums[t.SHARED] += area
            elif segment >= 0:
                state[y, x], pixels[count], count = AGREES, v * depth.shape[1] + u, count + 1
                explained[segment, 0] += area
                sums[t.AGREED] += area
                sums[t.RESIDUAL] += area * error**2
                sums[t.RESIDUAL_M2] += area * (error * tolerance) ** 2
                sums[t.NOISE_M] += area * noise[v, u]
                sums[t.PIXEL_M] += area * z / focal
                _correlate(sums, t.NORMALS, unturned(pose, vector_at(seen_normals, v, u)), row(normals, j), area)
                for k in range(9):
                    sums[t.FACINGS + k] += area * normals[j, k // 3] * normals[j, k % 3]
                if inner:
                    for dv, du in ((1, 0), (0, 1)):
                        if state[y - dv, x - du] == AGREES and segments[v - dv, u - du] != segment:
                            # A slanted seam has steps both ways.
                            sums[t.CROSSED] += (walled[v, u] or walled[v - dv, u - du]) * np.pi / 4 * z / focal
                    sums[t.INNER] += area
                    sums[t.INNER_RESIDUAL] += area * error**2
                    sums[t.TILT] += area * min(1 - dot(normal, vector_at(seen_normals, v, u)), 0.3)
                if looks[v, u, LIGHT] >= 0 and paint[j, LIGHT] >= 0:
                    _paint(sums, looks, v, u, paint, j, area)
    for segment in range(len(explained)):
        rest = max(free_m2[segment] - explained[segment, 1], 0.0)
        sums[t.PARTIAL] += explained[segment, 0] * rest / (explained[segment, 0] + rest + 1e-12)
    follow_outline(state, tangents, top, left, diameter_m, images, owners, place, sums)
    _samples(field, pose, diameter_m, images, state, rendered, top, left, seen, sums)
    return sums, pixels[:count].copy()


@jit
def _bend(depth: Floats, y: int, x: int, reach: int) -> float:
    """How far a rendering is from flat round a pixel."""
    if min(y, x, depth.shape[0] - 1 - y, depth.shape[1] - 1 - x) < reach:
        return 1.0
    across, down = depth[y, x - reach] + depth[y, x + reach], depth[y - reach, x] + depth[y + reach, x]
    return float(abs(across - 2 * depth[y, x]) + abs(down - 2 * depth[y, x]))


@jit
def _flush(planes: Floats, tolerances: Floats, support: int, ray: Vector, z: float) -> bool:
    return bool(z * dot(row(planes, support), ray) + planes[support, 3] < 2 * tolerances[support] * z * z)


@jit
def _beside(depth: Floats32, segments: Ints, v: int, u: int, reach: int, furthest_m: float) -> bool:
    """Whether, so many pixels from one, there is a hole or a surface that is near enough."""
    for k in range(9):
        step = reach * (1.0 if k % 2 else 0.75)
        at = along(v, step * (k // 3 - 1), depth.shape[0]), along(u, step * (k % 3 - 1), depth.shape[1])
        if depth[at] < furthest_m and segments[at] != SUPPORT:
            return True
    return False


@jit
def _samples(
    field: Field,
    pose: Floats,
    diameter_m: float,
    images: Images,
    state: NDArray[np.int8],
    rendered: Floats,
    top: int,
    left: int,
    seen: Bools,
    sums: Floats,
) -> None:
    """Which of the shape's samples are confirmed, and how they lie to the supports."""
    samples, intrinsics, planes, support_at = field.points, images.intrinsics, images.supports, images.support_at
    normals, share = field.normals, 0.77 * field.spacing**2 * len(samples) / len(seen)
    area = max(sums[t.AGREED], 1e-12)
    tolerance, under = (
        tolerance_m(sums[t.NOISE_M] / area, sums[t.PIXEL_M] / area, diameter_m),
        np.zeros(len(planes), np.bool_),
    )
    points = np.empty((len(seen), 3))
    for j in range(len(seen)):
        x, y, z = points[j, 0], points[j, 1], points[j, 2] = moved(pose, row(samples, j))
        u = int(intrinsics[0, 0] * x / max(z, 1e-3) + intrinsics[0, 2] + 0.5)
        v = int(intrinsics[1, 1] * y / max(z, 1e-3) + intrinsics[1, 2] + 0.5)
        if 0 <= v - top < state.shape[0] and 0 <= u - left < state.shape[1] and state[v - top, u - left] == AGREES:
            facing = dot(turned(pose, row(normals, j)), (x, y, z)) < 0
            seen[j] |= facing and z - rendered[v - top, u - left] < tolerance + 2 * field.spacing
        if 0 <= v < support_at.shape[0] and 0 <= u < support_at.shape[1] and support_at[v, u] >= 0:
            s = support_at[v, u]
            depth_m = -dot(row(planes, s), (x, y, z)) - planes[s, 3]
            sums[t.SUNK] += share * min(max((depth_m - 0.5 * _SINKS * z) / tolerance - 1, 0.0), 1.0)
            under[s] |= depth_m > -1.5 * tolerance
    for s in range(len(planes)):
        if under[s] and _balanced(points, row(planes, s), 1.5 * tolerance):
            sums[t.STANDS] = sums[t.AGREED]


@jit
def _balanced(points: Floats, up: Vector, tolerance_m: float) -> bool:
    """Whether the middle of some points is over the lowest of them."""
    middle, lowest = (points[:, 0].mean(), points[:, 1].mean(), points[:, 2].mean()), 1e9
    for j in range(len(points)):
        lowest = min(lowest, dot(row(points, j), up))
    feet = [minus(row(points, j), middle) for j in range(len(points)) if dot(row(points, j), up) < lowest + tolerance_m]
    lean = 0.0, 0.0, 0.0
    for foot in feet:
        height = dot(foot, up)
        lean = (
            lean[0] + foot[0] - height * up[0],
            lean[1] + foot[1] - height * up[1],
            lean[2] + foot[2] - height * up[2],
        )
    return bool(min([dot(foot, lean) for foot in feet]) <= tolerance_m * np.sqrt(dot(lean, lean)))
