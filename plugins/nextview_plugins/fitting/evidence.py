"""Compares a posed shape with one view: what it explains, and what it claims that the camera denies."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from nextview import Bools, Floats, Floats32, Ints, geometry, jit
from nextview.geometry import Field, align, dot, facing_sample, minus, moved, own_side, row, turned, unmoved, unturned
from nextview_plugins.fitting import looks
from nextview_plugins.fitting.looks import DETAIL, LIGHT

SAMPLES = 1000  # of a shape, that are looked for in a view
AROUND, CLOSE, ON = 1, 2, 3  # how a point of a view lies to a shape; 0 is far from it
_ROUGH_GATES_M = np.array([0.025, 0.02, 0.014, 0.01, 0.008])
_ROUGH_SAMPLES = 160
_SQUARE = np.ones((3, 3), np.uint8)

# What `compare` adds up. All are areas across the line of sight in square metres, or sums weighted by such areas.
(
    EXPLAINED,  # the view's points on the shape
    RESIDUAL,  # their squared distance from it, in tolerances
    TILT,  # 1 - the cosine between their normals and the shape's
    LEAK,  # where a smooth surface runs on past the shape, close to it
    PARTIAL,  # explained points, by the share of their surface that is not explained
    AGREED,  # the shape's samples that the view confirms
    THROUGH,  # those that the camera sees through
    MISSING,  # those with no reading
    HIDDEN,  # those behind something else, or out of the frame
    SUNK,  # those inside the table
    PAINTED,  # explained points with a colour on both sides
    HUE_ERROR,
    RIM,  # explained points at an edge of what the view shows
) = range(13)
LIGHTS, DETAILS = 13, 18  # five each: seen, taught, their squares and their product
FACING = 23  # three: the explained points' normals
HUES = 26  # nine: seen (three), taught (three), their squares and their product
TALLIES = 35


class View(NamedTuple):
    """A `Scan`, in a form that compiled code can take."""

    points: Floats
    normals: Floats
    colours: Floats  # as looks, like those of the fields that it is compared with
    areas_m2: Floats
    tolerances_m: Floats
    rim: Bools  # the points beside a step in depth, a hole or the table
    segments: Ints
    segment_count: int
    depth_m: Floats32
    nearest_m: Floats32  # the least depth round each pixel, and 0 beside a hole: edges are never quite in place
    slack_m: Floats32  # each pixel's tolerance
    rows: Ints  # (h, w) each pixel's point, or -1
    camera_from_world: Floats
    intrinsics: Floats
    table: Floats  # (4,) zero if there is none
    roughness: float


def view_of(scan: geometry.Scan) -> View:
    rows = np.full(scan.depth_m.shape, -1)
    rows[*scan.pixels.T] = np.arange(len(scan.pixels))
    slack_m = geometry.tolerance_m(scan.depth_m)
    nearest_m = cv2.erode(scan.depth_m, _SQUARE)
    enclosed = cv2.erode((rows >= 0).astype(np.uint8), _SQUARE) > 0
    rim = ~enclosed | (cv2.dilate(scan.depth_m, _SQUARE) > scan.depth_m + geometry.GAP_M)
    return View(
        np.ascontiguousarray(scan.points),
        np.ascontiguousarray(scan.normals),
        looks.of_scan(scan),
        scan.areas_m2,
        slack_m[*scan.pixels.T],
        rim[*scan.pixels.T],
        scan.segments,
        int(scan.segments.max(initial=0)) + 1,
        scan.depth_m,
        np.asarray(nearest_m, np.float32),
        slack_m.astype(np.float32),
        rows,
        np.ascontiguousarray(np.linalg.inv(scan.world_from_camera)),
        scan.intrinsics,
        np.zeros(4) if scan.table is None else scan.table,
        scan.roughness,
    )


@jit
def _explain(
    field: Field, pose: Floats, view: View, rows: Ints, free: Bools, lie: NDArray[np.int8], sums: Floats
) -> None:
    """The view's side: how each of `rows` lies to the shape. Only `free` points count for it or against it."""
    samples, sample_normals, paint, backs, nearest, origin, spacing = field
    points, normals, colours = view.points, view.normals, view.colours
    areas, tolerances, rim, segments = view.areas_m2, view.tolerances_m, view.rim, view.segments
    shares = np.zeros((view.segment_count, 3))  # on the shape, beside it, and in all
    for i in rows:
        area = areas[i] * free[i]
        shares[segments[i], 2] += area
        local, normal = unmoved(pose, row(points, i)), unturned(pose, row(normals, i))
        j = facing_sample(nearest, origin, spacing, local, normal)
        if j < 0:
            continue
        j = own_side(sample_normals, backs, j, normal)
        offset = minus(local, row(samples, j))
        across, agreement = abs(dot(offset, row(sample_normals, j))), dot(normal, row(sample_normals, j))
        error = max(across, np.sqrt(dot(offset, offset)) - 1.6 * spacing) / tolerances[i]
        if error > 1 or agreement < 0.2:
            lie[i] = CLOSE if error < 2.2 else AROUND
            shares[segments[i], 1] += area * (0.5 if error < 2.2 else 1.0)
            continue
        lie[i] = ON
        shares[segments[i], 0] += area
        sums[EXPLAINED] += area
        sums[RIM] += area * rim[i]
        sums[RESIDUAL] += area * error * error
        sums[TILT] += area * min(1 - agreement, 0.3)
        for k in range(3):
            sums[FACING + k] += area * normals[i, k]
        if colours[i, LIGHT] >= 0 and paint[j, LIGHT] >= 0:
            seen_hue, taught_hue = row(colours, i), row(paint, j)
            difference = minus(seen_hue, taught_hue)
            for k in range(3):
                sums[HUES + k] += area * seen_hue[k]
                sums[HUES + 3 + k] += area * taught_hue[k]
            sums[HUES + 6] += area * dot(seen_hue, seen_hue)
            sums[HUES + 7] += area * dot(taught_hue, taught_hue)
            sums[HUES + 8] += area * dot(seen_hue, taught_hue)
            sums[PAINTED] += area
            sums[HUE_ERROR] += area * min(dot(difference, difference), 1.0)
            for at, column in ((LIGHTS, LIGHT), (DETAILS, DETAIL)):
                seen, taught = colours[i, column], paint[j, column]
                sums[at] += area * seen
                sums[at + 1] += area * taught
                sums[at + 2] += area * seen * seen
                sums[at + 3] += area * taught * taught
                sums[at + 4] += area * seen * taught
    for segment in range(len(shares)):
        on, beside, whole = row(shares, segment)
        sums[LEAK] += min(on, beside)
        sums[PARTIAL] += on * (1 - on / max(whole, 1e-12))


