"""The occupancy grid of the table: how high each cell is known to be filled, and which cells have been seen."""

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, NextviewError, State, Track, Viewpoint, geometry, jit, setting

CELL_M = 0.02
_HALF_M = 0.8  # of the grid's side, unless the table's bounds are given
_MAX_CELLS = 200  # along a side
_MOST_CELLS = 300  # that are traced to each viewpoint
_LOWEST_M = 0.02  # a cell is seen once the camera has looked this close over it
_COMMON_SHARE = 0.7  # without bounds, the table is what this share of the viewpoints have in their frame


@attrs.frozen
class TableSettings:
    table_m: tuple[float, float, float, float] | None = setting(
        None, doc="The table's least x and y, then its greatest, in the world. Left out, what most viewpoints see."
    )
    range_m: tuple[float, float] = setting((0.1, 2.0), doc="The nearest and furthest depths that are believed.")
    min_camera_height_m: float | None = setting(None, doc="The camera is never sent below this z in the world.")

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.range_m[0] < self.range_m[1]:
            raise NextviewError("range_m must be the nearest depth and then a greater one")
        if self.table_m and not (self.table_m[0] < self.table_m[2] and self.table_m[1] < self.table_m[3]):
            raise NextviewError("table_m must be the least x and y, and then a greater x and y")


class TableTracker:
    """What the trackers for a table share."""

    def __init__(self, settings: TableSettings, largest_m: float) -> None:
        self._settings = settings
        self._bounds = geometry.Bounds(settings.range_m, settings.table_m, largest_m)
        _clear(np.zeros((1, 1)), np.ones((1, 3)), np.zeros((1, 3)), 0.0)  # loads its compiled code before any run

    def permits(self, viewpoint: Viewpoint) -> bool:
        least_m, pose = self._settings.min_camera_height_m, viewpoint.world_from_camera
        return least_m is None or pose is None or bool(pose[2, 3] >= least_m)

    def _mapped(self, scan: geometry.Scan, state: State) -> None:
        if scan.table is not None:
            if TableMap not in state.memory:
                state.memory[TableMap] = TableMap(scan, state, self._bounds)
            state.memory[TableMap].add(scan)


