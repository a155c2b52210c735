"""Proposes, refines and compares the poses of one taught shape."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from nextview import Floats, Ints, geometry, jit
from nextview.geometry import Field, align, dot, facing_sample, minus, moved, own_side, row, unmoved, unturned
from nextview_plugins.matchers.point_pairs import tallies as t
from nextview_plugins.matchers.point_pairs.comparison import compare, glance
from nextview_plugins.matchers.point_pairs.depth_view import FREE, DepthView, Images, Owners
from nextview_plugins.matchers.point_pairs.fits import SAME_POSE, Claims, Comparison, Fit, shifted
from nextview_plugins.matchers.point_pairs.models import Model

_VIEWS = 6  # the most that one fit is compared with
_ROUGH_GATES_M = np.array([0.025, 0.02, 0.014, 0.01, 0.008])
_GATES_M = np.array([0.015, 0.01, 0.008, 0.006, 0.006, 0.005])
_SETTLING = 2  # the first gate for a pose that is nearly right
_ARM_GATES_M = np.array([0.02, 0.012])  # these come first when a view is new, whatever the object's size
_GRAZES = 0.35  # of the usual share of a segment that is near a shape
_ALIGNED_POINTS = 300
_ROUGH_SAMPLES, _TWIN_SAMPLES = 128, 300
_ROUGH_SLACK = 1.5  # a rough pose is a little out even when it is right
_ROUGH_POSES = 3  # that one search may give for a shape
_SLIPPING, _SLIDE_SAMPLES = 3, 400  # the motions that are tried, and the samples that judge them
_NEAR_SLIDES, _FAR_SLIDES = np.array([-2, -1, 1, 2]), np.array([-0.8, -0.5, -0.3, 0.3, 0.5, 0.8])  # tolerances; radii
_AS_GOOD = 0.6  # of a fit's merit, before ICP
_TWINS = 3  # the least that are refined


def screened(model: Model, poses: Floats, probes: Ints, claims: Claims) -> list[tuple[float, Floats]]:
    """The best of some rough poses, each with its merit. `probes` are rows of the newest view that they should hold."""
    shape, view = model.shape, claims.views[-1]
    points, normals, gates_m = view.points[probes], view.normals[probes], model.scale * _ROUGH_GATES_M
    merits = _screen(
        shape.field,
        poses,
        shape.diameter_m,
        points,
        normals,
        gates_m,
        view.camera_from_world,
        view.images,
        claims.owners[view],
    )
    found: list[tuple[float, Floats]] = []
    while len(found) < _ROUGH_POSES and merits[best := merits.argmax()] > 0:
        found.append((float(merits[best]), poses[best]))
        apart_m = shape.apart_m((poses[best] @ shape.twins[shape.symmetric])[:, None], poses).min(0)
        merits[apart_m < 2 * SAME_POSE * shape.diameter_m] = 0
    return found


def refined(model: Model, pose: Floats, claims: Claims, like: Fit | None = None, place: int = FREE) -> Fit:
    """A fit from aligning a pose with the views that show most of it. They start with the shifts of a fit `like` it.

    With a `place`, the pose is taken to be nearly right, and the points of that place count as free.
    """
    shape, views, pose = model.shape, list(claims.views), pose.copy()
    if len(views) > _VIEWS:
        shown = [
            _glances(
                shape.field,
                pose[None],
                shape.diameter_m,
                view.camera_from_world,
                view.images,
                claims.owners[view],
                _ROUGH_SAMPLES,
                2.0,
            )[0]
            for view in views
        ]
        views = [views[index] for index in sorted(np.argsort(-np.abs(shown), kind="stable")[:_VIEWS])]
    known = {each.view: each.shift for each in like.comparisons} if like else {}
    shifts, gates_m = np.array([known.get(view, np.zeros(3)) for view in views]), model.scale * _GATES_M
    if len(views) > 1 and not known.keys() >= set(views):
        gates_m = np.concatenate([_ARM_GATES_M, gates_m])
    gates_m = gates_m if place == FREE else gates_m[_SETTLING:]
    chosen = [
        _nearby(
            shape.field,
            pose,
            view.points,
            view.pixels,
            view.segments,
            claims.owners[view],
            place,
            gates_m[0],
            _ALIGNED_POINTS // min(len(views), 2),
        )
        for view in views
    ]
    points = np.concatenate([view.points[rows] for view, rows in zip(views, chosen, strict=True)])
    normals = np.concatenate([view.normals[rows] for view, rows in zip(views, chosen, strict=True)])
    align(shape.field, pose, shifts, points, normals, np.repeat(np.arange(len(views)), list(map(len, chosen))), gates_m)
    return compared(model, pose, list(zip(views, shifts, strict=True)), claims, place)


def compared(model: Model, pose: Floats, views: Sequence[tuple[DepthView, Floats]], claims: Claims, place: int) -> Fit:
    """A fit at just this pose, against some views with their shifts."""
    shape, comparisons, seen = model.shape, [], np.zeros(len(model.hollows_m), bool)
    for view, shift in views:
        camera_from_object, owners = view.camera_from_world @ shifted(pose, shift), claims.owners[view]
        found = compare(
            shape.field, camera_from_object, shape.diameter_m, view.images, owners, place, claims.free_m2(view), seen
        )
        comparisons.append(Comparison(view, shift, *found))
    sums = np.sum([each.sums for each in comparisons], 0)
    return Fit(
        model.entry,
        t.merit(sums),
        world_from_object=pose,
        model=model,
        comparisons=tuple(comparisons),
        sums=sums,
        seen=seen,
        place=place,
    )


def twins(fit: Fit, claims: Claims) -> list[Fit]:
    """The best of the other poses that put much the same surface in the same place, such as a box turned over."""
    shape = fit.shape
    if not (differ := ~shape.symmetric | (~shape.same_colours & fit.coloured)).any():
        return []

    def best(poses: Floats, count: int) -> Floats:
        return poses[np.argsort(-_merits(fit, poses, claims, _TWIN_SAMPLES))[:count]]

    # A nearly round shape, such as a mug, has many twins that differ little.
    poses = best(fit.pose @ shape.twins[differ], _TWINS + int(np.count_nonzero(~shape.symmetric)) // 10)
    # Only the print tells how a round shape is turned, and it may lie between two twins.
    for axis in shape.round_axes[: int(fit.coloured)]:
        turns = Rotation.from_rotvec(np.outer(np.arange(-8, 9, 2), axis), degrees=True).as_matrix()
        nudges = np.array([geometry.rigid(turn, shape.centre - turn @ shape.centre) for turn in turns])
        poses[:1] = best(np.concatenate([fit.pose @ nudges, poses[0] @ nudges]), 1)
    return [refined(fit.model, pose, claims, fit) for pose in poses]


def slid(fit: Fit, claims: Claims) -> list[Fit]:
    """Other poses along the motions that the fit's points hardly resist, as a face slides or a dome rolls.

    ICP knows nothing of free space, so one of them may be better. If one far off is as good, the pose is in doubt.
    """
    shape, radius_m = fit.shape, fit.shape.diameter_m / 2
    scale = np.repeat([1 / radius_m, 1], 3)
    motions = np.linalg.eigh(fit.information * np.outer(scale, scale))[1].T[:_SLIPPING] * scale
    steps_m = np.r_[_NEAR_SLIDES * fit.tolerance_m, _FAR_SLIDES * radius_m]
    turns, shifts = np.split((steps_m[:, None, None] * motions).reshape(-1, 6), 2, 1)
    twists = np.zeros((len(turns), 4, 4))
    twists[:, :3, :3], twists[:, :3, 3] = np.cross(np.eye(3), turns[:, None]), shifts - np.cross(turns, shape.centre)
    poses = fit.pose @ np.concatenate([np.eye(4)[None], expm(twists)])
    merits, far = _merits(fit, poses, claims, _SLIDE_SAMPLES), 1 + _SLIPPING * len(_NEAR_SLIDES)
    # A turn about a round shape's axis makes no other pose.
    merits[1:][(np.abs(geometry.unit(turns) @ shape.round_axes[:1].T) > 0.95).any(1)] = -np.inf
    found, near, other = [], merits[:far].argmax(), far + merits[far:].argmax()
    if merits[near] > 1.02 * merits[0] > 0:
        found.append(
            compared(fit.model, poses[near], [(each.view, each.shift) for each in fit.comparisons], claims, fit.place)
        )
    if merits[other] > _AS_GOOD * merits[0] > 0:
        found.append(refined(fit.model, poses[other], claims, fit, fit.place))
    return found


def _merits(fit: Fit, poses: Floats, claims: Claims, samples: int) -> Floats:
    """Of other poses of a fit's shape, roughly."""
    shape, merits = fit.shape, np.zeros(len(poses))
    for each in fit.comparisons:
        camera, owners = (
            each.view.camera_from_world @ geometry.rigid(None, each.shift),
            claims.without(each.view, fit.place),
        )
        merits += _glances(shape.field, poses, shape.diameter_m, camera, each.view.images, owners, samples, 1.0)
    return merits


