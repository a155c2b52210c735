"""An object's surface, from depth frames of one turn of the table."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from nextview.base.arrays import Floats
from nextview.base.errors import NextviewError
from nextview.core.views import Frame
from nextview.geometry.points import means, voxels
from nextview.geometry.scans import Bounds, Scan
from nextview.geometry.surfaces import Surface
from nextview.geometry.transforms import apply, level_frame, rigid, turn_z, unit

_SPACING_M = 0.003
_LEAST_VIEWS = 6
_WORST_FIT = 0.7  # of the mismatch between neighbouring views, which runs from 0 to 1


def surface_from_spin(frames: Mapping[float, Frame], world_from_camera: Floats | None = None) -> Surface:
    """A coloured cloud of the object as it stood at angle 0, with z up the table's axis.

    `world_from_camera` is a calibrated turntable's. Without it, the axis is found from the frames.
    """
    if len(frames) < _LEAST_VIEWS:
        raise NextviewError(f"a surface needs at least {_LEAST_VIEWS} depth frames round the object, not {len(frames)}")
    angles = sorted(frames)
    camera = np.eye(4) if world_from_camera is None else world_from_camera
    scans = [Scan.of(frames[angle], camera, Bounds()) for angle in angles]
    if any(scan.table is None or not len(scan.points) for scan in scans):
        raise NextviewError("the depth camera must see the table and the object on it at every angle; check its range")
    clouds, direction = [_object(scan) for scan in scans], 1
    if world_from_camera is None:
        table = np.median([np.asarray(scan.table) for scan in scans], 0)
        level = np.asarray(np.linalg.inv(level_frame(unit(table[:3]), -table[3] * table[:3])), np.float64)
        clouds = [_moved(level, cloud) for cloud in clouds]
        axis, direction = _axis(clouds, angles)
        clouds = [_moved(rigid(None, (*-axis, 0)), cloud) for cloud in clouds]
    whole = np.vstack([_moved(turn_z(-direction * angle), cloud) for angle, cloud in zip(angles, clouds, strict=True)])
    groups = voxels(whole[:, :3], _SPACING_M)
    merged = means(groups, whole)
    # What only one view saw, with nothing near it, is noise at an edge.
    near = KDTree(merged[:, :3]).query_ball_point(merged[:, :3], 2.5 * _SPACING_M, return_length=True)
    merged = merged[near >= 0.35 * np.median(near)]
    colours = merged[:, 6:].astype(np.uint8) if merged[:, 6:].min() >= 0 else None
    return Surface(merged[:, :3], colours=colours, normals=unit(merged[:, 3:6]))


def _object(scan: Scan) -> Floats:
    """(N, 9) the points, normals and colours of the large cluster nearest to the middle of the frame, and its parts."""
    off_centre = np.square((scan.pixels - np.divide(scan.depth_m.shape, 2)) / min(scan.depth_m.shape)).sum(1)
    main = scan.points[scan.clusters == np.bincount(scan.clusters, np.exp(-12 * off_centre)).argmax()]
    rows = np.isin(scan.clusters, scan.clusters[KDTree(main).query(scan.points, distance_upper_bound=0.06)[0] < 1])
    return np.hstack([scan.points, scan.normals, scan.colours])[rows]


def _moved(pose: Floats, cloud: Floats) -> Floats:
    return np.hstack([apply(pose, cloud[:, :3]), cloud[:, 3:6] @ pose[:3, :3].T, cloud[:, 6:]])


def _axis(clouds: list[Floats], angles_deg: list[float]) -> tuple[Floats, int]:
    """The axis (x, y) and the direction of turning that best carry each view onto the next."""
    trees = [KDTree(cloud[:, :3]) for cloud in clouds]

    def mismatch(axis: Floats, direction: int) -> float:
        errors = []
        for index in range(1, len(clouds), max(len(clouds) // 12, 1)):
            turn = turn_z(direction * (angles_deg[index] - angles_deg[index - 1]))
            before = clouds[index - 1][:: len(clouds[index - 1]) // 150 + 1]
            before = _moved(rigid(None, (*axis, 0)) @ turn @ rigid(None, (*-axis, 0)), before)
            distance, rows = trees[index].query(before[:, :3])
            offset = before - clouds[index][rows]
            across = np.abs((offset[:, :3] * before[:, 3:6]).sum(1))
            error = across / 0.006 + np.maximum(distance - 0.005, 0) / 0.02 + np.abs(offset[:, 6:]).mean(1) / 200
            errors.append(np.minimum(error, 1).mean())
        return float(np.mean(errors))

    middle = np.mean([cloud[:, :2].mean(0) for cloud in clouds], 0)
    simplex = middle + np.array([[0, 0], [0.03, 0], [0, 0.03]])
    options = {"initial_simplex": simplex, "xatol": 2e-4, "fatol": 1e-4}
    fits = {sign: minimize(mismatch, middle, (sign,), "Nelder-Mead", options=options) for sign in (1, -1)}
    direction = min(fits, key=lambda sign: fits[sign].fun)
    if fits[direction].fun > _WORST_FIT:
        raise NextviewError("the depth frames do not join into one surface; run nextview calibrate, then teach again")
    return fits[direction].x, direction