@jit
def _confront(field: Field, pose: Floats, view: View, lie: NDArray[np.int8], seen: Bools, sums: Floats) -> None:
    """The shape's side: what the camera shows where each of its first samples should be. Marks those that it `seen`."""
    samples, normals, camera, table = field.points, field.normals, view.camera_from_world, view.table
    depth, nearest, slack, rows, intrinsics = view.depth_m, view.nearest_m, view.slack_m, view.rows, view.intrinsics
    count = min(len(seen), len(samples))
    share = 0.77 * field.spacing**2 * len(samples) / count  # of the surface, for each sample
    for j in range(count):
        world = moved(pose, row(samples, j))
        height = dot(world, (table[0], table[1], table[2])) + table[3]
        x, y, z = moved(camera, world)
        if height < -0.004:  # light enters many objects, which then read up to a centimetre further than the table
            sums[SUNK] += share * min(max((-height - 0.012 * z) / 0.008, 0.0), 1.0)
            continue
        cosine = -dot(turned(camera, turned(pose, row(normals, j))), (x, y, z)) / np.sqrt(x * x + y * y + z * z)
        if abs(cosine) < 0.2 or z < 0.01:
            continue
        u, v = intrinsics[0, 0] * x / z + intrinsics[0, 2] + 0.5, intrinsics[1, 1] * y / z + intrinsics[1, 2] + 0.5
        area = share * max(cosine, 0.0)  # a sample that faces away counts only as seen, on the back of a thin wall
        if not (0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
            sums[HIDDEN] += area
            continue
        at = int(v), int(u)
        tolerance = min(slack[at], 0.02 * z)
        if depth[at] <= 0:
            sums[MISSING] += area
        elif abs((depth[at] - z) * cosine) < tolerance:
            if rows[at] >= 0:  # the bare table confirms nothing
                sums[AGREED] += area
                seen[j] = True
        elif nearest[at] > z + 1.5 * tolerance:
            sums[THROUGH] += area
        elif depth[at] < z and (rows[at] < 0 or lie[rows[at]] != ON):
            sums[HIDDEN] += area


@jit
def compare(field: Field, pose: Floats, view: View, free: Bools, seen: Bools) -> tuple[Floats, NDArray[np.int8]]:
    """The tallies for a shape at a pose, and how each of the view's points lies to it."""
    sums, lie = np.zeros(TALLIES), np.zeros(len(view.points), np.int8)
    _explain(field, pose, view, np.arange(len(lie)), free, lie, sums)
    _confront(field, pose, view, lie, seen, sums)
    return sums, lie


@jit
def likeness(sums: Floats, at: int) -> tuple[float, float]:
    """For LIGHTS or DETAILS: the correlation of seen and taught, which is near 0 if either is plain; and from
    0 to 1, how far from plain the taught one is."""
    scale = 1 / max(sums[PAINTED], 1e-12)
    seen, taught = sums[at] * scale, sums[at + 1] * scale
    seen_variance, taught_variance = sums[at + 2] * scale - seen * seen, sums[at + 3] * scale - taught * taught
    plain = 0.015 if at == LIGHTS else 0.002
    correlation = (sums[at + 4] * scale - seen * taught) / np.sqrt((seen_variance + plain) * (taught_variance + plain))
    return correlation, taught_variance / (taught_variance + 2 * plain)


@jit
def merit(sums: Floats) -> float:
    """The area that a fit explains, less what speaks against it. It ranks the fits of one piece of the scene."""
    against = 3 * sums[THROUGH] + 0.3 * sums[MISSING] + 2 * sums[SUNK] + sums[LEAK] + 0.02 * sums[HIDDEN]
    pattern = likeness(sums, LIGHTS)[0] + likeness(sums, DETAILS)[0]
    colour = 0.7 * sums[HUE_ERROR] - 0.2 * pattern * sums[PAINTED]
    return float(sums[EXPLAINED] - 0.6 * sums[RESIDUAL] - sums[TILT] - against - colour)


@jit
def merits(field: Field, poses: Floats, view: View, probes: Ints, free: Bools, scale: float, samples: int) -> Floats:
    """Each pose's merit, from a few of the shape's samples and a few points, each of which stands for `scale`."""
    found, lie = np.empty(len(poses)), np.zeros(len(free), np.int8)
    seen, sums = np.zeros(samples, np.bool_), np.zeros(TALLIES)
    for index in range(len(poses)):
        sums[:] = 0
        _explain(field, poses[index], view, probes, free, lie, sums)
        sums *= scale
        _confront(field, poses[index], view, lie, seen, sums)
        found[index] = merit(sums)
        if samples == _ROUGH_SAMPLES:
            # A rough pose is a little out even when it is right, and the colours of its twins are yet to be tried.
            found[index] += 1.5 * sums[THROUGH] + 1.85 * sums[SUNK] + 0.35 * sums[HUE_ERROR]
    return found


@jit
def screen(field: Field, poses: Floats, view: View, probes: Ints, free: Bools, scale: float) -> Floats:
    """Roughly align each pose with the `probes`, in place, and give its merit."""
    points, normals, views = view.points[probes], view.normals[probes], np.zeros(len(probes), np.int64)
    few, few_normals, shifts = points[::2].copy(), normals[::2].copy(), np.zeros((1, 3))
    for index in range(len(poses)):
        align(field, poses[index], shifts, few, few_normals, views, _ROUGH_GATES_M[:2])
    found = merits(field, poses, view, probes[::2].copy(), free, 2 * scale, _ROUGH_SAMPLES)
    # Most poses are plainly wrong by now, and only the best quarter go on.
    best = np.argsort(-found)[: len(poses) // 4 + 1]
    for index in best:
        align(field, poses[index], shifts, points, normals, views, _ROUGH_GATES_M[1:])
    found[:] = 0
    found[best] = merits(field, poses[best], view, probes, free, scale, _ROUGH_SAMPLES)
    return found


@jit
def within_reach(field: Field, pose: Floats, points: Floats, free: Bools, most: int) -> Ints:
    """At most so many of the free points near a posed shape, evenly spread."""
    rows, count = np.empty(len(points), np.int64), 0
    nearest, origin, spacing = field.nearest, field.origin, field.spacing
    for i in range(len(points)):
        if free[i] and facing_sample(nearest, origin, spacing, unmoved(pose, row(points, i)), (0.0, 0.0, 0.0)) >= 0:
            rows[count], count = i, count + 1
    return rows[: count : count // most + 1].copy()
