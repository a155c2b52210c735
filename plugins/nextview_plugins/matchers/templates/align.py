"""Moves, scales and turns a template until its edges lie on the frame's."""

import numpy as np

from nextview import Floats32, Ints, jit
from nextview_plugins.matchers.templates.points import BESIDE, FLOW_BACK, FLOW_ON, STEP, WEIGHTS
from nextview_plugins.matchers.templates.pyramid import CHROMA_1, CHROMA_2, COLOUR_SD, LIGHT, Pyramid
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import MARGIN

# A fit is a row of: u and v from the taught place, log scale, log stretch in height, degrees turned from the
# template's own angle, and the mean agreement of its edge points.
U, V, SCALE, STRETCH, TURN, SCORE, COLUMNS = range(7)

# The constants were chosen on simulated episodes.
_REACH = 0.55  # of a crop, each way: where a point may fall
_COLOUR_GATE = np.float32(1.1), np.float32(0.1), np.float32(0.2)  # an edge's weight: most, fall for each sd^2, least
_SHIFT_COST, _ZOOM_COST = 0.25, 0.15  # small nudges are commoner than large ones
_USUAL_ZOOM, _FAR_ZOOM_COST = 0.18, 0.6
_STRETCH_COST = 2  # only a change of elevation stretches an object, and not by much
_ZOOM_STEP_PX = 2.5  # across the crop
_FINE_TURN_DEG, _ROUGH_TURN_DEG = 3.0, 6.0
_FINE_STEPS, _ROUGH_STEPS = (1.0, 0.4), (1.3, 0.55)  # the sizes of step, one after the other
_SWEEPS = 4  # at each size, at most

_HALF, _PER_SD = np.float32(0.5), 1 / COLOUR_SD


def align(
    templates: TemplateSet, rows: Ints, starts: Floats32, turns_deg: Floats32, pyramid: Pyramid, fine: bool
) -> Floats32:
    """(N, 6) fits, from (N, 5 or more) `starts`, each turned no further than its (N, 2) `turns_deg`."""
    fits = np.zeros((len(rows), COLUMNS), np.float32)
    fits[:, :SCORE] = starts[:, :SCORE]
    chroma = (~templates.mono[rows] & (not pyramid.mono)).astype(np.float32)
    points, boxes = (templates.fine if fine else templates.rough)[rows], templates.box[rows]
    levels = templates.level[rows] // (1 if fine else 2)
    middles, reach = boxes[:, :2] + fits[:, :2], _REACH * boxes[:, 2:] * np.exp(fits[:, SCALE, None])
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
    way, turn = (FLOW_ON, fit[TURN]) if fit[TURN] > 0 else (FLOW_BACK, -fit[TURN])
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
                edge += point[WEIGHTS + k] * (upper + below * (lower - upper))
            # An edge counts for little unless the object's colour lies beside it: it may be an obstacle's.
            beside = features[np.uint32(y + point[STEP + 1] + _HALF), np.uint32(x + point[STEP] + _HALF)]
            light = beside[LIGHT] * _PER_SD[0] - point[BESIDE]
            first = beside[CHROMA_1] * _PER_SD[1] - point[BESIDE + 1]
            second = beside[CHROMA_2] * _PER_SD[2] - point[BESIDE + 2]
            apart = light * light + chroma * (first * first + second * second)
            total += edge * max(_COLOUR_GATE[0] - _COLOUR_GATE[1] * apart, _COLOUR_GATE[2])
    zoom = abs(fit[SCALE])
    unusual = _SHIFT_COST * np.hypot(fit[U], fit[V]) + _ZOOM_COST * zoom + _FAR_ZOOM_COST * max(zoom - _USUAL_ZOOM, 0)
    return float(total / len(points) - _STRETCH_COST * fit[STRETCH] ** 2 - unusual)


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
    drift, steps = np.zeros(WEIGHTS, np.float32), np.zeros(SCORE, np.float32)
    for index in which:
        points, box, fit = all_points[index], boxes[index], fits[index]
        for k in range(FLOW_BACK, WEIGHTS):
            drift[k] = 0
            for point in range(len(points)):
                drift[k] += points[point, k] / len(points)
        fit[TURN] = min(max(fit[TURN], turns_deg[index, 0]), turns_deg[index, 1])
        way = FLOW_ON if fit[TURN] > 0 else FLOW_BACK
        for k in range(2):
            fit[k] += abs(fit[TURN]) * drift[way + k] * np.exp(fit[SCALE])
        steps[U], steps[V], steps[SCALE] = pixel, pixel, _ZOOM_STEP_PX * pixel / max(box[2], box[3])
        steps[STRETCH], steps[TURN] = (steps[SCALE], _FINE_TURN_DEG) if fine else (0.0, _ROUGH_TURN_DEG)
        best = _agreement(features, grid, points, box, drift, chroma[index], fit)
        for shrink in _FINE_STEPS if fine else _ROUGH_STEPS:
            for _ in range(_SWEEPS):
                before = best
                for k in range(SCORE):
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
        way = FLOW_ON if fit[TURN] > 0 else FLOW_BACK
        for k in range(2):
            fit[k] -= abs(fit[TURN]) * drift[way + k] * np.exp(fit[SCALE])
