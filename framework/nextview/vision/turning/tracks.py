"""Follows corners from frame to frame."""

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Bools, Floats, Floats32, Image, Ints

_CORNERS = 120
_SPACING = 6  # pixels
_WINDOW = 7  # small, since a turning surface stretches
_RETURN = 0.7  # pixels: a corner that is followed back must come this near to where it was
_LIKE = 0.6  # the correlation with its first patch below which a corner has slid, or has turned out of sight
_CORNERNESS = 0.12  # the ratio of a patch's two gradients' energies, below which it slides along an edge
_FAINTEST = 2.0  # squared grey levels for each pixel: about what compression leaves on a plain surface
_MOVED = 4.0  # pixels, in all
_RADIUS = 0.6  # of a typical corner's circle, in the crop's unit
_SLOW = 0.4  # of the speed of the quicker corners


@attrs.frozen(eq=False)
class Tracks:
    """Sightings of corners, in order of corner and then of frame."""

    corner: Ints  # (M,) numbered from 0
    frame: Ints  # (M,)
    at: Floats  # (M, 2) right and up from the crop's centre, in halves of its longer side

    def in_frames(self, frames: Ints, at_least: int) -> "Tracks":
        """Only in some rising `frames`, numbered anew, and of corners that are seen in enough of them."""
        kept = np.isin(self.frame, frames)
        kept &= np.bincount(self.corner, kept)[self.corner] >= at_least
        corner = np.unique(self.corner[kept], return_inverse=True)[1]
        return Tracks(corner, np.searchsorted(frames, self.frame[kept]), self.at[kept])

    def mirrored(self) -> "Tracks":
        return attrs.evolve(self, at=self.at * (-1, 1))

    def sweeps(self) -> Floats:
        """(K, 2) how far each corner takes the table anticlockwise, and how far it rises, in about radians.

        From the side, the near surface then moves to the right. From above, it circles the others' centre.
        """
        step = np.flatnonzero(np.diff(self.corner) == 0)
        at, move, frame = self.at[step], self.at[step + 1] - self.at[step], self.frame[step]

        def in_frame(values: Floats) -> Floats:
            return np.asarray(np.bincount(frame, values)[frame])

        count = in_frame(np.ones(len(step)))
        x, y = (each - in_frame(each) / count for each in at.T)
        curl = (x * move[:, 1] - y * move[:, 0]) / (in_frame(x * x + y * y) + 0.3)
        across, up = move.T / (count + 1) / _RADIUS
        return np.column_stack([np.bincount(self.corner[step], each) for each in (across + curl, up)])


def follow(crops: Image, covered: Bools, far_apart: bool) -> Tracks:
    """By Lucas and Kanade's method, where (N, h, w, 3) crops are not `covered`. `far_apart` gives more leeway."""
    window, leeway, like = (2 * _WINDOW + 1, 2 * _RETURN, _LIKE - 0.15) if far_apart else (_WINDOW, _RETURN, _LIKE)
    points, names, named = np.empty((0, 2), np.float32), np.empty(0, int), 0
    rows, patches = [], np.empty((0, 3 * _WINDOW**2), np.float32)
    for index, crop in enumerate(crops):
        if len(points):
            ahead, found = _flow(crops[index - 1], crop, points, window)
            back, returned = _flow(crop, crops[index - 1], ahead, window)
            kept = found & returned & (np.linalg.norm(back - points, axis=1) < leeway)
            now = _patches(crop, ahead)
            kept &= (now * patches).sum(1) > like
            points, names, patches = ahead[kept], names[kept], (now if far_apart else patches)[kept]
        if far_apart or index % 2 == 0:
            fresh = _corners(crop, crops[min(index + (1 if far_apart else 3), len(crops) - 1)], points)
            if len(fresh):
                points, patches = np.vstack([points, fresh]), np.vstack([patches, _patches(crop, fresh)])
                names, named = np.append(names, named + np.arange(len(fresh))), named + len(fresh)
        x, y = np.clip(points.astype(int), 0, np.array(crop.shape[1::-1]) - 1).T
        points, names, patches = (each[~covered[index, y, x]] for each in (points, names, patches))
        rows.append(np.column_stack([names, np.full(len(names), index), points]))
    table = np.vstack(rows)
    table = table[np.argsort(table[:, 0], kind="stable")]
    table = table[_travelling(table[:, 0].astype(int), table[:, 2:], 1 if far_apart else 3)]
    size = np.array(crops.shape[2:0:-1])
    at = (table[:, 2:] - size / 2) * (2, -2) / size.max()
    return Tracks(np.unique(table[:, 0], return_inverse=True)[1], table[:, 1].astype(int), at)


def _travelling(corner: Ints, at: Floats, span: int) -> Bools:
    """The sightings of corners that keep going. The others are on the backdrop, a highlight or a round outline."""
    first, last = np.searchsorted(corner, corner), np.searchsorted(corner, corner, "right") - 1
    before, after = np.maximum(np.arange(len(at)) - span, first), np.minimum(np.arange(len(at)) + span, last)
    speeds = np.linalg.norm(at[after] - at[before], axis=1) / np.maximum(after - before, 1)
    far = np.isin(corner, corner[np.linalg.norm(at - at[first], axis=1) > _MOVED])
    if not far.any():
        return far
    quick = speeds > _SLOW * np.quantile(speeds[far], 0.85)
    return np.asarray(far & (np.bincount(corner, quick)[corner] > 0.6 * (last - first + 1)))


def _corners(crop: Image, later: Image, taken: Floats32) -> Floats32:
    """Shi and Tomasi's corners in colour, where the picture changes and away from those that are `taken`."""
    across, down = (cv2.Sobel(crop, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    products = (across * across, down * down, across * down, cv2.absdiff(crop, later).astype(np.float32))
    xx, yy, xy, change = (cv2.blur(cv2.transform(each, np.full((1, 3), 1 / 3)), (7, 7)) for each in products)
    mean, split = (xx + yy) / 2, np.sqrt(np.square(xx - yy) / 4 + xy * xy)
    strength = np.where((mean - split > _CORNERNESS * (mean + split)) & (change > 1), mean - split, 0)
    free = np.ones(strength.shape, np.uint8)
    for x, y in taken.round().astype(int).tolist():
        cv2.circle(free, (x, y), _SPACING, 0, -1)
    peaks = strength >= np.maximum(cv2.dilate(strength, np.ones((_SPACING + 1,) * 2)), _FAINTEST)
    rows, columns = np.nonzero(peaks & (free > 0))
    best = np.argsort(-strength[rows, columns])[: max(_CORNERS - len(taken), 0)]
    return np.column_stack([columns, rows])[best].astype(np.float32)


def _patches(crop: Image, points: Floats32) -> Floats32:
    """Unit vectors, whose products are correlations. Even shading is taken out, as it looks the same anywhere."""
    grid = np.indices((_WINDOW, _WINDOW), np.float32)[::-1].reshape(2, -1).T - _WINDOW // 2
    patches = cv2.remap(crop, points[:, None] + grid, None, cv2.INTER_LINEAR).astype(np.float32)
    shading, _ = np.linalg.qr(np.column_stack([grid, np.ones(len(grid), np.float32)]))
    patches = (patches - shading @ (shading.T @ patches)).reshape(len(points), -1)
    return np.asarray(patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-3))


def _flow(before: Image, after: Image, points: Floats32, window: int) -> tuple[Floats32, Bools]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), winSize=(window, window))
    return np.asarray(moved), np.asarray(found).ravel() > 0
