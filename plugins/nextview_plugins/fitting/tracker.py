"""The default tracker for depth: each fitted object is a track, and so is each cluster that the fits leave."""

import attrs
import numpy as np

from nextview import Context, Floats, Frame, Region, State, Viewpoint, geometry, setting
from nextview_plugins.fitting.fitter import Fitter
from nextview_plugins.fitting.joining import place_camera
from nextview_plugins.fitting.scene import Effort, Scene, Thing
from nextview_plugins.table_map import TableSettings, TableTracker, unplaced


@attrs.frozen
class FittedSettings(TableSettings):
    shortlist: int = setting(Effort().shapes, doc="The most shapes that are fitted to one surface.", low=1)
    surfaces: int = setting(Effort().seeds, doc="The most searches in one view. Larger surfaces go first.", low=1)


class Fitted(TableTracker):
    def __init__(self, settings: FittedSettings, context: Context) -> None:
        self._fitter = Fitter.of(context)
        self._effort = Effort(settings.shortlist, settings.surfaces)
        super().__init__(settings, self._fitter.largest_m)
        self._rehearse()

    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> list[Region]:
        camera = viewpoint.world_from_camera
        scene: Scene = state.memory.setdefault(Scene, Scene(self._fitter, self._effort))
        if unplaced(viewpoint) and scene.scans:
            alone = Scene(self._fitter, self._effort)
            alone.add(geometry.Scan.of(frame, np.eye(4), attrs.evolve(self._bounds, table_m=None)))
            if (camera := place_camera(scene, alone)) is None:
                return []
        scan = geometry.Scan.of(frame, np.eye(4) if camera is None else camera, self._bounds)
        last = unplaced(viewpoint) or not state.allowed.any() or len(state.visited) == state.request.max_views
        scene.add(scan, alone=camera is None, last=last)
        if viewpoint.world_from_camera is not None:
            self._mapped(scan, state)
        things = scene.things if viewpoint.angle_deg is None else self._on_the_axis(scene, camera)
        state.memory[Thing] = things
        # With nothing in sight, track 0 stands for the table itself.
        regions = [Region(0)] * (not things)
        for track, thing in things.items():
            rows = scene.rows(thing)
            regions.append(
                Region(track, scan.mask(rows, frame), scan.points[rows].astype(np.float32) if len(rows) else None)
            )
        gone = tuple(state.tracks.keys() - {region.track for region in regions})
        return [attrs.evolve(regions[0], absorbs=gone), *regions[1:]]

    def _on_the_axis(self, scene: Scene, camera: Floats | None) -> dict[int, Thing]:
        """A turntable holds one object, as track 0. Without a calibration, it is the one on the line of sight."""
        points = np.vstack([scan.points for scan in scene.scans])

        def off_axis_m(thing: Thing) -> float:
            own = points[thing.members]
            if thing.fits and thing.fits[0].log_odds > 0:
                own = geometry.apply(thing.fits[0].pose, thing.fits[0].shape.field.points[:200])
            # A scrap is not the object, however near to the axis it lies.
            return float(np.linalg.norm(own[:, :2].mean(0)) + 1e-5 / scene.areas_m2(thing).max())

        nearest = min(scene.things.values(), key=off_axis_m, default=None)
        return {0: nearest} if nearest and (camera is None or off_axis_m(nearest) < self._fitter.largest_m) else {}

    def _rehearse(self) -> None:
        """Fit a made-up frame, so that the compiled code is loaded before the first real one."""
        rows, columns = np.indices((40, 40)) - 20
        dome = np.sqrt(np.maximum(100 - rows**2 - columns**2, 0)) * 0.004
        frame = Frame(None, (0.7 - dome).astype(np.float32), np.array([[200.0, 0, 20], [0, 200, 20], [0, 0, 1]]))
        scan = geometry.Scan.of(frame, np.eye(4), geometry.Bounds(largest_m=0.05))
        scene = Scene(self._fitter, Effort(1, 1))
        scene.add(scan)
        free = scene.everything()
        [fit] = self._fitter.refined(0, [np.eye(4)], np.zeros((0, 3)), scene.views, free)
        self._fitter.twins(fit, scene.views, free)
