"""Hough voting over translation, scale and rotation (sections IV-B and V-D)."""

import attrs
import numpy as np

from nextview import Floats, Ints, Keypoints

TRANSLATION_BINS, SCALE_BINS, ROTATION_BINS = 32, 5, 12
_SHAPE = (TRANSLATION_BINS, TRANSLATION_BINS, SCALE_BINS, ROTATION_BINS)
_TRANSFORMATIONS = int(np.prod(_SHAPE))
_SPAN = 2.0  # of the translation bins, in image widths: the image, and half a width to each side


@attrs.frozen(eq=False)
class Tally:
    counts: Ints  # (views,) H(I) = max over t of H_t(I, taught view)
    survivors: Ints  # the seen keypoints that voted for the best transformation of the best view


def one_to_one(seen: Ints, taught: Ints, view: Ints, distance: Floats) -> Ints:
    """The pairs to keep, closest first, so that within a taught view no keypoint of either image is used twice."""
    keep = np.argsort(distance, kind="stable")
    for user in (seen * (view.max(initial=0) + 1) + view, taught):
        keep = keep[np.sort(np.unique(user[keep], return_index=True)[1])]
    return keep


def transformations(seen: Keypoints, taught: Keypoints) -> Floats:
    """(N, 4) the similarity that each pair implies, in units of bins. `taught.xy` is from the taught object's middle.

    The translation is where that middle lands in the seen image. Scale bins are an octave wide, as in Lowe (2004).
    """
    scale, turn = seen.size / taught.size, np.radians(seen.angle_deg - taught.angle_deg)
    middle = seen.xy @ [1, 1j] - scale * np.exp(1j * turn) * (taught.xy @ [1, 1j])
    x, y = ((along - 0.5) / _SPAN * TRANSLATION_BINS + TRANSLATION_BINS / 2 for along in (middle.real, middle.imag))
    return np.stack([x, y, np.log2(scale) + SCALE_BINS / 2, turn / (2 * np.pi) * ROTATION_BINS + 0.5], 1)


def vote(bins: Floats, seen: Ints, view: Ints, views: int) -> Tally:
    """Count the votes of matched pairs. As in Lowe (2004), each votes for the two nearest bins in each dimension."""
    nearest = np.floor(bins - 0.5).astype(np.int64)[:, :, None] + [0, 1]
    nearest[:, 3] %= ROTATION_BINS
    cells, inside = view[:, None].astype(np.int64), np.ones((len(view), 1), bool)
    for size, pair in zip(_SHAPE, nearest.transpose(1, 0, 2), strict=True):
        shape = (len(view), 2 * cells.shape[1])
        cells = (cells[:, :, None] * size + pair[:, None]).reshape(shape)
        inside = (inside[:, :, None] & ((pair >= 0) & (pair < size))[:, None]).reshape(shape)
    filled, votes = np.unique(cells[inside], return_counts=True)
    counts = np.zeros(views, np.int64)
    np.maximum.at(counts, filled // _TRANSFORMATIONS, votes)
    if not votes.size:
        return Tally(counts, seen[:0])
    return Tally(counts, seen[((cells == filled[votes.argmax()]) & inside).any(1)])
