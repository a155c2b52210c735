"""Whether a template's places, view by view, suit an object at the table's centre.

A place is (u, v, log scale) from where the template was taught. The camera's nudge adds a constant to it, and standing
at (p, q) from the axis adds an orbit. At table angle a:

    side = p cos a + q sin a        depth = +-(q cos a - p sin a)
    place = nudge + (side, RISE depth, LOOM depth) + noise

The same model, with other priors, describes a bystander that stands beside the centre, and a part of another size.
Each prior is a mixture of Gaussians, so each is a bank of Kalman filters.
"""

import functools
import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from nextview import Floats, Ints
from nextview_plugins.likelihoods.appearance.backdrop import Camera
from nextview_plugins.likelihoods.appearance.candidates import Look

CENTRAL, RESIZED, BYSTANDER = range(3)

RISE, RISE_SD = 0.4, 0.15  # the sine of the camera's elevation, on usual rigs
LOOM, LOOM_SD = 0.75, 0.25  # the frame's width at the axis, over the distance to it
_NUDGES = (0.004, 0.004, 0.008), (0.018, 0.018, 0.045), (0.06, 0.055, 0.09)  # sds: none, a slight one, a large one
_NUDGE_SHARES = {Camera.FIXED: (1, 0, 0), Camera.STILL: (0.9, 0.1, 0), Camera.BLANK: (0.4, 0.55, 0.05)}
_ANY_NUDGE = 0.4, 0.35, 0.25
# Share, radius and sd, in widths of the object: placed with care, and by hand up to half a width off the axis.
_ORBITS = ((0.4, 0.0, 0.06), (0.3, 0.0, 0.16), (0.3, 0.36, 0.11))
# For each object at the centre, the strangers that are one of another size: their share, its log scale and its sd.
# Before a blank backdrop only a plain difference counts, since a nudge cannot be ruled out.
_OTHER_SIZES = {
    Camera.FIXED: ((0.025, 0.12, 0.02), (0.025, 0.25, 0.07)),
    Camera.STILL: ((0.005, 0.14, 0.02), (0.02, 0.25, 0.07)),
    Camera.BLANK: ((0.005, 0.21, 0.035),),
}
_BYSTANDERS = 0.06  # for each object at the centre, the taught ones beside a stranger
_LEAST_WIDTH = 0.05
_PLACE_SD, _SCALE_SD = (0.002, 0.015), 0.013  # of a clear look: a constant and a share of its size; and in log scale
_SCALE_SD_A_DEG = 0.008  # size and turn can stand in for each other
_SD_SHARES, _LEAST_VISIBLE = (0.6, 0.5), 0.2  # those sds are times a constant, and a part over the visible share
_GAP = 0.11  # from the axis to a bystander's near side
_ORBIT_POINTS, _BYSTANDER_POINTS = 8, 10  # Gaussians round a ring, which are then about two sds apart
_OFFSET, _SECOND_OFFSET, _STATE = slice(3, 5), slice(5, 7), 7  # after the nudge


@attrs.frozen(eq=False)
class Placement:
    """The state is the nudge (3), the offset (2), and a second offset for what RISE and LOOM get wrong (2)."""

    kind: Ints  # (C,)
    way: Floats  # (C,) which way the table turns
    log_weight: Floats  # (C,) times the density of the places so far
    mean: Floats  # (C, 7)
    covariance: Floats  # (C, 7, 7)

    @staticmethod
    @functools.cache
    def prior(width: float, camera: Camera) -> "Placement":
        rows, width = [], max(width, _LEAST_WIDTH)
        nudges = [each for each in zip(_NUDGE_SHARES.get(camera, _ANY_NUDGE), _NUDGES, strict=True) if each[0]]
        for (share, nudge), way in itertools.product(nudges, (-1.0, 1.0)):
            for part, radius, sd in _ORBITS:
                for each, offset, spread in _ring(radius * width, sd * width, _ORBIT_POINTS):
                    rows.append((CENTRAL, way, share * part * each / 2, [0, 0, 0, *offset], [*nudge, *spread]))
            for (part, size, size_sd), sign in itertools.product(_OTHER_SIZES.get(camera, ()), (-1, 1)):
                spread = [*nudge[:2], size_sd, *[_ORBITS[1][2] * width] * 4]
                rows.append((RESIZED, way, share * part / 2, [0, 0, sign * size, 0, 0, 0, 0], spread))
            radius = width / 2 + _GAP
            for each, offset, spread in _ring(radius, radius / 4, _BYSTANDER_POINTS):
                rows.append((BYSTANDER, way, _BYSTANDERS * share * each / 2, [0, 0, 0, *offset], [*nudge, *spread]))
        kinds, ways, shares, means, sds = map(np.array, zip(*rows, strict=True))
        return Placement(kinds, ways, np.log(shares), means, np.square(sds)[:, None] * np.eye(_STATE))

    def seen(self, angle_deg: float, place: Floats, sd: Floats) -> "Placement":
        cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
        design = np.zeros((len(self.way), 3, _STATE))
        design[:, :, :3] = np.eye(3)
        design[:, 0, _OFFSET] = cos, sin
        design[:, 1:, _OFFSET] = self.way[:, None, None] * np.outer([RISE, LOOM], [-sin, cos])
        design[:, 1:, _SECOND_OFFSET] = [[-RISE_SD * sin, RISE_SD * cos], [LOOM_SD * cos, LOOM_SD * sin]]
        cross = self.covariance @ design.mT
        spread = design @ cross + np.diag(np.square(sd))
        precision, surprise = np.linalg.inv(spread), place[:, None] - design @ self.mean[..., None]
        gain = cross @ precision
        density = -0.5 * ((surprise.mT @ precision @ surprise)[:, 0, 0] + np.log(np.linalg.det(2 * np.pi * spread)))
        mean, covariance = self.mean + (gain @ surprise)[..., 0], self.covariance - gain @ cross.mT
        return Placement(self.kind, self.way, self.log_weight + density, mean, covariance)

    @functools.cached_property
    def log_density(self) -> float:
        """Of the places so far."""
        return float(np.logaddexp.reduce(self.log_weight))

    @property
    def log_shares(self) -> Floats:
        """(3,) of CENTRAL, RESIZED and BYSTANDER."""
        return np.asarray(np.log(np.bincount(self.kind, np.exp(self.log_weight - self.log_density), 3) + 1e-30))


def place_sd(look: Look) -> Floats:
    """Worse when little shows, and when the turn is in doubt."""
    across = _PLACE_SD[0] + _PLACE_SD[1] * float(np.sqrt(look.box[2] * look.box[3]))
    doubt = np.hypot(
        _SD_SHARES[0] + _SD_SHARES[1] / max(look.visible, _LEAST_VISIBLE), _SCALE_SD_A_DEG / _SCALE_SD * look.sd_deg
    )
    return np.asarray(doubt * np.array([across, across, _SCALE_SD]))


def _ring(radius: float, sd: float, count: int) -> Iterator[tuple[float, list[float], list[float]]]:
    """The shares, means and sds of the two offsets, for Gaussians that together make a ring."""
    count = count if radius else 1
    for angle in np.arange(count) * 2 * np.pi / count:
        yield (
            1 / count,
            [radius * np.cos(angle), radius * np.sin(angle), 0, 0],
            [sd, sd, *[np.hypot(sd, radius / np.sqrt(2))] * 2],
        )
