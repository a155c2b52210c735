"""Makes small copies of a spin's frames comparable: steady, evenly exposed, and cut to the part that moves."""

from collections.abc import Sequence

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Bools, Floats, Floats32, Image

PIXELS = 100_000  # of a small copy
MIN_SIDE = 32  # pixels

_CROP_SIDE = 192
_COARSE_SIDE = 96
_LOOK_SIDE = 64  # of the crops, for their distances
_SAMPLES = 40  # frames from which the backdrop is found
_CHANGED = 10.0  # grey levels, in a coarse copy, where noise and compression come to 2 or 3
_MIN_CORNERS = 10  # on the backdrop, and well apart, to tell how the camera moves
_SHAKE = 0.05  # of the frame's diagonal: the most that a camera held in the hand is steadied by
_PATCH_AREA = 0.003  # of the frame
_WRIST = 7  # pixels of a coarse copy's edge; a spout, a tail or a mark on the platter takes up fewer
_UNLIKE = 0.6  # of the usual distance between frames
_SKIN_CR, _SKIN_CB = (135, 175), (85, 128)  # skin of any shade has about this chroma


@attrs.frozen(eq=False)
class Footage:
    crops: Image  # (N, h, w, 3) the part of each frame in which something moves
    covered: Bools  # (N, h, w) by a hand
    distances: Floats  # (N, N) between what is not covered of the crops, in grey levels
    hands: Bools  # (N,) whether a hand is in the frame, or has yet to put the object down, or has taken it away
    wandering: bool  # the backdrop does not stay in place
    contrast: float  # the spread of the crops' grey levels
    _shakes: dict[int, Floats]

    @classmethod
    def of(cls, frames: Sequence[Image], find_hands: bool = True) -> "Footage":
        """`frames` are RGB, of one size."""
        shakes, wandering = _shakes(frames)
        frames = [_steadied(frame, shakes.get(index)) for index, frame in enumerate(frames)]
        coarse = np.array([cv2.GaussianBlur(_resized(frame, _COARSE_SIDE), (3, 3), 0) for frame in frames], np.float32)
        gains = _gains(coarse)
        coarse /= gains[:, None, None, None]
        backdrop = np.median(_sample(coarse), 0)
        change = np.abs(coarse - backdrop).max(3)
        patches = _hands(coarse, change) if find_hands and not wandering else np.zeros(change.shape, np.uint8)
        hands = np.asarray(patches.any((1, 2)))
        rim = max((np.abs(shake[:, 2]).max() for shake in shakes.values()), default=0.0)
        shape = frames[0].shape[1::-1]
        left, top, width, height = cv2.boundingRect(
            cv2.resize(_moving(change if hands.all() else change[~hands], rim), shape)
        )
        box, side = np.s_[top : top + height, left : left + width], min(_CROP_SIDE, 2 * max(width, height))
        crops = np.array([_resized(frame[box], side) for frame in frames])
        looks = np.array(
            [cv2.GaussianBlur(_resized(crop, _LOOK_SIDE).astype(np.float32), (0, 0), 0.8) for crop in crops], np.float32
        )
        for crop, gain in zip(crops, gains, strict=True):
            crop[:] = cv2.GaussianBlur(cv2.convertScaleAbs(crop, alpha=1 / gain), (0, 0), 0.8)
        covered = np.zeros(crops.shape[:3], np.uint8)
        for index in np.flatnonzero(hands):
            covered[index] = _resized(np.asarray(cv2.resize(patches[index], shape))[box], side)
        seen = np.array([_resized(each, _LOOK_SIDE) == 0 for each in covered])
        contrast = float(np.median(_sample(looks).std((1, 2)).mean(1)))
        distances = _distances(looks, seen)
        absent = _before_placing(hands, distances) | _before_placing(hands[::-1], distances[::-1, ::-1])[::-1]
        covered[absent] = 1
        return cls(crops, covered > 0, distances, hands | absent, wandering, contrast, shakes)

    def steadied(self, index: int, frame: Image) -> Image:
        """A frame, at any size, with the backdrop where the first has it."""
        return _steadied(frame, self._shakes.get(index))

    def sharpness(self, index: int) -> float:
        """The share of a crop's edges that a slight blur takes away."""
        crop = self.crops[index].astype(np.float32)
        fine, broad = (np.square(cv2.Laplacian(each, -1)).sum() for each in (crop, cv2.GaussianBlur(crop, (0, 0), 1.5)))
        return float(fine / (broad + 1))


