"""Simple solids, from which objects are put together. Each stands on z = 0, round the z axis."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from nextview import Floats, Image
from nextview.geometry import Surface, apply, rigid, turn_z, unit

Colour = tuple[int, ...]
PRINTED = None  # in place of a colour: the object's print, wrapped once round the solid

_BEVEL_M = 8e-4
_SHARP_COSINE = np.cos(np.radians(50))


def oval(depth: float = 1.0, corners: int = 36) -> Floats:
    """(S, 2) a section 2 wide along x and 2 `depth` along y: a circle, an ellipse or a polygon."""
    turn = np.arange(corners) * 2 * np.pi / corners
    return np.column_stack([np.cos(turn), depth * np.sin(turn)])


def rectangle(depth: float = 1.0) -> Floats:
    """(4, 2) as `oval`. Its first side faces +x."""
    return np.array([(1, -depth), (1, depth), (-1, depth), (-1, -depth)], float)


def lathe(profile: Any, colour: Colour | None, section: Floats | None = None) -> Surface:
    """A section, round by default, scaled by r at each (r, z) of a profile. An r of 0 closes an end."""
    profile = _bevelled(np.array(profile, float), closed=False)
    widest = profile[:, 0].max()
    outline = _bevelled((oval() if section is None else section) * widest, closed=True) / widest
    heights = np.broadcast_to(profile[:, None, 1:], (len(profile), len(outline), 1))
    return _skin(np.concatenate([profile[:, None, :1] * outline, heights], 2), colour)


def prism(radius: float, low: float, high: float, colour: Colour, section: Floats | None = None) -> Surface:
    return lathe([(0, low), (radius, low), (radius, high), (0, high)], colour, section)


def sleeve(radius: float, low: float, high: float, section: Floats | None = None) -> Surface:
    """A printed label round a prism."""
    return lathe([(radius + 4e-4, low), (radius + 4e-4, high)], PRINTED, section)


def ball(radius: float, height: float, colour: Colour, depth: float = 1.0) -> Surface:
    turn = np.linspace(0, np.pi, 13)
    return lathe(np.column_stack([radius * np.sin(turn), height * (1 - np.cos(turn)) / 2]), colour, oval(depth, 24))


def pipe(path: Any, radii: Any, colour: Colour) -> Surface:
    """A closed pipe along a path of (x, z), such as a handle or a spout."""
    path = np.array(path, float)
    along = unit(np.gradient(path, axis=0))
    centres, across = (np.insert(each, 1, 0, axis=1)[:, None] for each in (path, along[:, ::-1] * [1, -1]))
    ring = oval(corners=12)
    offsets = np.reshape(radii, (-1, 1, 1)) * (ring[:, :1] * across + ring[:, 1:] * [0, 1, 0])
    rings = centres + offsets
    return _skin(np.concatenate([centres[:1] + 0 * rings[:1], rings, centres[-1:] + 0 * rings[:1]]), colour)


def moved(solid: Surface, x: float = 0, y: float = 0, z: float = 0, turn_deg: float = 0) -> Surface:
    """Shifted, and then turned about the z axis."""
    return transformed(solid, turn_z(turn_deg) @ rigid(None, (x, y, z)))


def transformed(solid: Surface, matrix: Floats) -> Surface:
    return attrs.evolve(solid, vertices=apply(matrix, solid.vertices))


def wheel(radius: float, width: float, colour: Colour) -> Surface:
    """A disc on an axle along y, centred on the origin."""
    disc = prism(radius, -width / 2, width / 2, colour, oval(corners=16))
    return transformed(disc, rigid([[1, 0, 0], [0, 0, -1], [0, 1, 0]]))


def around(solids: Sequence[Surface], times: int) -> list[Surface]:
    """Copies, evenly spaced round the z axis."""
    return [moved(solid, turn_deg=360 * copy / times) for copy in range(times) for solid in solids]


def joined(solids: Iterable[Any], texture: Image | None = None) -> Surface:
    solids = list(solids)
    starts = np.cumsum([0] + [len(solid.vertices) for solid in solids])
    faces = np.vstack([solid.faces + start for solid, start in zip(solids, starts, strict=False)])
    vertices, colours, uv = (np.vstack([getattr(s, name) for s in solids]) for name in ("vertices", "colours", "uv"))
    return Surface(vertices, faces, colours, uv, texture)


def _bevelled(points: Floats, closed: bool) -> Floats:
    """Each sharp corner becomes two points, so that the faces beside it shade flat and its edge catches the light."""
    before, after = np.roll(points, 1, 0) - points, np.roll(points, -1, 0) - points
    sharp = -(unit(before) * unit(after)).sum(1) < _SHARP_COSINE
    sharp[[0, -1]] &= closed
    steps = np.stack([before, after], 1)
    cut = np.minimum(_BEVEL_M / np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-9), 0.3)
    pairs = points[:, None] + steps * cut * sharp[:, None, None]
    return np.asarray(pairs[np.column_stack([np.ones_like(sharp), sharp])])


def _skin(rings: Floats, colour: Colour | None) -> Surface:
    """The surface through (R, S, 3) rings. A print runs round them by length, and up them by height."""
    rings = np.concatenate([rings, rings[:, :1]], 1)
    at = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    quads = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], 2).reshape(-1, 4)
    vertices, faces = rings.reshape(-1, 3), np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    uv = np.full((*at.shape, 2), np.nan)
    if colour is PRINTED:
        length = np.r_[0, np.linalg.norm(np.diff(rings, axis=1), axis=2).sum(0).cumsum()]
        uv[..., 0], uv[..., 1] = (
            length / length[-1],
            0.01 + 0.98 * (rings[..., 2] - vertices[0, 2]) / np.ptp(rings[..., 2]),
        )
    first, second, third = vertices[faces.T]
    real = np.abs(np.cross(second - first, third - first)).sum(1) > 1e-14
    return Surface(
        vertices, faces[real], np.tile(np.array(colour or (0, 0, 0), np.uint8), (at.size, 1)), uv.reshape(-1, 2)
    )
