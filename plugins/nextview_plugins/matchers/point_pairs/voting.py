"""Poses from point pair features (Drost, Ulrich, Navab and Ilic, 2010).

Two oriented points have a distance and three angles that no motion changes. Each pair in the scene looks up the
model's pairs with the same four, and each of those votes for a model point and a turn about its normal.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextview import Floats, Floats32, Ints, geometry, jit
from nextview.geometry import Field, Vector, cross, dot, minus, row

_ANGLES = 13  # bins of 15 degrees, centred so that flat and square surfaces fall in the middle of one
ANGLE_KEYS = _ANGLES**3
_DISTANCES = 40
_TURNS = 32
_KEYPOINTS = 380
_BUCKET = 80  # pairs kept for one key; a commoner key, such as that of a flat face, says little
_VOTE, _COMMON_VOTE = 5, 3  # what a pair counts for, and one whose bucket is full
_SHORTEST_M = 0.004  # a shorter pair's direction is mostly noise
_OPPOSED = -0.85  # no camera sees two points whose normals have a lower cosine
_PROFILE_M, _PROFILE_STEPS = 0.25, 20  # the steps widen with the distance, so that small parts get several
_HUES = 7
EVEN_HUES = -2 * np.log(_HUES)  # the log-probability of each under a shape that has no colours


class PairTable(NamedTuple):
    points: Floats  # (M, 3)
    normals: Floats  # (M, 3)
    step_m: float
    starts: NDArray[np.int32]  # (keys + 1,) into the next two
    firsts: NDArray[np.int16]  # each pair's first point
    turns: NDArray[np.uint8]  # where its second point lies round the first's normal, in 256ths


class Pairs(NamedTuple):
    """Each of R reference points with each of P partners."""

    distances_m: Floats  # (R, P)
    angles: Ints  # (R, P) the three angles' bins as one key; -1 if no camera could see both points
    turns: Ints  # (R, P)


def tabulate(shape: geometry.Shape) -> dict[str, NDArray[np.generic]]:
    """A `PairTable`'s fields, and the shape's `profile`: the log-probability of each of `profile_keys`."""
    field = shape.field
    step_m = max(field.spacing * np.sqrt(1.5 * len(field.points) / _KEYPOINTS), shape.diameter_m / (_DISTANCES - 1))
    facing = geometry.voxels(field.normals + 0.6, 1.2)
    rows = np.unique(geometry.voxels(field.points, step_m) * 32 + facing, return_index=True)[1]
    rows = np.sort(rows)[: 2 * _KEYPOINTS]
    points, normals = field.points[rows], field.normals[rows]
    step_m = max(0.7 * step_m, shape.diameter_m / (_DISTANCES - 1))
    pairs = describe(points, normals, points, normals)
    firsts, seconds = np.random.default_rng(0).permutation(np.argwhere(pairs.angles >= 0)).T
    keys = (pairs.distances_m[firsts, seconds] / step_m).astype(int) * ANGLE_KEYS + pairs.angles[firsts, seconds]
    order = np.argsort(keys, kind="stable")
    order = order[np.arange(len(order)) - np.searchsorted(keys[order], keys[order]) < _BUCKET]
    return {
        "points": points,
        "normals": normals,
        "step_m": np.array(step_m),
        "starts": np.searchsorted(keys[order], np.arange(_DISTANCES * ANGLE_KEYS + 1)).astype(np.int32),
        "firsts": firsts[order].astype(np.int16),
        "turns": pairs.turns[firsts, seconds][order].astype(np.uint8),
        "profile": _profile(field),
    }


def profile_keys(pairs: Pairs, colours: NDArray[Any]) -> tuple[Ints, Ints]:
    """Coarse bins of some pairs, and of some colours. Their frequencies tell which shapes are worth fitting."""
    seen = pairs.angles >= 0
    distances = np.minimum(np.sqrt(pairs.distances_m[seen] / _PROFILE_M) * _PROFILE_STEPS, _PROFILE_STEPS - 1).astype(
        int
    )
    return distances * ANGLE_KEYS + pairs.angles[seen], hue_keys(colours)


def hue_keys(colours: NDArray[Any]) -> Ints:
    colours = colours[colours[:, 0] >= 0]
    hues = np.tanh(3 * (colours[:, ::2] - colours[:, 1:2]) / (colours.sum(1, keepdims=True) + 90))
    return np.asarray(_PROFILE_STEPS * ANGLE_KEYS + np.round((hues + 1) * (_HUES - 1) / 2).astype(int) @ [_HUES, 1])


def _profile(field: Field) -> Floats32:
    from scipy.ndimage import gaussian_filter

    points, normals = field.points[:700], field.normals[:700]
    pairs = describe(points, normals, points, normals)
    # Points that face the same way are seen together more often.
    weights = np.square(1 + normals @ normals.T)[pairs.angles >= 0]
    keys, hues = profile_keys(pairs, field.colours)
    counts = np.bincount(keys, weights, _PROFILE_STEPS * ANGLE_KEYS).reshape(-1, _ANGLES, _ANGLES, _ANGLES)
    counts = gaussian_filter(counts, (0.4, 0.6, 0.6, 0.6), mode="nearest").ravel()
    shares = np.ones(_HUES**2)
    if len(hues):
        shares = gaussian_filter(np.bincount(hues - len(counts), None, _HUES**2).reshape(_HUES, -1) * 1.0, 0.6).ravel()
    smoothed = np.concatenate([each / each.sum() + 0.1 / len(each) for each in (counts, shares)])
    return np.asarray(np.log(smoothed), np.float32)


@jit
def _across(normal: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors that make a right-handed frame with a normal."""
    x, y, z = cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0))
    length = np.sqrt(x * x + y * y + z * z)
    first = x / length, y / length, z / length
    return first, cross(normal, first)