def small_copy(image: Image, size: tuple[int, int] | None = None) -> Image:
    """In RGB, at `PIXELS` or fewer, or else at a width and height."""
    scale = min(1, np.sqrt(PIXELS / image.shape[0] / image.shape[1]))
    size = size or (max(round(image.shape[1] * scale), MIN_SIDE), max(round(image.shape[0] * scale), MIN_SIDE))
    small = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return np.dstack([small] * 3) if small.ndim == 2 else small


def _resized(image: Image, long_side: int) -> Image:
    size = [max(round(side * long_side / max(image.shape[:2])), 1) for side in image.shape[1::-1]]
    shrinks = long_side < max(image.shape[:2])
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def _sample(frames: Floats32) -> Floats32:
    return frames[:: 1 + len(frames) // _SAMPLES]


def _moving(change: Floats32, rim: float) -> Image:
    """(h, w) 1 on and near the pixels that change in more than the odd frame; everywhere, if none does.

    Steadying has made up the pixels within `rim` widths of the edge.
    """
    reach = np.sort(change, 0)[-1 - len(change) // 30]
    if edge := min(int(np.ceil(1.5 * rim * reach.shape[1])), min(reach.shape) // 6):
        reach = np.pad(reach[edge:-edge, edge:-edge], edge)
    moving = (reach >= min(_CHANGED, reach.max() / 2)).astype(np.uint8)
    return np.asarray(cv2.dilate(moving, np.ones((5, 5), np.uint8)))


def _gains(coarse: Floats32) -> Floats32:
    """Each frame's exposure, by least squares over the pixels that change least."""
    usual = np.median(_sample(coarse), 0) + 1
    weights = (usual / (4 + np.square(_sample(coarse) - usual).mean(0))).ravel()
    return np.asarray((coarse.reshape(len(coarse), -1) + 1) @ weights / (usual.ravel() @ weights), np.float32)


def _distances(looks: Floats32, seen: Bools) -> Floats:
    """Root mean squares over the pixels that both have `seen`, with what is left of the exposure taken out."""
    rows, seen = looks.reshape(len(looks), -1) + 1, np.repeat(seen.reshape(len(looks), -1), 3, 1)
    masks, usual = seen.astype(np.float32), np.median(_sample(rows), 0)
    gains = np.sqrt((np.square(rows) * masks).sum(1) + 1) / np.sqrt(masks @ np.square(usual) + 1)
    rows = (rows / gains[:, None] - usual) * masks
    squares = np.square(rows) @ masks.T
    sums = (squares + squares.T - 2 * rows @ rows.T).astype(np.float64)
    return np.asarray(np.sqrt(np.maximum(sums, 0) / np.maximum(masks @ masks.T, 1)))


def _before_placing(hands: Bools, distances: Floats) -> Bools:
    """The frames up to the first hand's leaving, if until it came they stood still on a scene that never recurs."""
    before = np.zeros(len(hands), bool)
    comes = int(hands.argmax())
    leaves = comes + int(hands[comes:].argmin())
    if 0 < comes < leaves < len(hands) / 2:
        later = leaves + np.flatnonzero(~hands[leaves:])
        unlike = _UNLIKE * np.median(distances[np.ix_(later, later)])
        before[:leaves] = distances[0, :comes].max() < unlike / 2 and distances[0, later].min() > unlike
    return before


def _steadied(frame: Image, shake: Floats | None) -> Image:
    if shake is None:
        return frame
    warp = shake * (1, 1, frame.shape[1])
    return np.asarray(cv2.warpAffine(frame, warp, frame.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE))


def _shakes(frames: Sequence[Image]) -> tuple[dict[int, Floats], bool]:
    """The (2, 3) warps, in widths, that put frames' backdrops back in place, and whether it moves too much for that.

    The backdrop is followed by its corners near the top and the sides, where neither object nor platter tends to be.
    """
    first = cv2.cvtColor(frames[0], cv2.COLOR_RGB2GRAY)
    height, width = first.shape
    margin = np.ones_like(first)
    margin[height // 6 :, width // 7 : -width // 7] = margin[2 * height // 3 :] = 0
    margin[cv2.cornerMinEigenVal(cv2.GaussianBlur(first, (0, 0), 1.2), 5) < 2e-4] = 0  # too near to noise
    corners = cv2.goodFeaturesToTrack(first, 40, 0.01, np.hypot(width, height) / 18, mask=margin)
    if corners is None or len(corners) < _MIN_CORNERS or np.ptp(corners[..., 0]) < width / 2:
        return {}, False
    shakes, lost, near = {}, 0, tuple(corners[:, 0, ::-1].T.astype(int))
    for index, frame in enumerate(frames):
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        grey = cv2.convertScaleAbs(grey, alpha=(first[margin > 0].mean() + 1) / (grey[margin > 0].mean() + 1))
        found, _, _ = cv2.calcOpticalFlowPyrLK(first, grey, corners, corners.copy(), winSize=(15, 15))
        if np.quantile(np.linalg.norm(found - corners, axis=-1), 0.3) > 0.3:
            warp, agree = cv2.estimateAffinePartial2D(found, corners, ransacReprojThreshold=1.0)
            shift = np.linalg.norm(found - corners, axis=-1)[agree > 0]
            if warp is None or agree.mean() < 0.4 or shift.mean() > _SHAKE * np.hypot(width, height):
                lost += cv2.blur(cv2.absdiff(first, grey), (5, 5))[near].mean() > _CHANGED
            else:
                shakes[index] = np.asarray(warp / (1, 1, width), np.float64)
    return ({}, True) if lost > len(frames) / 4 else (shakes, False)


def _hands(coarse: Floats32, change: Floats32) -> Image:
    """(N, h, w) 1 on and near a hand, which is a passing change that touches the frame's edge.

    So is a part of the object that swings out of the frame. But that is not of skin's colour, and does not begin or end
    as a patch at the edge alone.
    """
    count, height, width = change.shape
    passing = change > 2 * _CHANGED + 3 * np.median(_sample(change), 0)
    edge, middle = np.ones((height, width), bool), np.zeros((height, width), bool)
    edge[1:-1, 1:-1], middle[height // 5 : -height // 5, width // 5 : -width // 5] = False, True
    touches, is_skin, is_outside = np.zeros((3, count), bool)
    patches = np.zeros(change.shape, np.uint8)
    widths = passing[:, edge].sum(1)
    for index in np.flatnonzero(widths >= 3):
        _, labels = cv2.connectedComponents(passing[index].astype(np.uint8))
        patch = np.isin(labels, labels[edge & passing[index]])
        if patch.mean() > _PATCH_AREA:
            patches[index] = cv2.dilate(patch.astype(np.uint8), np.ones((7, 7), np.uint8))
            _, red, blue = cv2.cvtColor(cv2.convertScaleAbs(coarse[index]), cv2.COLOR_RGB2YCrCb)[patch].T
            skin = (_SKIN_CR[0] < red) & (red < _SKIN_CR[1]) & (_SKIN_CB[0] < blue) & (blue < _SKIN_CB[1])
            touches[index], is_skin[index], is_outside[index] = True, skin.mean() > 0.4, not patch[middle].any()
    for start, stop in np.flatnonzero(np.diff(touches, prepend=False, append=False)).reshape(-1, 2):
        foreign = is_skin[start:stop].mean() > 0.5 or is_outside[start] or is_outside[stop - 1]
        if not foreign or widths[start:stop].max() < _WRIST:
            patches[start:stop] = 0
    return patches
