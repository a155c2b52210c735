"""A depth frame, shrunk to what the smallest taught part needs and the camera's noise allows."""

import attrs
import cv2
import numpy as np
from numpy.typing import NDArray

from nextview import Bools, Context, Floats, Floats32, Image, Ints, NoSettings, Sighting, geometry, jit
from nextview.geometry import cross, dot
from nextview_plugins.extractors.surface_points.supports import find_supports
from nextview_plugins.extractors.surface_points.tiles import box_faces, find_tiles

NOTHING, SUPPORT = -1, -2  # in place of a segment's number
_ACROSS = 18  # pixels across the smallest part; fewer lost bolts in simulation, and more only cost time
_COARSEST_M = 0.0036  # of a pixel, for any part
_QUIET = 0.3  # normals need the noise to be under this share of a pixel's width
_PIXELS = (30_000, 160_000)  # a frame is left about so many at the least, and at the most
_FINEST_NOISE = 5e-5  # even an exact frame is rounded
_CLEAR = 1.7  # tolerances by which a surface must somewhere leave a support, or it is only a bend in it
_TILED = 0.25  # a plane with this share of tiles is a layer of boxes, and no support
_FACE_ON = 0.6  # the cosine to the line of sight at which a surface's end is an edge, and not a curve turning away
_FAINT_EDGE = 0.03  # a step in log brightness, for each half pixel, that counts as half of an edge


@attrs.frozen(eq=False)
class SurfacePoints:
    """Images of one size, in the camera's frame."""

    intrinsics: Floats  # (3, 3)
    depth_m: Floats32  # (h, w) 0 where there is no reading
    noise_m: Floats32  # (h, w) its standard deviation
    normals: Floats32  # (h, w, 3) 0 where there is no segment
    segments: Ints  # (h, w) smooth surfaces, numbered from 0; or NOTHING or SUPPORT
    borders: Bools  # (h, w) at a step in depth or a concave crease
    rims: (
        Floats32  # (h, w, 3) where a face ends in a drop or a seam, the normal of the wall that is out of sight; else 0
    )
    colours: Floats32  # (h, w, 3) 0 to 255; -1 without colour
    edges: Floats32  # (h, w, 3) the image's structure tensor: xx, xy and yy, with a trace under 1; 0 without an image
    supports: Floats  # (S, 4) planes, the largest first; the dot product with (x, y, z, 1) is a height
    support_tolerances: Floats  # (S,) times the squared depth, how far a reading of each may be from it
    support_at: NDArray[np.int8]  # (h, w) the support that a pixel is on or before, or -1


