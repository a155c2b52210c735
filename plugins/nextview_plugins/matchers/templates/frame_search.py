"""Searches one frame for the library's templates."""

import numpy as np

from nextview import Floats, Floats32, Image, Ints, NextviewError, Sighting
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.pyramid import Pyramid
from nextview_plugins.matchers.templates.template_cache import TemplateCache
from nextview_plugins.matchers.templates.template_set import TemplateSet

ROUGH = 80  # templates aligned roughly, from the shortlist
FINE = 10  # of those, aligned finely
MOST_FOR_ENTRY = 12, 3  # so that one round object does not fill either list
CLOSE, MOST_CLOSE = 0.88, 32  # an entry that scores this share of the best is kept too: it may be a look-alike
_LEAST_CLOSE = 0.4  # but only from this score
_CONSIDERED = 8 * ROUGH  # of the shortlist, before each entry is held to its share
_TURN_STEPS = np.array([-0.65, 0.65], np.float32)  # a template turns a little past halfway to each neighbour
_GOOD, _GOOD_SHARE, _MOST_GOOD = 0.3, 0.8, 8  # a fit with this score, and this share of the best, is started again
_SIZES = -0.11, 0.0, 0.11  # at these log scales
_SPANS = 0.4, 1.9  # a frame shows no less and no more of the scene than this
_SAME_SPAN = 0.04  # a difference that alignment takes up, and that is no other size
_PLAY, _WIDEST_STEP_DEG = 0.45, 60  # how far a view may disagree with a yaw found in others, in taught steps


class FrameSearch:
    @classmethod
    def of(cls, cache: TemplateCache, sighting: Sighting) -> "FrameSearch":
        """A frame of another shape may be a wider or a cropped one, so the framing that fits best is taken."""
        if (image := sighting.frame.colour) is None:
            raise NextviewError("objects taught from photos need a turntable's photos; teach meshes for depth scenes")

        def best() -> "FrameSearch":
            first, *others = (cls(cache, Pyramid(image, span)) for span in _spans(cache.templates, image))
            return max([first, *others], key=lambda each: each.propose()[1][:, align.SCORE].max()) if others else first

        return sighting.once(FrameSearch, best)

    def __init__(self, cache: TemplateCache, pyramid: Pyramid) -> None:
        self.pyramid, self._templates, self._matches = pyramid, cache.templates, cache.shortlist.search(pyramid)
        self._cache = cache
        self._proposed: tuple[Ints, Floats32] | None = None

    def propose(self) -> tuple[Ints, Floats32]:
        """The templates that fit best, and their fits."""
        self._proposed = self._proposed or self._propose()
        return self._proposed

    def _propose(self) -> tuple[Ints, Floats32]:
        scores = self._matches.scores
        rows = np.argsort(-scores, kind="stable")[:_CONSIDERED]
        rows = rows[_earlier(self._templates.owner[rows]) < MOST_FOR_ENTRY[0]][:ROUGH]
        turns = self._templates.reach_deg[rows] * _TURN_STEPS
        starts = np.pad(self._matches.places(rows), ((0, 0), (0, 2)))
        fits = align.align(self._templates, rows, starts, turns, self.pyramid, fine=False)
        order = np.argsort(-fits[:, align.SCORE], kind="stable")
        place, score = _earlier(self._templates.owner[rows[order]]), fits[order, align.SCORE]
        keep = place < MOST_FOR_ENTRY[1]
        close = (place == 0) & (score > CLOSE * score[0]) & (score > _LEAST_CLOSE)
        order = order[(keep & (keep.cumsum() <= FINE)) | (close & (close.cumsum() <= MOST_CLOSE))]
        rows, turns = rows[order], turns[order]
        return rows, self._settled(rows, fits[order], turns)

    def _settled(self, rows: Ints, fits: Floats32, turns: Floats32) -> Floats32:
        """Fine fits. Size and turn can stand in for each other, so good fits are also started again at other sizes."""
        score = fits[:, align.SCORE]
        again = np.repeat(np.flatnonzero(score > max(_GOOD_SHARE * score.max(), _GOOD))[:_MOST_GOOD], len(_SIZES))
        starts = fits[again]
        starts[:, align.SCALE] = np.resize(_SIZES, len(again))
        starts[:, align.TURN] = turns[again].mean(1)
        fits = np.vstack(
            [fits, align.align(self._templates, rows[again], starts, turns[again], self.pyramid, fine=False)]
        )
        which = np.r_[np.arange(len(rows)), again]
        # Of each row's rough fits, the best two go on.
        order = np.lexsort((-fits[:, align.SCORE], which))
        order = order[_earlier(which[order]) < 2]
        which = which[order]
        fits = align.align(self._templates, rows[which], fits[order], turns[which], self.pyramid, fine=True)
        order = np.lexsort((-fits[:, align.SCORE], which))
        return np.asarray(fits[order[_earlier(which[order]) == 0]])

    def zoomed(self, zoom: float) -> tuple[Ints, Floats32]:
        """For a camera that shows things so many times as large: a template that fits better so, and its place."""
        rows, fits = FrameSearch(self._cache, self.pyramid.spanning(self.pyramid.span / zoom)).propose()
        best = fits[:, align.SCORE].argmax(0, keepdims=True)
        best = best[fits[best, align.SCORE] > self.propose()[1][:, align.SCORE].max()]
        taught = self._templates.box[rows[best], :2]
        middles, scales = (taught + fits[best, :2]) * zoom, fits[best, align.SCALE] + np.log(zoom)
        return rows[best], np.column_stack([middles - taught, scales]).astype(np.float32)

    def seek(self, entries: Ints, angles_deg: Floats, hints: Floats32) -> tuple[Ints, Floats32]:
        """Each entry's best fit at a given angle: near its (N, 3) hinted place, or where the search put it."""
        nearest = [self._templates.nearest(entry, angles_deg[index, None]) for index, entry in enumerate(entries)]
        rows, turn = (np.concatenate(column) for column in zip(*nearest, strict=True))
        turns = (turn[:, None] + self._templates.reach_deg[rows].clip(max=_WIDEST_STEP_DEG) * [-_PLAY, _PLAY]).astype(
            np.float32
        )
        starts = np.zeros((2, len(rows), align.SCORE), np.float32)
        starts[0, :, :3], starts[1, :, :3], starts[:, :, align.TURN] = hints, self._matches.places(rows), turn
        both = align.align(
            self._templates,
            np.tile(rows, 2),
            starts.reshape(-1, align.SCORE),
            np.tile(turns, (2, 1)),
            self.pyramid,
            False,
        )
        both = both.reshape(2, len(rows), -1)
        better = both[both[..., align.SCORE].argmax(0), np.arange(len(rows))]
        return rows, self._settled(rows, better, turns)


def _spans(templates: TemplateSet, image: Image) -> list[float]:
    """What the frame's long side may be, in the taught photos': as wide, as high, or with pixels of the same size."""
    size, sizes = np.array(image.shape[1::-1]), templates.photo_px[templates.first[:-1]]
    if (sizes == size).all(1).any():
        return [1.0]
    taught = np.median(sizes, 0)
    as_wide, as_high = taught / size * size.max() / taught.max()
    spans = [float(as_wide)]
    for span in (as_high, size.max() / taught.max()):
        if _SPANS[0] < span < _SPANS[1] and np.abs(np.log(np.divide(span, spans))).min() > _SAME_SPAN:
            spans.append(float(span))
    return spans


def _earlier(groups: Ints) -> Ints:
    """For each item, how many earlier ones are in its group."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty(len(groups), int)
    counts[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return counts
