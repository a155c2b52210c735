"""A taught surface, made ready for fitting: its samples, its field and its symmetries."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nextview.base.arrays import Bools, Floats, Ints
from nextview.base.errors import NextviewError
from nextview.geometry.icp import REACH_M, Field, align
from nextview.geometry.sampling import sample
from nextview.geometry.surfaces import Surface
from nextview.geometry.transforms import apply, rigid
from nextview.library.store import Arrays, Entry, Library

_VERSION = 6  # of what is cached
_MAX_CELLS = 400_000
_LEAST_SAMPLES, _LEAST_AREA_M2 = 40, 2.5e-4
_MAX_TWINS = 72
_TURNS = 24  # a shape that matches itself at this many turns about an axis is round
_GATES_M = np.geomspace(0.02, 0.006, 8)
# A twin is a symmetry if it brings this share of the surface within the tolerance. Scans of boxes and tins pass.
_SYMMETRIC, _SIMILAR = 0.88, 0.7
_SAME_COLOUR = 10.0  # a root mean square difference, out of 255


@attrs.frozen(eq=False)
class Shape:
    """Everything is in the surface's own frame. A twin is a motion that takes most of the shape onto itself."""

    field: Field
    twins: Floats  # (T, 4, 4); the first is the identity
    symmetric: Bools  # (T,) the twins that take all of it onto itself
    same_colours: Bools  # (T,) the twins that leave its colours in place
    round_axes: Floats  # (0, 1 or 3; 3) through the centre

    @classmethod
    def of(cls, library: Library, entry: Entry, analysed: Arrays | None = None) -> "Shape":
        """An entry's shape, through the library's cache. `analysed` saves the work where `analyse` has done it."""
        path = library.folder(entry) / str(entry.surface)
        arrays = library.cached(entry, ("shape", _VERSION), lambda: analysed or analyse(Surface.load(path)))
        return cls._from_arrays(arrays)

    @classmethod
    def from_surface(cls, surface: Surface) -> "Shape":
        return cls._from_arrays(analyse(surface))

    @classmethod
    def _from_arrays(cls, arrays: Arrays) -> "Shape":
        parts: dict[str, Any] = {name: arrays[name] for name in Field._fields} | {"spacing": float(arrays["spacing"])}
        return cls(Field(**parts), arrays["twins"], arrays["symmetric"], arrays["same_colours"], arrays["round_axes"])

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.field.points.mean(0))

    @cached_property
    def diameter_m(self) -> float:
        return 2 * float(np.linalg.norm(self.field.points - self.centre, axis=1).max())

    @cached_property
    def sides_m(self) -> Floats:
        """(3,) its extents along its principal axes, the longest first."""
        points = self.field.points
        return np.sort(np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0))[::-1]

    @cached_property
    def _moments(self) -> Floats:
        points = np.column_stack([self.field.points, np.ones(len(self.field.points))])
        return np.asarray(points.T @ points / len(points))

    def apart_m(self, poses: Floats, others: Floats) -> Floats:
        """The root mean square distance between the shape's points at two poses. Leading axes broadcast."""
        difference = (poses - others)[..., :3, :]
        return np.asarray(np.sqrt(np.abs((difference @ self._moments * difference).sum((-1, -2)))))

    def distances_m(self, points: Floats) -> Floats:
        """(N,) how far some points are from the surface. Past `REACH_M`, it only says that they are far."""
        return _nearest(self.field, points)[1]

    def depths_m(self, points: Floats) -> Floats:
        """(N,) how far some points are inside the surface; negative outside, and 0 past `REACH_M` either way."""
        rows = _nearest(self.field, points)[0]
        offsets = self.field.points[rows] - points
        near = (rows >= 0) & (np.linalg.norm(offsets, axis=1) < 2 * REACH_M)
        return np.asarray((offsets * self.field.normals[rows]).sum(1) * near)

    def error(self, pose: Floats, true_pose: Floats) -> tuple[float, float, float]:
        """How far a pose is out, up to symmetry: its points on average, its centre, and its turn in degrees."""
        offsets = np.linalg.inv(true_pose @ self.twins[self.symmetric]) @ pose
        offset = offsets[self.apart_m(offsets, np.eye(4)).argmin()]
        turn = Rotation.from_matrix(offset[:3, :3]).as_rotvec()
        turn -= turn @ self.round_axes.T @ self.round_axes
        shift, arms = apply(offset, self.centre) - self.centre, self.field.points[:500] - self.centre
        mean_m = np.linalg.norm(Rotation.from_rotvec(turn).apply(arms) + shift - arms, axis=1).mean()
        return float(mean_m), float(np.linalg.norm(shift)), float(np.degrees(np.linalg.norm(turn)))

    def symmetry(self, axis: Floats, *, colour: bool) -> int:
        """How many times a turn about an axis it looks the same; 0 if it is round."""
        twins = self.twins[self.symmetric & (self.same_colours | (not colour))]
        if len(self.round_axes) == 3 and len(twins) > _TURNS:
            return 0
        count = int((twins[:, :3, :3] @ axis @ axis > np.cos(np.radians(10))).sum())
        if len(self.round_axes) == 1 and count > 4:
            return 0  # it is round, and its colours differ too little to tell more than a few sides apart
        return count


