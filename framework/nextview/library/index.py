"""A library's entries, as its index and their own folders record them."""

import contextlib
import functools
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

import attrs
import cattrs
from natsort import natsorted

from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError

FORMAT = 1
INDEX = "library.json"
RECORD = "entry.json"  # in an entry's folder: its line of the index
SURFACE = "surface.npz"
ID_GLOB = "[0-9a-f]" * 20


class LostIndex(NextviewError):
    """The index is damaged or gone, though the objects may be whole."""


@attrs.frozen
class Photo:
    file: str
    angle_deg: float
    mask: str | None = None  # a file that is white where the object is, as the user gave it


@attrs.frozen
class Mark:
    """A place on an object that inspection is to ignore, or that must be as taught."""

    rule: Literal["ignore", "require"]
    angle_deg: float  # of the photo that it is drawn on
    box: tuple[float, float, float, float]  # left, top, right and bottom, as fractions of that photo


@attrs.frozen
class Entry:
    """One good sample of an object, in one resting pose."""

    id: str = attrs.field(validator=attrs.validators.matches_re("[0-9a-f]+"))
    name: str
    resting_pose: str | None = None
    photos: tuple[Photo, ...] = ()  # by rising angle
    empty_table: str | None = None  # a photo of the scene without the object
    surface: str | None = None  # a mesh or a point cloud, in metres
    roi: tuple[float, float, float, float] | None = None  # left, top, right, bottom as fractions: where the object is
    unreadable: tuple[str, ...] = ()  # files that are left out of the fields above; never stored
    sample: int = 0  # counts the entries that share a name and a resting pose; they share a yaw 0 too
    marks: tuple[Mark, ...] = ()  # the only field that may change
    angle_sd_deg: float = 0.0  # of the photos' angles, where those were found in the images

    @property
    def files(self) -> tuple[str, ...]:
        named = (*(file for photo in self.photos for file in (photo.file, photo.mask)), self.empty_table, self.surface)
        return tuple(dict.fromkeys(filter(None, named)))

    @property
    def key(self) -> str:
        """Differs whenever its files differ. Whatever is derived from an entry is kept under this."""
        return " ".join((self.id, *self.unreadable))


# Most entries have the same photos' names and angles. Sharing those makes a large library quick to open and to pickle.
_photo = functools.lru_cache(4096)(Photo)
_converter = cattrs.Converter()
_converter.register_structure_hook(
    Photo, lambda stored, _: _photo(str(stored["file"]), float(stored["angle_deg"]), stored.get("mask"))
)
_converter.register_unstructure_hook(
    Photo, cattrs.gen.make_dict_unstructure_fn(Photo, _converter, _cattrs_omit_if_default=True)
)
_converter.register_unstructure_hook(
    Entry,
    cattrs.gen.make_dict_unstructure_fn(
        Entry,
        _converter,
        unreadable=cattrs.override(omit=True),
        sample=cattrs.override(omit_if_default=True),
        marks=cattrs.override(omit_if_default=True),
        angle_sd_deg=cattrs.override(omit_if_default=True),
    ),
)


def folder_of(library: Path, entry_id: str) -> Path:
    return library / "objects" / entry_id


def stored_ids(library: Path) -> set[str]:
    return {folder.name for folder in library.glob(f"objects/{ID_GLOB}")}


def parsed_entry(stored: Any) -> Entry:
    return _converter.structure(stored, Entry)


def read_index(library: Path) -> tuple[Entry, ...] | None:
    """None where there is no library."""
    try:
        stored = parse_json((library / INDEX).read_bytes())
        if stored["format"] > FORMAT:
            raise NextviewError(
                f"the library {library} has format {stored['format']}, and this nextview reads up to {FORMAT}; "
                "upgrade nextview"
            )
        return _converter.structure(stored["entries"], tuple[Entry, ...])
    except (FileNotFoundError, NotADirectoryError):
        if not stored_ids(library):
            return None
        cause = "is gone"
    except cattrs.BaseValidationError as error:
        cause = f"is damaged: {cattrs.transform_error(error, 'entries')[0]}"
    except (ValueError, KeyError, TypeError) as error:
        cause = f"is damaged: {type(error).__name__}: {error}"
    raise LostIndex(f"{library / INDEX} {cause}; make it again with: nextview library {library} --rebuild")


def in_order(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(natsorted(entries, lambda entry: (entry.name, entry.resting_pose or "", entry.sample)))


def write_index(library: Path, entries: Iterable[Entry]) -> None:
    stored = {"format": FORMAT, "entries": _converter.unstructure(in_order(entries))}
    with replacing(library / INDEX) as file:
        write_through(file, json.dumps(stored).encode())


def record_of(entry: Entry) -> bytes:
    return json.dumps(_converter.unstructure(entry)).encode()


def write_through(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
