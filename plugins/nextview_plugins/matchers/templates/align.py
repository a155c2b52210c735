"""Moves, scales and turns a template until its edges lie on the frame's."""

import numpy as np

from nextview import Floats32, Ints, jit
from nextview_plugins.matchers.templates.pyramid import COLOUR_SD, Pyramid
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import MARGIN

# A fit is a row of: u and v from the taught place, log scale, log stretch in height, degrees turned from the
# template's own angle, and the mean agreement of its edge points.
U, V, SCALE, STRETCH, TURN, SCORE = range(6)

_HALF, _PER_SD = np.float32(0.5), 1 / COLOUR_SD


def align(
    templates: TemplateSet, rows: Ints, starts: Floats32, turns_deg: Floats32, pyramid: Pyramid, fine: bool
) -> Floats32:
    """(N, 6) fits, from (N, 5 or more) `starts`, each turned no further than its (N, 2) `turns_deg`."""
    fits = np.zeros((len(rows), 6), np.float32)
    fits[:, :SCORE] = starts[:, :SCORE]
    chroma = (~templates.mono[rows] & (not pyramid.mono)).astype(np.float32)
    points, boxes = (templates.fine if fine else templates.rough)[rows], templates.box[rows]
    levels = templates.level[rows] // (1 if fine else 2)
    middles, reach = boxes[:, :2] + fits[:, :2], 0.55 * boxes[:, 2:] * np.exp(fits[:, SCALE, None])
    for level in np.unique(levels).tolist():
        which = np.flatnonzero(levels == level)
        within = np.array([(middles - reach)[which].min(0), (middles + reach)[which].max(0)])
        features, centre = pyramid.features(level, within)
        _align(features, np.array([*centre, level], np.float32), points, boxes, turns_deg, chroma, which, fine, fits)
    return fits


def boxes(templates: TemplateSet, rows: Ints, fits: Floats32) -> Floats32:
    """(N, 4) where each object lies in the frame: u, v, width and height."""
    taught = templates.box[rows]
    return np.hstack([taught[:, :2] + fits[:, :2], taught[:, 2:] * np.exp(fits[:, SCALE, None]) / MARGIN])


@jit
def _agreement(
    features: Floats32, grid: Floats32, points: Floats32, box: Floats32, drift: Floats32, chroma: float, fit: Floats32
) -> float:
    (height, width), level = features.shape[:2], grid[2]
    across, down = np.exp(fit[SCALE]) * level, np.exp(fit[SCALE] + fit[STRETCH]) * level
    way, turn = (4, fit[TURN]) if fit[TURN] > 0 else (2, -fit[TURN])
    left = (box[0] + fit[U]) * level + grid[0] - turn * drift[way] * across
    top = (box[1] + fit[V]) * level + grid[1] - turn * drift[way + 1] * down
    total = np.float32(0)
    for index in range(len(points)):
        point = points[index]
        x = left + (point[0] + turn * point[way]) * across
        y = top + (point[1] + turn * point[way + 1]) * down
        if 2 <= x < np.float32(width - 3) and 2 <= y < np.float32(height - 3):
            column, row = np.uint32(x), np.uint32(y)
            right, below, edge = x - np.float32(column), y - np.float32(row), np.float32(0)
            for k in range(4):
                upper, lower = features[row, column, k], features[row + 1, column, k]
                upper += right * (features[row, column + 1, k] - upper)
                lower += right * (features[row + 1, column + 1, k] - lower)
                edge += point[6 + k] * (upper + below * (lower - upper))
            # An edge counts for little unless the object's colour lies beside it: it may be an obstacle's.
            beside = features[np.uint32(y + point[11] + _HALF), np.uint32(x + point[10] + _HALF)]
            light = beside[4] * _PER_SD[0] - point[12]
            first, second = beside[5] * _PER_SD[1] - point[13], beside[6] * _PER_SD[2] - point[14]
            apart = light * light + chroma * (first * first + second * second)
            total += edge * max(np.float32(1.1) - np.float32(0.1) * apart, np.float32(0.2))
    # Small nudges are commoner than large ones. Only a change of elevation stretches an object, and not by much.
    unusual = 0.25 * np.hypot(fit[U], fit[V]) + 0.15 * abs(fit[SCALE]) + 0.6 * max(abs(fit[SCALE]) - 0.18, 0)
    return float(total / len(points) - 2 * fit[STRETCH] ** 2 - unusual)


@jit
def _align(
    features: Floats32,
    grid: Floats32,  # the x and y of the frame's centre in `features`, and the level
    all_points: Floats32,
    boxes: Floats32,
    turns_deg: Floats32,
    chroma: Floats32,
    which: Ints,
    fine: bool,
    fits: Floats32,
) -> None:
    """A pattern search with shrinking steps. The points' mean flow is held out, so that turning does not also shift."""
    pixel = 1 / grid[2]
    drift, steps = np.zeros(6, np.float32), np.zeros(5, np.float32)
    for index in which:
        points, box, fit = all_points[index], boxes[index], fits[index]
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
        best = _agreement(features, grid, points, box, drift, chroma[index], fit)
        for shrink in (1.0, 0.4) if fine else (1.3, 0.55):
            for _ in range(4):
                before = best
                for k in range(5):
                    start = fit[k]
                    for sign in (1, -1):
                        fit[k] = start + sign * shrink * steps[k]
                        if steps[k] and turns_deg[index, 0] <= fit[TURN] <= turns_deg[index, 1]:
                            tried = _agreement(features, grid, points, box, drift, chroma[index], fit)
                            if tried > best:
                                best, start = tried, fit[k]
                                break
                    fit[k] = start
                if best == before:
                    break
        fit[SCORE] = best
        way = 4 if fit[TURN] > 0 else 2
        for k in range(2):
            fit[k] -= abs(fit[TURN]) * drift[way + k] * np.exp(fit[SCALE])
