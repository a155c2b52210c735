"""Point-to-plane ICP against a surface whose nearest samples are tabulated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Floats, Ints, jit
from nextview.geometry.vectors import Vector, cross, dot, minus, moved, row, turned, unmoved, unturned

REACH_M = 0.025  # how far from the surface a field knows the nearest sample
_SHIFT_STIFFNESS = 0.03  # holds each view's shift near zero; as a share of the weight of that view's points
_DAMPING = 1e-3  # leaves alone what the points do not fix, such as the turn of a round object


class Field(NamedTuple):
    """A sampled surface, in a form that compiled code can take."""

    points: Floats  # (N, 3) in random order, so any first few are an even sample
    normals: Floats  # (N, 3)
    colours: Floats  # (N, 3) 0 to 255; -1 without colour
    backs: Ints  # (N,) the sample on the other side of a thin wall or gap; where there is none, itself
    nearest: NDArray[np.int16]  # (X, Y, Z) the sample nearest to each cell; -1 beyond the reach
    origin: Floats  # (3,) the corner of the grid
    spacing: float  # of the samples, and of the grid


@jit
def facing_sample(nearest: NDArray[np.int16], origin: Floats, spacing: float, point: Vector, normal: Vector) -> int:
    """The sample nearest to a point, or -1. It looks from a little way along the normal, so as to find the right side
    of a thin wall."""
    x = (point[0] - origin[0]) / spacing + normal[0]
    y = (point[1] - origin[1]) / spacing + normal[1]
    z = (point[2] - origin[2]) / spacing + normal[2]
    if 0 <= x < nearest.shape[0] and 0 <= y < nearest.shape[1] and 0 <= z < nearest.shape[2]:
        return int(nearest[int(x), int(y), int(z)])
    return -1


@jit
def own_side(normals: Floats, backs: Ints, sample: int, normal: Vector) -> int:
    """A sample, or its back if it faces away from `normal`: a wall may be thinner than the field's cells."""
    return int(backs[sample]) if dot(normal, row(normals, sample)) < 0 else sample


@jit
def align(
    field: Field, pose: Floats, shifts: Floats, points: Floats, normals: Floats, views: Ints, gates_m: Floats
) -> None:
    """Improve `pose`, the world from the surface, in place: one step for each gate, past which points are ignored.

    A camera's pose is never exact, and across one object its error is a shift. So the points of view v are fitted by
    the surface moved by `shifts[v]`, (V, 3), which are improved too.
    """
    samples, sample_normals, _, backs, nearest, origin, spacing = field
    size = 6 + 3 * len(shifts)
    half = 0.5 * spacing
    centre = (
        origin[0] + half * nearest.shape[0],
        origin[1] + half * nearest.shape[1],
        origin[2] + half * nearest.shape[2],
    )
    radius = half * max(nearest.shape) - REACH_M
    system, slope, weights = np.empty((size, size + 1)), np.empty(6), np.empty(len(shifts))
    for gate in gates_m:
        system[:], weights[:] = 0.0, 0.0
        pivot = moved(pose, centre)
        for i in range(len(points)):
            point = minus(row(points, i), row(shifts, views[i]))
            local, normal = unmoved(pose, point), unturned(pose, row(normals, i))
            j = facing_sample(nearest, origin, spacing, local, normal)
            if j < 0:
                continue
            j = own_side(sample_normals, backs, j, normal)
            offset, direction = minus(local, row(samples, j)), row(sample_normals, j)
            residual, distance = dot(offset, direction), np.sqrt(dot(offset, offset))
            agreement = dot(normal, direction)
            if distance * distance - residual * residual > 2.5 * spacing * spacing:
                # Past an edge there is no plane to meet, and the point pulls straight.
                direction = offset[0] / distance, offset[1] / distance, offset[2] / distance
                residual, agreement = distance - spacing, max(agreement, 0.6)
            if abs(residual) > gate or agreement < 0.4:
                continue
            weight = agreement * (1 - (residual / gate) ** 2) ** 2
            direction = turned(pose, direction)
            lever = cross(minus(point, pivot), direction)
            for k in range(3):
                slope[k], slope[3 + k] = lever[k] / radius, direction[k]
            weights[views[i]] += weight
            for a in range(6):
                for b in range(a + 1):
                    system[a, b] += weight * slope[a] * slope[b]
                system[a, size] += weight * slope[a] * residual
            for k in range(3 if len(shifts) > 1 else 0):
                a = 6 + 3 * views[i] + k
                for b in range(6):
                    system[a, b] += weight * direction[k] * slope[b]
                for b in range(k + 1):
                    system[a, a - k + b] += weight * direction[k] * direction[b]
                system[a, size] += weight * direction[k] * residual
        total = weights.sum()
        if total < 3:
            return
        for a in range(size):
            if a < 6:
                system[a, a] += _DAMPING * total
            else:
                view, k = divmod(a - 6, 3)
                stiffness = _SHIFT_STIFFNESS * weights[view] + 1
                system[a, a] += stiffness
                system[a, size] -= stiffness * shifts[view, k]
        _solve(system)
        step = system[:, size]
        _turn_about(pose, pivot, (step[0] / radius, step[1] / radius, step[2] / radius))
        for k in range(3):
            pose[k, 3] += step[3 + k]
            for view in range(len(shifts)):
                shifts[view, k] += step[6 + 3 * view + k]


@jit
def _solve(system: Floats) -> None:
    """Solve [A | b] in place, for a positive definite A given by its lower triangle. LAPACK costs more at this size."""
    size = len(system)
    for a in range(size):
        for b in range(a):
            system[b, a] = system[a, b]
    for a in range(size):
        for b in range(a + 1, size):
            factor = system[b, a] / system[a, a]
            for c in range(a, size + 1):
                system[b, c] -= factor * system[a, c]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            system[a, size] -= system[a, b] * system[b, size]
        system[a, size] /= system[a, a]


@jit
def _turn_about(pose: Floats, pivot: Vector, turn: Vector) -> None:
    """Rodrigues' formula, in place."""
    angle = np.sqrt(dot(turn, turn)) + 1e-12
    axis, cos, sin = (turn[0] / angle, turn[1] / angle, turn[2] / angle), np.cos(angle), np.sin(angle)
    for column in range(4):
        about = pivot if column == 3 else (0.0, 0.0, 0.0)
        v = minus((pose[0, column], pose[1, column], pose[2, column]), about)
        across, along = cross(axis, v), dot(axis, v) * (1 - cos)
        for k in range(3):
            pose[k, column] = about[k] + v[k] * cos + across[k] * sin + axis[k] * along
