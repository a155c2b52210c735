"""Generated objects that are hard to tell apart. They come in families, and members from 4 on are never taught."""

import functools
import itertools

import attrs
import numpy as np

from nextview.geometry import Surface
from nextview.render import Model
from nextview_drivers.sim import prints
from nextview_drivers.sim.household import Thing, bottle, can, carton, design
from nextview_drivers.sim.solids import joined, lathe, moved, oval, prism, rectangle, transformed

MEMBERS = 4
SIZE_STEP = 1.12

_STEEL = (165, 165, 165)
_PLACES = [(x, y) for x in (-0.62, 0, 0.62) for y in (-0.5, 0.5)]  # of fittings on a plate
_FITTINGS = 6


def look_alike(seed: int, family: int, member: int) -> Thing:
    """One package for the whole family, and each member's own sticker on the side that faces +x."""
    variant, kind = divmod(family, 3)
    colour, plan = design(seed, 100 + kind, variant)
    surface, _ = (carton, can, bottle)[kind](attrs.evolve(plan, style=1))
    half_width, half_depth, _ = surface.vertices.max(0)
    # A carton's print starts with that side; a round print starts in the middle of it.
    middle, width_m = (
        (half_depth / (half_depth + half_width) / 4, 1.7 * half_depth) if kind == 0 else (0, 1.1 * half_width)
    )
    label = np.asarray(surface.texture)
    shift = round((0.5 - middle) * label.shape[1])
    rng = np.random.default_rng([seed, family, member, 2])
    label = np.roll(prints.badged(rng, np.roll(label, shift, 1), 0.5, width_m, 0.065, plan.trim[member]), -shift, 1)
    name = f"{colour}-{('carton', 'can', 'bottle')[kind]}-{family}{'abcdefgh'[member]}"
    return Thing(name, Model(attrs.evolve(surface, texture=label)), 1, plan.rng.uniform(0, 360))


def part(seed: int, family: int, member: int) -> Thing:
    """A steel plate with fittings: left and right handed, in sizes 12% apart."""
    rng = np.random.default_rng([seed, family, 3])
    half, depth, thick = rng.uniform(0.058, 0.068), rng.uniform(0.55, 0.75), rng.uniform(0.012, 0.03)
    layouts = _layouts()
    layout = layouts[np.random.default_rng([seed, 3]).permutation(len(layouts))[family]]
    solids = [prism(half, 0, thick, _STEEL, rectangle(depth))]
    for (x, y), fitting in zip(_PLACES, layout, strict=True):
        if fitting:
            solids.append(
                moved(_fitting(fitting, half * 0.26, rng.uniform(0.9, 1.1)), x * half, y * half * depth, thick)
            )
    size, mirrored = divmod(member, 2)
    scale = SIZE_STEP ** (0, 1, -1, 2)[size]
    surface = transformed(joined(solids), np.diag([scale, -scale if mirrored else scale, scale, 1]))
    name = f"part-{family}-{'right' if mirrored else 'left'}-{round(100 * scale)}"
    return Thing(name, Model(surface, gloss=0.9, metal=0.85), 1, rng.uniform(0, 360))


@functools.cache
def _layouts() -> list[tuple[int, ...]]:
    """The ways to fill three or four places, such that none is a turn or a mirror image of itself or of another."""
    flips = [[_PLACES.index((a * x, b * y)) for x, y in _PLACES] for a, b in ((1, -1), (-1, 1), (-1, -1))]
    return [
        layout
        for layout in itertools.product(range(_FITTINGS), repeat=len(_PLACES))
        if layout.count(0) in (2, 3) and all(layout < tuple(layout[place] for place in flip) for flip in flips)
    ]


def _fitting(kind: int, radius: float, stretch: float) -> Surface:
    """A bush, a hexagon bolt, a post, a stepped shaft or a cone."""
    profile, section = (
        ([(1, 0), (1, 0.035), (0.6, 0.035), (0.6, 0.002), (0, 0.002)], oval(corners=24)),
        ([(1, 0), (1, 0.018), (0, 0.018)], oval(corners=6)),
        ([(0.85, 0), (0.85, 0.06), (0, 0.06)], rectangle()),
        ([(1, 0), (1, 0.022), (0.45, 0.022), (0.45, 0.08), (0, 0.08)], oval(corners=24)),
        ([(1, 0), (0.3, 0.048), (0, 0.048)], oval(corners=24)),
    )[kind - 1]
    return lathe(np.multiply(profile, (radius, stretch)), _STEEL, section)
