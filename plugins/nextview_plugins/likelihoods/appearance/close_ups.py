"""What a close comparison needs of each taught photo, and how far the entry's own photos are from each other."""

import functools
import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import cv2
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from nextview import Cells, Features, Floats32, Image, Library, progress
from nextview_plugins.likelihoods.appearance import backdrop, descriptors, detail
from nextview_plugins.likelihoods.appearance.descriptors import OFFSET, WEIGHT, Described
from nextview_plugins.likelihoods.appearance.overlay import CELLS, Laid, cell_places, lit, overlay, paler, warped
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.pyramid import FINEST, Pyramid, as_rgb
from nextview_plugins.matchers.templates.template_cache import CACHE_KEY, TemplateCache, read_photos
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import Templates, sample

_VERSION = 5  # change it with anything that changes a close-up or a measure
_SIDES = 64, 192  # the least and most pixels across a picture
_KEPT = 64  # entries in memory
_BLIND = 0.8  # of chance; noise gives 1, and DINOv2 about 0.3
_CLEAREST = 0.25  # the quantile of an entry's photos by which that is judged, since some turn a corner
_WORST_CELLS = 8
_MOST_STEPS = 0.8  # taught steps, by which descriptors may move an angle
_SHARPER = 0.2  # octaves: of two levels that are about as near, the finer is taken
_LEAST_RISE = 0.02  # of a distance, from one taught photo to the next


@attrs.frozen(eq=False)
class CloseUps:
    """One entry's, with a row for each template."""

    pictures: Image  # (T, side, side, 4) RGB and the mask
    descriptors: Any  # (T, KEPT_CELLS, D) in half precision
    cells: Floats32  # (T, KEPT_CELLS, 5) see `descriptors.on_the_object`
    chance: Floats32  # () the distance from the object's descriptors to those of something else
    backdrops: Image  # (T, H, W, 4) small photos, and where the object is not
    scenery: Image  # (H, W, 4) a larger one, and where the object never is
    blind: Any  # () whether the extractor finds neighbouring photos hardly more alike than by chance
    own: Any  # (T,) records of each measure, between a photo and the next one

    def own_scale(self, index: int) -> dict[str, float]:
        """Each measure as it usually is between this entry's neighbouring photos, and as it is about one template."""
        own = structured_to_unstructured(self.own)
        usual = (own[index] + own[index - 1] + 2 * np.median(own, 0)) / 4
        return {f"own {name}": value for name, value in zip(self.own.dtype.names, usual.tolist(), strict=True)}

    def shown(self, box: Floats32, laid: Laid, pyramid: Pyramid) -> Image:
        """The frame, warped onto the picture of the template that has this box."""
        side = self.pictures.shape[1]
        return warped(pyramid, _level(box, side, pyramid), laid.places, side)

    def compare(
        self, templates: Templates, index: int, fit: Floats32, laid: Laid, pyramid: Pyramid, shown: Described
    ) -> tuple[dict[str, float], Floats32]:
        """The measures for one template, and (CELLS, CELLS, 2) where it differs: in detail, and to the extractor."""
        picture, box, turn_deg = self.pictures[index], templates.box[index], float(fit[align.TURN])
        taught = lit(paler(cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), laid.mono), laid.gain)
        frame = paler(self.shown(box, laid, pyramid), laid.mono)
        onward = int(turn_deg > 0)
        turning = templates.flow[index, onward] / box[2:] * (2 * onward - 1)
        measures, differs = detail.compare(taught, np.ascontiguousarray(picture[..., 3]), frame, laid.seen, turning)

        trio, middle = np.arange(index - 1, index + 2) % len(templates), descriptors.centroid(laid.places, laid.inside)
        cells, taught_cells = self.cells[trio], np.concatenate(self.descriptors[trio], dtype=np.float32)
        expected = middle + np.concatenate(cells[..., OFFSET]) * np.exp(fit[align.SCALE])
        # As shares of chance, so that an extractor which cannot tell the object from something else gives 1.
        apart = (descriptors.distances(taught_cells, expected, shown).reshape(3, -1) + 1e-9) / (self.chance + 1e-9)
        apart, weights = apart.clip(max=1), np.array([descriptors.in_sight(each, laid.seen) for each in cells])
        before, own, after = np.average(apart, 1, cells[..., WEIGHT])
        seen = np.average(apart, 1, weights)
        # A distance rises about evenly to either side of the true angle.
        steps = float(
            np.clip((seen[0] - seen[2]) / 2 / max(max(seen[::2]) - seen[1], _LEAST_RISE), -_MOST_STEPS, _MOST_STEPS)
        )
        return laid.measures | measures | {
            "distance": own,
            "pair distance": (own + min(before, after)) / 2,
            "seen distance": seen[1],
            "worst distance": np.sort(apart[1] * weights[1])[-_WORST_CELLS:].mean(),
            "descriptor turn": steps * templates.reach_deg[index, int(steps > 0)] - turn_deg,
            "scene clutter": backdrop.clutter(self.backdrops[index], pyramid, laid.places, laid.inside),
        }, np.dstack([differs, descriptors.as_map(apart[1], cells[1])])


