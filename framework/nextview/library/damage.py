"""Finds the stored files that cannot be read, so that a method is built on the rest."""

import contextlib
import functools
import os
from concurrent.futures import ThreadPoolExecutor

import attrs

from nextview.base.errors import NextviewError
from nextview.base.images import read_image
from nextview.geometry.surfaces import Surface
from nextview.library.store import Entry, Library

_READABLE = "readable"  # in an entry's cache: the sizes and times of its files when they were last decoded
_NAMED = 5  # objects in a report, which must stay one line


@attrs.frozen
class Damage:
    """What is unreadable in a snapshot. False if nothing is."""

    library: Library
    entries: tuple[Entry, ...]  # the damaged ones, each less its unreadable files
    _stamps: tuple[tuple[Entry, bytes], ...]  # of the same, whole

    @classmethod
    def of(cls, library: Library, *, afresh: bool = False) -> "Damage":
        """A file is decoded once, and again when its size or time changes, or with `afresh`."""
        unproven = [entry for entry in library.entries if afresh or not _is_vouched_for(library, entry)]
        with ThreadPoolExecutor(2) as pool:  # decoding releases the GIL
            parts = pool.map(functools.partial(_readable_part, library), unproven)
            found = {whole: part for whole, part in zip(unproven, parts, strict=True) if part != whole}
        return cls(library, tuple(found.values()), tuple((whole, _stamp(library, whole)) for whole in found))

    @property
    def touched(self) -> bool:
        """Whether a damaged entry's files have changed since, as when they are restored."""
        return any(_stamp(self.library, whole) != stamp for whole, stamp in self._stamps)

    def __bool__(self) -> bool:
        return bool(self.entries)

    def __str__(self) -> str:
        def describe(entry: Entry) -> str:
            more = len(entry.unreadable) - 1
            return (
                f"{entry.name!r} ({self.library.folder(entry) / entry.unreadable[0]}{f' and {more} more' * bool(more)})"
            )

        named, more = ", ".join(map(describe, self.entries[:_NAMED])), len(self.entries[_NAMED:])
        return (
            f"cannot read files of {named}{f' and {more} more objects' * bool(more)}; nothing is called unknown until "
            "you restore them, teach with --replace, or forget"
        )

    @property
    def rest(self) -> Library:
        """An object that has lost some photos stays with the others, so that a look-alike cannot take its place."""
        parts = {entry.id: entry for entry in self.entries}
        entries = (parts.get(entry.id, entry) for entry in self.library.entries)
        return attrs.evolve(self.library, entries=tuple(entry for entry in entries if entry.photos or entry.surface))


def vouch_for(library: Library, entry: Entry) -> None:
    """Note that all of an entry's files have just been read."""
    _note(library, entry, _stamp(library, entry))


def _note(library: Library, entry: Entry, stamp: bytes) -> None:
    with contextlib.suppress(OSError):  # on a read-only disk, the files are decoded at every start
        library.cache_folder(entry).mkdir(parents=True, exist_ok=True)
        (library.cache_folder(entry) / _READABLE).write_bytes(stamp)


def _is_vouched_for(library: Library, entry: Entry) -> bool:
    try:
        return (library.cache_folder(entry) / _READABLE).read_bytes() == _stamp(library, entry)
    except OSError:
        return False


def _stamp(library: Library, entry: Entry) -> bytes:
    files = set(entry.files)
    try:
        with os.scandir(library.folder(entry)) as listing:
            stats = {each.name: each.stat() for each in listing if each.name in files}
    except OSError:
        stats = {}
    return repr(sorted((name, each.st_size, each.st_mtime_ns, each.st_mode) for name, each in stats.items())).encode()


def _readable_part(library: Library, entry: Entry) -> Entry:
    def is_readable(file: str) -> bool:
        path = library.folder(entry) / file
        try:
            Surface.load(path) if file == entry.surface else read_image(path, long_side=64)
        except NextviewError:
            return False
        return True

    lost = tuple(file for file in entry.files if not is_readable(file))
    _note(library, entry, b"" if lost else _stamp(library, entry))
    return attrs.evolve(
        entry,
        photos=tuple(photo for photo in entry.photos if photo.file not in lost and photo.mask not in lost),
        empty_table=None if entry.empty_table in lost else entry.empty_table,
        surface=None if entry.surface in lost else entry.surface,
        unreadable=(*entry.unreadable, *lost),
    )
