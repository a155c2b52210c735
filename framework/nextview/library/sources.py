"""Finds the objects in the files and folders that a user names."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from nextview.base.arrays import Floats
from nextview.base.errors import NextviewError
from nextview.base.videos import is_video
from nextview.core.messages import normal_name
from nextview.core.views import Frame
from nextview.geometry.surfaces import STEP, SUFFIXES, Surface, cleaned, read_surface
from nextview.library import file_names

MAX_NAME = 100
# Names that tell nothing of the object. A mesh is then named by its folder, or a folder's only mesh by its file.
_PLAIN_FILES = ("textured", "textured_simple", "nontextured", "model", "mesh", "scene", "cloud", "untitled")
_PLAIN_FOLDERS = ("meshes", "models", "objects", "parts", "cad")
_TEXTURE_FOLDERS = ("texture", "textures", "materials", "maps", "images", "thumbnails")


def checked_name(name: str) -> str:
    """A name as the library keeps it. It is never used as a path or a topic, so any visible text will do."""
    name = normal_name(name)
    if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise NextviewError(f"a name must have 1 to {MAX_NAME} characters and no control codes, unlike {name!r:.60}")
    return name


def checked_roi(roi: Iterable[float | str]) -> tuple[float, float, float, float]:
    try:
        edges = tuple(map(float, roi))
    except (TypeError, ValueError):
        edges = ()
    if len(edges) != 4 or not (0 <= edges[0] < edges[2] <= 1 and 0 <= edges[1] < edges[3] <= 1):
        raise NextviewError("roi must be left, top, right and bottom as fractions of the frame, such as 0.2,0.1,0.8,1")
    return edges[0], edges[1], edges[2], edges[3]


@attrs.frozen
class Source:
    """One object to teach. Each photo is a file, or the bytes of a PNG or a JPEG."""

    name: str = attrs.field(converter=checked_name)
    photos: Mapping[float, Path | bytes] = attrs.Factory(dict)  # by angle
    empty_table: Path | bytes | None = None
    resting_pose: str | None = attrs.field(default=None, converter=attrs.converters.optional(checked_name))
    surface: Path | Surface | None = None  # a mesh or a cloud: a file, or one in metres
    frames: Mapping[float, Frame] = attrs.Factory(dict)  # by angle: a depth camera's, to build the surface from
    world_from_camera: Floats | None = attrs.field(default=None, eq=False)  # for those, if the turntable is calibrated
    roi: tuple[float, float, float, float] | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_roi)
    )
    video: Path | None = None  # of a spin, to take the photos from
    counted: bool = False  # the photos are files in order, and their angles only a guess
    angle_sd_deg: float = 0.0  # of the photos' angles, where those were found in the images

    @classmethod
    def of_photos(cls, name: str, files: Sequence[Path], where: Path) -> "Source":
        photos, empty_table, counted = file_names.spin_of(files, where)
        return cls(name, photos, empty_table, counted=counted)

    def surface_m(self, units: str | None = None) -> tuple[Surface | None, str | None]:
        """Its mesh or cloud, cleaned and in metres, and a note for the user if the unit had to be inferred."""
        if isinstance(self.surface, Path):
            units = "m" if self.surface.suffix.lower() in STEP else units
            return cleaned(read_surface(self.surface), self.surface).in_metres(units, self.surface)
        return (None, None) if self.surface is None else cleaned(self.surface, self.name).in_metres("m", self.name)


def find_sources(paths: Iterable[str | Path]) -> list[Source]:
    """Each path is an object's folder, a folder of such folders, videos, meshes or NAME__ANGLE photos, or a file."""
    given = [Path(path).expanduser() for path in paths]
    videos = [path for path in given if is_video(path)]
    files = [path for path in given if not path.is_dir() and path not in videos]
    meshes = _meshes_among(files)
    files = [path for path in files if path.suffix.lower() not in SUFFIXES and not path.name.endswith(file_names.MASK)]
    for path in files + meshes + videos:
        if not path.exists():
            raise NextviewError(f"{path} does not exist")
        if path in files and (not file_names.photos_among([path]) or "__" not in path.stem):
            raise NextviewError(
                f"cannot teach {path}: give a folder of one object's photos, a video, NAME__ANGLE photos, "
                f"or a mesh or cloud ({', '.join(SUFFIXES)})"
            )
    return [
        *_flat(files),
        *(Source(path.stem, video=path) for path in videos),
        *(
            Source(_name(path.parent) if path.stem.lower() in _PLAIN_FILES else path.stem, surface=path)
            for path in meshes
        ),
        *(source for path in given if path.is_dir() for source in _in_folder(path, nested=False)),
    ]