class SurfacePointExtractor:
    gives = SurfacePoints

    def __init__(self, settings: NoSettings, context: Context) -> None:
        shapes = taught_shapes(context).values()
        self._pixel_m = min([_COARSEST_M, *(np.sqrt(shape.sides_m[:2].prod()) / _ACROSS for shape in shapes)])
        longest_m, widest_m = np.max([(0, 0), *((shape.diameter_m, shape.sides_m[1]) for shape in shapes)], 0)
        self._face_m = 1.1 * longest_m, 1.2 * widest_m  # a taught face never measures more
        self._tiles_m = box_faces(shapes)

    def extract(self, sighting: Sighting) -> SurfacePoints:
        depth, intrinsics, stride, noise = self._shrunk(sighting)
        points, focal = geometry.back_project(depth, intrinsics), intrinsics[0, 0]
        planes, tolerances, support_at, heights = find_supports(points, noise, focal, self._face_m)
        image, tiles = geometry.shrunk_colour(sighting.frame, stride, min(stride, 2)), np.zeros(depth.shape, np.int64)
        if image is not None and len(self._tiles_m):
            tiles = find_tiles(image, points, focal, self._tiles_m)
        for support in np.unique(support_at[(tiles > 0) & (support_at >= 0)]):
            if np.mean(tiles[(support_at == support) & (np.abs(heights) <= 1)] > 0) > _TILED:
                heights[support_at == support], support_at[support_at == support] = np.inf, -1
        noise_m, standing = np.float32(noise) * np.square(depth), (depth > 0) & (np.abs(heights) > 1)
        slack_m = (2 * noise_m + 0.2 * depth / focal)[standing].astype(float)
        scale = 1 / (focal * geometry.USUAL_PIXEL)
        own_normals, labels, at_border = geometry.smooth_surfaces(points, np.argwhere(standing), scale, slack_m)
        bends = np.bincount(labels, np.abs(heights[standing]) > _CLEAR) < 0.15 * np.bincount(labels)
        numbers = np.where(bends, SUPPORT, np.cumsum(~bends) - 1)[labels]
        segments, normals = np.where(depth > 0, SUPPORT, NOTHING), np.zeros(points.shape, np.float32)
        segments[standing] = np.where(own_normals.any(1) | bends[labels], numbers, NOTHING)
        normals[standing], borders = own_normals * (numbers >= 0)[:, None], ~standing
        borders[standing] = at_border
        if (tiles := tiles * (segments >= 0)).any():
            segments = np.where(tiles > 0, segments.max() + tiles, segments)
            borders |= cv2.morphologyEx(tiles.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
        colour = geometry.shrunk_colour(sighting.frame, stride)
        colours = np.full(points.shape, -1) if colour is None or colour.ndim < 3 else colour
        return SurfacePoints(
            intrinsics,
            depth,
            noise_m,
            normals,
            segments,
            borders,
            _rims(points, normals, segments, borders, tiles, focal),
            colours.astype(np.float32),
            _edges(image, depth.shape),
            planes,
            tolerances,
            support_at,
        )

    def _shrunk(self, sighting: Sighting) -> tuple[Floats32, Floats, int, float]:
        full, intrinsics = geometry.depth_of(sighting.frame)
        few, mask = full[::8, ::8], sighting.region.mask
        few = few[(few > 0) & (True if mask is None else mask[::8, ::8])]
        distance_m = np.percentile(few, 35) if len(few) else 1.0  # objects are nearer than most of what is round them
        pixel_m, strides = distance_m / intrinsics[0, 0], np.sqrt(full.size / np.array(_PIXELS))
        stride = max(min(round(self._pixel_m / pixel_m), round(strides[0])), int(np.ceil(strides[1])))
        depth, small = geometry.shrunk(full, intrinsics, stride)
        noise = _noise(depth)
        # Averaging more readings helps only until what is left is the camera's warp, or the scene's own detail.
        while noise * distance_m**2 > _QUIET * stride * pixel_m and 8 * stride < min(full.shape):
            coarser = geometry.shrunk(full, intrinsics, stride + 1)
            if (quieter := _noise(coarser[0])) > noise * np.sqrt(1 + 1 / stride):
                break
            (depth, small), noise, stride = coarser, quieter, stride + 1
        return depth, small, stride, noise


def taught_shapes(context: Context) -> dict[int, geometry.Shape]:
    """By the number of the library's entry."""
    library = context.library
    surfaces = [(index, entry) for index, entry in enumerate(library.entries) if entry.surface]
    return context.shared("shapes", lambda: {index: geometry.Shape.of(library, entry) for index, entry in surfaces})


def _noise(depth: Floats32) -> float:
    """The standard deviation of inverse depth, from fourth differences, which a smooth surface does not have."""
    spreads = []
    for image in (depth[::3], depth.T[::3]):
        taps = np.array([image[:, at : max(image.shape[1] - 8, 0) + at] for at in range(0, 10, 2)]).reshape(5, -1)
        spreads.append(np.abs(np.array([1, -4, 6, -4, 1]) / np.sqrt(70) @ (1 / taps[:, taps.all(0)])))
    both = np.concatenate(spreads)
    if not len(both):
        return _FINEST_NOISE
    for _ in range(3):  # the largest are the scene's edges
        spread = float(np.median(both)) / 0.67
        both = both[both <= 2.5 * spread]
    return max(spread, _FINEST_NOISE)


def _edges(image: Image | None, shape: tuple[int, ...]) -> Floats32:
    """The image is at twice the resolution, which keeps the thin gap between two boxes."""
    if image is None:
        return np.zeros((*shape, 3), np.float32)
    light = cv2.LUT(image, np.log(np.arange(256, dtype=np.float32) + 25))
    x, y = (cv2.Sobel(light, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    products = (cv2.resize(a * b, shape[::-1], interpolation=cv2.INTER_AREA) for a, b in ((x, x), (x, y), (y, y)))
    channels = np.atleast_3d(image).shape[2]
    tensor = np.dstack([np.atleast_3d(each) @ np.full(channels, 1 / channels, np.float32) for each in products])
    return np.asarray(tensor / (tensor[..., :1] + tensor[..., 2:] + _FAINT_EDGE**2), np.float32)


@jit
def _rims(points: Floats, normals: Floats32, segments: Ints, borders: Bools, tiles: Ints, focal: float) -> Floats32:
    """A flat part seen from above shows no walls, yet only they can tell where it lies."""
    rims = np.zeros(normals.shape, np.float32)
    for v in range(2, len(points) - 2):
        for u in range(2, points.shape[1] - 2):
            if segments[v, u] < 0 or not borders[v, u]:
                continue
            point = points[v, u, 0], points[v, u, 1], points[v, u, 2]
            normal = np.float64(normals[v, u, 0]), np.float64(normals[v, u, 1]), np.float64(normals[v, u, 2])
            if -dot(normal, point) < _FACE_ON * np.sqrt(dot(point, point)):
                continue
            right = down = beyond = beside = 0.0
            for dv in range(-2, 3):
                for du in range(-2, 3):
                    other = points[v + dv, u + du, 0], points[v + dv, u + du, 1], points[v + dv, u + du, 2]
                    drop_m = dot(normal, point) - dot(normal, other)
                    seam = tiles[v, u] > 0 and tiles[v + dv, u + du] != tiles[v, u]
                    if (
                        seam
                        or other[2] == 0
                        or drop_m > (0.3 if segments[v + dv, u + du] == SUPPORT else 2) * point[2] / focal
                    ):
                        right, down, beyond, beside = (
                            right + du,
                            down + dv,
                            beyond + 1,
                            beside + (du * du + dv * dv == 1),
                        )
            if beside and 5 <= beyond <= 15 and right * right + down * down > 25:
                # The wall holds the face's normal and the edge, which is where the line of sight grazes it.
                along = cross(normal, cross(point, (-down, right, 0.0)))
                wall = cross(along, normal)
                length = np.sqrt(dot(wall, wall)) * (1 if wall[0] * right + wall[1] * down > 0 else -1)
                for k in range(3):
                    rims[v, u, k] = wall[k] / length
    return rims
