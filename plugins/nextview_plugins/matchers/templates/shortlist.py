"""The first, coarse search: every template, at every place and size that a nudge or an orbit allows.

Each colour and each edge direction has a map of how well each cell of the frame answers it. A template's score at all
places is then a sum of shifted maps, in bytes. A mismatch scores 0 and never less, so a hidden part costs little.
"""

import attrs
import numpy as np

from nextview import Floats32, Image, Ints, jit
from nextview_plugins.matchers.templates.points import PLACE, WEIGHTS
from nextview_plugins.matchers.templates.pyramid import CHROMA_1, CHROMA_2, COLOUR_SD, LIGHT, Pyramid
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import SPOTS

CELL = 3  # pixels, at half of a template's level
SCALES = np.array([0.85, 1.0, 1.17], np.float32)
_BEST_ANSWER, EDGES = 7, 36  # with answers up to this, so many points still fit a byte
_BEST_BEFORE_ROUNDING = _BEST_ANSWER + 0.4
DIRECTIONS = 12
_DIRECTIONS = np.array([wave(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS) for wave in (np.cos, np.sin)], np.float32)
_COLOUR_STEP = 0.7 * COLOUR_SD
NUDGE = 0.115  # how far the camera may have moved, with a little to spare
_WIDE_OBJECT = 0.9  # the quantile of the objects' widths, half of which an orbit may reach
_UPWARD_NUDGE, _UPWARD_ORBIT = 0.85, 0.45  # of the same across: a frame is less high, and an orbit is foreshortened
_WELCOME, _OTHER_SIZE, _BEYOND = 32, 8, 1000  # points lost: at the edge of the search, at another size, and outside
_STEPS = 128  # that each part of a colour is rounded to, at most
_NO_COLOUR = 99  # outside the frame, where no colour answers
_BUSY, _EDGE_GAIN = 0.6, 9  # the share of a cell's mean answer that is taken off, and the points for what is left
_COLOUR_FALL = 0.2  # of an answer, for each sd^2
_COMMON_COLOUR, _RARE_SHARE = 2.0, 0.02  # the points for a colour that fills the frame; rarer than this earns no more
_THOROUGH = 1200  # templates searched in full; a larger library is thinned first, with a few points at one size


@attrs.frozen(eq=False)
class _Group:
    """The templates of one level, which share one grid of cells."""

    level: int
    rows: Ints  # into the library's templates
    first: Ints  # (2,) the grid's first cell, counted from the frame's centre
    shape: tuple[int, int]
    reach: Ints  # (2,) cells searched to each side
    colours: Floats32  # (C, 4) the colours that the templates hold, and whether each has chroma
    codes: Ints  # (T, SPOTS + EDGES) which map each point reads
    offsets: Ints  # (T, scales, SPOTS + EDGES) where it starts to read
    welcome: Ints  # (places,) a slight preference for the taught place; very negative outside the search


class Shortlist:
    def __init__(self, templates: TemplateSet) -> None:
        self._count = len(templates.owner)
        self._groups = [_group(templates, int(level)) for level in np.unique(templates.level)]

    def search(self, pyramid: Pyramid) -> "Matches":
        return Matches(self._count, [(group, _answers(group, pyramid)) for group in self._groups])


class Matches:
    """Each template's best place in one frame."""

    def __init__(self, count: int, answers: list[tuple[_Group, Image]]) -> None:
        self._answers = answers
        self._found = np.full((count, 4), np.nan, np.float32)  # score, u, v, log scale
        promising = np.arange(count)
        if count > _THOROUGH:
            glance = self._search(promising, stride=3, scales=np.array([1]))[:, 0]
            promising = np.sort(np.argpartition(-glance, _THOROUGH)[:_THOROUGH])
        self.places(promising)

    @property
    def scores(self) -> Floats32:
        return np.nan_to_num(self._found[:, 0])

    def places(self, rows: Ints) -> Floats32:
        """(N, 3) u, v and log scale, from where each was taught."""
        if len(missing := np.unique(rows[np.isnan(self._found[rows, 0])])):
            self._found[missing] = self._search(missing, stride=1, scales=np.arange(len(SCALES)))
        return self._found[rows, 1:]

    def _search(self, rows: Ints, stride: int, scales: Ints) -> Floats32:
        found = np.zeros((len(rows), 4), np.float32)
        for group, answers in self._answers:
            within = np.searchsorted(group.rows, rows).clip(max=len(group.rows) - 1)
            mine = group.rows[within] == rows
            best = np.zeros((mine.sum(), 3), np.int64)
            _best_places(answers, group.codes, group.offsets, group.welcome, within[mine], scales, stride, best)
            cells = np.stack(np.divmod(best[:, 1], group.shape[1])[::-1], 1) - group.reach
            found[mine] = np.column_stack([best[:, 0], cells * CELL / group.level, np.log(SCALES[best[:, 2]])])
        return found


