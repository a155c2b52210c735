"""Generated machined parts, as a CAD file has them: bare shapes with no colour. Each lies on z = 0."""

import attrs
import numpy as np

from nextview.geometry import Surface, rigid
from nextview.render import Model
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.solids import around, joined, lathe, moved, oval, prism, rectangle, transformed

_BARE = (0, 0, 0)
_HEXAGON = oval(corners=6)
_STEP = 1.25  # between the sizes of one kind of fastener, as from M10 to M12 and M16


def _block(length: float, width: float, low: float, high: float) -> Surface:
    return prism(length / 2, low, high, _BARE, rectangle(width / length))


def _ring(outer: float, inner: float, high: float, low: float = 0.0) -> Surface:
    return lathe([(inner, low), (outer, low), (outer, high), (inner, high), (inner, low)], _BARE)


def _bolt(rng: np.random.Generator, variant: int) -> list[Surface]:
    """The first is M10 by 40."""
    thread = 0.01 * _STEP ** (variant % 4)
    length = thread * (rng.uniform(2.5, 7) if variant else 4)
    return [
        prism(0.95 * thread, 0, 0.64 * thread, _BARE, _HEXAGON),
        prism(thread / 2, 0, 0.64 * thread + length, _BARE),
    ]


def _bracket(rng: np.random.Generator, variant: int) -> list[Surface]:
    """Bent from 3 mm sheet."""
    length, width, height = rng.uniform((0.05, 0.025, 0.02), (0.1, 0.05, 0.045))
    return [_block(length, width, 0, 0.003), moved(_block(0.003, width, 0, height), length / 2 - 0.0015)]


def _link(rng: np.random.Generator, variant: int) -> list[Surface]:
    length, thickness, large, small = rng.uniform((0.06, 0.003, 0.02, 0.012), (0.16, 0.022, 0.04, 0.022))
    ends = (
        moved(_ring(large, 0.5 * large, thickness), -length / 2),
        moved(_ring(small, 0.5 * small, thickness), length / 2),
    )
    return [*ends, moved(_block(length - 0.8 * (large + small), 1.1 * small, 0, thickness), 0.4 * (large - small))]


def _flange(rng: np.random.Generator, variant: int) -> list[Surface]:
    radius, thickness, bore, height = rng.uniform((0.03, 0.006, 0.2, 0.025), (0.06, 0.014, 0.4, 0.06))
    return [_ring(radius, bore * radius, thickness), _ring((bore + 0.2) * radius, bore * radius, height)]


def _spider(rng: np.random.Generator, variant: int) -> list[Surface]:
    reach, thickness, eye = rng.uniform((0.045, 0.006, 0.013), (0.1, 0.022, 0.024))
    arm = [
        moved(_block(reach - 1.5 * eye, 1.3 * eye, 0, thickness), reach / 2),
        moved(_ring(eye, eye / 2, thickness), reach),
    ]
    return [_ring(1.3 * eye, 0.6 * eye, thickness), *around(arm, int(rng.integers(3, 6)))]


def _shaft(rng: np.random.Generator, variant: int) -> list[Surface]:
    ends = np.r_[0, rng.uniform(0.015, 0.05, 3).cumsum()]
    radii = rng.permutation([0.007, 0.012, 0.018]) * rng.uniform(0.9, 1.5)
    return [prism(radius, low, high, _BARE) for radius, low, high in zip(radii, ends, ends[1:], strict=False)]


def _housing(rng: np.random.Generator, variant: int) -> list[Surface]:
    length, width, base, height = rng.uniform((0.07, 0.04, 0.01, 0.035), (0.15, 0.09, 0.025, 0.07))
    boss = moved(_ring(0.35 * width, 0.18 * width, height), length / 2 - 0.45 * width)
    return [
        _block(length, width, 0, base),
        boss,
        moved(_block(0.2 * length, 0.6 * width, 0, 0.7 * height), -0.4 * length),
    ]


def _plate(rng: np.random.Generator, variant: int) -> list[Surface]:
    """Cut from sheet in the shape of an L."""
    length, width, arm, thickness = rng.uniform((0.07, 0.05, 0.018, 0.003), (0.16, 0.1, 0.032, 0.008))
    return [
        _block(length, arm, 0, thickness),
        moved(_block(arm, width, 0, thickness), (length - arm) / 2, (width - arm) / 2),
    ]


_KINDS = (_bolt, _bracket, _link, _flange, _spider, _shaft, _housing, _plate)


def machined(seed: int, index: int) -> Thing:
    variant, kind = divmod(index, len(_KINDS))
    surface = joined(_KINDS[kind](np.random.default_rng([seed, kind, variant, 2]), variant))
    middle = (surface.vertices.min(0) + surface.vertices.max(0)) / 2
    surface = attrs.evolve(transformed(surface, rigid(None, -middle * (1, 1, 0))), colours=None, uv=None)
    return Thing(f"{_KINDS[kind].__name__[1:]}-{index}", Model(surface, gloss=0.4), None)