def find_samples(paths: Iterable[str | Path]) -> list[Source]:
    """As `find_sources`, but each photo that is named by itself is one sample."""
    samples = []
    for path in (Path(path).expanduser() for path in paths):
        alone = path.is_file() and not is_video(path) and path.suffix.lower() not in SUFFIXES
        if alone and path.name.lower().endswith(file_names.MASK):
            continue
        photo = alone and file_names.photos_among([path])
        samples += [Source(path.stem[:MAX_NAME], {0.0: path})] if photo else find_sources([path])
    return samples


def _name(folder: Path) -> str:
    return folder.resolve().name if folder.name in ("", "..") else folder.name


def _meshes_among(paths: Iterable[Path]) -> list[Path]:
    """Where one mesh is there in several formats, the one that keeps most."""
    meshes = [path for path in paths if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    meshes.sort(key=lambda path: -SUFFIXES.index(path.suffix.lower()))
    return file_names.natural({path.with_suffix(""): path for path in meshes}.values())


def _in_folder(folder: Path, nested: bool) -> Iterator[Source]:
    paths = file_names.listing(folder)
    photos, folders = file_names.photos_among(paths), [path for path in paths if path.is_dir()]
    views = [path for path in photos if path.stem.lower() != file_names.EMPTY_TABLE]
    videos = [path for path in paths if is_video(path) and not views]  # beside photos, a video is a phone's extra
    if meshes := _meshes_among(paths):  # the pictures beside them are textures
        folders = [each for each in folders if each.name.lower() not in _TEXTURE_FOLDERS and not nested]
        if len(meshes) == 1 and not folders and (nested or _name(folder).lower() not in _PLAIN_FOLDERS):
            yield Source(_name(folder), surface=meshes[0])
        elif nested:
            raise NextviewError(f"{folder} holds {len(meshes)} meshes; keep one in each object's folder")
        else:
            yield from (Source(path.stem, surface=path) for path in meshes)
            yield from (source for each in folders for source in _in_folder(each, nested=True))
    elif videos and nested:
        if len(videos) > 1:
            raise NextviewError(f"{folder} holds {len(videos)} videos; keep one in each object's folder")
        yield Source(_name(folder), empty_table=next(iter(photos), None), video=videos[0])
    elif (folders or videos) and not nested and not views:
        yield from (Source(path.stem, empty_table=next(iter(photos), None), video=path) for path in videos)
        for each in folders:
            for source in _in_folder(each, nested=True):
                yield attrs.evolve(source, empty_table=source.empty_table or next(iter(photos), None))
    elif not nested and (spun := [each for each in folders if file_names.photos_among(file_names.listing(each))]):
        raise NextviewError(
            f"{folder} holds both photos ({views[0].name}) and folders of photos ({spun[0].name}); separate them"
        )
    elif any("__" in path.stem for path in views) and not nested:
        if odd := [path for path in views if "__" not in path.stem]:
            raise NextviewError(f"{odd[0]} is not named NAME__ANGLE like the photos beside it; rename it or move it")
        empty = next((path for path in photos if path not in views), None)
        yield from (attrs.evolve(source, empty_table=empty) for source in _flat(views))
    else:
        yield Source.of_photos(_name(folder), photos, folder)


def _flat(photos: Iterable[Path]) -> Iterator[Source]:
    groups: dict[str, list[Path]] = {}
    for path in file_names.natural(photos):
        groups.setdefault(path.stem.rpartition("__")[0], []).append(path)
    for name, group in groups.items():
        yield Source.of_photos(name, group, group[0].parent)
