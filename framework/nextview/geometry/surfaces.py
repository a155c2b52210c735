"""An object's surface, a mesh or a cloud, and the files that people keep them in."""

import io
import struct
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from nextview.base.arrays import Floats, Image, Ints
from nextview.base.errors import NextviewError

STEP = (".step", ".stp")  # these state their unit, and are read as metres
# By preference, where a folder has one mesh in several formats.
SUFFIXES = (".obj", ".glb", ".gltf", ".ply", ".stl", *STEP, ".pcd")
MAX_BYTES = 256 * 2**20
MAX_ELEMENTS = 5_000_000  # faces, or points
UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
SIZES_M = (0.01, 1.5)  # of an object's longest side
UNPAINTED = 185  # the grey of a face that has neither the texture nor a colour


@attrs.frozen(eq=False)
class Surface:
    """A mesh, or without faces a cloud."""

    vertices: Floats  # (N, 3)
    faces: Ints | None = None  # (F, 3)
    colours: Image | None = None  # (N, 3)
    uv: Floats | None = None  # (N, 2), with v up; NaN where `colours` hold instead
    texture: Image | None = None  # (H, W, 3)
    normals: Floats | None = None  # (N, 3) outwards, for a cloud that has them

    @classmethod
    def load(cls, path: Path) -> "Surface":
        """A surface as a library keeps it."""
        try:
            with np.load(path) as arrays:
                return cls(**arrays)
        except MemoryError:
            raise
        except Exception as error:
            raise NextviewError(f"{path} is damaged ({error}); teach that object again") from None

    def encode(self) -> bytes:
        file = io.BytesIO()
        arrays = attrs.asdict(self, filter=lambda _, array: array is not None)
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @property
    def size(self) -> float:
        """The longest side of its bounding box."""
        return float(np.ptp(self.vertices, axis=0).max())

    def in_metres(self, units: str | None, where: object) -> tuple["Surface", str | None]:
        """The surface scaled to metres, and a note for the user if the unit had to be inferred."""
        size, (least_m, most_m), note = self.size, SIZES_M, None
        if units is None:
            # A unit is plausible if it gives a size that a depth camera over a table can work with.
            plausible = [unit for unit, scale in UNITS_M.items() if least_m <= size * scale <= most_m]
            # Sizes in centimetres that large are rare enough to leave out; inches end sooner still.
            units = "m" if "m" in plausible else "mm" if "mm" in plausible and size >= 50 else None
            if units is None and plausible:
                choices = " or ".join(f"{size * UNITS_M[unit]:.3g} m if in {unit}" for unit in plausible)
                raise NextviewError(f"{where} is {size:.4g} units long, which is {choices}; say which with --units")
            if units == "mm":
                note = f"{where} is {size:.4g} units long, so it was read as millimetres; change that with --units"
        elif units not in UNITS_M:
            raise NextviewError(f"units must be one of {', '.join(UNITS_M)}, not {units!r:.20}")
        scale = UNITS_M[units or "m"]
        if not least_m <= size * scale <= most_m:
            remedy = "the unit that it was exported in" if str(where).lower().endswith(STEP) else "--units"
            raise NextviewError(
                f"{where} is {size * scale:.4g} m long, and objects must be {least_m} to {most_m} m; check {remedy}"
            )
        return attrs.evolve(self, vertices=self.vertices * scale), note


def read_surface(path: Path) -> Surface:
    """A mesh or a cloud, in the file's own frame and units. A cloud may hold NaNs, in its pixels' order."""
    try:
        _check_size(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            surface = _read_pcd(path) if path.suffix.lower() == ".pcd" else _read_mesh(path)
    except (NextviewError, MemoryError):
        raise
    except OSError as error:
        raise NextviewError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # the parsers raise whatever their input trips
        raise NextviewError(f"{path} is damaged, or is not a {path.suffix[1:].upper()} file ({error!r:.80})") from None
    _check_count(path, len(surface.vertices if surface.faces is None else surface.faces))
    if surface.faces is not None and not 0 <= surface.faces.min() <= surface.faces.max() < len(surface.vertices):
        raise NextviewError(f"{path} is damaged: a face names a vertex that is not there")
    if not np.isfinite(surface.vertices).all(1).any():
        raise NextviewError(f"{path} is empty: it holds no faces and no points")
    return surface


def cleaned(surface: Surface, where: object) -> Surface:
    """Without NaNs, faces of no area, and vertices that no face uses."""
    keep, faces = np.isfinite(surface.vertices).all(1), surface.faces
    if faces is None:
        keep &= surface.vertices.any(1)  # some cameras write "no reading" as the origin
    else:
        corners = surface.vertices[faces]
        faces = faces[np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1) > 0]
        keep = np.bincount(faces.ravel(), minlength=len(surface.vertices)) > 0
        faces = (np.cumsum(keep) - 1)[faces].astype(np.int32)
    if keep.sum() < (100 if faces is None else 3):
        raise NextviewError(f"{where} has too little to teach: a mesh needs a face, and a cloud 100 points")
    per_vertex = {name: getattr(surface, name) for name in ("vertices", "colours", "uv", "normals")}
    kept = {name: array[keep] for name, array in per_vertex.items() if array is not None}
    return attrs.evolve(surface, faces=faces, **kept)