def _nearest(field: Field, points: Floats) -> tuple[Ints, Floats]:
    """Each point's nearest sample, and its distance from the patch of surface which that stands for."""
    cells = ((points - field.origin) // field.spacing).astype(int).clip(0, np.subtract(field.nearest.shape, 1))
    rows = field.nearest[*cells.T]
    offsets = points - field.points[rows]
    across = np.abs((offsets * field.normals[rows]).sum(1))
    return rows, np.maximum(across, np.linalg.norm(offsets, axis=1) - 1.5 * field.spacing)


def analyse(surface: Surface, where: object = "the surface") -> dict[str, NDArray[Any]]:
    """A `Shape`'s arrays."""
    points, normals, colours, spacing = sample(surface)
    if len(points) < _LEAST_SAMPLES or len(points) * spacing**2 < _LEAST_AREA_M2:
        raise NextviewError(f"{where} has too little surface for a depth camera to see; check --units")
    extent = np.ptp(points, axis=0) + 2 * REACH_M
    spacing = max(spacing, float(np.cbrt(extent.prod() / _MAX_CELLS)))
    origin, counts = points.min(0) - REACH_M, np.ceil(extent / spacing).astype(int)
    tree = KDTree(points)
    cells = origin + (np.moveaxis(np.indices(counts), 0, -1) + 0.5) * spacing
    nearest = tree.query(cells, distance_upper_bound=REACH_M + spacing)[1]
    nearest = np.where(nearest < len(points), nearest, -1).astype(np.int16, order="C")
    near = tree.query(points, 24)[1]
    backs = near[np.arange(len(near)), (np.einsum("nd,nkd->nk", normals, normals[near]) < -0.5).argmax(1)]
    field = Field(points, normals, np.nan_to_num(colours, nan=-1), backs, nearest, origin, spacing)
    return {name: np.asarray(value) for name, value in field._asdict().items()} | _twins(field, tree)


def _twins(field: Field, tree: KDTree) -> dict[str, NDArray[Any]]:
    """Align the shape with itself, from turns about the axes of its inertia and of its bounding box."""
    from trimesh.bounds import oriented_bounds

    points, centre = field.points, field.points.mean(0)
    probes, normals = points[:600], field.normals[:600]
    tolerance = max(min(0.0025, field.spacing), 0.018 * float(np.linalg.norm(np.ptp(points, axis=0))))
    inertia = np.linalg.eigh(np.cov(points.T))[1].T
    jittered = probes + np.random.default_rng(0).normal(0, 1e-5, probes.shape)  # a flat shape has no hull
    box = oriented_bounds(jittered)[0][:3, :3]  # type: ignore[no-untyped-call]
    smooth = field.colours[tree.query(points, min(12, len(points)))[1]].mean(1)

    def about_centre(rotation: Floats) -> Floats:
        return rigid(rotation, centre - rotation @ centre)

    def tried(rotation: Floats) -> tuple[Floats, float, float]:
        pose = about_centre(rotation)
        if (result := judged(pose))[1] >= _SYMMETRIC and round_axes:
            return result  # ICP would slide an almost round shape to where it fits best
        align(field, pose, np.zeros((1, 3)), probes[:200], normals[:200], np.zeros(200, np.int64), _GATES_M)
        return judged(pose)

    def judged(pose: Floats) -> tuple[Floats, float, float]:
        rows, error = _nearest(field, (probes - pose[:3, 3]) @ pose[:3, :3])
        # A scan's warp is small and everywhere. A handle is far out, on a small share.
        fit = float(np.mean(error < tolerance))
        fit = fit if np.mean(error < 2 * tolerance) > 0.985 else min(fit, _SIMILAR)
        return pose, fit, float(np.square(smooth[rows] - smooth[: len(rows)]).mean() ** 0.5)

    def turns_about(axis: Floats) -> Floats:
        return np.asarray(Rotation.from_rotvec(np.outer(np.arange(_TURNS) * 2 * np.pi / _TURNS, axis)).as_matrix())

    round_axes = [
        axis for axis in inertia if all(judged(about_centre(each))[1] >= _SYMMETRIC for each in turns_about(axis))
    ]
    found = [(np.eye(4), 1.0, 0.0)]
    for axes in (inertia, box):
        for index, axis in enumerate(axes):
            turns = turns_about(axis)
            flip = Rotation.from_rotvec(np.pi * axes[index - 1]).as_matrix()
            found += [tried(rotation) for rotation in (*turns, *(turns @ flip))]
    found += [tried(box.T @ turn @ box) for turn in Rotation.create_group("O").as_matrix()]
    kept: list[tuple[Floats, float, float]] = []
    for result in found:
        new = all(np.trace(result[0][:3, :3].T @ pose[:3, :3]) < 1 + 2 * np.cos(np.radians(11)) for pose, *_ in kept)
        if new and result[1] >= _SIMILAR:
            kept.append(result)
            if len(kept) == 4 * _MAX_TWINS:
                break
    kept = sorted(kept, key=lambda result: result[1] < _SYMMETRIC)[:_MAX_TWINS]
    twins, fits, colour_errors = map(np.array, zip(*kept, strict=True))
    return {
        "twins": twins,
        "symmetric": fits >= _SYMMETRIC,
        "same_colours": colour_errors < _SAME_COLOUR,
        "round_axes": np.eye(3) if len(round_axes) > 1 else np.reshape(round_axes, (-1, 3)),
    }
