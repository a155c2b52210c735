"""How alike two taught views are, from the library alone. It gives symmetry, look-alikes and the worth of a view."""

import functools

import cv2
import numpy as np

from nextview import Floats, Floats32, Ints
from nextview_plugins.matchers.templates.flow import FLOW_SIDE, FURTHEST_DEG
from nextview_plugins.matchers.templates.morphology import SQUARE
from nextview_plugins.matchers.templates.pyramid import colour_planes
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import MARGIN, SIDE

STEP_DEG = 5
SMALL = 2 * FLOW_SIDE  # pixels across a sketch
MOST_NATS = 8.0  # what one clear view tells about two plainly different things
_SLIGHT, _CLEAR = 0.1, 0.3  # a difference of colour that light or noise could make; this much more is a whole pixel
_SLIGHT_SHAPE = 0.1  # a difference of log aspect that masks and angles could make
_SLIGHT_SIZE, _NUDGED_SIZE = 0.05, 0.3  # the same of log size, with a fixed camera and without
_PER_LOG_SIZE = 100  # pixels' worth, beyond those
_SAME_OUTLINE = 0.08  # the mean difference of log size that a symmetry allows
_KEPT = 48  # entries whose sketches stay in memory
_PLAIN = 10.0  # pixels' worth of difference that gives about two thirds of MOST_NATS
_SAME = 1.2  # pixels' worth that two photos of one view stay under
_FOLDS = (8, 6, 5, 4, 3, 2)
RING_DEG = np.arange(0.0, 360, STEP_DEG)
_MIDDLES = (np.arange(SMALL, dtype=np.float32) + 0.5) / SMALL - 0.5

# (N, 3, 3, pixels) each pixel's colour, and the lowest and highest about it; and (N, 2) log sizes.
Sketches = tuple[Floats32, Floats]


