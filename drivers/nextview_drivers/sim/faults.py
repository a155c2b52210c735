"""Faulty parts: a good object, with one thing wrong."""

import attrs
import numpy as np

from nextview import Bools, Floats, Image, Ints
from nextview.geometry import UNPAINTED, Surface, unit
from nextview.render import Model
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.settings import Fault
from nextview_drivers.sim.solids import ball, joined, moved, transformed

# Radii, for an object of the generated ones' size.
_MARK_M, _STAIN_M, _DENT_M, _HOLE_M, _LUMP_M = (0.003, 0.006), 0.012, 0.012, 0.014, 0.008
_DENT_DEPTH = 0.55  # of its radius
_STAIN, _STAIN_SHARE = (140, 95, 25), 0.45
_OUT_OF_SIZE = 0.06
_PAINT_M = 1.5e-4  # thick
_FINE = 0.25  # of a fault's radius: the longest edge within it


def spoilt(thing: Thing, fault: Fault, rng: np.random.Generator, scale: float = 1.0) -> tuple[Thing, float | None]:
    """The object with the fault, and the bearing of that from the x axis in degrees, if it has one place."""
    model, count = thing.model, len(thing.model.surface.vertices)
    whole = attrs.evolve(
        model.surface,
        colours=np.full((count, 3), UNPAINTED, np.uint8) if model.surface.colours is None else model.surface.colours,
        uv=np.full((count, 2), np.nan) if model.surface.uv is None else model.surface.uv,
    )
    at, outwards = _outer_place(whole, rng)
    match fault:
        case "size":
            surface = transformed(whole, np.diag([1 + rng.choice([-1, 1]) * _OUT_OF_SIZE] * 3 + [1]))
        case "colour":
            surface = attrs.evolve(whole, colours=_dyed(whole.colours), texture=_dyed(whole.texture))
        case "extra":
            radius = _LUMP_M * scale
            lump = ball(radius, 2 * radius, tuple(rng.integers(20, 236, 3).tolist()))
            surface = joined([whole, moved(lump, *(at + 0.6 * radius * outwards - (0, 0, radius)))], whole.texture)
        case "missing":
            fine, near = _refined(whole, at, _HOLE_M * scale)
            surface = attrs.evolve(fine, faces=_faces(fine)[~near])
        case "dent":
            fine, _ = _refined(whole, at, radius := _DENT_M * scale)
            away = np.linalg.norm(fine.vertices - at, axis=1, keepdims=True) / radius
            depth = _DENT_DEPTH * radius * np.maximum(1 - away**2, 0) ** 2
            surface = attrs.evolve(fine, vertices=fine.vertices - depth * outwards)
        case "mark" | "stain":
            radius = scale * (rng.uniform(*_MARK_M) if fault == "mark" else _STAIN_M)
            surface = joined([whole, _paint(model, *_refined(whole, at, radius), outwards, fault)], whole.texture)
    bearing_deg = None if fault in ("size", "colour") else float(np.degrees(np.arctan2(outwards[1], outwards[0])))
    return attrs.evolve(thing, model=attrs.evolve(model, surface=surface)), bearing_deg


def _faces(surface: Surface) -> Ints:
    return np.asarray(surface.faces)


def _dyed(colours: Image | None) -> Image | None:
    return None if colours is None else (colours * np.array([1, 0.7, 0.45]) + (0, 0, 40)).astype(np.uint8)


def _outer_place(surface: Surface, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A point that a camera beside the table sees, and the level direction to that camera."""
    corners = surface.vertices[_faces(surface)]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    picked = corners[rng.choice(len(areas), 20_000, p=areas / areas.sum())]
    points = np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), len(picked)), picked)
    bearing, height = rng.uniform(0, 2 * np.pi), rng.uniform(0.25, 0.75) * points[:, 2].max()
    outwards = np.array([np.cos(bearing), np.sin(bearing), 0])
    aside = np.hypot(points @ np.cross(outwards, (0, 0, 1)), points[:, 2] - height)
    line = points[np.argsort(aside)[:20]]
    return line[(line @ outwards).argmax()], outwards


def _refined(surface: Surface, at: Floats, radius: float) -> tuple[Surface, Bools]:
    """With small faces about a point, and which faces are within the radius."""
    rows = np.hstack([surface.vertices, np.asarray(surface.colours), np.asarray(surface.uv)])
    faces = _faces(surface)
    while True:
        corners = rows[faces, :3]
        edges = np.linalg.norm(corners - np.roll(corners, -1, 1), axis=2)
        away, longest = np.linalg.norm(corners.mean(1) - at, axis=1), edges.max(1)
        split = (away < radius + 0.7 * longest) & (longest > _FINE * radius)
        if not split.any():
            return Surface(
                rows[:, :3], faces, rows[:, 3:6].astype(np.uint8), rows[:, 6:], surface.texture
            ), away < radius
        a, b, c = np.take_along_axis(faces[split], (edges[split].argmax(1)[:, None] + np.arange(3)) % 3, 1).T
        middle = len(rows) + np.arange(len(a))
        rows = np.vstack([rows, (rows[a] + rows[b]) / 2])
        faces = np.vstack([faces[~split], np.c_[a, middle, c], np.c_[middle, b, c]])


def _paint(model: Model, fine: Surface, near: Bools, outwards: Floats, fault: Fault) -> Surface:
    """A skin over some faces. A mark is black or white, whichever shows; a stain lets the print through."""
    used, faces = np.unique(_faces(fine)[near], return_inverse=True)
    colours, uv = np.asarray(fine.colours)[used].astype(np.float64), np.asarray(fine.uv)[used]
    if fine.texture is not None and (printed := np.isfinite(uv[:, 0])).any():
        colours[printed] = 255 * np.sqrt(model.texels(uv[printed].astype(np.float32), 0.0))
    if fault == "mark":
        colours[:] = 20 if colours.max(1).mean() > 110 else 235
    else:
        colours += _STAIN_SHARE * (_STAIN - colours)
    vertices = fine.vertices[used] + _PAINT_M * unit(np.r_[outwards[:2], 0.5])
    return Surface(vertices, faces.reshape(-1, 3), colours.astype(np.uint8), np.full_like(uv, np.nan))
