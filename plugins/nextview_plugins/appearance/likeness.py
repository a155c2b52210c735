"""How alike two taught views are, from the library alone. It gives symmetry, look-alikes and the worth of a view."""

import functools

import cv2
import numpy as np

from nextview import Floats, Floats32, Ints
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.flow import FLOW_SIDE
from nextview_plugins.appearance.pyramid import colours
from nextview_plugins.appearance.templates import MARGIN, SIDE

STEP_DEG = 5
SMALL = 2 * FLOW_SIDE  # pixels across a sketch
MOST_NATS = 8.0  # what one clear view tells about two plainly different things
_SLIGHT = 0.1  # a difference of colour that light or noise could make
_PLAIN = 10.0  # pixels' worth of difference that gives about two thirds of MOST_NATS
_SAME = 1.2  # pixels' worth that two photos of one view stay under
_FOLDS = (8, 6, 5, 4, 3, 2)


class Likeness:
    """Compares sketches: small views at any angle, each filling its box, with a pixel of slack."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._ring = functools.lru_cache(64)(self._sketch_ring)

    def _sketch_ring(self, entry: int) -> tuple[Floats32, Floats]:
        return self.sketches(entry, np.arange(0.0, 360, STEP_DEG))

    def sketches(self, entry: int, angles_deg: Floats) -> tuple[Floats32, Floats]:
        """(3, N, 3, pixels) each pixel's colour, and the lowest and highest about it; and (N, 2) log sizes."""
        templates, (rows, turns) = self._catalogue.parts[entry], self._catalogue.nearest(entry, angles_deg)
        rows, ways = rows - self._catalogue.first[entry], (turns > 0).astype(int)
        others = (rows + 2 * ways - 1) % len(templates)
        own = templates.box[rows]
        box = own + (templates.box[others] - own) * (np.abs(turns) / templates.reach_deg[rows, ways])[:, None]
        middles = (np.arange(SMALL) + 0.5) / SMALL - 0.5
        grid = np.stack(np.meshgrid(middles, middles), -1)
        at = (
            ((box[:, :2] - own[:, :2])[:, None, None] + grid * box[:, None, None, 2:]) / own[:, None, None, 2:]
        ).astype(np.float32)
        flows = templates.flow[rows, ways] * (np.abs(turns)[:, None] / own[:, 2:])[:, None, None].astype(np.float32)
        small = []
        for row, where, flow in zip(rows, at, flows, strict=True):
            source = (where - cv2.resize(flow, (SMALL, SMALL)) + 0.5) * SMALL - 0.5
            small.append(
                cv2.remap(cv2.resize(templates.crop[row], (SIDE // 2, SIDE // 2)), source, None, cv2.INTER_LINEAR)
            )
        stacked = np.concatenate(small)
        inside = stacked[..., 3:] * np.float32(1 / 255)
        colour = colours(stacked[..., :3]) * inside + np.array([3.0, 0, 0], np.float32) * (1 - inside)
        square = np.ones((3, 3), np.uint8)
        planes = np.stack([colour, cv2.erode(colour, square), cv2.dilate(colour, square)])
        return np.ascontiguousarray(planes.reshape(3, len(rows), -1, 3).swapaxes(2, 3)), np.log(box[:, 2:] / MARGIN)

    def _at(self, entry: int, angles_deg: Floats) -> tuple[Floats32, Floats]:
        planes, sizes = self._ring(entry)
        steps: Ints = np.round(angles_deg / STEP_DEG).astype(int) % len(sizes)
        return planes[:, steps], sizes[steps]

    def nats(
        self,
        one: tuple[int, Floats],
        other: tuple[int, Floats],
        *,
        fixed_camera: bool = False,
        mono: bool = False,
    ) -> Floats:
        """What a view would tell between two entries, each showing its angles."""
        return _nats(difference(self._at(*one), self._at(*other), fixed_camera, mono))

    def around(self, shown: tuple[int, Floats], mono: bool, visible: Floats32) -> Floats:
        """What one view tells against the same entry at each step of a turn, given how visible each cell is."""
        return _nats(difference(self._at(*shown), self._ring(shown[0]), False, mono, visible))

    def symmetry(self, entry: int) -> int:
        """How many times a turn the entry looks the same; 0 if it is round."""
        own, first = self._catalogue.parts[entry], self._catalogue.first[entry]
        if own.reach_deg.max() > 50:
            return 1
        angles = own.angle_deg.astype(np.float64)
        taught = self.sketches(entry, angles)

        def alike(other: tuple[Floats32, Floats]) -> bool:
            # Even a small mark shows in two neighbouring views, and a flaw in one mask does not.
            apart = difference(taught, other)
            return bool(np.minimum(apart, np.roll(apart, 1)).max() < _SAME)

        def rolled(steps: int) -> tuple[Floats32, Floats]:
            return np.roll(taught[0], steps, 1), np.roll(taught[1], steps, 0)

        if all(alike(rolled(steps)) for steps in range(len(angles) // 2, 0, -1)):
            return 0
        for fold in _FOLDS:
            turned = [angles + 360 * step / fold for step in range(fold // 2, 0, -1)]
            # A cheap look at the outline's size comes first.
            sizes = (taught[1][self._catalogue.nearest(entry, each)[0] - first] for each in turned)
            if all(np.abs(taught[1] - each).mean() < 0.08 for each in sizes) and all(
                alike(self.sketches(entry, each)) for each in turned
            ):
                return fold
        return 1


def _nats(apart: Floats) -> Floats:
    return MOST_NATS * -np.expm1(-np.maximum(apart - _SAME, 0) / _PLAIN)


def difference(
    one: tuple[Floats32, Floats],
    other: tuple[Floats32, Floats],
    fixed_camera: bool = False,
    mono: bool = False,
    visible: Floats32 | None = None,
) -> Floats:
    """(N,) in pixels' worth."""
    (colour, low, high), (their, their_low, their_high) = (each[0][:, :, : 1 if mono else 3] for each in (one, other))
    beyond = np.maximum(np.maximum(colour - their_high, their_low - colour), np.maximum(their - high, low - their))
    pixels = ((beyond.max(1) - np.float32(_SLIGHT)) * np.float32(1 / 0.3)).clip(0, 1)
    if visible is not None:
        pixels *= np.repeat(np.repeat(visible, 2, 0), 2, 1).ravel()
    sizes = one[1] - other[1]
    shape = np.abs(sizes[:, 0] - sizes[:, 1]) - 0.1
    size = np.abs(sizes.mean(1)) - (0.05 if fixed_camera else 0.3)
    return np.asarray(pixels.sum(1) + 100 * (np.maximum(shape, 0) + np.maximum(size, 0)))
