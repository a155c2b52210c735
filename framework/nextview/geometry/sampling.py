"""Even samples of the outside of a surface, whichever way its faces wind."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from nextview.base.arrays import Floats
from nextview.geometry.occlusion import blocked
from nextview.geometry.points import means, normals_of, voxels
from nextview.geometry.surfaces import UNPAINTED, Surface
from nextview.geometry.transforms import unit

_SAMPLES = 5000
_FINEST_M = 0.0025  # no depth camera over a table resolves more
_LEAST_ACROSS = 35  # samples along a small part, which is seen from nearer
_SHEET_M = 0.0007
_DRAWS = 60_000
_RAYS = 6  # from each side of each sample
_OPEN = 0.12  # a face from which this share of the rays escape can be seen, like the inside of a cup


def sample(surface: Surface) -> tuple[Floats, Floats, Floats, float]:
    """Points, outward normals and colours (NaN if it has none), in random order; and the points' spacing."""
    rng = np.random.default_rng(0)
    if surface.faces is None:
        points, normals, colours, spacing = _from_cloud(surface, rng)
        sides = np.ones((1, len(points)), bool)
        if surface.normals is None:
            escapes = _escapes(points, normals, _splats(points, normals, spacing), 1.5 * spacing, rng)
            sides = escapes > np.maximum(0.7 * escapes[::-1], 0.02)  # rays leak through a cloud, so only by comparison
    else:
        points, normals, colours, spacing = _from_mesh(surface, rng)
        escapes = _escapes(points, normals, surface, 0.3 * spacing, rng)
        sides = escapes > np.clip(0.7 * escapes[::-1], 0.02, _OPEN)
    side, rows = rng.permutation(np.argwhere(sides)).T
    normals = normals[rows] * (1 - 2 * side[:, None])
    # A sheet is given a little thickness, so that the sample nearest to a point is on that point's side.
    return points[rows] + _SHEET_M * normals * (sides.sum(0)[rows, None] > 1), normals, colours[rows], spacing


def drawable(surface: Surface) -> Surface:
    """The surface itself if it is a mesh, and otherwise a mesh that stands in for the cloud."""
    if surface.faces is not None:
        return surface
    points, normals, _, spacing = _from_cloud(surface, np.random.default_rng(0))
    return _splats(points, normals, spacing)


def _finest_m(surface: Surface) -> float:
    return min(_FINEST_M, surface.size / _LEAST_ACROSS)


def _splats(points: Floats, normals: Floats, spacing: float) -> Surface:
    """A small triangle across each point."""
    across = unit(np.cross(normals, [0.3, 0.5, 0.8]))
    turns = np.arange(3)[:, None] * 2 * np.pi / 3
    corners = np.cos(turns) * across[:, None] + np.sin(turns) * np.cross(normals, across)[:, None]
    return Surface(
        (points[:, None] + 1.5 * spacing * corners).reshape(-1, 3), np.arange(3 * len(points)).reshape(-1, 3)
    )


def _from_mesh(surface: Surface, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, float]:
    assert surface.faces is not None
    corners = surface.vertices[surface.faces]
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crossed, axis=1) / 2
    faces = rng.choice(len(areas), _DRAWS, p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), _DRAWS)[:, None]

    def blend(values: Floats) -> Floats:
        return np.asarray(weights @ values[surface.faces[faces]])[:, 0]  # type: ignore[index]

    points, normals, colours = blend(surface.vertices), unit(crossed[faces]), np.full((_DRAWS, 3), np.nan)
    if surface.colours is not None:
        colours = blend(surface.colours.astype(float))
    if surface.texture is not None and surface.uv is not None:
        height, width = surface.texture.shape[:2]
        printed = np.isfinite(uv := blend(surface.uv)).all(1)
        u, v = uv[printed].T % 1
        texture = cv2.blur(surface.texture, (3, 3))
        colours[np.isnan(colours)] = UNPAINTED
        colours[printed] = texture[((1 - v) * (height - 1)).round().astype(int), (u * (width - 1)).round().astype(int)]
    spacing = max(float(np.sqrt(1.3 * areas.sum() / _SAMPLES)), _finest_m(surface))
    # The two sides of a thin wall, and the faces at a corner, stay apart.
    axis = np.abs(normals).argmax(1)
    facing = 2 * axis + (normals[np.arange(_DRAWS), axis] > 0)
    groups = np.unique(6 * voxels(points, spacing) + facing, return_inverse=True)[1]
    counts = np.bincount(groups)
    keep = counts >= 0.25 * np.median(counts)
    return means(groups, points)[keep], unit(means(groups, normals))[keep], means(groups, colours)[keep], spacing


def _from_cloud(surface: Surface, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, float]:
    rows = rng.permutation(len(surface.vertices))[: 4 * _DRAWS]
    cloud = surface.vertices[rows]
    # Eight neighbours lie within 1.6 spacings on an evenly covered surface.
    gap = float(np.median(KDTree(cloud).query(cloud[:500], 9)[0][:, -1])) / 1.6
    spacing = max(gap * np.sqrt(max(len(cloud) / _SAMPLES, 1.5)), _finest_m(surface))
    groups = voxels(cloud, spacing)
    points = means(groups, cloud)
    colours = np.full_like(points, np.nan) if surface.colours is None else means(groups, surface.colours[rows])
    normals = normals_of(points, points, 24)
    if surface.normals is not None:
        normals *= np.copysign(1, np.sum(normals * means(groups, surface.normals[rows]), 1))[:, None]
    return points, normals, colours, spacing


def _escapes(points: Floats, normals: Floats, mesh: Surface, lift: float, rng: np.random.Generator) -> Floats:
    """(2, N) the share of rays that get away from each sample, on the side of its normal and on the other."""
    sides = np.stack([normals, -normals])[:, :, None]
    directions = unit(sides + 0.9 * unit(rng.normal(size=(2, len(points), _RAYS, 3))))
    origins = np.broadcast_to(points[:, None] + lift * sides, directions.shape)
    hit = blocked(mesh.vertices[mesh.faces], origins.reshape(-1, 3), directions.reshape(-1, 3))
    escapes = 1 - hit.reshape(2, -1, _RAYS).mean(2)
    # So few rays are noisy, and neighbours that face the same way share their answer.
    near = KDTree(points).query(points, min(8, len(points)))[1].reshape(len(points), -1)
    alike = np.einsum("nd,nkd->nk", normals, normals[near]) > 0.7
    return np.asarray((escapes[:, near] * alike).sum(2) / alike.sum(1))
