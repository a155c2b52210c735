"""What a user should know about objects that they have just taught."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from nextview import Advice, Bools, Entry, Floats, Image, Ints
from nextview_plugins.matchers.templates.pyramid import DARK
from nextview_plugins.matchers.templates.similarity import MOST_NATS, STEP_DEG, Similarity
from nextview_plugins.matchers.templates.template_cache import TemplateCache
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import Templates

_BLURRED = 0.62  # of the sharpness of the neighbouring photos
_LEAST_SHARPNESS, _FLAT = 1.9, 0.05  # by `_sharpness`, for any photo; and the slope that is no edge
_COARSE = 5, 5  # the blur that `_sharpness` compares with
_WHITE, _BLACK = 250, 12  # grey levels that hold no detail
_MOST_WHITE, _MOST_BLACK = 0.5, 0.7  # shares of an object; more things are black than white
_WIDEST_GAP_DEG = 45
_NEAR_GIST = 2.0  # the squared distance within which two entries are compared closely
_CONFUSED_SIDES = 0.2  # the share of sides from which one view would not do
_TELLING = 0.25 * MOST_NATS
_MISEXPOSED = 0.4  # change of log brightness from the neighbouring photos
_MASK_JUMP = 0.3  # change of log height from the neighbouring photos, for an object whose height is otherwise steady
_DOUBTFUL_MASK = "the mask is doubtful (see library --draw)"
_NEIGHBOURS = 4  # other entries that are compared closely with each new one


def about_photos(entry: Entry, templates: Templates, masks: Bools) -> Iterator[Advice]:
    crops, sharpness = templates.crop, np.array(list(map(_sharpness, templates.crop)))
    inside, brightest = crops[..., 3] > 127, crops[..., :3].max(3)
    area = np.maximum(inside.sum((1, 2)), 1)
    light = np.log(brightest.mean((1, 2)) + DARK)
    burnt = ((crops[..., :3].min(3) > _WHITE) & inside).sum((1, 2)) / area
    black = ((brightest < _BLACK) & inside).sum((1, 2)) / area

    def beside(values: Floats) -> Floats:
        return np.asarray(np.median([np.roll(values, step) for step in (-2, -1, 1, 2)], 0))

    heights = np.log(masks.any(2).sum(1) + 1)
    jumps = np.abs(heights - beside(heights)) * (np.ptp(beside(heights)) < _MASK_JUMP)
    faults = {
        "the object does not stand out from the backdrop": ~masks.any((1, 2)),
        _DOUBTFUL_MASK: masks.any((1, 2)) & (masks[..., [0, -1]].any((1, 2)) | (jumps > _MASK_JUMP)),
        "the photo is blurred": (sharpness < _BLURRED * beside(sharpness)) | (sharpness < _LEAST_SHARPNESS),
        "the photo is overexposed": (burnt > _MOST_WHITE) | (light > beside(light) + _MISEXPOSED),
        "the photo is underexposed": (black > _MOST_BLACK) | (light < beside(light) - _MISEXPOSED),
    }
    for fault, where in faults.items():
        if where.any():
            angles = ", ".join(f"{angle:g}" for angle in templates.angle_deg[where])
            yield Advice(
                (entry.name,), f"{_label(entry)}: {fault} at {'every angle' if where.all() else angles + ' degrees'}"
            )
    if (gap_deg := templates.reach_deg.max()) > _WIDEST_GAP_DEG and not entry.sample:
        text = f"{_label(entry)}: {gap_deg:g} degrees lie between two photos; it may be missed from there"
        yield Advice((entry.name,), text)


def _sharpness(crop: Image) -> float:
    """The steepness of the object's steepest edges, against their contrast."""
    grey = crop[..., 1].astype(np.float32)
    fine, coarse = (np.abs(cv2.Laplacian(each, -1)).mean() for each in (grey, cv2.blur(grey, _COARSE)))
    return float(fine / (coarse + _FLAT))


def about_look_alikes(cache: TemplateCache, new: Sequence[int]) -> Iterator[Advice]:
    """A pair is easily confused if, from some side, one view would not tell them apart."""
    entries, (gists, first), told = cache.entries, cache.gists, set()
    squares = np.einsum("td,td->t", gists, gists)
    for entry in new:
        own = slice(*first[entry : entry + 2])
        distance = squares[own, None] + squares - 2 * gists[own] @ gists.T
        nearest = np.median(np.minimum.reduceat(distance, first[:-1], axis=1), 0)
        for other in np.argsort(nearest)[: _NEIGHBOURS + 1].tolist():
            if entries[other].name == entries[entry].name or (other, entry) in told or nearest[other] > _NEAR_GIST:
                continue
            told.add((entry, other))
            pair = cache[entry], cache[other]
            nats = _nats(pair, distance[:, slice(*first[other : other + 2])].argmin(1))
            if np.mean(nats < 0.5 * MOST_NATS) < _CONFUSED_SIDES:
                continue
            names = f"{_label(entries[entry])} and {_label(entries[other])}"
            around = nats + 0.5 * (np.roll(nats, 1) + np.roll(nats, -1))
            text = (
                f"{names} are easily confused; the side of {entries[entry].name} at "
                f"{pair[0].angle_deg[around.argmax()]:g} degrees tells them apart"
                if nats.max() > _TELLING
                else f"{names} look the same from every side; if they differ in size, set fixed_camera = true"
            )
            yield Advice((entries[entry].name, entries[other].name), text)


def _nats(pair: tuple[Templates, Templates], matches: Ints) -> Floats:
    """What each view of the first tells against the second, turned to be most like it."""
    similarity, angles = Similarity(TemplateSet.of(pair)), pair[0].angle_deg.astype(np.float64)
    offsets = np.round((pair[1].angle_deg[matches] - angles) / STEP_DEG)[:, None] + np.arange(-2, 3)
    return min(
        (similarity.nats((0, angles), (1, angles + offset)) for offset in np.unique(offsets * STEP_DEG % 360)),
        key=np.sum,
    )


def _label(entry: Entry) -> str:
    return f"{entry.name} ({entry.resting_pose})" if entry.resting_pose else entry.name
