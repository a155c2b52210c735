"""What the matcher gives: a shape at a pose, with its evidence; and which fit explains each pixel."""

import math
from collections.abc import Sequence
from functools import cached_property

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Ints, Match, geometry
from nextview_plugins.matchers.point_pairs import tallies as t
from nextview_plugins.matchers.point_pairs.depth_view import FREE, DepthView, Owners, tolerance_m
from nextview_plugins.matchers.point_pairs.models import Model

_INSIDE, _COINCIDENT = 0.1, 0.6  # of a surface; two sheets that lie on each other share only half
_SHOWS, _ARM_M = 0.5, 0.012  # fits that no view shows both of may be one object, apart by the arm's error
SAME_POSE = 0.05  # of the diameter, between the points of two poses that count as one


@attrs.frozen(eq=False)
class Comparison:
    """A fit, as one view shows it."""

    view: DepthView
    shift: Floats  # (3,) where this view has the object, from where the fit has it: the arm's error
    sums: Floats  # see `tallies`
    pixels: Ints  # that agree


@attrs.frozen(eq=False, kw_only=True)
class Fit(Match):
    """One shape at one pose, compared with the views so far. Its score is its merit, an area."""

    model: Model
    comparisons: tuple[Comparison, ...]
    sums: Floats  # over them all
    seen: Bools  # (SAMPLES,) those that any view confirms
    place: int = FREE  # rivals for the same points share it
    leads: bool = False  # whether it is the one that claims them

    @property
    def pose(self) -> Floats:
        assert self.world_from_object is not None
        return self.world_from_object

    @property
    def shape(self) -> geometry.Shape:
        return self.model.shape

    @cached_property
    def centre(self) -> Floats:
        return geometry.apply(self.pose, self.shape.centre)

    @cached_property
    def quality(self) -> float:
        """Its merit for the area that it explains: near 1 if nothing speaks against it."""
        return float(self.score / max(self.sums[t.AGREED], 1e-9))

    @property
    def coloured(self) -> bool:
        return bool(self.sums[t.PAINTED] > self.sums[t.AGREED] / 2)

    @cached_property
    def tolerance_m(self) -> float:
        noise_m, pixel_m = self.sums[[t.NOISE_M, t.PIXEL_M]] / max(self.sums[t.AGREED], 1e-12)
        return tolerance_m(noise_m, pixel_m, self.shape.diameter_m)

    @cached_property
    def information(self) -> Floats:
        """(6, 6) the mean J'J of point-to-plane ICP over what is seen: a turn about the centre, and then a shift."""
        rows, field = np.flatnonzero(self.seen)[:150], self.shape.field
        slopes = np.hstack([np.cross(field.points[rows] - self.shape.centre, field.normals[rows]), field.normals[rows]])
        return np.asarray(slopes.T @ slopes / max(len(rows), 1))

    def pose_in(self, viewpoint: int) -> Floats:
        """The world from the object, as one view has it."""
        shifts = [each.shift for each in self.comparisons if each.view.viewpoint == viewpoint]
        return shifted(self.pose, shifts[0]) if shifts else self.pose

    def collides(self, other: "Fit") -> bool:
        """Whether a good part of its surface is well inside the other, by more than a camera's error, or most is on it.

        Claims alone do not tell this, since two fits of one object may rest on different views.
        """
        if math.dist(self.centre, other.centre) > 0.35 * (self.shape.diameter_m + other.shape.diameter_m):
            return False
        points = geometry.apply(np.linalg.inv(other.pose) @ self.pose, self.shape.field.points[:200])
        tolerance_m = self.tolerance_m + other.tolerance_m
        if np.mean(other.shape.depths_m(points) > tolerance_m) > _INSIDE:
            return True
        if self._views(0) == other._views(0) and self._views(_SHOWS) & other._views(_SHOWS):
            return False
        arm_m = 0 if self._views(_SHOWS) & other._views(_SHOWS) else _ARM_M
        return bool(np.mean(other.shape.distances_m(points) < tolerance_m / 2 + arm_m) > _COINCIDENT)

    def _views(self, share: float) -> set[DepthView]:
        """Those that show at least a share of what the best one does."""
        most = max(len(each.pixels) for each in self.comparisons)
        return {each.view for each in self.comparisons if len(each.pixels) >= share * most}

    def repeats(self, other: "Fit") -> bool:
        """Whether both put the same shape in the same place, as far as the views can tell."""
        if self.entry != other.entry:
            return False
        same = self.shape.symmetric & (self.shape.same_colours | (not self.coloured))
        apart_m = self.shape.apart_m(other.pose @ self.shape.twins[same], self.pose).min()
        return bool(apart_m < SAME_POSE * self.shape.diameter_m)


class Claims:
    """Which place explains each pixel of each view."""

    def __init__(self, views: Sequence[DepthView]) -> None:
        self.views = views
        self.owners = {view: np.full(view.surface.depth_m.shape, FREE, np.int16) for view in views}
        self._free_m2: dict[DepthView, Floats] = {}

    def add(self, fit: Fit, place: int) -> None:
        for each in fit.comparisons:
            owners = self.owners[each.view].ravel()
            owners[each.pixels[owners[each.pixels] == FREE]] = place
            self._free_m2.pop(each.view, None)

    def of(self, fit: Fit) -> Ints:
        """The owner of each pixel that a fit agrees with."""
        return np.concatenate([self.owners[each.view].ravel()[each.pixels] for each in fit.comparisons]).astype(int)

    def without(self, view: DepthView, place: int) -> Owners:
        """A view's owners, with one place's pixels set free."""
        owners = self.owners[view]
        return owners if place == FREE else np.where(owners == place, np.int16(FREE), owners)

    def free_m2(self, view: DepthView) -> Floats:
        """(segments,) the area that has no owner."""
        if view not in self._free_m2:
            free = self.owners[view].ravel()[view.pixels] == FREE
            count = view.surface.segments.max() + 1
            self._free_m2[view] = np.bincount(view.segments, view.areas_m2 * free, max(count, 0)).astype(float)
        return self._free_m2[view]

    def clear(self, view: DepthView) -> Bools:
        """(N,) the rows that have no owner, and are not the ragged edge of what has one."""
        owned = cv2.dilate((self.owners[view] != FREE).view(np.uint8), np.ones((3, 3), np.uint8))
        return np.asarray(owned.ravel()[view.pixels] == 0)


def shifted(pose: Floats, shift: Floats) -> Floats:
    moved = pose.copy()
    moved[:3, 3] += shift
    return moved
