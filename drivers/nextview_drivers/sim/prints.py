"""Made-up packaging: words, emblems, pictures and barcodes."""

import functools
from typing import Any

import numpy as np
from PIL import Image as Pictures
from PIL import ImageDraw, ImageFont

from nextview import Image
from nextview_drivers.sim.solids import Colour

PIXELS_PER_M = 1800
COLOURS: dict[str, Colour] = {
    "red": (205, 40, 38),
    "orange": (240, 135, 30),
    "yellow": (240, 215, 50),
    "lime": (150, 205, 60),
    "green": (35, 130, 65),
    "teal": (45, 185, 185),
    "blue": (45, 105, 210),
    "purple": (125, 60, 165),
    "pink": (240, 135, 180),
    "brown": (125, 82, 50),
    "cream": (236, 226, 196),
    "slate": (72, 78, 90),
}
_PALETTE = list(COLOURS.values())
_BLACK, _WHITE = (25, 25, 28), (245, 245, 240)


def other_colours(rng: np.random.Generator, colour: Colour) -> list[Colour]:
    """The rest of the palette, shuffled."""
    return [_PALETTE[index] for index in rng.permutation(len(_PALETTE)) if _PALETTE[index] != colour]


def panel(rng: np.random.Generator, width_m: float, height_m: float, paper: Colour, brand: str) -> Image:
    """One side of a package: a brand, a picture or an emblem, and small print or a barcode, in any order."""
    width, height, inks = round(width_m * PIXELS_PER_M), round(height_m * PIXELS_PER_M), other_colours(rng, paper)
    picture = Pictures.new("RGB", (width, height), paper)
    pen = ImageDraw.Draw(picture)
    shares, top = np.array([0.24, 0.48, 0.28]) * height, 0.0
    for part in rng.permutation(3):
        box, ground = (0, top, width, top + shares[part]), paper if rng.random() < 0.6 else inks[part]
        pen.rectangle(box, ground)
        top += shares[part]
        if part == 0:
            _write(pen, box, brand if rng.random() < 0.5 else word(rng).upper(), _ink(ground))
        elif part == 1:
            _decorate(pen, rng, box, inks[3:])
        else:
            _small_print(pen, rng, box, _ink(ground))
    return np.asarray(picture)


def badged(
    rng: np.random.Generator, label: Image, middle: float, width_m: float, height_m: float, ground: Colour
) -> Image:
    """A copy of a print with a sticker on it, `middle` of the way along."""
    picture = Pictures.fromarray(label)
    pen, x, y = ImageDraw.Draw(picture), middle * picture.width, picture.height / 2
    across, up = width_m * PIXELS_PER_M / 2, min(height_m * PIXELS_PER_M / 2, y)
    pen.rounded_rectangle((x - across, y - up, x + across, y + up), min(across, up) / 4, ground, _ink(ground), 2)
    _emblem(pen, rng, x, y - up / 3, min(across, up * 0.7) * 0.8, _ink(ground))
    _write(pen, (x - across, y + up * 0.3, x + across, y + up * 0.9), word(rng).upper(), _ink(ground))
    return np.asarray(picture)


def poster(rng: np.random.Generator, width: int, height: int) -> Image:
    """A wall full of distractions."""
    blotches = Pictures.fromarray(
        (rng.integers(40, 170, (24, 32, 1)) + rng.integers(0, 70, (24, 32, 3))).astype(np.uint8)
    )
    picture = blotches.resize((width, height), Pictures.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for x, y, size in rng.uniform((0, 0, 0.008 * width), (width, height, 0.035 * width), (500, 3)):
        colour = tuple(rng.integers(20, 235, 3).tolist())
        if rng.random() < 0.35:
            _write(pen, (x, y, x + 3 * size, y + size), word(rng), colour)
        else:
            _emblem(pen, rng, x, y, size * 0.7, colour)
    return np.asarray(picture)


def word(rng: np.random.Generator) -> str:
    sounds = rng.integers(0, (14, 5), (rng.integers(2, 4), 2))
    return "".join("bdfgklmnprstvz"[first] + "aeiou"[second] for first, second in sounds).title()


def _ink(ground: Colour) -> Colour:
    return _BLACK if np.dot(ground, (0.3, 0.59, 0.11)) > 135 else _WHITE


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _write(pen: ImageDraw.ImageDraw, box: tuple[float, ...], text: str, ink: Colour) -> None:
    left, top, right, bottom = box
    size = max(int(min(0.8 * (bottom - top), 1.35 * (right - left) / len(text))), 4)
    pen.text(((left + right) / 2, (top + bottom) / 2), text, ink, _font(size), "mm", stroke_width=size // 18)


def _emblem(pen: ImageDraw.ImageDraw, rng: np.random.Generator, x: float, y: float, radius: float, ink: Colour) -> None:
    """A star, a polygon, a flower or a ring."""
    points, style = int(rng.integers(3, 8)), rng.integers(4)
    turn = np.arange(points * (2, 1, 12, 12)[style])
    turn = turn * 2 * np.pi / len(turn)
    reach = radius * (1 - (0.27, 0, 0.2, 0)[style] * (1 - np.cos(points * turn)))
    outline = (x + 1j * y + reach * np.exp(1j * (turn + rng.uniform(0, 7)))).view(float).tolist()
    pen.polygon(outline, None if style == 3 else ink, ink, max(int(radius / 3), 1) if style == 3 else 1)


def _decorate(pen: ImageDraw.ImageDraw, rng: np.random.Generator, box: tuple[float, ...], inks: list[Colour]) -> None:
    left, top, right, bottom = box
    room = min(right - left, bottom - top)
    for order in range(rng.integers(3, 8)):
        radius = room * rng.uniform(0.33, 0.48) / (1 + 0.5 * order)
        x, y = rng.uniform((left + radius, top + radius), (right - radius, bottom - radius))
        _emblem(pen, rng, x, y, radius, inks[order % 4])


def _small_print(pen: ImageDraw.ImageDraw, rng: np.random.Generator, box: tuple[float, ...], ink: Colour) -> None:
    left, top, right, bottom = box
    line = (bottom - top) / 2
    if rng.random() < 0.75:
        _write(pen, (left, top, right, top + line), word(rng), ink)
        _write(pen, (left, top + line, right, bottom - line / 4), f"{rng.integers(2, 99) * 10} g", ink)
        return
    edges = left + (right - left) * (0.25 + 0.5 * np.sort(rng.random(24)))
    pen.rectangle((edges[0] - 4, top + line / 3, edges[-1] + 4, bottom - line / 3), _WHITE)
    for start, end in edges.reshape(-1, 2):
        pen.rectangle((start, top + line / 2, end, bottom - line / 2), _BLACK)