class CloseUpCache:
    def __init__(self, library: Library, cache: TemplateCache, features: Features[Cells]) -> None:
        self._library, self._cache, self._features = library, cache, features
        self._key = CACHE_KEY, "close-ups", _VERSION, features.key
        self._read = functools.lru_cache(_KEPT)(self._load)
        missing = [index for index, entry in enumerate(cache.entries) if not library.is_cached(entry, self._key)]
        with ThreadPoolExecutor(2) as pool:  # the work releases the GIL, and an extractor cannot be sent to a process
            for _ in progress(pool.map(self._pooled, missing), "Describing", len(missing)):
                pass

    def __getitem__(self, index: int) -> CloseUps:
        return self._read(index, False)

    def grey(self, index: int) -> CloseUps:
        """For a mono camera, if the photos have colour. They are made when first asked for."""
        return self._read(index, True)

    @functools.cached_property
    def pooled(self) -> Floats32:
        """(T, 2 D) for all the templates; see `descriptors.pooled`."""
        return np.concatenate(list(map(self._pooled, range(len(self._cache.entries)))), dtype=np.float32)

    @functools.cached_property
    def _squares(self) -> Floats32:
        return np.asarray(np.einsum("td,td->t", self.pooled, self.pooled))

    def apart(self, pooled: Floats32) -> Floats32:
        """(T,) the squared distance of each template's pooled descriptors from these."""
        return np.asarray(self._squares - 2 * (self.pooled @ pooled) + pooled @ pooled)

    def _pooled(self, index: int) -> Any:
        def pool() -> Mapping[str, Any]:
            close = self[index]
            return {"pooled": np.array(list(map(descriptors.pooled, close.descriptors, close.cells)), np.float16)}

        return self._library.cached(self._cache.entries[index], (self._key, "pooled"), pool)["pooled"]

    def _load(self, index: int, grey: bool) -> CloseUps:
        entry, key = self._cache.entries[index], (self._key, "grey") if grey else self._key
        return CloseUps(**self._library.cached(entry, key, lambda: self._make(index, grey)))

    def _make(self, index: int, grey: bool) -> Mapping[str, Any]:
        templates, masks = self._cache[index], self._cache.masks(index).view(np.uint8) * np.uint8(255)
        photos = (
            np.ascontiguousarray(as_rgb(photo)) for photo in read_photos(self._library, self._cache.entries[index])
        )
        pyramids = [Pyramid(paler(photo, True) if grey else photo) for photo in photos]
        alone, rows = TemplateSet.of([templates]), np.arange(len(templates))
        still = np.zeros((len(rows), align.COLUMNS), np.float32)
        boxes, places = align.boxes(alone, rows, still), cell_places(alone, rows, still)
        across = np.sqrt(templates.box[:, 2] * templates.box[:, 3]).max() * pyramids[0].native
        side = int(np.clip(round(across / CELLS) * CELLS, *_SIDES))
        shown = [descriptors.describe(self._features, *each) for each in zip(pyramids, boxes, strict=True)]
        pictures, kept = [], []
        for row, (pyramid, box) in enumerate(zip(pyramids, templates.box, strict=True)):
            found = masks[row].any()
            mask = (
                sample(masks[row], box, max(masks[row].shape), side)
                if found
                else cv2.resize(templates.crop[row, ..., 3], (side, side))
            )
            pictures.append(np.dstack([warped(pyramid, _level(box, side, pyramid), places[row], side), mask]))
            inside = cv2.resize(mask, (CELLS, CELLS), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
            kept.append(descriptors.on_the_object(shown[row], box, inside))
        other = descriptors.describe(self._features, pyramids[0], boxes[0], scrambled=True)
        taught, cells = map(np.array, zip(*kept, strict=True))
        chance = np.average(
            descriptors.distances(taught[0], boxes[0, :2] + cells[0, :, OFFSET], other), 0, cells[0, :, WEIGHT]
        )
        onward = [
            np.average(
                descriptors.distances(taught[row - 1], box[:2] + cells[row - 1, :, OFFSET], shown[row]),
                0,
                cells[row - 1, :, WEIGHT],
            )
            for row, box in enumerate(boxes)
        ]
        blind = np.asarray(np.quantile(onward, _CLEAREST) >= _BLIND * chance - 1e-6)
        backdrops = np.array([backdrop.thumbnail(*each) for each in zip(pyramids, masks, strict=True)])
        scenery = backdrop.thumbnail(pyramids[0], masks.max(0), backdrop.FINE_LEVEL)
        close = CloseUps(
            np.array(pictures),
            taught.astype(np.float16),
            cells,
            np.asarray(chance, np.float32),
            backdrops,
            scenery,
            blind,
            None,
        )

        own = []
        for row in rows.tolist():
            following, fit = (row + 1) % len(rows), still[:1].copy()
            fit[0, align.TURN] = templates.reach_deg[row, 1]
            (laid,) = overlay(alone, rows[row, None], fit, pyramids[following])
            own.append(close.compare(templates, row, fit[0], laid, pyramids[following], shown[following])[0])
        records = np.array([tuple(each.values()) for each in own], [(name, np.float32) for name in own[0]])
        return attrs.asdict(close, recurse=False) | {"own": records}


def _level(box: Floats32, side: int, pyramid: Pyramid) -> int:
    """That has about as many pixels across the box as a picture."""
    return int(min(2 ** round(math.log2(side / math.sqrt(box[2] * box[3])) + _SHARPER), pyramid.native, FINEST))
