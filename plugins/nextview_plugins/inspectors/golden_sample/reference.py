"""What is learnt of one object from its good samples, once, and kept in the library's cache."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from nextview import Cells, Entry, Features, Image, Library, Photo, read_image
from nextview_plugins.inspectors.golden_sample import light, patches, residuals, scene, stills
from nextview_plugins.inspectors.golden_sample.canvas import Canvas, Placed, grid
from nextview_plugins.inspectors.golden_sample.light import Bands
from nextview_plugins.inspectors.golden_sample.looks import Comparison, Pose
from nextview_plugins.inspectors.golden_sample.warping import Spin
from nextview_plugins.likelihoods.appearance import backdrop
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.frame_search import FrameSearch
from nextview_plugins.matchers.templates.pyramid import Pyramid
from nextview_plugins.matchers.templates.template_cache import CACHE_KEY, TemplateCache, used_photos

LIMIT = 4.0  # of z, for a fault that two views show. Chosen on simulated parts, as are the limits that follow from it

_VERSION = 11  # change it with anything that changes what is kept
_SURVEYED = 6  # photos on which the smallest fault is worked out
_MOVED = backdrop.Camera.SHIFTED, backdrop.Camera.UNKNOWN


class Reference:
    """The first sample gives the pictures. It and the others give the noise, and the spread of size and colour."""

    def __init__(
        self,
        library: Library,
        cache: TemplateCache,
        samples: tuple[Entry, ...],
        most_px: int,
        features: Callable[[], Features[Cells]],
    ) -> None:
        self._library, self._cache, self._most_px = library, cache, most_px
        self.entry, self._others = samples[0], samples[1:][-patches.MOST_SAMPLES :]
        self._index = [entry.key for entry in cache.entries].index(self.entry.key)
        self.templates = cache[self._index]
        self.single = len(self.templates) == 1
        self.features = features() if self.single and self._others else None
        key = CACHE_KEY, "golden sample", _VERSION, most_px, self.single
        kept = library.cached(self.entry, key, self._of_the_first)
        self.canvas = Canvas(*kept["canvas"].tolist())
        self.spin = Spin(self.canvas, self.templates, kept["pictures"], kept["masks"], kept["within"])
        self.scenery, self.zoom, self._own = kept["scenery"], float(kept["zoom"]), _bands(kept)
        # Of the samples, against the first: the noise, the size and the colour; and whether the backdrop lies the same.
        self._among, log_sizes, gains = [np.zeros_like(band) for band in self._own], [0.0], [np.zeros(3)]
        self.steady = True
        for entry in self._others:
            kept = library.cached(entry, (key, self.entry.key), functools.partial(self._of_another, entry))
            self._among = list(map(np.maximum, self._among, _bands(kept)))
            log_sizes.append(float(kept["log size"]))
            gains.append(kept["colour"])
            self.steady &= bool(kept["steady"])
        self.log_sizes, self.colours = np.array(log_sizes), np.array(gains)
        keys = [entry.key for entry in samples]
        kept = library.cached(samples[-1], (key, keys, self.features and self.features.key), self._of_all)
        self.smallest_px = float(kept["smallest"])
        self.bank = patches.Bank(kept["bank"].astype(np.float32)) if self.features else None
        self.patch_scores, self.pixel_scores = kept["patch scores"], kept["pixel scores"]  # logs; each left out in turn

    @functools.cached_property
    def _locator(self) -> stills.Locator:
        return stills.Locator(self.canvas, self.spin.pictures[0], self.spin.masks[0])

    def pose(self, image: Image, search: Callable[[], FrameSearch], shows_deg: float) -> tuple[Pose, Pyramid]:
        """Of a part that shows about that angle."""
        canvas = self.canvas
        if self.single:
            span = max(image.shape[:2]) / image.shape[1] * canvas.photo_width / canvas.long_side
            moved, log_size = self._locator.locate(image, span)
            return Pose(canvas.place(image, span, moved), log_size=log_size), Pyramid(image, span)
        found = search()
        (row,), (fit,) = found.seek(np.array([self._index]), np.array([shows_deg]), np.zeros((1, 3), np.float32))
        shift = fit[[align.U, align.V]].astype(np.float64) * canvas.long_side
        placed = canvas.place(image, found.pyramid.span, np.column_stack([np.eye(2), shift.round()]))
        pose = Pose(
            placed,
            float(self._cache.templates.angle_deg[row] + fit[align.TURN]),
            shift - shift.round(),
            float(np.exp(fit[align.SCALE])),
            shift / canvas.size,
        )
        return pose, found.pyramid

    def variances(self, compared: Comparison, among: Sequence[Bands] | None = None) -> Bands:
        photos = [each.photo for each in compared.warps]
        own = [[band[photo].astype(np.float32) for band in self._own] for photo in photos]
        among = among or [[band[photo].astype(np.float32) for band in self._among] for photo in photos]
        return compared.variances(own, among)

    def strict_variances(self, compared: Comparison) -> Bands:
        """As if the first sample were the only one."""
        return self.variances(compared, [[np.zeros(band.shape[1:], np.float32) for band in self._own]] * 2)

    def _read(self, entry: Entry, photo: Photo) -> Image:
        return read_image(self._library.folder(entry) / photo.file)

    def _of_the_first(self) -> dict[str, Any]:
        photos, masks = used_photos(self.entry), self._cache.masks(self._index)
        first = self._read(self.entry, photos[0])
        if self.single and not (self.entry.roi or photos[0].mask):
            masks = stills.trusted(masks[0], first)[None]
        masks = np.where(masks.any((1, 2), keepdims=True), masks, masks.any(0) if masks.any() else True)
        canvas = Canvas.round(masks, (first.shape[1], first.shape[0]), self._most_px)
        images = (self._read(self.entry, photo) for photo in photos)
        both = [(canvas.place(image).picture, Pyramid(image).image(backdrop.FINE_LEVEL)) for image in images]
        pictures, small = np.array([picture for picture, _ in both]), [each for _, each in both]
        soft = np.array([canvas.of_mask(mask) for mask in masks])
        spin = Spin(canvas, self.templates, pictures, soft, canvas.place(first).within)
        return _named(_own_noise(spin)) | {
            "canvas": np.array(attrs.astuple(canvas)),
            "pictures": pictures,
            "masks": soft,
            "within": spin.within,
            "zoom": np.array(max(first.shape[:2]) / canvas.long_side),
            "scenery": scene.scenery(small, masks),
        }

    def _compared(self, entry: Entry) -> Iterator[tuple[Comparison, scene.Scene]]:
        for photo in used_photos(entry)[: 1 if self.single else None]:
            image = self._read(entry, photo)
            search = functools.partial(FrameSearch, self._cache, Pyramid(image))
            pose, pyramid = self.pose(image, search, photo.angle_deg)
            compared = Comparison.of(self.spin, pose)
            yield compared, scene.read(self.scenery, pyramid, pose.placed, compared.mask, self.canvas)

    def _of_another(self, entry: Entry) -> dict[str, Any]:
        """Where another sample differs from the first, that much is normal."""
        among, sizes, gains, steady = [np.zeros(band.shape, np.float32) for band in self._own], [], [], True
        for compared, around in self._compared(entry):
            squares = residuals.squares(compared.apart)
            for warp in compared.warps:
                back = 2 * grid(*self.canvas.shape) - warp.places
                for band, moved in zip(among, residuals.carried(squares, back), strict=True):
                    np.maximum(band[warp.photo], moved, out=band[warp.photo])
            sizes.append(compared.log_size)
            gains.append(compared.colour - (0 if around.light is None else around.light))
            steady &= around.camera not in _MOVED
        return _named(among) | {"log size": np.mean(sizes), "colour": np.mean(gains, 0), "steady": np.array(steady)}

    def _of_all(self) -> dict[str, Any]:
        singles = [compared for entry in self._others * self.single for compared, _ in self._compared(entry)]
        left_out = self._left_out([(each, residuals.squares(each.apart)) for each in singles])
        return left_out | {"smallest": np.array(self._smallest_px())}

    def _left_out(self, singles: Sequence[tuple[Comparison, Bands]]) -> dict[str, Any]:
        """How each single photo scores against the others."""
        pixel_scores, patch_scores, bank = [], [], np.zeros(0, np.float32)
        for compared, own in singles if len(singles) > 1 else ():
            among = [np.max(band, 0) for band in zip(*(each for _, each in singles if each is not own), strict=True)]
            z, _ = residuals.scores(
                compared.apart, self.variances(compared, [among]), compared.region(self.canvas.size)
            )
            pixel_scores.append(np.log(z.max() + 1e-3))
        if self.features:
            first = self.canvas.place(self._read(self.entry, self.entry.photos[0]))
            placed = [first, *(compared.pose.placed for compared, _ in singles)]
            bank = np.array([patches.describe(self.features, each) for each in placed])
            for index, each in enumerate(placed):
                apart = patches.Bank(np.delete(bank, index, 0)).distances(bank[index], each.within)
                patch_scores.append(patches.log_score(apart))
        scores: dict[str, Any] = {"pixel scores": np.array(pixel_scores), "patch scores": np.array(patch_scores)}
        return scores | {"bank": bank.astype(np.float16)}

    def _smallest_px(self) -> float:
        widths = []
        for photo in range(0, len(self.templates), len(self.templates) // _SURVEYED + 1):
            noise = [a[photo] + b[photo].astype(np.float32) for a, b in zip(self._own, self._among, strict=True)]
            variance = residuals.variances(
                noise, light.bands(self.spin.pictures[photo], len(noise)), self.spin.masks[photo]
            )
            widths.append(residuals.smallest_mark_px(variance, self.spin.masks[photo], LIMIT))
        return float(np.median(widths)) * self.zoom


def _own_noise(spin: Spin) -> Bands:
    """For each band, (T, h, w, 3): how each photo differs from its two neighbours, laid over it."""
    count, reach_deg = len(spin.pictures), spin.templates.reach_deg
    squares, places = [], []
    for photo, picture in enumerate(spin.pictures):
        beside = [((photo - 1) % count, reach_deg[photo, 0]), ((photo + 1) % count, -reach_deg[photo, 1])]
        pose = Pose(Placed(picture, spin.within, np.eye(2, 3)))
        compared = Comparison.of(spin, pose, beside if count > 1 else None)
        squares.append(residuals.squares(compared.apart))
        places.append([(warp.photo, warp.places) for warp in compared.warps])
    # One photo is a small sample, so its neighbours' noise at the same place on the object counts too.
    pooled = [
        [
            np.mean(band, 0)
            for band in zip(own, own, *(residuals.carried(squares[other], at) for other, at in beside), strict=True)
        ]
        for own, beside in zip(squares, places, strict=True)
    ]
    return [np.array(band) for band in zip(*pooled, strict=True)]


def _named(bands: Bands) -> dict[str, Any]:
    return {f"noise {level}": band.astype(np.float16) for level, band in enumerate(bands)}


def _bands(kept: Any) -> list[Any]:
    return [kept[name] for name in sorted(kept) if name.startswith("noise")]
