"""Makes each entry's templates from its photos, once, and keeps them in the library's cache."""

import functools
import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Context, Entry, Floats32, Image, Ints, Library, Photo, parallel_map, read_image
from nextview_plugins.matchers.templates.masks import MASK_PX, masks_of
from nextview_plugins.matchers.templates.pyramid import FINEST, as_rgb, colours, resized
from nextview_plugins.matchers.templates.shortlist import Shortlist
from nextview_plugins.matchers.templates.similarity import Similarity
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import Sparse, Templates, make_templates

CACHE_KEY = "templates 5"  # change it with anything that changes a template or a mask
LEAST_STEP_DEG = 14.9  # closer photos add time and little else, since flow fills in between them
_GIST_PX = 8
_MID_GREY = np.array([4, 0, 0])  # as `colours` gives it
_BATCH = 8  # entries for one task
_WORTH_PROCESSES = 12  # tasks, from which processes repay their start
_READ_AT_ONCE = 200  # entries; of more, each is read when it first nearly matches, so that a start is quick
_OTHERS = 7  # entries whose photos help to tell a busy backdrop from the object
_LEAST_MASK_PX = 30

Arrays = Mapping[str, Any]

# An entry never changes, so a running daemon that is taught one more object reads only that one from disk.
_in_use: weakref.WeakValueDictionary[str, Templates] = weakref.WeakValueDictionary()


def used_photos(entry: Entry) -> list[Photo]:
    photos = [entry.photos[0]]
    for photo in entry.photos:
        if photo.angle_deg - photos[-1].angle_deg > LEAST_STEP_DEG:
            photos.append(photo)
    return photos


def read_photos(library: Library, entry: Entry) -> list[Image]:
    """Those that become templates: grey, RGB, or RGBA whose alpha is the mask."""
    photos = (
        read_image(library.folder(entry) / each.file, alpha=True, long_side=FINEST) for each in used_photos(entry)
    )
    return [resized(photo, min(max(photo.shape[:2]), FINEST)) for photo in photos]


class TemplateCache:
    """For the entries that have photos. All are made at once, and each is read when it is asked for."""

    @classmethod
    def of(cls, context: Context) -> "TemplateCache":
        return context.shared(TemplateCache, lambda: cls(context.library))

    def __init__(self, library: Library) -> None:
        self.numbers = np.flatnonzero([bool(entry.photos) for entry in library.entries])  # in the library
        self.entries = [library.entries[number] for number in self.numbers]
        self._library = attrs.evolve(library, entries=tuple(self.entries[:_OTHERS]))
        missing = [entry for entry in self.entries if not library.is_cached(entry, (CACHE_KEY, "whole"))]
        batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
        unsaved = parallel_map(functools.partial(_make_all, self._library), batches, "Learning", worth=_WORTH_PROCESSES)
        self._unsaved = dict(itertools.chain(*unsaved))
        self._read: dict[str, Templates] = {}

    def __getitem__(self, index: int) -> Templates:
        key = self.entries[index].key
        if key not in self._read:
            self._read[key] = _in_use[key] = _in_use.get(key) or _unpacked(Templates, self._part(index, "whole"))
        return self._read[key]

    def masks(self, index: int) -> Bools:
        """(T, H, W). Where the object did not stand out, a mask is empty, and its template is the frame's middle."""
        stored = self._part(index, "masks")
        return np.unpackbits(stored["bits"], -1, int(stored["width"])).view(bool)

    @functools.cached_property
    def templates(self) -> TemplateSet:
        few = len(self.entries) <= _READ_AT_ONCE
        parts = [
            self[index] if few or entry.key in _in_use else _unpacked(Sparse, self._part(index, "sparse"))
            for index, entry in enumerate(self.entries)
        ]
        return TemplateSet(parts, self.__getitem__)

    @functools.cached_property
    def shortlist(self) -> Shortlist:
        return Shortlist(self.templates)

    @functools.cached_property
    def gists(self) -> tuple[Floats32, Ints]:
        """(T, D) short vectors that are near for views that look alike, and (entries + 1,) each entry's first."""
        gists = [self._part(index, "gists")["gists"] for index in range(len(self.entries))]
        return np.concatenate(gists, dtype=np.float32), np.cumsum([0, *map(len, gists)])

    def _part(self, index: int, name: str) -> Arrays:
        entry = self.entries[index]
        if entry.key in self._unsaved:
            return self._unsaved[entry.key][name]
        return self._library.cached(entry, (CACHE_KEY, name), lambda: _make(self._library, entry)[name])


def _make_all(library: Library, entries: Sequence[Entry]) -> list[tuple[str, dict[str, Arrays]]]:
    """Fills the cache, and returns by key what a full or read-only disk did not take."""

    def unsaved(entry: Entry) -> Iterable[tuple[str, dict[str, Arrays]]]:
        parts = _make(library, entry)
        for name, arrays in parts.items():
            library.cached(entry, (CACHE_KEY, name), functools.partial(dict, arrays))
        return [] if library.is_cached(entry, (CACHE_KEY, "whole")) else [(entry.key, parts)]

    # Most of the work releases the GIL, so threads help even where processes would take too long to start.
    with ThreadPoolExecutor(2) as pool:
        return list(itertools.chain(*pool.map(unsaved, entries)))


def _make(library: Library, entry: Entry) -> dict[str, Arrays]:
    photos = read_photos(library, entry)
    others = [library.folder(each) / each.photos[0].file for each in library.entries if each.name != entry.name]
    masks = masks_of(
        photos,
        [read_image(library.folder(entry) / each.mask) if each.mask else None for each in used_photos(entry)],
        entry.roi,
        read_image(library.folder(entry) / entry.empty_table, long_side=MASK_PX) if entry.empty_table else None,
        (read_image(path, long_side=MASK_PX) for path in others),
    )
    masks[masks.sum((1, 2)) < _LEAST_MASK_PX] = False
    _, height, width = masks.shape
    middle = np.zeros((height, width), bool)
    middle[height // 4 : -height // 4, width // 3 : -width // 3] = True
    templates = make_templates(
        [photo.angle_deg for photo in used_photos(entry)],
        [np.ascontiguousarray(as_rgb(photo)) for photo in photos],
        [mask if mask.any() else middle for mask in masks],
    )
    templates.symmetry[:] = Similarity(TemplateSet.of([templates])).symmetry(0)
    return {
        "masks": {"bits": np.packbits(masks, -1), "width": np.array(width)},
        "gists": {"gists": _gists(templates.crop)},
        "sparse": _packed(Sparse, templates),
        "whole": _packed(Templates, templates),  # last, since it stands for all
    }


def _gists(crops: Image) -> Any:
    small = cv2.resize(np.concatenate(crops), (_GIST_PX, len(crops) * _GIST_PX), interpolation=cv2.INTER_AREA)
    inside = small[..., 3:] / 255
    gists = np.dstack([(colours(np.asarray(small[..., :3], np.uint8)) - _MID_GREY) * inside, inside])
    return gists.reshape(len(crops), -1).astype(np.float16)


def _packed(kind: type[Sparse], templates: Templates) -> Arrays:
    """One record for each template. A single array loads several times as fast as a dozen."""
    columns = {name: getattr(templates, name) for name in attrs.fields_dict(kind)}
    fields = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in columns.items()], align=True)
    return {"records": np.rec.fromarrays(list(columns.values()), fields).view(fields, np.ndarray)}


def _unpacked(kind: Any, arrays: Arrays) -> Any:
    return kind(*(arrays["records"][name] for name in attrs.fields_dict(kind)))
