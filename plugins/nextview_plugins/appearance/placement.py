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

CENTRAL, RESIZED, BYSTANDER = range(3)

RISE, RISE_SD = 0.4, 0.15  # the sine of the camera's elevation, on usual rigs
LOOM, LOOM_SD = 0.75, 0.25  # the frame's width at the axis, over the distance to it
_NUDGES = ((0.4, (0.004, 0.004, 0.008)), (0.35, (0.018, 0.018, 0.045)), (0.25, (0.06, 0.055, 0.09)))  # share, sd
# Share, radius and sd, in widths of the object: placed with care, and by hand up to half a width off the axis.
_ORBITS = ((0.4, 0.0, 0.06), (0.3, 0.0, 0.16), (0.3, 0.36, 0.11))
_OTHER_SIZES = ((-0.25, 0.07), (-0.12, 0.02), (0.12, 0.02), (0.25, 0.07))  # log scale and its sd
_GAP = 0.11  # from the axis to a bystander's near side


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
    def prior(width: float, fixed_camera: bool) -> "Placement":
        rows = []
        nudges = ((1.0, _NUDGES[0][1]),) if fixed_camera else _NUDGES
        for (share, nudge), way in itertools.product(nudges, (-1.0, 1.0)):
            for part, radius, sd in _ORBITS:
                for each, offset, spread in _ring(radius * width, sd * width, 8):
                    rows.append((CENTRAL, way, share * part * each / 2, [0, 0, 0, *offset], [*nudge, *spread]))
            for size, size_sd in _OTHER_SIZES if fixed_camera else ():
                rows.append(
                    (RESIZED, way, share / 8, [0, 0, size, 0, 0, 0, 0], [*nudge[:2], size_sd, *[0.2 * width] * 4])
                )
            radius = width / 2 + _GAP
            for each, offset, spread in _ring(radius, 0.25 * radius, 10):
                rows.append((BYSTANDER, way, share * each / 2, [0, 0, 0, *offset], [*nudge, *spread]))
        kinds, ways, shares, means, sds = map(np.array, zip(*rows, strict=True))
        return Placement(kinds, ways, np.log(shares), means, np.square(sds)[:, None] * np.eye(7))

    def seen(self, angle_deg: float, place: Floats, sd: Floats) -> "Placement":
        cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
        design = np.zeros((len(self.way), 3, 7))
        design[:, :, :3] = np.eye(3)
        design[:, 0, 3:5] = cos, sin
        design[:, 1:, 3:5] = self.way[:, None, None] * np.outer([RISE, LOOM], [-sin, cos])
        design[:, 1:, 5:] = [[-RISE_SD * sin, RISE_SD * cos], [LOOM_SD * cos, LOOM_SD * sin]]
        cross = self.covariance @ design.mT
        spread = design @ cross + np.diag(np.square(sd))
        precision, surprise = np.linalg.inv(spread), place[:, None] - design @ self.mean[..., None]
        gain = cross @ precision
        density = -0.5 * ((surprise.mT @ precision @ surprise)[:, 0, 0] + np.log(np.linalg.det(2 * np.pi * spread)))
        mean, covariance = self.mean + (gain @ surprise)[..., 0], self.covariance - gain @ cross.mT
        return Placement(self.kind, self.way, self.log_weight + density, mean, covariance)

    @functools.cached_property
    def log_densities(self) -> Floats:
        """(3,) of the places so far, for CENTRAL, RESIZED and BYSTANDER."""
        most = self.log_weight.max()
        return np.asarray(most + np.log(np.bincount(self.kind, np.exp(self.log_weight - most), 3) + 1e-30))


def _ring(radius: float, sd: float, count: int) -> Iterator[tuple[float, list[float], list[float]]]:
    """The shares, means and sds of the two offsets, for Gaussians that together make a ring."""
    count = count if radius else 1
    for angle in np.arange(count) * 2 * np.pi / count:
        yield (
            1 / count,
            [radius * np.cos(angle), radius * np.sin(angle), 0, 0],
            [sd, sd, *[np.hypot(sd, 0.7 * radius)] * 2],
        )