def _group(templates: TemplateSet, level: int) -> _Group:
    rows, per_unit = np.flatnonzero(templates.level == level), level // 2 / CELL
    parts = [(part, own) for part in templates.parts if (own := part.level == level).any()]
    # Rows of u, v and then the colour, or the edge's direction.
    spots = np.concatenate([part.spots[own] for part, own in parts]).transpose(2, 0, 1).copy()
    columns = [PLACE, PLACE + 1, WEIGHTS + 2, WEIGHTS + 3]
    edges = np.concatenate([part.rough[own, :EDGES].transpose(2, 0, 1)[columns] for part, own in parts], 1)
    orbit = np.quantile(templates.width[rows], _WIDE_OBJECT) / 2
    reach = np.ceil(np.array([NUDGE + orbit, _UPWARD_NUDGE * NUDGE + _UPWARD_ORBIT * orbit]) * per_unit).astype(int)
    points = np.concatenate([spots[:2], edges[:2]], 2)[:, :, None] * SCALES[:, None]
    cells = np.floor((templates.box[rows, :2].T[..., None, None] + points) * per_unit).astype(np.int32, order="C")
    low, high = cells.min((1, 2, 3)), cells.max((1, 2, 3))
    wide, tall = (int(side) for side in high - low + 2 * reach + 1)

    light, first, second = np.round(spots[2:] / _COLOUR_STEP[:, None, None]).astype(np.int32) + _STEPS // 2
    keys = ((second * _STEPS + first) * _STEPS + light) * 2 + ~templates.mono[rows, None]
    keys, colour_codes = np.unique(keys, return_inverse=True)
    steps = keys[:, None] // 2 // [1, _STEPS, _STEPS**2] % _STEPS - _STEPS // 2
    colours = np.column_stack([steps * _COLOUR_STEP, keys % 2])
    directions = np.round(np.arctan2(edges[3], edges[2]) / (2 * np.pi) * DIRECTIONS).astype(int) % DIRECTIONS
    codes = np.hstack([colour_codes.reshape(len(rows), SPOTS) + DIRECTIONS, directions], dtype=np.int32)

    y, x = np.divmod(np.arange(2 * reach[1] * wide + 2 * reach[0] + 1), wide)
    away = np.square(x / reach[0] - 1) + np.square(y / reach[1] - 1)
    welcome = np.where(x <= 2 * reach[0], -np.round(_WELCOME * np.sqrt(away)), -_BEYOND).astype(np.int16)
    offsets = (cells[1] - low[1]) * wide + cells[0] - low[0]
    return _Group(
        level // 2, rows, low - reach, (tall, wide), reach, colours.astype(np.float32), codes, offsets, welcome
    )


def _answers(group: _Group, pyramid: Pyramid) -> Image:
    """(DIRECTIONS + colours, cells) from 0 to 7."""
    tall, wide = group.shape
    features, centre = pyramid.features(
        group.level, (group.first + np.outer([0, 1], [wide, tall])) * CELL / group.level
    )
    left, top = group.first * CELL + np.floor(centre + 0.5)
    answers = np.zeros((DIRECTIONS + len(group.colours), tall * wide), np.uint8)
    planes = np.full((3, tall * wide), _NO_COLOUR, np.float32)
    _cells(features, int(left), int(top), wide, _DIRECTIONS, planes, answers)
    chroma = group.colours[:, 3] * (not pyramid.mono)
    _colour_answers(planes / COLOUR_SD[:, None], group.colours[:, :3] / COLOUR_SD, chroma, answers[DIRECTIONS:])
    return answers