@jit
def _bin(cosine: float) -> int:
    return int(np.arccos(min(max(cosine, -1.0), 1.0)) * (_ANGLES - 1) / np.pi + 0.5)


@jit
def describe(points: Floats, normals: Floats, partners: Floats, partner_normals: Floats) -> Pairs:
    shape = len(points), len(partners)
    distances, angles, turns = np.zeros(shape), np.full(shape, -1), np.zeros(shape, np.int64)
    for i in range(len(points)):
        normal = row(normals, i)
        x, y = _across(normal)
        for j in range(len(partners)):
            line, other = minus(row(partners, j), row(points, i)), row(partner_normals, j)
            distances[i, j] = length = np.sqrt(dot(line, line))
            if length > _SHORTEST_M and dot(normal, other) > _OPPOSED:
                key = _bin(dot(normal, line) / length) * _ANGLES + _bin(dot(other, line) / length)
                angles[i, j] = key * _ANGLES + _bin(dot(normal, other))
                turns[i, j] = int((np.arctan2(dot(line, y), dot(line, x)) / np.pi + 2) * 128 + 0.5) % 256
    return Pairs(distances, angles, turns)


@jit
def vote(table: PairTable, pairs: Pairs, points: Floats, normals: Floats, peaks: int) -> Floats:
    """(R peaks, 4, 4) the likeliest poses, world from model, for each reference point."""
    starts, firsts, turns = table.starts, table.firsts, table.turns
    poses = np.zeros((len(points) * peaks, 4, 4))
    votes = np.empty((len(table.points), _TURNS), np.int16)
    most = np.empty(len(votes), np.int16)
    for i in range(len(points)):
        votes[:] = 0
        for j in range(pairs.angles.shape[1]):
            distance = int(pairs.distances_m[i, j] / table.step_m)
            if pairs.angles[i, j] >= 0 and distance < _DISTANCES:
                key, turn = distance * ANGLE_KEYS + pairs.angles[i, j], pairs.turns[i, j] + 256 + 128 // _TURNS
                weight = _VOTE if starts[key + 1] - starts[key] < _BUCKET else _COMMON_VOTE
                for k in range(starts[key], starts[key + 1]):
                    votes[firsts[k], ((turn - turns[k]) & 255) // (256 // _TURNS)] += weight
        for first in range(len(votes)):
            best = np.int16(0)
            for turn in range(_TURNS):
                best = max(best, votes[first, turn])
            most[first] = best
        for peak in range(peaks):
            first = int(most.argmax())
            turn, most[first] = int(votes[first].argmax()), 0
            before, at, after = votes[first, turn - 1], votes[first, turn], votes[first, (turn + 1) % _TURNS]
            angle = (turn + (after - before) / (before + at + after + 1e-6)) * 2 * np.pi / _TURNS
            pose, normal, own_normal = poses[i * peaks + peak], row(normals, i), row(table.normals, first)
            (x, y), (own_x, own_y) = _across(normal), _across(own_normal)
            for a in range(3):
                new_x, new_y = np.cos(angle) * x[a] + np.sin(angle) * y[a], np.cos(angle) * y[a] - np.sin(angle) * x[a]
                for b in range(3):
                    pose[a, b] = new_x * own_x[b] + new_y * own_y[b] + normal[a] * own_normal[b]
                pose[a, 3] = points[i, a] - dot(row(pose, a), row(table.points, first))
            pose[3, 3] = 1
    return poses
