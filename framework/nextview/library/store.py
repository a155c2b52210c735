"""The library on disk.

    library.json    the format version and the list of entries; replaced atomically
    objects/ID/     one entry's source files, which never change
    cache/          features and indexes; safe to delete

A change writes its folders first and the list last, so an object is whole or absent whenever a writer dies.
"""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import cattrs
import filelock
import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from nextview.base.arrays import wrap_deg
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image, read_image

FORMAT = 1
_LIST = "library.json"
_LOCK = "library.lock"

Arrays = Mapping[str, NDArray[Any]]


@attrs.frozen
class Photo:
    file: str
    angle_deg: float


@attrs.frozen
class Entry:
    """One object in one resting pose."""

    id: str = attrs.field(validator=attrs.validators.matches_re("[0-9a-f]+"))
    name: str
    resting_pose: str | None = None
    photos: tuple[Photo, ...] = ()  # by rising angle
    empty_table: str | None = None  # a photo of the scene without the object
    surface: str | None = None  # a mesh or a point cloud, in metres


# Most entries have the same photos' names and angles. Sharing those makes a large library quick to open and to pickle.
_photo = functools.lru_cache(4096)(Photo)
_converter = cattrs.Converter()
_converter.register_structure_hook(Photo, lambda stored, _: _photo(str(stored["file"]), float(stored["angle_deg"])))


@attrs.frozen
class Library:
    """A snapshot of a library."""

    path: Path
    entries: tuple[Entry, ...] = ()

    @classmethod
    def open(cls, path: str | Path, *, missing_ok: bool = False) -> "Library":
        """With `missing_ok`, a folder that is absent or empty is an empty library."""
        path = Path(path).expanduser()
        try:
            stored = json.loads((path / _LIST).read_bytes())
            if stored["format"] > FORMAT:
                raise NextviewError(
                    f"the library {path} has format {stored['format']}, and this nextview reads up to {FORMAT}; "
                    "upgrade nextview"
                )
            return cls(path, _converter.structure(stored["entries"], tuple[Entry, ...]))
        except (FileNotFoundError, NotADirectoryError):
            if not missing_ok:
                raise NextviewError(f"there is no library at {path}; make one with: nextview teach") from None
            if path.exists() and (path.is_file() or any(not _harmless(each.name) for each in path.iterdir())):
                raise NextviewError(f"{path} is not a library and is not empty; name a new folder") from None
            return cls(path)
        except cattrs.BaseValidationError as error:
            raise NextviewError(f"{path / _LIST} is damaged: {cattrs.transform_error(error, 'entries')[0]}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise NextviewError(f"{path / _LIST} is damaged: {type(error).__name__}: {error}") from None

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.name for entry in self.entries))

    @functools.cached_property
    def revision(self) -> str:
        """Differs whenever the entries differ."""
        return _digest([entry.id for entry in self.entries])

    def folder(self, entry: Entry) -> Path:
        return self.path / "objects" / entry.id

    def jpeg(self, entry: Entry, angle_deg: float, long_side: int) -> bytes:
        """A small copy of the entry's photo that is nearest to an angle."""
        photo = min(entry.photos, key=lambda photo: abs(float(wrap_deg(photo.angle_deg - angle_deg))))
        return encode_image(read_image(self.folder(entry) / photo.file, long_side=long_side), "jpeg", long_side)

    def cached(self, entry: Entry | None, key: object, build: Callable[[], Arrays]) -> Arrays:
        """Arrays derived from one entry, or with None from all, built when the cache lacks them or is damaged.

        The repr of `key` must cover everything else that they depend on.
        """
        path = self._cache_path(entry, key)
        with contextlib.suppress(Exception), path.open("rb") as stored:  # damage raises many kinds
            return dict(np.load(stored))
        arrays = build()
        # A library on a full or read-only disk still works, only more slowly.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with _replacing(path) as file:
                np.savez(file, allow_pickle=False, **arrays)
        return arrays

    def is_cached(self, entry: Entry | None, key: object) -> bool:
        return self._cache_path(entry, key).exists()

    def _cache_path(self, entry: Entry | None, key: object) -> Path:
        return self.path / "cache" / (entry.id if entry else self.revision) / f"{_digest(key)}.npz"

    @classmethod
    @contextlib.contextmanager
    def changing(cls, path: str | Path) -> Iterator["Change"]:
        """Change a library, all or nothing, as its only writer."""
        path = cls.open(path, missing_ok=True).path
        try:
            path.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path / _LOCK):
                change = Change(path, list(cls.open(path, missing_ok=True).entries))
                try:
                    if not (path / _LIST).exists():
                        _write_list(path, [])
                    yield change
                    _write_list(path, change.entries)
                finally:
                    _sweep(cls.open(path, missing_ok=True))
        except OSError as error:
            raise NextviewError(f"cannot write to the library {path}: {error.strerror or error}") from error


@attrs.frozen
class Change:
    path: Path
    entries: list[Entry]  # remove from this to forget

    def add(self, entry: Entry, files: Mapping[str, Path | bytes]) -> Entry:
        """Store an entry under a new id, with its files by name."""
        entry = attrs.evolve(entry, id=uuid.uuid4().hex[:20])
        folder = Library(self.path).folder(entry)
        folder.mkdir(parents=True)
        for name, source in files.items():
            with (folder / name).open("xb") as file:
                file.write(source.read_bytes() if isinstance(source, Path) else source)
                _flush(file)
        self.entries.append(entry)
        return entry


def _harmless(name: str) -> bool:
    return name.startswith(".") or name in (_LOCK, _LIST, "Thumbs.db", "desktop.ini", "lost+found")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_list(path: Path, entries: Iterable[Entry]) -> None:
    ordered = natsorted(entries, lambda entry: (entry.name, entry.resting_pose or ""))
    with _replacing(path / _LIST) as file:
        file.write(json.dumps({"format": FORMAT, "entries": cattrs.unstructure(ordered)}).encode())
        _flush(file)


def _sweep(library: Library) -> None:
    """Delete what the list does not name: forgotten entries, and whatever a dead writer left."""
    wanted = {library.revision, *(entry.id for entry in library.entries)}
    for kind in ("objects", "cache"):
        for folder in library.path.glob(f"{kind}/" + "[0-9a-f]" * 20):
            if folder.name not in wanted:
                shutil.rmtree(folder, ignore_errors=True)
