"""Fits a rigid object on a turning table to the tracks of its corners: bundle adjustment.

A corner (X, Y, Z), with the table at the angle a and a camera at the elevation e, is seen at

    u = X cos a - Y sin a,   v = X sin a + Y cos a
    (x, y) = shift + zoom R(roll) (u, Z cos e + v sin e) / (1 + nearness (v cos e - Z sin e))

Each frame has its own angle, zoom and shift. The table's speed, the zoom and the shift are random walks, whose steps'
sizes are learnt by expectation-maximisation. So a motor and a tripod are held to smoothness, a hand is not, and the
speed carries on where there are no corners.
"""

import copy
from collections.abc import Sequence

import attrs
import numpy as np
import scipy.sparse

from nextview.base.arrays import Floats, Ints
from nextview.vision.turning.tracks import Tracks

_ANGLE = 0  # the first of a frame's values; then come the zoom's logarithm and the shift
_CAMERA = np.array([np.radians(28), 0.0, 0.1])  # the usual elevation, roll and nearness
_CAMERA_SD = np.array([np.radians(40), np.radians(8), 0.08])
# These two gave the least error in angle on simulated films and on half of the objects in COIL's.
_ERROR_SCALE = 0.55  # the standard deviation of a lone sighting, as a share of its track's misses
_ERROR_LASTS = 2  # frames: a tracker drifts, so a longer track's sightings count for less each
_LEAST_ERROR = 0.002  # a fifth of a pixel
_SPEED_SD = 0.3  # of the mean speed, over a sixth of a turn
_MEAN_SD = (0.01, 0.15, 0.3)  # of the zoom, which the corners' scale stands for, and of the axis from the crop's centre
_TETHER = 8.0  # the zoom and the shift stay within about this many of their steps from their means
_CORNER_SD = np.array([0.5, 0.5, 1.0])  # the crop holds all that the object sweeps
_CLEAR_ELEVATION = np.radians(10)  # level cameras were fitted to within 6 degrees
_HALF_ROUNDS = 5
_NUDGE = 1e-6  # for derivatives


@attrs.frozen
class Lap:
    """Two moments, as fractional frames, that are known to be about a turn apart."""

    start: float
    end: float
    sd_rad: float
    turn_rad: float


