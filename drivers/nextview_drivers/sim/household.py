"""Generated household objects.

Within a kind, each object has its own pair of one of 12 colours and one of 12 forms (3 builds in 4 styles), so no two
are closer than a whole step in either. Sizes, second colours and prints are random on top of that.
"""

from collections.abc import Callable

import attrs
import numpy as np

from nextview import Floats, Image
from nextview.geometry import Surface
from nextview.render import Model
from nextview_drivers.sim import prints
from nextview_drivers.sim.solids import (
    Colour,
    around,
    ball,
    joined,
    lathe,
    moved,
    oval,
    pipe,
    prism,
    rectangle,
    sleeve,
    wheel,
)


@attrs.frozen(eq=False)
class Thing:
    """An object, standing on z = 0 round the z axis."""

    name: str
    model: Model
    symmetry: int | None = 1  # how many times a turn it looks the same; 0 if round, None if not known
    front_deg: float = 0.0  # how it is turned when its yaw is 0


@attrs.frozen
class Design:
    rng: np.random.Generator
    colour: Colour
    trim: list[Colour]
    build: int  # 0 squat, 1 middling, 2 tall
    style: int  # 0 to 3

    def size(self, *by_build: float) -> float:
        return by_build[self.build] * self.rng.uniform(0.96, 1.04)

    def label(self, widths_m: list[float], height_m: float, repeats: int = 1) -> Image:
        brand = prints.word(self.rng)
        return np.hstack([prints.panel(self.rng, width, height_m, self.colour, brand) for width in widths_m] * repeats)


Made = tuple[Surface, int]  # and its symmetry


