"""Shares the points of all views out among the leading fits, and clusters the leftovers."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Ints, geometry
from nextview_plugins.matchers.point_pairs.depth_view import DepthView
from nextview_plugins.matchers.point_pairs.fits import Fit
from nextview_plugins.matchers.point_pairs.fitting import distances_m

THINNING = 2  # one pixel in each square of this side is kept
_OWN = 2.2  # tolerances from a fit, within which a point is that object's
_BESIDE = 4.0  # and within which it touches it
_GAP = 4.5  # pixels, between clusters
_LEAST_POINTS = 8  # of a leftover; fewer are noise
_SLIVER = 0.15  # of the smallest object's side: less is no track
_FRINGE = 0.25  # of a fit's area; a smaller leftover that mostly hugs it is its ragged edge


@attrs.frozen(eq=False)
class Cloud:
    """A view's points, thinned."""

    view: DepthView
    rows: Ints  # of the view
    occluded: Bools  # beside something nearer, or the frame's end

    @classmethod
    def of(cls, view: DepthView) -> "Cloud":
        depth = view.surface.depth_m
        v, u = np.divmod(view.pixels, depth.shape[1])
        rows = np.flatnonzero((view.areas_m2 > 0) & (v % THINNING == 0) & (u % THINNING == 0))
        others = np.where(view.surface.segments >= 0, depth, np.float32(np.inf))
        nearest = cv2.erode(others, np.ones((5, 5), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=0)
        return cls(view, rows, (depth - nearest)[v[rows], u[rows]] > 2 * _GAP * view.pixel_m)


@attrs.frozen(eq=False)
class Place:
    """Some points that may be one object."""

    fits: tuple[Fit, ...]  # the leader first; none for a leftover
    members: dict[DepthView, Ints]  # rows of the views that show it
    occluded: float  # the share of its points that are beside something nearer
    hugging: float  # the share that touch another place's fit
    leftovers_m2: float = 0.0  # the area of the leftovers that touch its fit

    @cached_property
    def points(self) -> Floats:
        return np.concatenate([view.points[rows] for view, rows in self.members.items()])

    @cached_property
    def centre(self) -> Floats:
        return self.fits[0].centre if self.fits else np.asarray(self.points.mean(0))

    @cached_property
    def areas_m2(self) -> Floats:
        """How much of it each view shows."""
        return np.array([view.areas_m2[rows].sum() * THINNING**2 for view, rows in self.members.items()])


def places_of(fits: Sequence[Fit], clouds: Sequence[Cloud], smallest_m2: float) -> list[Place]:
    leaders = [fit for fit in fits if fit.leads]
    which = np.repeat(np.arange(len(clouds)), [len(cloud.rows) for cloud in clouds])
    rows, occluded = (np.concatenate([getattr(cloud, name) for cloud in clouds]) for name in ("rows", "occluded"))
    points = [cloud.view.points[cloud.rows] for cloud in clouds]
    apart = np.full((len(leaders) + 1, len(rows)), _OWN)  # in tolerances; the last is for no fit
    for index, fit in enumerate(leaders):
        each = [
            distances_m(fit.shape.field, fit.pose_in(cloud.view.viewpoint), own)
            for cloud, own in zip(clouds, points, strict=True)
        ]
        apart[index] = (np.concatenate(each) - 0.5 * fit.shape.field.spacing) / fit.tolerance_m
    owners, touching = apart.argmin(0), apart[:-1] < _BESIDE

    def place(members: Ints, own: tuple[Fit, ...] = (), leftovers_m2: float = 0.0) -> Place:
        by_view = {clouds[index].view: rows[members[which[members] == index]] for index in np.unique(which[members])}
        return Place(
            own, by_view, occluded[members].mean(), (touching[:, members].sum(0) > bool(own)).mean(), leftovers_m2
        )

    rest, leftovers, beside_m2 = np.flatnonzero(owners == len(leaders)), [], np.zeros(len(leaders))
    labels = geometry.clusters(np.concatenate(points)[rest], _GAP * max(cloud.view.pixel_m for cloud in clouds))
    fitted = [np.flatnonzero(owners == index) for index in range(len(leaders))]
    for label in np.flatnonzero(np.bincount(labels) >= _LEAST_POINTS):
        members = rest[labels == label]
        leftover, hugs = place(members), touching[:, members].mean(1)
        beside_m2 += (hugs > 0) * leftover.areas_m2.max()
        fringe = any(len(members) < _FRINGE * len(fitted[index]) for index in np.flatnonzero(hugs > 0.6))
        if not fringe and leftover.areas_m2.max() >= _SLIVER * smallest_m2:
            leftovers.append(leftover)
    return [
        place(members, (leader, *(fit for fit in fits if fit.place == leader.place and not fit.leads)), area_m2)
        for leader, members, area_m2 in zip(leaders, fitted, beside_m2, strict=True)
        if len(members)
    ] + leftovers
