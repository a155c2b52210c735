"""Vectors as tuples, for compiled loops: an array for each would cost an allocation."""

from nextview.base.arrays import Floats, jit

Vector = tuple[float, float, float]


@jit
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit
def row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@jit
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit
def turned(pose: Floats, v: Vector) -> Vector:
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@jit
def moved(pose: Floats, v: Vector) -> Vector:
    x, y, z = turned(pose, v)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@jit
def unturned(pose: Floats, v: Vector) -> Vector:
    return (
        pose[0, 0] * v[0] + pose[1, 0] * v[1] + pose[2, 0] * v[2],
        pose[0, 1] * v[0] + pose[1, 1] * v[1] + pose[2, 1] * v[2],
        pose[0, 2] * v[0] + pose[1, 2] * v[1] + pose[2, 2] * v[2],
    )


@jit
def unmoved(pose: Floats, v: Vector) -> Vector:
    return unturned(pose, (v[0] - pose[0, 3], v[1] - pose[1, 3], v[2] - pose[2, 3]))