@jit
def _glances(
    field: Field,
    poses: Floats,
    diameter_m: float,
    camera_from_world: Floats,
    images: Images,
    owners: Owners,
    samples: int,
    slack: float,
) -> Floats:
    merits, pose = np.empty(len(poses)), np.empty((4, 4))
    for index in range(len(poses)):
        pose[:] = 0
        for k in range(64):
            pose[k // 16, k % 4] += camera_from_world[k // 16, k // 4 % 4] * poses[index, k // 4 % 4, k % 4]
        merits[index] = t.merit(glance(field, pose, diameter_m, images, owners, samples, slack))
    return merits


@jit
def _screen(
    field: Field,
    poses: Floats,
    diameter_m: float,
    points: Floats,
    normals: Floats,
    gates_m: Floats,
    camera_from_world: Floats,
    images: Images,
    owners: Owners,
) -> Floats:
    """Roughly align each pose with some points, in place, and give its merit."""
    few, few_normals, views, shifts = (
        points[::2].copy(),
        normals[::2].copy(),
        np.zeros(len(points), np.int64),
        np.zeros((1, 3)),
    )
    for index in range(len(poses)):
        align(field, poses[index], shifts, few, few_normals, views, gates_m[:2])
    merits = _glances(field, poses, diameter_m, camera_from_world, images, owners, _ROUGH_SAMPLES, _ROUGH_SLACK)
    merits *= _held(field, poses, few, few_normals, gates_m[2])
    # Most poses are plainly wrong by now, and only the best quarter go on.
    best = np.argsort(-merits)[: len(poses) // 4 + 1]
    for index in best:
        align(field, poses[index], shifts, points, normals, views, gates_m[1:])
    merits[:] = 0
    merits[best] = _glances(
        field, poses[best], diameter_m, camera_from_world, images, owners, 2 * _ROUGH_SAMPLES, _ROUGH_SLACK
    )
    merits[best] *= _held(field, poses[best], points, normals, 0.7 * gates_m[-1])
    return merits


@jit
def _held(field: Field, poses: Floats, points: Floats, normals: Floats, gate_m: float) -> Floats:
    """For each pose, a half, and half of the share of some points that lie on the shape and face as it does."""
    samples, sample_normals, _, backs, nearest, origin, spacing = field
    shares = np.full(len(poses), 0.5)
    for index in range(len(poses)):
        pose = poses[index]
        for i in range(len(points)):
            local, normal = unmoved(pose, row(points, i)), unturned(pose, row(normals, i))
            j = facing_sample(nearest, origin, spacing, local, normal)
            if j >= 0:
                j = own_side(sample_normals, backs, j, normal)
                offset = minus(local, row(samples, j))
                near = dot(offset, offset) < (gate_m + spacing) ** 2
                shares[index] += (near and dot(normal, row(sample_normals, j)) > 0.6) * 0.5 / len(points)
    return shares


@jit
def distances_m(field: Field, pose: Floats, points: Floats) -> Floats:
    """(N,) from a posed shape's nearest sample; a metre if that is beyond its field."""
    samples, _, _, _, nearest, origin, spacing = field
    found, half = np.ones(len(points)), 0.5 * spacing * np.array(nearest.shape)
    centre, reach = moved(pose, (origin[0] + half[0], origin[1] + half[1], origin[2] + half[2])), (half * half).sum()
    for i in range(len(points)):
        arm = minus(row(points, i), centre)
        if dot(arm, arm) > reach:
            continue
        local = unmoved(pose, row(points, i))
        j = facing_sample(nearest, origin, spacing, local, (0.0, 0.0, 0.0))
        if j >= 0:
            offset = minus(local, row(samples, j))
            found[i] = np.sqrt(dot(offset, offset))
    return found


@jit
def _nearby(
    field: Field,
    pose: Floats,
    points: Floats,
    pixels: Ints,
    segments: Ints,
    owners: Owners,
    place: int,
    reach_m: float,
    most: int,
) -> Ints:
    """At most so many of the rows that are free, or of one place, and near a posed shape; evenly spread.

    A segment that only grazes the shape, while others lie on it, is a neighbour's and would pull it off.
    """
    rows = np.flatnonzero(distances_m(field, pose, points) < reach_m + field.spacing)
    own = owners.ravel()[pixels[rows]]
    rows = rows[(own == FREE) | (own == place)]
    if len(rows):
        shares = (np.bincount(segments[rows]) / np.bincount(segments)[: segments[rows].max() + 1])[segments[rows]]
        rows = rows[shares > _GRAZES * shares.mean()]
    return np.ascontiguousarray(rows[:: len(rows) // most + 1])
