"""From an upright hypothesis to a continuous pose."""

import numpy as np

from nextview import Context, Estimate, NoSettings, State, Track, geometry
from nextview_plugins.table_map import world_from_table

_GATES_M = np.geomspace(0.025, 0.006, 25)
_OFFSETS_DEG = (0, -20, 20)  # ICP reaches about half way between these, and a yaw's bin is 60 degrees wide
_POINTS = 400  # from each view


class Icp:
    def __init__(self, settings: NoSettings, context: Context) -> None:
        self._library = context.library

    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        table, library = track.belief.hypotheses, self._library
        name = table.names[table.objects[hypothesis]]
        entries = [entry for entry in library.entries if entry.name == name and entry.surface]
        seen = [each for each in track.sightings if each.region.points_m is not None and len(each.region.points_m) > 8]
        if not entries or not seen:
            return Estimate()
        shape = geometry.Shape.of(
            library, entries[0] if table.entries is None else library.entries[table.entries[hypothesis]]
        )
        clouds, normals, facing = [], [], []
        for sighting in seen:
            cloud, camera = np.asarray(sighting.region.points_m, np.float64), sighting.viewpoint.world_from_camera
            clouds.append(cloud[:: len(cloud) // _POINTS + 1])
            facing.append(geometry.unit((0 if camera is None else camera[:3, 3]) - cloud.mean(0)))
            either = geometry.normals_of(cloud, clouds[-1])
            normals.append(either * np.copysign(1, either @ facing[-1])[:, None])
        points, views = np.vstack(clouds), np.repeat(np.arange(len(seen)), [len(cloud) for cloud in clouds])
        level, field, fits = world_from_table(state), shape.field, []
        for offset_deg in _OFFSETS_DEG:
            pose = level @ geometry.turn_z(np.nan_to_num(table.yaw_deg[hypothesis]) + offset_deg)
            if table.poses is not None and np.isfinite(table.poses[hypothesis]).all():
                pose = table.poses[hypothesis].copy()
            else:
                # On the table, with the middle of the sides that face the cameras at the middle of the cloud.
                weights = np.maximum(field.normals @ pose[:3, :3].T @ np.transpose(facing), 0).sum(1) + 1e-9
                shift = (points.mean(0) - geometry.apply(pose, np.average(field.points, 0, weights))) @ level[:3, :3]
                pose[:3, 3] += level[:3, :3] @ np.append(shift[:2], -field.points[:, 2].min())
            geometry.align(field, pose, np.zeros((len(seen), 3)), points, np.vstack(normals), views, _GATES_M)
            fits.append((np.minimum(shape.distances_m(geometry.apply(np.linalg.inv(pose), points)), 0.01).mean(), pose))
        pose = min(fits, key=lambda fit: fit[0])[1]
        return Estimate(geometry.heading_deg(pose, level[:3, 2]), None, pose)
