"""Learns each entry from its photos, once, and keeps the result in the library's cache."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Entry, Floats, Floats32, Image, Ints, Library, parallel_map, read_image
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.likeness import Likeness
from nextview_plugins.appearance.masks import find_masks
from nextview_plugins.appearance.pyramid import FINEST, as_rgb, colours, resized
from nextview_plugins.appearance.templates import Sparse, Templates, make_templates

_CACHE_KEY = "appearance 4"  # change it with anything that changes a lesson
MASK_PX = 320
_GIST_PX = 8
_BATCH = 8
_READ_AT_ONCE = 200  # entries; of more, a lesson is read when it first nearly matches, so that a start is quick
_OTHERS = 7  # entries whose photos help to tell a busy backdrop from the object
LEAST_STEP_DEG = 14.9  # closer photos add time and little else, since flow fills in between them


@attrs.frozen(eq=False)
class Lesson:
    templates: Templates
    symmetry: int
    found: Bools  # (T,) whether the object stood out from the backdrop; if not, the template is the frame's middle
    sharpness: Floats  # (T,) the steepness of the object's steepest edges, against their contrast


def _packed(columns: Mapping[str, Any]) -> Mapping[str, Any]:
    """One record for each template. A single array loads several times as fast as a dozen."""
    fields = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in columns.items()], align=True)
    return {"records": np.rec.fromarrays(list(columns.values()), fields).view(fields, np.ndarray)}


# An entry never changes, so a running daemon that is taught one more object reads only that one from disk.
_in_use: weakref.WeakValueDictionary[str, Lesson] = weakref.WeakValueDictionary()


def learn(
    angles_deg: Sequence[float], photos: Sequence[Image], empty_table: Image | None = None, others: Iterable[Image] = ()
) -> Lesson:
    """From a spin's photos: grey, RGB, or RGBA whose alpha is the mask."""
    photos = [resized(photo, min(max(photo.shape[:2]), FINEST)) for photo in photos]
    rgbs = [np.ascontiguousarray(as_rgb(photo)) for photo in photos]
    size = resized(rgbs[0], min(max(rgbs[0].shape[:2]), MASK_PX)).shape[1::-1]

    def small(image: Image) -> Any:
        return cv2.resize(resized(image, max(size)), size)

    if all(photo.shape[2:] == (4,) for photo in photos):
        masks = [small(np.ascontiguousarray(photo[..., 3])) > 127 for photo in photos]
    else:
        empty_table = None if empty_table is None else small(as_rgb(empty_table))
        masks = find_masks([small(rgb) for rgb in rgbs], empty_table, (small(as_rgb(each)) for each in others))
    found = np.array([mask.sum() >= 30 for mask in masks])
    middle = np.zeros(masks[0].shape, bool)
    middle[size[1] // 4 : -size[1] // 4, size[0] // 3 : -size[0] // 3] = True
    templates = make_templates(
        angles_deg, rgbs, [mask if ok else middle for mask, ok in zip(masks, found, strict=True)]
    )
    symmetry = Likeness(Catalogue.of([templates])).symmetry(0)
    return Lesson(templates, symmetry, found, np.array([_sharpness(crop) for crop in templates.crop]))


def _sharpness(crop: Image) -> float:
    grey = crop[..., 1].astype(np.float32)
    fine, coarse = (np.abs(cv2.Laplacian(each, -1)).mean() for each in (grey, cv2.blur(grey, (5, 5))))
    return float(fine / (coarse + 0.05))


class Lessons:
    """The lessons of some entries. All are learnt at once, and each is read when it is asked for."""

    def __init__(self, library: Library, entries: Sequence[Entry]) -> None:
        self.entries, self._library = entries, Library(library.path, tuple(entries[:_OTHERS]))
        missing = [entry for entry in entries if not library.is_cached(entry, _CACHE_KEY)]
        batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
        unsaved = parallel_map(functools.partial(_learn_all, self._library), batches, "Learning", worth=12)
        self._read = dict(itertools.chain(*unsaved))

    def __getitem__(self, index: int) -> Lesson:
        entry = self.entries[index]
        if entry.id not in self._read:
            self._read[entry.id] = _in_use[entry.id] = _in_use.get(entry.id) or _lesson(self._library, entry)
        return self._read[entry.id]

    def catalogue(self) -> tuple[Catalogue, Ints]:
        """With each entry's symmetry."""
        parts, symmetry = zip(*map(self._sparse, range(len(self.entries))), strict=True)
        return Catalogue(parts, lambda index: self[index].templates), np.array(symmetry)

    def _sparse(self, index: int) -> tuple[Sparse, int]:
        entry = self.entries[index]
        if entry.id in _in_use or len(self.entries) <= _READ_AT_ONCE:
            return self[index].templates, self[index].symmetry
        records = _sparse_records(self._library, entry, lambda: self[index])
        return Sparse(*(records[name] for name in attrs.fields_dict(Sparse))), int(records["symmetry"][0])

    @functools.cached_property
    def gists(self) -> tuple[Floats32, Ints]:
        """(T, D) for all the templates, and (entries + 1,) each entry's first. They tell which lessons to read."""
        gists = [
            _gists(self._library, entry, functools.partial(self.__getitem__, index))
            for index, entry in enumerate(self.entries)
        ]
        return np.concatenate(gists, dtype=np.float32), np.cumsum([0, *map(len, gists)])


def _learn_all(library: Library, entries: Sequence[Entry]) -> list[tuple[str, Lesson]]:
    """Fills the cache, and returns by id what a full or read-only disk did not take."""

    def learnt(entry: Entry) -> tuple[str, Lesson]:
        lesson = _lesson(library, entry)
        _gists(library, entry, lambda: lesson)
        _sparse_records(library, entry, lambda: lesson)
        return entry.id, lesson

    # Most of the work releases the GIL, so threads help even where processes would take too long to start.
    with ThreadPoolExecutor(2) as pool:
        pairs = zip(entries, pool.map(learnt, entries), strict=True)
        return [pair for entry, pair in pairs if not library.is_cached(entry, _CACHE_KEY)]


def _lesson(library: Library, entry: Entry) -> Lesson:
    def learnt() -> Mapping[str, Any]:
        lesson = _learn_entry(library, entry)
        return _packed(_columns(lesson, Templates) | {"found": lesson.found, "sharpness": lesson.sharpness})

    records = library.cached(entry, _CACHE_KEY, learnt)["records"]
    templates = Templates(*(records[name] for name in attrs.fields_dict(Templates)))
    return Lesson(templates, int(records["symmetry"][0]), records["found"], records["sharpness"])


def _sparse_records(library: Library, entry: Entry, lesson: Callable[[], Lesson]) -> Any:
    return library.cached(entry, (_CACHE_KEY, "sparse"), lambda: _packed(_columns(lesson(), Sparse)))["records"]


def _columns(lesson: Lesson, kind: type[Sparse]) -> dict[str, Any]:
    columns = {name: getattr(lesson.templates, name) for name in attrs.fields_dict(kind)}
    return columns | {"symmetry": np.full(len(lesson.templates), lesson.symmetry)}


def _gists(library: Library, entry: Entry, lesson: Callable[[], Lesson]) -> Any:
    """For each template, a short vector that is near to those of views that look alike."""

    def shrunk() -> Mapping[str, Any]:
        crops = lesson().templates.crop
        small = cv2.resize(np.concatenate(crops), (_GIST_PX, len(crops) * _GIST_PX), interpolation=cv2.INTER_AREA)
        inside = small[..., 3:] / 255
        gists = np.dstack([(colours(np.asarray(small[..., :3], np.uint8)) - [4, 0, 0]) * inside, inside])
        return {"gists": gists.reshape(len(crops), -1).astype(np.float16)}

    return library.cached(entry, (_CACHE_KEY, "gists"), shrunk)["gists"]


def _learn_entry(library: Library, entry: Entry) -> Lesson:
    photos = [entry.photos[0]]
    for photo in entry.photos:
        if photo.angle_deg - photos[-1].angle_deg > LEAST_STEP_DEG:
            photos.append(photo)
    folder = library.folder(entry)
    others = [library.folder(each) / each.photos[0].file for each in library.entries if each.name != entry.name]
    return learn(
        [photo.angle_deg for photo in photos],
        [read_image(folder / photo.file, alpha=True, long_side=FINEST) for photo in photos],
        read_image(folder / entry.empty_table, long_side=MASK_PX) if entry.empty_table else None,
        (read_image(path, long_side=MASK_PX) for path in others),
    )
