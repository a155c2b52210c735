"""The taught shapes, with the tables that the search needs."""

from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from nextview import Context, Floats, Floats32, Library, geometry, progress
from nextview_plugins.extractors.surface_points.extractor import taught_shapes
from nextview_plugins.matchers.point_pairs import faces, looks, voting

SAMPLES = 1000  # of a shape, that are looked for in each view
_VERSION = 6  # of what is cached
_USUAL_M = 0.17  # ICP's gates are for objects of this diameter or more, and shrink with smaller ones


@attrs.frozen(eq=False)
class Model:
    """A taught shape, whose field holds looks in place of colours, with its tables."""

    entry: int
    shape: geometry.Shape
    pairs: voting.PairTable
    profile: Floats32
    hollows_m: Floats  # (SAMPLES,) how deep each sample is within the shape's convex hull
    box: faces.Box  # the smallest round it

    @classmethod
    def of(cls, library: Library, entry: int, shape: geometry.Shape) -> "Model":
        key = ("pairs", _VERSION, len(shape.field.points))
        arrays: dict[str, Any] = dict(library.cached(library.entries[entry], key, partial(_prepared, shape)))
        shape = attrs.evolve(shape, field=shape.field._replace(colours=arrays.pop("looks")))
        profile, hollows_m, step_m = arrays.pop("profile"), arrays.pop("hollows_m"), float(arrays.pop("step_m"))
        box = faces.Box(arrays.pop("box"), arrays.pop("halves_m"))
        return cls(entry, shape, voting.PairTable(step_m=step_m, **arrays), profile, hollows_m, box)

    @cached_property
    def side_m2(self) -> float:
        """What a view usually shows of it: about half of the rectangle round it."""
        return float(0.5 * self.shape.sides_m[:2].prod())

    @cached_property
    def scale(self) -> float:
        return min(self.shape.diameter_m / _USUAL_M, 1.0)


def taught_models(context: Context) -> list[Model]:
    def read() -> list[Model]:
        shapes = progress(list(taught_shapes(context).items()), "Reading surfaces")
        return [Model.of(context.library, entry, shape) for entry, shape in shapes]

    return context.shared("models", read)


def _prepared(shape: geometry.Shape) -> dict[str, NDArray[Any]]:
    from trimesh.bounds import oriented_bounds

    points = shape.field.points[:SAMPLES]
    points = points + np.random.default_rng(0).normal(0, 1e-5, points.shape)  # a flat shape has no hull
    planes = ConvexHull(points).equations
    box_from_object, sides_m = oriented_bounds(points)  # type: ignore[no-untyped-call]
    return voting.tabulate(shape) | {
        "looks": looks.of_shape(shape.field),
        "hollows_m": -(points @ planes[:, :3].T + planes[:, 3]).max(1),
        "box": np.linalg.inv(box_from_object),
        "halves_m": sides_m / 2,
    }