@jit
def _cells(features: Floats32, left: int, top: int, wide: int, ways: Floats32, colours: Floats32, out: Image) -> None:
    """Each cell's mean colour, and its answer to each direction, with a pixel of slack."""
    best = np.empty(DIRECTIONS, np.float32)
    for cell in range(colours.shape[1]):
        x, y = left + CELL * (cell % wide), top + CELL * (cell // wide)
        if x < 1 or y < 1 or x + CELL > features.shape[1] or y + CELL > features.shape[0]:
            continue
        best.fill(0)
        light, first, second = np.float32(0), np.float32(0), np.float32(0)
        for row in range(y - 1, y + CELL):
            for column in range(x - 1, x + CELL):
                pixel = features[np.uint32(row), np.uint32(column)]
                for way in range(DIRECTIONS):
                    best[way] = max(best[way], pixel[2] * ways[0, way] + pixel[3] * ways[1, way])
                if row >= y and column >= x:
                    light, first, second = light + pixel[LIGHT], first + pixel[CHROMA_1], second + pixel[CHROMA_2]
        colours[0, cell], colours[1, cell], colours[2, cell] = light / CELL**2, first / CELL**2, second / CELL**2
        # In a busy patch every direction finds something; only what stands out there counts.
        usual = np.float32(0)
        for way in range(DIRECTIONS):
            usual += best[way] * best[way] * np.float32(_BUSY / DIRECTIONS)
        for way in range(DIRECTIONS):
            out[way, cell] = min(max(int(_EDGE_GAIN * (best[way] * best[way] - usual) + 0.5), 0), _BEST_ANSWER)


@jit
def _colour_answers(planes: Floats32, colours: Floats32, chroma: Floats32, out: Image) -> None:
    """A colour that fills the frame is weak evidence, so a colour's best answer falls with its share of the cells."""
    light, first, second = planes[0], planes[1], planes[2]
    near = np.empty(len(light), np.float32)
    for code in range(len(colours)):
        a, b, c, weight, total = colours[code, 0], colours[code, 1], colours[code, 2], chroma[code], np.float32(0)
        for cell in range(len(near)):
            x, y, z = light[cell] - a, first[cell] - b, second[cell] - c
            apart = x * x + weight * (y * y + z * z)
            near[cell] = max(np.float32(1) - np.float32(_COLOUR_FALL) * apart, np.float32(0))
            total += near[cell]
        best = np.float32(min(_BEST_BEFORE_ROUNDING, _COMMON_COLOUR * (1 - np.log(total / len(near) + _RARE_SHARE))))
        answer = out[code]
        for cell in range(len(near)):
            answer[cell] = np.int32(near[cell] * best + np.float32(0.5))


@jit
def _best_places(
    answers: Image, codes: Ints, offsets: Ints, welcome: Ints, rows: Ints, scales: Ints, stride: int, out: Ints
) -> None:
    count = len(welcome)
    colour, edge, total = np.empty(count, np.uint8), np.empty(count, np.uint8), np.empty(count, np.int16)
    for index in range(len(rows)):
        row = rows[index]
        for scale in scales:
            for part in range(2):
                sums, first = (edge, SPOTS) if part else (colour, 0)
                sums.fill(0)
                for point in range(first, first + (EDGES if part else SPOTS) // stride):
                    answer = answers[codes[row, point], offsets[row, scale, point] :]
                    for place in range(count):
                        sums[place] += answer[place]
            best = np.int16(0)
            for place in range(count):
                total[place] = (np.int16(colour[place]) + np.int16(edge[place])) * np.int16(stride) + welcome[place]
                best = max(best, total[place])
            merit = best - _OTHER_SIZE * abs(scale - 1)
            if merit > out[index, 0]:
                place = 0
                while total[place] != best:
                    place += 1
                out[index, 0], out[index, 1], out[index, 2] = merit, place, scale