class TableMap:
    def __init__(self, scan: geometry.Scan, state: State, bounds: geometry.Bounds) -> None:
        assert scan.table is not None
        up, height = scan.table[:3], scan.table[3]
        middle, half_m = np.median(scan.table_points, 0), _HALF_M
        if bounds.table_m:
            low, high = np.reshape(bounds.table_m, (2, 2))
            middle, half_m = np.append((low + high) / 2, middle[2]), float((high - low).max() / 2)
        count = min(int(2 * half_m / CELL_M) + 2, _MAX_CELLS)
        level = geometry.level_frame(up, middle - (middle @ up + height) * up)
        self.world_from_grid = level @ geometry.rigid(None, np.array([-0.5, -0.5, 0]) * count * CELL_M)
        self._heights_m, self._intrinsics, self._shape = np.zeros((count, count)), scan.intrinsics, scan.depth_m.shape
        cells = (np.moveaxis(np.indices((count, count)), 0, -1) + 0.5) * CELL_M
        self._points = geometry.apply(self.world_from_grid, np.dstack([cells, np.full((count, count), _LOWEST_M)]))
        poses = [state.setup.camera_at(viewpoint) for viewpoint in state.setup.layout.viewpoints]
        self.cameras = np.array([scan.world_from_camera if pose is None else pose for pose in poses])
        if bounds.table_m:
            self._unseen = ((self._points[..., :2] >= low) & (self._points[..., :2] <= high)).all(-1)
        else:
            few = self.cameras[:: len(poses) // 14 + 1]
            self._unseen = (
                self._in_frame(few, self._points.reshape(-1, 3)).mean(0).reshape(count, count) >= _COMMON_SHARE
            )

    @classmethod
    def of(cls, state: State) -> "TableMap | None":
        """The run's map, once its tracker has found a table."""
        return state.memory.get(cls)

    def add(self, scan: geometry.Scan) -> None:
        local = geometry.apply(np.linalg.inv(self.world_from_grid), scan.points)
        cells = (local[:, :2] / CELL_M).astype(int).clip(0, len(self._heights_m) - 1)
        np.maximum.at(self._heights_m, tuple(cells.T), local[:, 2])
        points = self._points[self._unseen]
        inside = self._in_frame(scan.world_from_camera[None], points)[0]
        local = geometry.apply(np.linalg.inv(scan.world_from_camera), points[inside])
        columns, rows = geometry.project(local, scan.intrinsics).round().astype(int).T
        depth_m = scan.depth_m[rows.clip(0, len(scan.depth_m) - 1), columns.clip(0, scan.depth_m.shape[1] - 1)]
        inside[inside] = (depth_m == 0) | (depth_m > local[:, 2] - CELL_M)
        self._unseen[self._unseen] = ~inside

    def revealed_m2(self) -> Floats:
        """(V,) how much each viewpoint would show of the table where an object could still be hidden."""
        room = (self._unseen & (self._heights_m < _LOWEST_M)).astype(np.uint8)
        unseen = self._points[cv2.erode(room, np.ones((2, 2), np.uint8)) > 0]
        step = len(unseen) // _MOST_CELLS + 1
        return np.asarray(self._visible(unseen[::step]).sum(1) * step * CELL_M**2)

    def _visible(self, points: Floats, clearance_m: float = 0.0) -> Bools:
        """(V, N) whether each camera would see each point. What is within `clearance_m` of a point cannot hide it."""
        cameras, grid_from_world = self.cameras, np.linalg.inv(self.world_from_grid)
        eyes, targets = geometry.apply(grid_from_world, cameras[:, :3, 3]), geometry.apply(grid_from_world, points)
        return self._in_frame(cameras, points) & _clear(self._heights_m, eyes, targets, clearance_m)

    def novelty(self, track: Track, state: State) -> Floats:
        """(V,) from 0 to 1: how much of a track each viewpoint would show, and from how new a side."""
        shown = [each for each in track.sightings if each.region.points_m is not None]
        if not shown:
            return np.ones(len(self.cameras))
        points = np.vstack([np.asarray(each.region.points_m) for each in shown]).astype(float)
        middle, sizes = points.mean(0), np.array([len(np.asarray(each.region.points_m)) for each in shown])
        radius_m = float(np.linalg.norm(points - middle, axis=1).mean())
        visible = self._visible(points[:: len(points) // 12 + 1], 2 * radius_m).mean(1)
        poses = [each.viewpoint.world_from_camera for each in shown]
        earlier = geometry.unit(np.array([np.zeros(3) if pose is None else pose[:3, 3] for pose in poses]) - middle)
        cosines = geometry.unit(self.cameras[:, :3, 3] - middle) @ earlier.T
        return np.asarray(visible * (1 - (np.maximum(cosines, 0) ** 2 * sizes / sizes.max()).max(1)))

    def _in_frame(self, cameras: Floats, points: Floats) -> Bools:
        pixels = geometry.project((points - cameras[:, None, :3, 3]) @ cameras[:, :3, :3], self._intrinsics)
        return np.asarray(((pixels >= 0) & (pixels <= np.subtract(self._shape[::-1], 1))).all(-1))


def unplaced(viewpoint: Viewpoint) -> bool:
    """Whether it is a recorded frame that says nothing of where it was taken."""
    return viewpoint.world_from_camera is None and viewpoint.angle_deg is None


def world_from_table(state: State) -> Floats:
    """A frame on the table, with z up. It is the world itself until a table is found."""
    table = TableMap.of(state)
    return table.world_from_grid if table else np.eye(4)


@jit
def _clear(heights_m: Floats, eyes: Floats, targets: Floats, clearance_m: float) -> Bools:
    clear, top_m = np.ones((len(eyes), len(targets)), np.bool_), heights_m.max()
    for v in range(len(eyes)):
        for n in range(len(targets)):
            dx, dy, dz = eyes[v, 0] - targets[n, 0], eyes[v, 1] - targets[n, 1], eyes[v, 2] - targets[n, 2]
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            along = (clearance_m + CELL_M) / length
            while along < 1 and targets[n, 2] + along * dz < top_m and clear[v, n]:
                x, y = int((targets[n, 0] + along * dx) / CELL_M), int((targets[n, 1] + along * dy) / CELL_M)
                if 0 <= x < len(heights_m) and 0 <= y < len(heights_m):
                    clear[v, n] = heights_m[x, y] <= max(targets[n, 2] + along * dz, _LOWEST_M)
                along += 0.7 * CELL_M / length
    return clear