def _check_size(path: Path) -> None:
    """Refuse by the file's size and by what its header claims, before anything is allocated."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise NextviewError(f"{path} is {size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB; simplify it")
    with path.open("rb") as file:
        head = file.read(4096)
    for words in map(bytes.split, head.splitlines()):
        if words[:1] in ([b"POINTS"], [b"element"]) and words[-1].isdigit():
            _check_count(path, int(words[-1]))
    if (
        path.suffix.lower() == ".stl"
        and size >= 84
        and size == 84 + 50 * (count := struct.unpack("<I", head[80:84])[0])
    ):
        _check_count(path, count)


def _check_count(path: Path, count: int) -> None:
    if count > MAX_ELEMENTS:
        raise NextviewError(f"{path} has {count:,} faces or points, and the limit is {MAX_ELEMENTS:,}; simplify it")


def _read_pcd(path: Path) -> Surface:
    from pypcd4 import PointCloud

    table = np.atleast_1d(PointCloud.from_path(path).pc_data)
    fields = table.dtype.names or ()

    def columns(*names: str) -> Any:
        return np.column_stack([table[name] for name in names]).astype(float) if names[0] in fields else None

    packed = next((np.ascontiguousarray(table[name]) for name in ("rgb", "rgba") if name in fields), None)
    colours = None if packed is None else packed.view(np.uint8).reshape(len(table), 4)[:, 2::-1]
    return Surface(columns(*"xyz"), colours=_varied(colours), normals=columns("normal_x", "normal_y", "normal_z"))


def _read_mesh(path: Path) -> Surface:
    import trimesh

    from nextview.geometry.mesh_files import paint, read_parts

    step = path.suffix.lower() in STEP
    parts = read_parts(path, step)
    if meshes := [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]:
        # The colours of a CAD model tell its faces apart, and are seldom those of the part.
        return _joined(
            [Surface(np.array(mesh.vertices), np.array(mesh.faces), **({} if step else paint(mesh))) for mesh in meshes]
        )
    clouds = [part for part in parts if isinstance(part, trimesh.PointCloud | trimesh.Trimesh) and len(part.vertices)]
    if not clouds:
        return Surface(np.zeros((0, 3)))
    cloud: Any = clouds[0]
    colours = np.asarray(getattr(cloud, "colors", ()))
    raw = cloud.metadata.get("_ply_raw", {}).get("vertex", {})
    normals = None
    if "nx" in raw.get("properties", ()):
        normals = np.column_stack([np.ravel(raw["data"][name]) for name in ("nx", "ny", "nz")]).astype(float)
    return Surface(np.array(cloud.vertices), colours=_varied(colours[:, :3]) if len(colours) else None, normals=normals)


def _joined(parts: list[Surface]) -> Surface:
    """One mesh from several."""
    from nextview.geometry.mesh_files import atlas

    if len(parts) == 1:
        return attrs.evolve(parts[0], colours=_varied(parts[0].colours))
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    faces = np.vstack([np.add(part.faces, start) for part, start in zip(parts, starts, strict=False)])  # type: ignore[arg-type]
    whole = Surface(np.vstack([part.vertices for part in parts]), faces)
    if any(part.texture is None and part.colours is None for part in parts):
        return whole
    grey = [np.full((len(part.vertices), 3), UNPAINTED, np.uint8) for part in parts]
    colours = np.vstack([grey[index] if part.colours is None else part.colours for index, part in enumerate(parts)])
    printed = {index: part for index, part in enumerate(parts) if part.texture is not None}
    if not printed:
        return attrs.evolve(whole, colours=_varied(colours))
    texture, placed = atlas(*zip(*((part.texture, part.uv) for part in printed.values()), strict=True))
    uv = np.full((len(colours), 2), np.nan)
    for index, own in zip(printed, placed, strict=True):
        uv[starts[index] : starts[index + 1]] = own
    return attrs.evolve(whole, colours=None if len(printed) == len(parts) else colours, uv=uv, texture=texture)


def _varied(colours: Image | None) -> Image | None:
    """None for a single colour all over: that is an exporter's default far more often than the object's colour."""
    return None if colours is None or not len(colours) or not np.ptp(colours, axis=0).any() else np.array(colours)
