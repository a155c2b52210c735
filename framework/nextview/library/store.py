"""The library on disk.

    library.json    the index: the format version and the list of entries; replaced atomically
    objects/ID/     one entry's source files, which never change, and its line of the index
    pending/        marks for the entries that are being added or forgotten
    cache/          features and search trees; safe to delete

A change writes its folders first and the index last, so an object is whole or absent whenever a writer dies.
"""

import contextlib
import functools
import hashlib
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import filelock
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Image, wrap_deg
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image, read_image
from nextview.library import index, pending
from nextview.library.index import Entry as Entry
from nextview.library.index import Mark as Mark
from nextview.library.index import Photo as Photo
from nextview.library.leases import Lease

_LOCK = "library.lock"

Arrays = Mapping[str, NDArray[Any]]


@attrs.frozen
class Library:
    """A snapshot of a library. While it is kept, its files stay, though another program forgets or replaces them."""

    path: Path
    entries: tuple[Entry, ...] = ()
    _lease: Lease | None = attrs.field(default=None, eq=False, repr=False)

    @classmethod
    def open(cls, path: str | Path, *, missing_ok: bool = False) -> "Library":
        """With `missing_ok`, a folder that is absent or empty is an empty library."""
        path = Path(path).expanduser()
        lease = Lease(path) if (path / index.INDEX).exists() else None  # first, or a writer could come between
        return cls(path, _listed(path, missing_ok), lease)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.name for entry in self.entries))

    @functools.cached_property
    def revision(self) -> str:
        """Differs whenever the entries differ."""
        return _digest([(entry.key, entry.marks) if entry.marks else entry.key for entry in self.entries])

    def samples(self, name: str, resting_pose: str | None = None) -> tuple[Entry, ...]:
        """The entries of one object in one resting pose. Spins come before single photos, and otherwise by age."""
        alike = (entry for entry in self.entries if (entry.name, entry.resting_pose) == (name, resting_pose))
        return tuple(sorted(alike, key=lambda entry: (len(entry.photos) < 2, entry.sample)))

    def folder(self, entry: Entry) -> Path:
        return index.folder_of(self.path, entry.id)

    def photo(self, entry: Entry, angle_deg: float, long_side: int | None = None) -> Image:
        """The entry's photo that is nearest to an angle. `long_side` is as for `read_image`."""
        photo = min(entry.photos, key=lambda photo: abs(float(wrap_deg(photo.angle_deg - angle_deg))))
        return read_image(self.folder(entry) / photo.file, long_side=long_side)

    def jpeg(self, entry: Entry, angle_deg: float, long_side: int) -> bytes:
        """A small copy of that."""
        return encode_image(self.photo(entry, angle_deg, long_side), "jpeg", long_side)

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
            with index.replacing(path) as file:
                np.savez(file, allow_pickle=False, **arrays)
        return arrays

    def cache_folder(self, entry: Entry | None) -> Path:
        return self.path / "cache" / (entry.id if entry else self.revision)

    def is_cached(self, entry: Entry | None, key: object) -> bool:
        return self._cache_path(entry, key).exists()

    def _cache_path(self, entry: Entry | None, key: object) -> Path:
        key = (key, entry.key) if entry and entry.unreadable else key
        return self.cache_folder(entry) / f"{_digest(key)}.npz"

    @classmethod
    @contextlib.contextmanager
    def changing(cls, path: str | Path) -> Iterator["Change"]:
        """Change a library, all or nothing, as its only writer."""
        path = Path(path).expanduser()
        _listed(path)
        with only_writer(path):
            before = _listed(path)
            change = Change(path, list(before))
            try:
                if not (path / index.INDEX).exists():
                    index.write_index(path, [])
                yield change
                for entry_id in {entry.id for entry in before} - {entry.id for entry in change.entries}:
                    pending.mark(path, entry_id, "forgetting")
                index.write_index(path, change.entries)
                _record(path, change.entries, before)
            finally:
                _sweep(path)

    def tidy(self) -> None:
        """Delete the forgotten entries that no snapshot needs any longer. Each change does so too."""
        if pending.marks(self.path):
            with contextlib.suppress(OSError), filelock.FileLock(self.path / _LOCK, timeout=0):
                _sweep(self.path)


@attrs.frozen
class Change:
    path: Path
    entries: list[Entry]  # remove from this to forget

    @property
    def library(self) -> Library:
        """As it will be, if the change is made."""
        return Library(self.path, index.in_order(self.entries))

    def add(self, entry: Entry, files: Mapping[str, Path | bytes]) -> Entry:
        """Store an entry under a new id, with its files by name."""
        entry = attrs.evolve(entry, id=uuid.uuid4().hex[:20])
        pending.mark(self.path, entry.id, "adding")
        folder = index.folder_of(self.path, entry.id)
        folder.mkdir(parents=True)
        for name, source in {**files, index.RECORD: index.record_of(entry)}.items():
            with (folder / name).open("xb") as file:
                index.write_through(file, source.read_bytes() if isinstance(source, Path) else source)
        self.entries.append(entry)
        return entry


@contextlib.contextmanager
def only_writer(path: Path) -> Iterator[None]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path / _LOCK):
            yield
    except OSError as error:
        raise NextviewError(f"cannot write to the library {path}: {error.strerror or error}") from error


def _listed(path: Path, missing_ok: bool = True) -> tuple[Entry, ...]:
    if (entries := index.read_index(path)) is not None:
        return entries
    if not missing_ok:
        raise NextviewError(f"there is no library at {path}; make one with: nextview teach")
    if path.exists() and (path.is_file() or any(not _harmless(each.name) for each in path.iterdir())):
        raise NextviewError(f"{path} is not a library and is not empty; name a new folder")
    return ()


def _harmless(name: str) -> bool:
    return name.startswith(".") or name in (_LOCK, index.INDEX, "Thumbs.db", "desktop.ini", "lost+found")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _record(path: Path, entries: Iterable[Entry], before: Iterable[Entry]) -> None:
    """Give each folder its line of the index, from which the index can be rebuilt."""
    marks = {entry.id: entry.marks for entry in before}
    for entry in entries:
        record = index.folder_of(path, entry.id) / index.RECORD
        with contextlib.suppress(OSError):  # the folder is gone, or the disk is full
            if not record.exists() or marks.get(entry.id, entry.marks) != entry.marks:
                with index.replacing(record) as file:
                    file.write(index.record_of(entry))


def _sweep(path: Path) -> None:
    library = Library(path, _listed(path))
    pending.settle(path, {entry.id for entry in library.entries})
    wanted = {library.revision, *index.stored_ids(path)}
    for folder in path.glob(f"cache/{index.ID_GLOB}"):
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)
