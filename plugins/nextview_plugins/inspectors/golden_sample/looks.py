"""One view, compared with the taught photos on either side of it."""

from collections.abc import Sequence
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Image, Mark, wrap_deg
from nextview_plugins.inspectors.golden_sample import light, residuals, sizing
from nextview_plugins.inspectors.golden_sample.canvas import Placed, corners
from nextview_plugins.inspectors.golden_sample.light import Bands
from nextview_plugins.inspectors.golden_sample.warping import Spin, Warped, flow_picture
from nextview_plugins.matchers.templates.morphology import SQUARE

_AT_A_PHOTO = 0.7  # of the noise halfway between two photos: what is left at a taught angle
_BEYOND = 0.02  # of the object's size: how far outside its outline a difference counts, unless a thing is there
_MARK_SPARE, _MARK_DRIFT = 0.02, 0.1  # of its size: round a user's mark, and more for each radian that it is carried


@attrs.frozen(eq=False)
class Pose:
    """How a frame shows the part."""

    placed: Placed
    shows_deg: float = 0.0
    shift: Floats = attrs.Factory(lambda: np.zeros(2))  # on the canvas, beyond what placing took up
    scale: float = 1.0  # likewise
    offset: Floats = attrs.Factory(lambda: np.zeros(2))  # from its taught place in all, in its own sizes
    log_size: float = 0.0  # that placing took up


@attrs.frozen(eq=False)
class Comparison:
    pose: Pose
    warps: list[Warped]  # the nearest photo's first
    share: float  # of the way from the nearest photo to the other
    apart: list[Bands]
    log_size: float

    @classmethod
    def of(cls, spin: Spin, pose: Pose, photos: Sequence[tuple[int, float]] | None = None) -> "Comparison":
        photos, picture = photos or spin.neighbours(pose.shows_deg), pose.placed.picture
        onto = flow_picture(picture, spin.canvas)
        warps = [spin.warped(photo, turn_deg, picture, onto, pose.shift, pose.scale) for photo, turn_deg in photos]
        step_deg = sum(abs(turn_deg) for _, turn_deg in photos)
        share = abs(photos[0][1]) / max(step_deg, 1e-6)
        apart = residuals.differences(light.bands(picture, spin.canvas.bands), warps, share, spin.canvas)
        log_size = sizing.log_size(warps, share, step_deg, spin.canvas.size) if len(spin.pictures) > 1 else 0.0
        return cls(pose, warps, share, apart, pose.log_size + log_size)

    @property
    def mask(self) -> Image:
        return self.warps[0].mask

    @property
    def colour(self) -> Floats:
        """(3,) the log gain of the part's colour."""
        return np.asarray((1 - self.share) * self.warps[0].gain + self.share * self.warps[-1].gain)

    def region(self, size: int, things: Bools | None = None) -> Image:
        """(h, w) 1 where differences count."""
        either = (np.maximum(self.mask, self.warps[-1].mask) > 127).view(np.uint8)
        region: Any = cv2.dilate(either, SQUARE, iterations=max(round(_BEYOND * size), 2))
        if len(self.warps) == 1:  # a single photo has no shadow that turns, and all of it counts
            region[:] = 1
        region = region if things is None else region | things
        return np.asarray(region & self.pose.placed.within & self.warps[0].within & self.warps[-1].within)

    def variances(self, own: Sequence[Bands], others: Sequence[Bands]) -> Bands:
        """From each warped photo's noise in its `own` spin, and among `others` of its kind."""
        between = np.float32(_AT_A_PHOTO + (1 - _AT_A_PHOTO) * 2 * self.share) ** 2
        total: list[Any] = [0] * len(own[0])
        for warp, weight, *both in zip(self.warps, (1 - self.share, self.share), own, others, strict=False):
            noise = [(between * a + b) * np.float32(weight) for a, b in zip(*both, strict=True)]
            total = [a + b for a, b in zip(total, residuals.carried(noise, warp.places), strict=True)]
        return residuals.variances(total, self.warps[0].bands, self.mask)


def to_frame(spin: Spin, pose: Pose, points: Floats) -> Floats:
    """From the object as it would stand if taught at the pose's angle, to the placed frame."""
    middle = spin.middle(spin.neighbours(pose.shows_deg)[0][0])
    return np.asarray((points - middle) * pose.scale + middle + pose.shift)


def from_frame(spin: Spin, pose: Pose, points: Floats) -> Floats:
    middle = spin.middle(spin.neighbours(pose.shows_deg)[0][0])
    return np.asarray((points - middle - pose.shift) / pose.scale + middle)


def marked(spin: Spin, pose: Pose, marks: Sequence[Mark], rule: str) -> Bools:
    """(h, w) where a frame shows the places that have a rule."""
    found = np.zeros(spin.canvas.shape[::-1], np.uint8)
    for mark in (each for each in marks if each.rule == rule):
        box = spin.canvas.from_photo(corners(*mark.box))
        points = np.vstack([box, (box + np.roll(box, 1, 0)) / 2])
        points = to_frame(spin, pose, spin.carried(points, mark.angle_deg, pose.shows_deg))
        turn = min(abs(float(np.radians(wrap_deg(pose.shows_deg - mark.angle_deg)))), np.pi / 2) * (
            len(spin.pictures) > 1
        )
        across, down = spin.canvas.size * (_MARK_SPARE + _MARK_DRIFT * turn * np.array([1, 0.4]))
        points = (points[:, None] + corners(-across, -down, across, down)).reshape(-1, 2)
        cv2.fillConvexPoly(found, cv2.convexHull(points.round().astype(np.int32)), (1,))
    return found.view(bool)
