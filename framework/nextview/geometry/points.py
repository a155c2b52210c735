"""Operations on unordered points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from nextview.base.arrays import Floats, Ints


def voxels(points: NDArray[Any], size: float) -> Ints:
    """(N,) the number of each point's cube, counting only the cubes that hold any."""
    cells = np.floor(points / size).astype(np.int64)
    cells -= cells.min(0, initial=2**40)
    return np.unique((cells[:, 0] << 42) + (cells[:, 1] << 21) + cells[:, 2], return_inverse=True)[1]


def means(groups: Ints, values: NDArray[Any]) -> Floats:
    """(groups, D) the mean of each group's rows."""
    counts = np.maximum(np.bincount(groups), 1)
    return np.column_stack([np.bincount(groups, column) / counts for column in values.T])


def components(count: int, first: Ints, second: Ints) -> Ints:
    """(count,) the connected component of each node of a graph, given by its edges' ends."""
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], np.int64)


def clusters(points: NDArray[Any], gap_m: float) -> Ints:
    """(N,) Euclidean clustering: points closer than about `gap_m` share a number."""
    if not len(points):
        return np.zeros(0, np.int64)
    cubes = voxels(points, gap_m / 2)
    centres = means(cubes, points)
    return components(len(centres), *KDTree(centres).query_pairs(gap_m, output_type="ndarray").T)[cubes]


def normals_of(points: Floats, at: Floats, neighbours: int = 16) -> Floats:
    """(M, 3) the normal of the plane through the points nearest to each of `at`. Its sign is arbitrary."""
    near = points[KDTree(points).query(at, min(neighbours, len(points)))[1]]
    near -= near.mean(1, keepdims=True)
    return np.asarray(np.linalg.eigh(near.swapaxes(1, 2) @ near)[1][..., 0])
