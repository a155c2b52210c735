"""The default tracker for depth: each leading fit is a track, and so is each cluster of what the fits leave."""

from collections import Counter

import attrs
import numpy as np

from nextview import (
    Bools,
    Context,
    Floats,
    Frame,
    Ints,
    Layout,
    NextviewError,
    ObservationModel,
    Region,
    Request,
    Setup,
    Sighting,
    State,
    Viewpoint,
    geometry,
    setting,
)
from nextview_plugins.extractors.surface_points.extractor import SurfacePoints
from nextview_plugins.matchers.point_pairs.depth_view import MOST_VIEWS, DepthView
from nextview_plugins.matchers.point_pairs.fits import Fit
from nextview_plugins.matchers.point_pairs.models import Model, taught_models
from nextview_plugins.matchers.point_pairs.rendering import rendered
from nextview_plugins.table_map import TableSettings, TableTracker, unplaced
from nextview_plugins.trackers import free_space
from nextview_plugins.trackers.places import THINNING, Cloud, Place, places_of
from nextview_plugins.trackers.unposed import GOOD_FIT, place_camera

_CENTRED = 0.25  # of its diameter, within which an object stands on a turntable's axis
_SCRAP_M3 = 1e-5  # over its area, how much further from a turntable's axis a small place counts as lying


@attrs.frozen
class FittedSettings(TableSettings):
    box_m: tuple[float, float, float, float, float, float] | None = setting(
        None, doc="Search only within this box of the world: its least x, y and z, then its greatest."
    )
    extractor: str = setting("surface-points", doc="The extractor of the `SurfacePoints` that are shared out.")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.box_m and not np.less(self.box_m[:3], self.box_m[3:]).all():
            raise NextviewError("box_m must be the least x, y and z, and then a greater x, y and z")


@attrs.frozen(eq=False)
class Partition:
    """All views so far, shared out among the tracks."""

    clouds: tuple[Cloud, ...] = ()
    places: dict[int, Place] = attrs.Factory(dict)  # by track
    box: Floats = attrs.Factory(lambda: np.full((2, 3), np.inf) * [[-1], [1]])  # that is searched
    free: bool = False  # there are no places, and the space was seen to be free
    numbers: int = 0  # that tracks have had

    @property
    def views(self) -> list[DepthView]:
        return [cloud.view for cloud in self.clouds]


@attrs.frozen(eq=False, kw_only=True)
class PlaceRegion(Region):
    """What a track may be depends on all its views and on its neighbours, so its region comes with them."""

    partition: Partition

    @property
    def place(self) -> Place | None:
        """None for the one track that stands for the space itself, when nothing is in sight."""
        return self.partition.places.get(self.track)


def latest_partition(state: State) -> Partition | None:
    """That of the newest sighting of any track, if the tracker gives them."""
    sightings = [track.sightings[-1] for track in state.tracks.values() if track.sightings]
    order = [viewpoint.index for viewpoint in state.visited]
    newest = max(sightings, key=lambda each: order.index(each.viewpoint.index), default=None)
    return newest.region.partition if newest and isinstance(newest.region, PlaceRegion) else None


