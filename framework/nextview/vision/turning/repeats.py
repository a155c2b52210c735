"""Finds where footage shows again what it showed before."""

import attrs
import numpy as np

from nextview.base.arrays import Floats, Ints

_ALIKE = 0.6  # of the usual distance between frames: closer frames count for a repeat, and others against
_APART = 0.7  # of the same: frames repeat only after the look has been this far away
_STEP_COSTS = np.array([0.15, 0.0, 0.05, 0.15])  # for the later frame to advance by 0 to 3 while the earlier does by 1


@attrs.frozen(eq=False)
class Repeat:
    earlier: Ints  # frames, from the first on
    later: Floats  # the fractional frames that look most like them
    slack: Floats  # by how many frames each of those may be out
    mismatch: float  # their distance, as a share of the usual one
    short: float = 0.0  # frames by which the footage ends before the repeat


def find_repeats(distances: Floats) -> list[Repeat]:
    """Paths of small distances that run from the first frame's row to the last frame's column, by time warping."""
    count = len(distances)
    relative = distances / (np.median(distances) + 1e-9)
    left = np.maximum.accumulate(np.triu(relative), axis=1) > _APART
    costs = np.where(left, relative - _ALIKE, 10.0)
    totals, steps = np.full((count + 1, count + 3), 1e3), np.zeros((count, count), int)
    totals[:, count:] = 0
    for row in reversed(range(count)):
        ahead = np.lib.stride_tricks.sliding_window_view(totals[row + 1], 4) + _STEP_COSTS
        steps[row] = ahead.argmin(1)
        totals[row, :count] = costs[row] + ahead.min(1)
    repeats, taken = [], np.zeros((count, count), bool)
    for start in np.argsort(totals[0, :count]):
        if totals[0, start] >= 0:
            break
        path = [start]
        while (column := path[-1] + steps[len(path) - 1, path[-1]]) < count:
            path.append(column)
        rows, columns = np.arange(len(path)), np.array(path)
        if not taken[rows, columns].any():
            repeats.append(_refined(relative, rows, columns))
        for near in range(-1, 2):
            taken[rows, np.clip(columns + near, 0, count - 1)] = True
    return sorted(repeats, key=lambda repeat: repeat.later[0])


def wrap_round(distances: Floats, most_frames: int) -> Repeat | None:
    """The repeat that would come within `most_frames` of the end, if the last frame leads back to the first."""
    last, gap = len(distances) - 1, distances[-1, 0]
    if distances[last, 1] < gap or distances[last - 1, 0] < gap:
        return None
    lags = np.arange(min(most_frames, last) + 1)
    reach = np.maximum.accumulate((distances[last, last - lags] + distances[0, lags]) / 2)
    if gap > min(1.2 * reach[-1], _APART * np.median(distances)):
        return None
    short = float(np.interp(gap, reach, lags))
    return Repeat(np.array([0]), np.array([float(last)]), np.array([0.3 + short / 2]), _ALIKE, short)


def _refined(relative: Floats, rows: Ints, columns: Ints) -> Repeat:
    """Near a match, the squared distance is a parabola in time. Its floor is the mismatch that no timing explains."""
    middle = np.clip(columns, 1, len(relative) - 2)
    before, at, after = (np.square(relative[rows, middle + near]) for near in (-1, 0, 1))
    bend = np.maximum((before + after) / 2 - at, 1e-6)
    offset = np.clip((before - after) / (4 * bend), -1, 1)
    floor = np.clip(at - bend * offset**2, 0, np.square(relative[rows, columns]))
    slack = np.sqrt(0.3**2 + floor / bend) + 3 * (np.abs(offset) == 1)
    return Repeat(rows, middle + offset, slack, float(np.sqrt(floor).mean()))