class Similarity:
    """Compares sketches: small views at any angle, each filling its box, with a pixel of slack."""

    def __init__(self, templates: TemplateSet) -> None:
        self._templates = templates
        self._ring = functools.lru_cache(_KEPT)(self._blank_ring)

    @staticmethod
    def _blank_ring(_: int) -> Sketches:
        return np.empty((len(RING_DEG), 3, 3, SMALL**2), np.float32), np.full((len(RING_DEG), 2), np.nan)

    def sketches(self, entry: int, angles_deg: Floats) -> Sketches:
        templates, (rows, turns) = self._templates.whole(entry), self._templates.nearest(entry, angles_deg)
        rows, ways = rows - self._templates.first[entry], (turns > 0).astype(int)
        own, following = templates.box[rows], templates.box[(rows + 2 * ways - 1) % len(templates)]
        turns = np.abs(turns, dtype=np.float32)[:, None]
        box = own + (following - own) * turns / templates.reach_deg[rows, ways, None]
        # Where each pixel of a sketch comes from, in its template's crop at the sketch's size.
        flows = (templates.flow[rows, ways] * (turns / own[:, 2:])[:, None, None]).reshape(-1, FLOW_SIDE, 2)
        flows = cv2.resize(flows, None, fx=2, fy=2).reshape(-1, SMALL, SMALL, 2)
        x, y = (
            ((box[:, k, None] - own[:, k, None] + _MIDDLES * box[:, k + 2, None]) / own[:, k + 2, None]) for k in (0, 1)
        )
        x, y = (
            ((at + 0.5) * SMALL - 0.5).clip(0, SMALL - 1)
            for at in (x[:, None] - flows[..., 0], y[..., None] - flows[..., 1])
        )
        used, which = np.unique(rows, return_inverse=True)
        y += (SMALL * which)[:, None, None]
        crops = cv2.resize(templates.crop[used].reshape(-1, SIDE, 4), (SMALL, len(used) * SMALL))
        stacked = cv2.remap(crops, x.reshape(-1, SMALL), y.reshape(-1, SMALL), cv2.INTER_LINEAR)
        inside = stacked[..., 3] * np.float32(1 / 255)
        colour = colour_planes(np.asarray(cv2.cvtColor(stacked, cv2.COLOR_RGBA2RGB))) * inside
        colour[0] += 3 * (1 - inside)
        colour = colour.reshape(-1, SMALL)
        planes = np.array([colour, cv2.erode(colour, SQUARE), cv2.dilate(colour, SQUARE)])
        return planes.reshape(3, 3, len(rows), -1).transpose(2, 0, 1, 3), np.log(box[:, 2:] / MARGIN)

    def _at(self, entry: int, angles_deg: Floats) -> Sketches:
        """Sketches are made when first asked for."""
        planes, sizes = self._ring(entry)
        steps: Ints = np.round(angles_deg / STEP_DEG).astype(int) % len(sizes)
        if len(missing := np.unique(steps[np.isnan(sizes[steps, 0])])):
            planes[missing], sizes[missing] = self.sketches(entry, RING_DEG[missing])
        return planes[steps], sizes[steps]

    def nats(
        self,
        one: tuple[int, Floats],
        other: tuple[int, Floats],
        *,
        fixed_camera: bool = False,
        mono: bool = False,
        visible: Floats32 | None = None,
    ) -> Floats:
        """What a view would tell between two entries, each showing its angles, given how visible each cell is."""
        return _nats(difference(self._at(*one), self._at(*other), fixed_camera, mono, visible))

    def pixels(
        self, one: tuple[int, Floats], other: tuple[int, Floats], *, mono: bool, visible: Floats32 | None = None
    ) -> Floats:
        """The difference itself, which does not level off."""
        return difference(self._at(*one), self._at(*other), False, mono, visible)

    def symmetry(self, entry: int) -> int:
        """How many times a turn the entry looks the same; 0 if it is round."""
        own, first = self._templates.parts[entry], self._templates.first[entry]
        if own.reach_deg.max() > FURTHEST_DEG:
            return 1
        angles = own.angle_deg.astype(np.float64)
        taught = self.sketches(entry, angles)

        def alike(other: Sketches) -> bool:
            # Even a small mark shows in two neighbouring views, and a flaw in one mask does not.
            apart = difference(taught, other)
            return bool(np.minimum(apart, np.roll(apart, 1)).max() < _SAME)

        def rolled(steps: int) -> Sketches:
            return np.roll(taught[0], steps, 0), np.roll(taught[1], steps, 0)

        if all(alike(rolled(steps)) for steps in range(len(angles) // 2, 0, -1)):
            return 0
        for fold in _FOLDS:
            turned = [angles + 360 * step / fold for step in range(fold // 2, 0, -1)]
            # A cheap look at the outline's size comes first.
            sizes = (taught[1][self._templates.nearest(entry, each)[0] - first] for each in turned)
            if all(np.abs(taught[1] - each).mean() < _SAME_OUTLINE for each in sizes) and all(
                alike(self.sketches(entry, each)) for each in turned
            ):
                return fold
        return 1


def _nats(apart: Floats) -> Floats:
    return MOST_NATS * -np.expm1(-np.maximum(apart - _SAME, 0) / _PLAIN)


def difference(
    one: Sketches,
    other: Sketches,
    fixed_camera: bool = False,
    mono: bool = False,
    visible: Floats32 | None = None,
) -> Floats:
    """(N,) in pixels' worth."""
    (colour, low, high), (their, their_low, their_high) = (
        each[0][:, :, : 1 if mono else 3].swapaxes(0, 1) for each in (one, other)
    )
    beyond = np.maximum(np.maximum(colour - their_high, their_low - colour), np.maximum(their - high, low - their))
    pixels = ((beyond.max(1) - np.float32(_SLIGHT)) * np.float32(1 / _CLEAR)).clip(0, 1)
    if visible is not None:
        pixels *= np.repeat(np.repeat(visible, 2, -2), 2, -1).reshape(-1, SMALL**2)
    sizes = one[1] - other[1]
    shape = np.abs(sizes[:, 0] - sizes[:, 1]) - _SLIGHT_SHAPE
    size = np.abs(sizes.mean(1)) - (_SLIGHT_SIZE if fixed_camera else _NUDGED_SIZE)
    return np.asarray(pixels.sum(1) + _PER_LOG_SIZE * (np.maximum(shape, 0) + np.maximum(size, 0)))