class Bundle:
    """Angles are in radians, and rise whichever way the table turns; see `sense`."""

    def __init__(self, tracks: Tracks, times: Floats, total_rad: float) -> None:
        """Starts from an even turn of `total_rad`, anticlockwise."""
        self._tracks, self._times = tracks, times
        self._frames = np.zeros((len(times), 4))
        self._frames[:, _ANGLE] = total_rad * (times - times[0]) / np.ptp(times)
        self._camera = _CAMERA.copy()
        self._corners = np.zeros((tracks.corner.max(initial=-1) + 1, 3))
        self._steps = np.array([0.05, 0.01, 0.01, 0.01])  # of each walk; the speed's is a share of its mean
        self._weights = np.full(len(tracks.corner), 1 / 0.03)
        self.covariance = np.eye(len(times))  # of the angles
        self.error = 0.0  # the typical distance from a sighting to its corner's image
        self._place_corners()

    @property
    def angles(self) -> Floats:
        return self._frames[:, _ANGLE] - float(self._frames[0, _ANGLE])

    @property
    def elevation_rad(self) -> float:
        return float(self._camera[0])

    @property
    def roll_rad(self) -> float:
        return float(self._camera[1])

    @property
    def sense(self) -> float:
        """Positive if the table turns as the angles say, and negative if the other way. Near 0, it cannot be told.

        The mirror image in depth, turning the other way, gives the same tracks. But the corners that are seen are those
        on the near side, and the camera is above the table. A platter may show more of its far side, so a clear
        elevation overrules the first.
        """
        angle, (x, y, _) = self._frames[self._tracks.frame, _ANGLE], self._corners[self._tracks.corner].T
        weights = np.square(self._weights)
        nearer = -(x * np.sin(angle) + y * np.cos(angle)) @ weights / (np.hypot(x, y) @ weights + 1e-9)
        if abs(self.elevation_rad) > _CLEAR_ELEVATION and nearer * self.elevation_rad < 0:
            nearer = 0.0
        return float(nearer * abs(np.cos(self.elevation_rad)) + np.sin(self.elevation_rad))

    def adjust(self, rounds: int, laps: Sequence[Lap] = ()) -> None:
        """Gauss-Newton steps, with the corners eliminated by the Schur complement, and Cauchy's weights."""
        count = len(self._times)
        self._stretch(laps)
        for _ in range(rounds):
            misses, by_views, by_corners, inverse = self._linearised()
            walks = self._walks()
            prior, target = self._prior(walks, laps)
            values = np.append(self._frames.T, self._camera)
            coupling = by_views.T @ by_corners
            eliminated, pull = coupling @ inverse, by_corners.T @ misses - (self._corners / _CORNER_SD**2).ravel()
            normal = (by_views.T @ by_views - eliminated @ coupling.T + prior.T @ prior).toarray()
            covariance = np.linalg.inv(normal)
            step = covariance @ (by_views.T @ misses - eliminated @ pull + prior.T @ (target - prior @ values))
            step /= max(1, np.abs(np.diff(step[:count])).max() / (0.5 * self._mean_step))
            values += step
            self._frames, self._camera = values[:-3].reshape(4, count).T, values[-3:]
            self._camera[2] = np.clip(self._camera[2], -0.5, 0.5)
            self._corners += (inverse @ (pull - coupling.T @ step)).reshape(-1, 3)
            self._place_corners(1)
            self._reweigh()
            for kind, walk in enumerate(walks):
                own = slice(kind * count, (kind + 1) * count)
                spread = np.square(walk @ values[own]) + (walk @ covariance[own, own] * walk).sum(1)
                self._steps[kind] = np.sqrt(spread.mean()) + 1e-5
            self.covariance = covariance[:count, :count]
        self._stretch(laps)

    def disagreement(self, laps: Sequence[Lap]) -> float:
        """Half the most by which the angles from every second corner differ from those from the others.

        Corners that slide along an outline, or with a highlight, err alike, which `covariance` knows nothing of.
        """
        angles = []
        for half in (0, 1):
            own, kept = copy.copy(self), self._tracks.corner % 2 == half
            if not kept.any():
                return np.pi
            own._tracks = Tracks(self._tracks.corner[kept] // 2, self._tracks.frame[kept], self._tracks.at[kept])
            own._corners, own._weights = self._corners[half::2].copy(), self._weights[kept]
            own._frames, own._camera, own._steps = self._frames.copy(), self._camera.copy(), self._steps.copy()
            own.adjust(_HALF_ROUNDS, laps)
            angles.append(own.angles)
        return float(np.abs(angles[0] - angles[1]).max() / 2)

    def _stretch(self, laps: Sequence[Lap]) -> None:
        """The corners all err alike about the angles' scale, so there the laps have the last word."""
        if laps:
            turned = np.diff(
                np.interp([(lap.start, lap.end) for lap in laps], np.arange(len(self._times)), self.angles)
            )
            shares = turned[:, 0] / [lap.turn_rad for lap in laps]
            self._frames[:, _ANGLE] /= np.average(shares, weights=[lap.sd_rad**-2 for lap in laps])
            self._place_corners()

    @property
    def _mean_step(self) -> float:
        return max(abs(float(self.angles[-1])), 0.3) / (len(self._times) - 1)

    def _speeds(self) -> Floats:
        """(N - 1, N) takes the angles to each step's speed, as a share of the mean."""
        lasts = np.diff(self._times) / np.diff(self._times).mean()
        return np.asarray(np.diff(np.eye(len(self._times)), axis=0) / (lasts[:, None] * self._mean_step))

    def _walks(self) -> list[Floats]:
        """The matrices that take each of the frames' values to its walk's steps."""
        return [np.diff(self._speeds(), axis=0), *[np.diff(np.eye(len(self._times)), axis=0)] * 3]

    def _prior(self, walks: list[Floats], laps: Sequence[Lap]) -> tuple[scipy.sparse.csr_array, Floats]:
        """Rows A and targets b, such that A values - b is standard normal."""
        count, speeds = len(self._times), self._speeds()
        frames = np.arange(count)
        lapped = [
            (np.maximum(1 - abs(frames - lap.end), 0) - np.maximum(1 - abs(frames - lap.start), 0)) / lap.sd_rad
            for lap in laps
        ]
        steady_sd = _SPEED_SD * np.sqrt(max(np.pi / 3 / self._mean_step, 1))
        shares = np.vstack([walks[0] / self._steps[0], (speeds - speeds.mean(0)) / steady_sd])
        # Shares of the mean speed stay as they are when all angles are scaled, so they must not pull on that scale.
        now = shares @ self.angles
        shares -= np.outer(now, speeds.mean(0) / (speeds.mean(0) @ self.angles))
        angle_rows = [*lapped, shares, np.eye(1, count) * 1e3]
        angle_rows.append(speeds.mean(0) / 10)  # only so that a fit without corners has a solution
        blocks = [np.vstack(angle_rows)]
        mean = np.full(count, 1 / count)
        for walk, step, mean_sd in zip(walks[1:], self._steps[1:], _MEAN_SD, strict=True):
            blocks.append(np.vstack([walk / step, (np.eye(count) - mean) / (_TETHER * step), mean / mean_sd]))
        rows = scipy.sparse.block_diag([*map(scipy.sparse.csr_array, blocks), np.diag(1 / _CAMERA_SD)], "csr")
        target = np.zeros(rows.shape[0])
        target[: len(laps)] = [lap.turn_rad / lap.sd_rad for lap in laps]
        target[len(laps) : len(laps) + len(now)] = -now
        target[len(blocks[0]) - 1], target[-3:] = 1 / 10, _CAMERA / _CAMERA_SD
        return rows, target

    def _values(self) -> Floats:
        """(10, M) for each sighting: its frame's values, the camera's and its corner's."""
        camera = np.broadcast_to(self._camera, (len(self._tracks.frame), 3))
        return np.hstack([self._frames[self._tracks.frame], camera, self._corners[self._tracks.corner]]).T.copy()

    def _slopes(self, which: range) -> tuple[Floats, Floats]:
        """Weighted misses (M, 2), and their derivatives (M, 2, len(which)) by some of `_values`."""
        values = self._values()
        seen = _project(values)
        slopes = np.stack([_project(values + _NUDGE * np.eye(10)[:, [each]]) - seen for each in which], -1) / _NUDGE
        return (self._tracks.at - seen) * self._weights[:, None], slopes * self._weights[:, None, None]

    def _corner_inverses(self, slopes: Floats) -> Floats:
        """(K, 3, 3) each corner's covariance."""
        return np.linalg.inv(self._by_corner(slopes.transpose(0, 2, 1) @ slopes) + np.diag(_CORNER_SD**-2))

    def _by_corner(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.searchsorted(self._tracks.corner, np.arange(len(self._corners))))

    def _place_corners(self, rounds: int = 2) -> None:
        for _ in range(rounds):
            misses, slopes = self._slopes(range(7, 10))
            pull = self._by_corner((slopes * misses[..., None]).sum(1)) - self._corners / _CORNER_SD**2
            self._corners = np.clip(self._corners + (self._corner_inverses(slopes) @ pull[..., None])[..., 0], -2, 2)

    def _linearised(self) -> tuple[Floats, scipy.sparse.csr_array, scipy.sparse.csr_array, scipy.sparse.csr_array]:
        (misses, slopes), count, corners = self._slopes(range(10)), len(self._times), len(self._corners)
        camera = np.broadcast_to(4 * count + np.arange(3), (len(misses), 3))
        views = np.hstack([self._tracks.frame[:, None] + count * np.arange(4), camera])
        own = 3 * np.arange(corners)[:, None] + np.arange(3)
        return (
            misses.ravel(),
            _sparse(slopes[..., :7], views, 4 * count + 3),
            _sparse(slopes[..., 7:], own[self._tracks.corner], 3 * corners),
            _sparse(self._corner_inverses(slopes[..., 7:]), own, 3 * corners),
        )

    def _reweigh(self) -> None:
        """A corner that slides is wrong all along its track, so its sightings share one weight."""
        squares = np.square(self._tracks.at - _project(self._values())).sum(1)
        sightings = np.bincount(self._tracks.corner)
        variances = self._by_corner(squares) / (2 * sightings - 3)
        self.error = max(float(np.sqrt(np.quantile(variances, 0.4))), _LEAST_ERROR)
        sd = _ERROR_SCALE * np.sqrt((self.error**2 + variances) * (1 + sightings / _ERROR_LASTS))
        self._weights = 1 / sd[self._tracks.corner]


def _project(values: Floats) -> Floats:
    angle, zoom, across, up, elevation, roll, nearness, x, y, z = values
    cos, sin, elevation, roll = np.cos(angle), np.sin(angle), elevation[0], roll[0]
    u, v = x * cos - y * sin, x * sin + y * cos
    w = z * np.cos(elevation) + v * np.sin(elevation)
    scale = np.exp(zoom) / np.maximum(1 + nearness * (v * np.cos(elevation) - z * np.sin(elevation)), 0.2)
    right, higher = u * np.cos(roll) - w * np.sin(roll), u * np.sin(roll) + w * np.cos(roll)
    return np.column_stack([across + scale * right, up + scale * higher])


def _sparse(blocks: Floats, columns: Ints, width: int) -> scipy.sparse.csr_array:
    """Blocks (M, R, C), one below the other, each in its `columns` (M, C)."""
    count, rows, each = blocks.shape
    starts = np.arange(count * rows + 1) * each
    return scipy.sparse.csr_array((blocks.ravel(), np.repeat(columns, rows, 0).ravel(), starts), (count * rows, width))
