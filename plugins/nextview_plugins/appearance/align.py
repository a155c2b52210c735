"""Moves, scales and turns a template until its edges lie on the frame's."""

import numpy as np

from nextview import Floats32, Ints, jit
from nextview_plugins.appearance.pyramid import Pyramid
from nextview_plugins.appearance.shortlist import COLOUR_SD
from nextview_plugins.appearance.templates import Templates

# A fit is a row of: u and v from the taught place, log scale, log stretch in height, degrees turned from the
# template's own angle, and the mean agreement of its edge points and of its colour spots.
U, V, SCALE, STRETCH, TURN, EDGE_SCORE, COLOUR_SCORE = range(7)

_COLOUR_WEIGHT = 0.35


def score(fits: Floats32) -> Floats32:
    return np.asarray(fits[..., EDGE_SCORE] + _COLOUR_WEIGHT * fits[..., COLOUR_SCORE])


def align(
    templates: Templates, rows: Ints, starts: Floats32, turns_deg: Floats32, pyramid: Pyramid, fine: bool
) -> Floats32:
    """(N, 7) fits, from (N, 5 or more) `starts`, each turned no further than its (N, 2) `turns_deg`."""
    fits = np.zeros((len(rows), 7), np.float32)
    fits[:, :EDGE_SCORE] = starts[:, :EDGE_SCORE]
    chroma = (~templates.mono[rows] & (not pyramid.mono)).astype(np.float32)
    points, levels = templates.fine if fine else templates.rough, templates.level[rows] // (1 if fine else 2)
    for level in np.unique(levels):
        features, which = pyramid.features(int(level)), np.flatnonzero(levels == level)
        _align(features, points, templates.spots, templates.box, rows, turns_deg, chroma, which, fine, fits)
    return fits


@jit
def _agreement(features: Floats32, points: Floats32, box: Floats32, drift: Floats32, fit: Floats32) -> float:
    height, width = features.shape[:2]
    level = np.float32(max(height, width))
    across, down = np.exp(fit[SCALE]) * level, np.exp(fit[SCALE] + fit[STRETCH]) * level
    way, turn = (4, fit[TURN]) if fit[TURN] > 0 else (2, -fit[TURN])
    left = (box[0] + fit[U]) * level + np.float32(width - 1) / 2 - turn * drift[way] * across
    top = (box[1] + fit[V]) * level + np.float32(height - 1) / 2 - turn * drift[way + 1] * down
    # Unsigned offsets into flat arrays spare the checks for negative indices, which would halve the speed.
    flat, own, stride, total = features.ravel(), points.ravel(), np.uint64(8 * width), np.float32(0)
    for point in range(len(points)):
        at = np.uint64(10 * point)
        x = left + (own[at] + turn * own[at + np.uint64(way)]) * across
        y = top + (own[at + np.uint64(1)] + turn * own[at + np.uint64(way + 1)]) * down
        if 0 <= x < np.float32(width - 1) and 0 <= y < np.float32(height - 1):
            column, row = np.int32(x), np.int32(y)
            right, below = x - np.float32(column), y - np.float32(row)
            corner = np.uint64(row) * stride + np.uint64(8 * column)
            for k in range(4):
                first = corner + np.uint64(k)
                upper = flat[first] + right * (flat[first + np.uint64(8)] - flat[first])
                lower = flat[first + stride] + right * (flat[first + stride + np.uint64(8)] - flat[first + stride])
                total += own[at + np.uint64(6 + k)] * (upper + below * (lower - upper))
    # Only a change of elevation stretches an object, and not by much.
    return float(total / len(points) - 2 * fit[STRETCH] ** 2 - 0.5 * max(abs(fit[SCALE]) - 0.2, 0))


@jit
def _colour_agreement(features: Floats32, spots: Floats32, box: Floats32, chroma: float, fit: Floats32) -> float:
    height, width = features.shape[:2]
    level, scale, total = max(height, width), np.exp(fit[SCALE]), 0.0
    for spot in range(len(spots)):
        x = int((box[0] + fit[U] + spots[spot, 0] * scale) * level + width / 2)
        y = int((box[1] + fit[V] + spots[spot, 1] * scale) * level + height / 2)
        if 0 <= x < width and 0 <= y < height:
            distance = 0.0
            for k in range(3):
                distance += (chroma if k else 1.0) * ((features[y, x, 4 + k] - spots[spot, 2 + k]) / COLOUR_SD[k]) ** 2
            total += max(1 - 0.2 * distance, 0)
    return total / len(spots)


@jit
def _align(
    features: Floats32,
    all_points: Floats32,
    spots: Floats32,
    boxes: Floats32,
    rows: Ints,
    turns_deg: Floats32,
    chroma: Floats32,
    which: Ints,
    fine: bool,
    fits: Floats32,
) -> None:
    """A pattern search with shrinking steps. The points' mean flow is held out, so that turning does not also shift."""
    pixel = 1 / max(features.shape[0], features.shape[1])
    drift, steps = np.zeros(6, np.float32), np.zeros(5, np.float32)
    for index in which:
        points, box, fit = all_points[rows[index]], boxes[rows[index]], fits[index]
        for k in range(2, 6):
            drift[k] = 0
            for point in range(len(points)):
                drift[k] += points[point, k] / len(points)
        fit[TURN] = min(max(fit[TURN], turns_deg[index, 0]), turns_deg[index, 1])
        way = 4 if fit[TURN] > 0 else 2
        for k in range(2):
            fit[k] += abs(fit[TURN]) * drift[way + k] * np.exp(fit[SCALE])
        steps[U], steps[V], steps[SCALE] = pixel, pixel, 2.5 * pixel / max(box[2], box[3])
        steps[STRETCH], steps[TURN] = (steps[SCALE], 3.0) if fine else (0.0, 6.0)
        best = _agreement(features, points, box, drift, fit)
        for shrink in (1.0, 0.4) if fine else (1.3, 0.55):
            for _ in range(4):
                before = best
                for k in range(5):
                    start = fit[k]
                    for sign in (1, -1):
                        fit[k] = start + sign * shrink * steps[k]
                        if steps[k] and turns_deg[index, 0] <= fit[TURN] <= turns_deg[index, 1]:
                            tried = _agreement(features, points, box, drift, fit)
                            if tried > best:
                                best, start = tried, fit[k]
                                break
                    fit[k] = start
                if best == before:
                    break
        fit[EDGE_SCORE] = best
        fit[COLOUR_SCORE] = _colour_agreement(features, spots[rows[index]], box, chroma[index], fit)
        way = 4 if fit[TURN] > 0 else 2
        for k in range(2):
            fit[k] -= abs(fit[TURN]) * drift[way + k] * np.exp(fit[SCALE])