def carton(design: Design) -> Made:
    """Its styles: four different sides (twice), the same front and back, and that with a sticker."""
    half, height = design.size(0.058, 0.05, 0.038), design.size(0.095, 0.14, 0.175)
    depth = design.rng.uniform(0.4, 0.7)
    repeats = 1 if design.style < 2 else 2
    label = design.label([2 * half * depth, 2 * half] * (2 // repeats), height, repeats)
    if design.style == 3:
        label = prints.badged(design.rng, label, (depth + 0.5) / (2 * depth + 2), 0.036, 0.036, design.trim[0])
    solids = [prism(half, 0, height, design.colour, rectangle(depth)), sleeve(half, 0, height - 1e-3, rectangle(depth))]
    return joined(solids, label), 2 if design.style == 2 else 1


def tin(design: Design) -> Made:
    """A square tin with a round lid, and half of the time the same print on every side."""
    half, height = design.size(0.044, 0.038, 0.032), design.size(0.075, 0.11, 0.145)
    repeats = 4 if design.style % 2 else 1
    solids = [
        prism(half, 0, height, design.trim[0], rectangle()),
        sleeve(half, 0.003, height - 0.003, rectangle()),
        prism(half * (0.5 if design.style < 2 else 0.85), height, height + 0.014, design.trim[1]),
    ]
    return joined(solids, design.label([2 * half] * (4 // repeats), height, repeats)), repeats


def can(design: Design) -> Made:
    radius, height = design.size(0.054, 0.044, 0.034), design.size(0.07, 0.115, 0.16)
    lid = (190, 192, 198) if design.style < 2 else design.trim[0]
    rim = [(0, 0), (radius, 0), (radius, height), (radius - 0.004, height), (radius - 0.004, height - 0.005)]
    solids = [lathe([*rim, (0, height - 0.005)], lid), sleeve(radius, 0.004, height - 0.005)]
    return joined(solids, design.label([2 * np.pi * radius / 3] * 3, height)), 1


def bottle(design: Design) -> Made:
    radius, height = design.size(0.05, 0.043, 0.035), design.size(0.13, 0.16, 0.19)
    section, shoulder = oval(1 if design.style % 2 else 0.6), height * (0.68 if design.style < 2 else 0.55)
    rise = np.linspace(0, 1, 8)
    neck = np.column_stack(
        [0.016 + (radius - 0.016) * np.cos(rise * np.pi / 2) ** 1.5, shoulder + rise * (height - 0.02 - shoulder)]
    )
    solids = [
        lathe([(0, 0), (radius, 0), *neck], design.trim[0] if design.rng.random() < 0.5 else design.colour, section),
        sleeve(radius, 0.008, shoulder - 0.003, section),
        prism(0.018, height - 0.022, height, design.trim[1]),
    ]
    return joined(solids, design.label([2.8 * radius] * 2, shoulder)), 1


def printed_mug(design: Design) -> Made:
    radius, height = design.size(0.047, 0.041, 0.035), design.size(0.075, 0.1, 0.125)
    solids = [*_cup(design, radius, radius, height), sleeve(radius, 0.006, height - 0.006)]
    solids.append(_handle(radius, radius, height, design.trim[0]))
    return joined(solids, design.label([2 * np.pi * radius / 3] * 3, height)), 1


def cup(design: Design) -> Made:
    """Plain; straight or flared, with one handle or two."""
    radius, height = design.size(0.049, 0.043, 0.036), design.size(0.065, 0.098, 0.135)
    foot, handles = radius * (1 if design.style < 2 else 0.6), 1 + design.style % 2
    handle = _handle(foot, radius, height, design.colour)
    return joined([*_cup(design, foot, radius, height), *around([handle], handles)]), handles


def vase(design: Design) -> Made:
    """Plain and round, with a band of a second colour."""
    radius, height = design.size(0.064, 0.052, 0.04), design.size(0.09, 0.135, 0.18)
    knots = ((0.5, 1, 0.9, 0.35, 0.45), (0.45, 0.6, 0.85, 1, 0.6), (1, 0.7, 0.45, 0.65, 0.95), (0.7, 1, 0.5, 0.8, 0.4))
    profile, band = _curve(knots[design.style], radius, height), int(design.rng.integers(2, 13))
    inside = [profile[-1], profile[-1] - (0.004, 0), *(profile[-2:8:-1] - (0.004, 0)), (0, profile[9, 1])]
    solids = [
        lathe([(0, 0), *profile[: band + 1]], design.colour),
        lathe(profile[band : band + 3], design.trim[0]),
        lathe([*profile[band + 2 : -1], *inside], design.colour),
    ]
    return joined(solids), 0


def teapot(design: Design) -> Made:
    radius, height = design.size(0.05, 0.043, 0.036), design.size(0.065, 0.095, 0.13)
    knots = ((0.6, 0.95, 1, 0.85, 0.5), (1, 1, 0.85, 0.7, 0.5), (0.55, 0.7, 0.9, 1, 0.9), (1, 0.8, 0.65, 0.7, 0.9))
    profile, out = _curve(knots[design.style], radius, height), np.linspace(0, 1, 8)
    spout = np.column_stack([-radius * 0.5 - (radius * 0.5 + 0.026) * out**0.7, height * (0.3 + 0.65 * out**1.5)])
    solids = [
        lathe([(0, 0), *profile, (0, height)], design.colour),
        moved(ball(profile[-1, 0] * 0.92, 0.024, design.trim[0]), z=height - 0.012),
        moved(ball(0.008, 0.016, design.trim[0]), z=height + 0.009),
        pipe(spout, 0.013 - 0.007 * out, design.colour),
        _handle(profile[2, 0], profile[-2, 0], height, design.trim[0]),
    ]
    return joined(solids), 1


def truck(design: Design) -> Made:
    """A toy: a car, a van, a tanker or an engine."""
    half, deck = design.size(0.07, 0.062, 0.054), design.size(0.036, 0.05, 0.066)
    wide, first, second = 0.028, design.trim[0], design.trim[1]
    cab = prism(wide * 0.8, deck, deck + 0.036, first, rectangle(1.1))
    loads = (
        [
            lathe(
                [(half * 0.65, deck), (half * 0.4, deck + 0.028), (0, deck + 0.028)],
                first,
                rectangle(wide / half * 1.4),
            )
        ],
        [
            moved(cab, half * 0.6),
            moved(prism(half * 0.55, deck, deck + 0.058, second, rectangle(wide / half * 1.8)), -half * 0.42),
        ],
        [
            moved(cab, half * 0.6),
            moved(ball(half * 0.58, 0.05, second, wide / half * 1.7), -half * 0.4, z=deck - 0.008),
        ],
        [
            moved(cab, -half * 0.55),
            moved(lathe([(0.008, deck), (0.015, deck + 0.05), (0, deck + 0.05)], second), half * 0.6),
        ],
    )
    wheels = [
        moved(wheel(0.017, 0.01, (40, 40, 44)), x * half * 0.6, y * wide, 0.017) for x in (-1, 1) for y in (-1, 1)
    ]
    lamp = moved(ball(0.009, 0.018, second), half, z=deck * 0.45)
    return joined(
        [prism(half, 0.012, deck, design.colour, rectangle(wide / half)), lamp, *wheels, *loads[design.style]]
    ), 1


def animal(design: Design) -> Made:
    """A toy: a duck, a dog, a rabbit or a snail."""
    half, tall = design.size(0.055, 0.047, 0.04), design.size(0.052, 0.07, 0.092)
    colour, trim, legs = design.colour, design.trim[0], 0.032 if design.style == 1 else 0
    x, neck = half * 0.6, legs + tall * 0.8
    features = (
        [
            moved(ball(0.018, 0.009, trim, 0.7), x + 0.026, z=neck + 0.014),
            pipe([(-half * 0.7, tall * 0.5), (-half * 1.2, tall)], [0.016, 0.003], colour),
        ],
        [
            moved(prism(0.009, 0, legs + tall * 0.4, trim, oval(corners=12)), a * half * 0.55, b * half * 0.35)
            for a in (-1, 1)
            for b in (-1, 1)
        ],
        [moved(ball(0.009, 0.052, trim), x - 0.004, side * 0.012, neck + 0.034) for side in (-1, 1)],
        [moved(ball(half * 0.8, half * 1.5, trim, 0.7), -half * 0.35, z=tall * 0.45)],
    )
    eyes = [moved(ball(0.004, 0.008, (20, 20, 20)), x + 0.017, side * 0.012, neck + 0.027) for side in (-1, 1)]
    body = [moved(ball(half, tall, colour, 0.7), z=legs), moved(ball(0.023, 0.046, colour), x, z=neck)]
    return joined([*body, *eyes, *features[design.style]]), 1


def rocket(design: Design) -> Made:
    """A toy with two, three or four fins, or with two fins and a porthole."""
    radius, height = design.size(0.036, 0.029, 0.023), design.size(0.11, 0.15, 0.19)
    fins, profile = (
        (2, 3, 4, 2)[design.style],
        _curve((0.6, 0.95, 1, 0.75, 0.05), radius, height - 0.015) + np.array([0, 0.015]),
    )
    fin = lathe([(0, 0), (0.022, 0), (0.02, height * 0.15), (0.003, height * 0.45)], design.trim[0], rectangle(0.15))
    solids = [lathe([(0, 0.015), *profile[:13]], design.colour), lathe([*profile[12:], (0, height)], design.trim[1])]
    solids += around([moved(fin, radius)], fins)
    if design.style == 3:
        solids.append(moved(wheel(radius * 0.6, 0.016, design.trim[2]), 0, radius - 0.005, height * 0.52))
    return joined(solids), 1 if design.style == 3 else fins


def blocks(design: Design) -> Made:
    """A building block, with smaller ones on it: a tower, steps, a ball, or a row of studs."""
    half, height = design.size(0.06, 0.052, 0.044), design.size(0.032, 0.06, 0.092)
    first, second = design.trim[:2]

    def block(x: float, top: float, colour: Colour) -> Surface:
        return moved(prism(half * 0.32, height, height + top, colour, rectangle(1.5)), x * half)

    tops = (
        [
            block(0.65, 0.04, first),
            moved(lathe([(half * 0.45, 0), (0, 0.035)], second, rectangle()), 0.65 * half, z=height + 0.04),
        ],
        [block(0, 0.025, first), block(0.66, 0.055, second)],
        [moved(ball(0.024, 0.048, first), half * 0.5, z=height), block(-0.66, 0.015, second)],
        around([moved(prism(half * 0.28, height, height + 0.018, design.colour), half * 0.52)], 2),
    )
    return joined(
        [prism(half, 0, height, design.colour, rectangle(0.55)), *tops[design.style]]
    ), 2 if design.style == 3 else 1


_KINDS: dict[str, Callable[[Design], Made]] = {
    "carton": carton,
    "teapot": teapot,
    "can": can,
    "truck": truck,
    "bottle": bottle,
    "animal": animal,
    "mug": printed_mug,
    "vase": vase,
    "tin": tin,
    "rocket": rocket,
    "cup": cup,
    "blocks": blocks,
}


def design(seed: int, kind: int, variant: int) -> tuple[str, Design]:
    """The name of its colour, and the design. The first 144 variants of a kind differ in colour or form."""
    # Styles take turns, so that the first 12 objects have every sort of symmetry.
    style = (variant + kind + 3) % 4
    code = np.random.default_rng([seed, kind, style, 7]).permutation(len(prints.COLOURS) * 3)[variant // 4 % 36]
    rng, (name, colour) = np.random.default_rng([seed, kind, variant, 1]), list(prints.COLOURS.items())[code // 3]
    return name, Design(rng, colour, prints.other_colours(rng, colour), int(code % 3), style)


def household(seed: int, index: int) -> Thing:
    variant, kind = divmod(index, len(_KINDS))
    (word, make), (colour, plan) = list(_KINDS.items())[kind], design(seed, kind, variant)
    surface, symmetry = make(plan)
    model = Model(surface, gloss=plan.rng.uniform(0.05, 0.5))
    return Thing(f"{colour}-{word}-{index}", model, symmetry, plan.rng.uniform(0, 360))


def _curve(knots: tuple[float, ...], radius: float, height: float) -> Floats:
    """(17, 2) a smooth profile through five radii."""
    rise = np.linspace(0, 1, 17)
    return np.column_stack([radius * np.polyval(np.polyfit(rise[::4], knots, 4), rise), height * rise])


def _cup(design: Design, foot: float, radius: float, height: float) -> list[Surface]:
    outside = [(0, 0), (foot, 0), (radius, height), (radius - 0.004, height)]
    return [lathe(outside, design.colour), lathe([outside[-1], (foot - 0.004, 0.006), (0, 0.006)], design.trim[0])]


def _handle(low_radius: float, high_radius: float, height: float, colour: Colour) -> Surface:
    turn = np.linspace(0, np.pi, 13)
    rise = 0.5 - 0.3 * np.cos(turn)
    reach = low_radius + (high_radius - low_radius) * rise - 0.003 + 0.028 * np.sin(turn) ** 0.7
    return pipe(np.column_stack([reach, height * rise]), 0.0055, colour)