class Fitted(TableTracker):
    def __init__(self, settings: FittedSettings, context: Context) -> None:
        self._matches, self._features = context.matches(Fit), context.features(settings.extractor, SurfacePoints)
        models = taught_models(context)
        self._largest_m = max(model.shape.diameter_m for model in models)
        self._smallest_m2 = min(model.side_m2 for model in models)
        self._thinnest_m = min(model.shape.sides_m[2] for model in models)
        self._box_m = settings.box_m
        super().__init__(settings, self._largest_m)
        if context.for_runs:
            self._rehearse(models[0])

    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> list[Region]:
        before, box = state.memory.get(Fitted, Partition()), self._box(state)
        if unplaced(viewpoint):
            camera = self._placed(frame, viewpoint, before, state) if before.clouds else np.eye(4)
            if camera is None:
                return []
            viewpoint = attrs.evolve(viewpoint, world_from_camera=camera)
        sighting = self._sighting(frame, viewpoint, box)
        fits, view = self._matches.of(sighting, state), DepthView.of(sighting, self._features)
        # On a turntable that is not calibrated, each view stands alone.
        clouds = (*before.clouds[1 - MOST_VIEWS :] * (viewpoint.world_from_camera is not None), Cloud.of(view))
        found = [each for each in places_of(fits, clouds, self._smallest_m2) if free_space.inside(each.centre, box)]
        places = _numbered(found, before) if viewpoint.angle_deg is None else self._on_the_axis(found, viewpoint)
        views, free = [cloud.view for cloud in clouds], False
        if not places and viewpoint.angle_deg is not None and viewpoint.world_from_camera is not None:
            axis = np.sqrt(self._smallest_m2) / 2 * np.array([(-1, -1, 0), (1, 1, 1)])
            free = free_space.all_seen_free(axis, views)
        elif not places:
            free = free_space.is_free(views, box, self._smallest_m2, self._thinnest_m)
        partition = Partition(clouds, places, box, free, max([before.numbers, *(number + 1 for number in places)]))
        state.memory[Fitted] = partition
        regions = [_region(track, partition) for track in places or [0]]
        return [
            attrs.evolve(regions[0], absorbs=tuple(state.tracks.keys() - {each.track for each in regions})),
            *regions[1:],
        ]

    def _box(self, state: State) -> Floats:
        """Where the config's bounds and the request's meet."""
        boxes, table = [Partition().box.ravel(), self._box_m, state.request.box_m], self._settings.table_m
        given = np.array(
            [box for box in (*boxes, table and (*table[:2], -np.inf, *table[2:], np.inf)) if box is not None]
        )
        box = np.array([given[:, :3].max(0), given[:, 3:].min(0)])
        if (box[0] >= box[1]).any():
            raise NextviewError("box_m is wholly outside the space that the config lets the tracker search")
        return box

    def _sighting(self, frame: Frame, viewpoint: Viewpoint, box: Floats) -> Sighting:
        mask = free_space.search_mask(frame, viewpoint.world_from_camera, self._settings.range_m, box)
        return Sighting(frame, viewpoint, Region(0, mask))

    def _placed(self, frame: Frame, viewpoint: Viewpoint, before: Partition, state: State) -> Floats | None:
        alone = self._sighting(frame, viewpoint, before.box)
        fits = self._matches.of(alone, attrs.evolve(state, memory={}))
        known = [place.fits[0] for place in before.places.values() if place.fits]
        return place_camera(
            before.views, known, DepthView.of(alone, self._features), [fit for fit in fits if fit.leads]
        )

    def _rehearse(self, model: Model) -> None:
        """Fit a made-up frame of one shape, so that the compiled code is loaded before the first real one."""
        side, shape = 48, model.shape
        distance_m = max(4 * shape.diameter_m, 0.2)
        focal, turn = 0.7 * side * distance_m / shape.diameter_m, geometry.look_at((1, 2, 3), (0, 0, 0))[:3, :3]
        intrinsics = np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]])
        pose = geometry.rigid(turn, (0, 0, distance_m) - turn @ shape.centre)
        frame = Frame(None, rendered(shape.field, pose, intrinsics, (side, side)), intrinsics)
        layout, nothing = Layout.sphere(np.eye(4)[None]), ObservationModel(np.zeros(0, int), np.zeros(0))
        state = State(Setup(layout, has_depth=True), Request(), 0.5, lambda _: nothing)
        self._matches.of(Sighting(frame, layout.viewpoints[0]), state)

    def _on_the_axis(self, places: list[Place], viewpoint: Viewpoint) -> dict[int, Place]:
        """A turntable holds one object, as track 0. Without a calibration, it is the one on the line of sight."""

        def off_axis_m(place: Place) -> float:
            apart_m, fits = float(np.linalg.norm(place.centre[:2])), place.fits[:1]
            if any(fit.quality > GOOD_FIT and apart_m < _CENTRED * fit.shape.diameter_m for fit in fits):
                return 0.0  # or a disc that is too small to be a support would be nearer
            return apart_m + _SCRAP_M3 / float(place.areas_m2.max())

        nearest = min(places, key=off_axis_m, default=None)
        return (
            {0: nearest}
            if nearest and (viewpoint.world_from_camera is None or off_axis_m(nearest) < self._largest_m)
            else {}
        )


def _numbered(places: list[Place], before: Partition) -> dict[int, Place]:
    """Each place takes the number of the earlier one that it shares most points with, if that is still to be had."""
    earlier = {view: np.full(len(view.points), -1) for view in before.views}
    for number, place in before.places.items():
        for view, rows in place.members.items():
            earlier[view][rows] = number
    numbered, fresh = dict[int, Place](), before.numbers
    for place in places:
        shared = Counter(
            each for view, rows in place.members.items() if view in earlier for each in earlier[view][rows].tolist()
        )
        number = next((each for each, _ in shared.most_common() if each >= 0 and each not in numbered), fresh)
        numbered[number], fresh = place, max(fresh, number + 1)
    return numbered


def _region(track: int, partition: Partition) -> PlaceRegion:
    place, view = partition.places.get(track), partition.views[-1]
    if place is None or view not in place.members:
        return PlaceRegion(
            track,
            None if place is None else _mask(view, np.zeros(0, int)),
            matches=place.fits if place else (),
            partition=partition,
        )
    rows = place.members[view]
    return PlaceRegion(
        track, _mask(view, rows), view.points[rows].astype(np.float32), matches=place.fits, partition=partition
    )


def _mask(view: DepthView, rows: Ints) -> Bools:
    """Some thinned rows, as a mask of the whole frame."""
    image = np.asarray(view.frame.depth_m if view.frame.colour is None else view.frame.colour)
    mask = np.zeros((image.shape[0], image.shape[1]), bool)
    stride = len(mask) // len(view.surface.depth_m)
    v, u = np.divmod(view.pixels[rows], view.surface.depth_m.shape[1])
    block = np.arange(THINNING * stride)
    mask[
        np.minimum(stride * v[:, None, None] + block[:, None], len(mask) - 1),
        np.minimum(stride * u[:, None, None] + block, mask.shape[1] - 1),
    ] = True
    return mask
