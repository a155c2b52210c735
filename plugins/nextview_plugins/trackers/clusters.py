"""Table removal, Euclidean clustering and an occupancy grid (Atanasov et al., section VII-A)."""

import attrs
import numpy as np

from nextview import Context, Frame, Region, State, Viewpoint, geometry, setting
from nextview_plugins.table_map import CELL_M, TableSettings, TableTracker, unplaced, world_from_table


@attrs.frozen
class ClustersSettings(TableSettings):
    near_m: float = setting(0.035, doc="A centroid this near to an object's cells belongs to that object.", low=0)
    least_m2: float = setting(6e-4, doc="A smaller cluster starts no track.", low=0)
    largest_m: float = setting(0.5, doc="The size of the largest object.", low=0.01)


class Clusters(TableTracker):
    def __init__(self, settings: ClustersSettings, context: Context) -> None:
        super().__init__(settings, settings.largest_m)
        self._near_m, self._least_m2 = settings.near_m, settings.least_m2

    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> list[Region]:
        if unplaced(viewpoint) and len(state.visited) > 1:
            return []
        camera = viewpoint.world_from_camera
        scan = geometry.Scan.of(frame, np.eye(4) if camera is None else camera, self._bounds)
        self._mapped(scan, state)
        flat = geometry.apply(np.linalg.inv(world_from_table(state)), scan.points)[:, :2]
        owners: dict[tuple[int, ...], int] = state.memory.setdefault(Clusters, {})  # of the grid's occupied cells
        tracks, areas_m2 = np.full(len(flat), -1), np.bincount(scan.clusters, scan.areas_m2)
        for cluster in np.argsort(-areas_m2):
            rows = scan.clusters == cluster
            distances = np.linalg.norm((np.reshape(list(owners), (-1, 2)) + 0.5) * CELL_M - flat[rows].mean(0), axis=1)
            if distances.min(initial=np.inf) < self._near_m:
                track = list(owners.values())[distances.argmin()]
            elif areas_m2[cluster] >= self._least_m2:
                track = max(owners.values(), default=-1) + 1
            else:
                continue
            tracks[rows] = track
            for cell in np.floor(np.vstack([flat[rows], flat[rows].mean(0)]) / CELL_M).astype(int).tolist():
                owners.setdefault(tuple(cell), track)
        regions = {track: np.flatnonzero(tracks == track) for track in np.unique(tracks[tracks >= 0]).tolist()}
        return [
            Region(track, scan.mask(rows, frame), scan.points[rows].astype(np.float32))
            for track, rows in regions.items()
        ]
