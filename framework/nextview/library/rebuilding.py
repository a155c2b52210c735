"""Makes a library's index again, from its objects' folders."""

import contextlib
import json
import re
import time
from pathlib import Path

import attrs
import cattrs

from nextview.base.documents import parse_json
from nextview.library import index, pending
from nextview.library.file_names import EMPTY_TABLE, MASK
from nextview.library.sources import MAX_NAME
from nextview.library.store import Entry, Library, Photo, only_writer

_STORED_PHOTO = re.compile(r"(\d{3}\.\d{3})\.\w+")


def unlisted(library: Library) -> str | None:
    """A note for the user, if objects are stored that the index leaves out, as after an old one is put back."""
    ids = index.stored_ids(library.path) - {path.stem for path in pending.marks(library.path)}
    if count := len(ids - {entry.id for entry in library.entries}):
        return (
            f"{index.INDEX} leaves out {count} of the stored objects; "
            f"bring them back with: nextview library {library.path} --rebuild"
        )
    return None


def rebuild(path: str | Path) -> list[str]:
    """List every stored object, and only those. Gives notes for the user."""
    path = Path(path).expanduser()
    with contextlib.suppress(index.LostIndex):
        Library.open(path)
    with only_writer(path):
        listed, notes = _salvaged(path)
        stored = index.stored_ids(path) - (pending.abandoned(path) - set(listed))
        notes += [
            f"{entry.name!r} is left out, as its folder is gone" for entry in listed.values() if entry.id not in stored
        ]
        entries: dict[tuple[str, str | None, int], Entry] = {}
        # Of two with one name, the listed one keeps it, or else the newer.
        for each in sorted(stored, key=lambda each: (each not in listed, -index.folder_of(path, each).stat().st_mtime)):
            folder = index.folder_of(path, each)
            if not (entry := listed.get(each) or _recorded(folder)):
                if not (entry := _unnamed(folder)).files:
                    continue
                notes.append(f"{folder} does not tell its name, so it is listed as {entry.name!r}")
            if (entry.name, entry.resting_pose, entry.sample) in entries:
                name, entry = entry.name, attrs.evolve(entry, name=f"{entry.name[: MAX_NAME - 9]} ({each[:6]})")
                notes.append(f"{name!r} is stored twice, so one is listed as {entry.name!r}; forget either")
            entries[entry.name, entry.resting_pose, entry.sample] = entry
        index.write_index(path, entries.values())
    with Library.changing(path):  # which settles the marks, and writes each folder's record
        return notes


def _salvaged(path: Path) -> tuple[dict[str, Entry], list[str]]:
    """By id, the entries that are whole in the index. A damaged one is kept, under another name."""
    with contextlib.suppress(index.LostIndex):
        return {entry.id: entry for entry in index.read_index(path) or ()}, []
    if not (path / index.INDEX).exists():
        return {}, []
    content, entries = (path / index.INDEX).read_bytes(), {}
    kept = path / f"{index.INDEX}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
    kept.write_bytes(content)
    text = content.decode(errors="replace")
    for start in re.finditer(r'\{\s*"id"', text):
        with contextlib.suppress(ValueError, cattrs.BaseValidationError):
            entry = index.parsed_entry(json.JSONDecoder().raw_decode(text, start.start())[0])
            entries[entry.id] = _recorded(index.folder_of(path, entry.id)) or entry
    return entries, [f"the damaged index is kept as {kept}"]


def _recorded(folder: Path) -> Entry | None:
    try:
        return attrs.evolve(index.parsed_entry(parse_json((folder / index.RECORD).read_bytes())), id=folder.name)
    except (OSError, ValueError, TypeError, cattrs.BaseValidationError):
        return None


def _unnamed(folder: Path) -> Entry:
    """The files' names give all but the object's name and resting pose."""
    files = sorted(path.name for path in folder.iterdir())
    named = filter(None, map(_STORED_PHOTO.fullmatch, files))
    photos = tuple(
        Photo(each[0], float(each[1]), mask if (mask := each[1] + MASK) in files else None) for each in named
    )
    empty_table = next((file for file in files if Path(file).stem == EMPTY_TABLE), None)
    surface = index.SURFACE if index.SURFACE in files else None
    return Entry(folder.name, f"unnamed {folder.name[:6]}", None, photos, empty_table, surface)
