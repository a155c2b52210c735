"""What a user should know about objects that they have just taught."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from nextview import Advice, Entry, Floats, Floats32
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.lessons import Lesson
from nextview_plugins.appearance.likeness import MOST_NATS, Likeness
from nextview_plugins.appearance.pyramid import colours
from nextview_plugins.appearance.templates import SIDE

_BLURRED = 0.62  # of the sharpness of the neighbouring photos
_MISEXPOSED = 0.4  # change of log brightness from the neighbouring photos
_NEIGHBOURS = 4  # other entries that are compared closely with each new one
_THUMB = 8


def about_photos(entry: Entry, lesson: Lesson) -> Iterator[Advice]:
    crops = lesson.templates.crop
    inside, brightest = crops[..., 3] > 127, crops[..., :3].max(3)
    area = np.maximum(inside.sum((1, 2)), 1)
    light = np.log(brightest.mean((1, 2)) + 5)
    burnt = ((crops[..., :3].min(3) > 250) & inside).sum((1, 2)) / area
    black = ((brightest < 12) & inside).sum((1, 2)) / area

    def beside(values: Floats) -> Floats:
        return np.asarray(np.median([np.roll(values, step) for step in (-2, -1, 1, 2)], 0))

    faults = {
        "the object does not stand out from the backdrop": ~lesson.found,
        "the photo is blurred": (lesson.sharpness < _BLURRED * beside(lesson.sharpness)) | (lesson.sharpness < 1.9),
        "the photo is overexposed": (burnt > 0.5) | (light > beside(light) + _MISEXPOSED),
        "the photo is underexposed": (black > 0.7) | (light < beside(light) - _MISEXPOSED),
    }
    for fault, where in faults.items():
        if where.any():
            angles = ", ".join(f"{angle:g}" for angle in lesson.templates.angle_deg[where])
            yield Advice(
                (entry.name,), f"{_label(entry)}: {fault} at {'every angle' if where.all() else angles + ' degrees'}"
            )
    if (gap_deg := lesson.templates.reach_deg.max()) > 45:
        text = f"{_label(entry)}: {gap_deg:g} degrees lie between two photos; it may be missed from there"
        yield Advice((entry.name,), text)


def about_look_alikes(
    entries: Sequence[Entry], new: Sequence[int], catalogue: Catalogue, likeness: Likeness
) -> Iterator[Advice]:
    """A pair is easily confused if, from some side, one view would not tell them apart."""
    templates, thumbs = catalogue.templates, _thumbs(catalogue)
    squares, told = np.square(thumbs).sum(1), set()
    for entry in new:
        first, end = catalogue.first[entry : entry + 2]
        distance = squares[first:end, None] + squares - 2 * thumbs[first:end] @ thumbs.T
        nearest = np.median(np.minimum.reduceat(distance, catalogue.first[:-1], axis=1), 0)
        for other in np.argsort(nearest)[: _NEIGHBOURS + 1].tolist():
            if entries[other].name == entries[entry].name or (other, entry) in told or nearest[other] > 2.0:
                continue
            told.add((entry, other))
            angles = templates.angle_deg[first:end].astype(np.float64)
            theirs = slice(*catalogue.first[other : other + 2])
            matched = templates.angle_deg[theirs][distance[:, theirs].argmin(1)] - angles
            offsets = np.unique(np.round(matched / 5) * 5 % 360)
            pairs = [
                likeness.nats((entry, angles), (other, angles + offset + nudge))
                for offset in offsets
                for nudge in (-10, -5, 0, 5, 10)
            ]
            nats = min(pairs, key=np.sum)
            if np.mean(nats < 0.5 * MOST_NATS) < 0.2:
                continue
            names = f"{_label(entries[entry])} and {_label(entries[other])}"
            around = nats + 0.5 * (np.roll(nats, 1) + np.roll(nats, -1))
            text = (
                f"{names} are easily confused; the side of {entries[entry].name} at "
                f"{angles[around.argmax()]:g} degrees tells them apart"
                if nats.max() > 0.25 * MOST_NATS
                else f"{names} look the same from every side; if they differ in size, set fixed_camera = true"
            )
            yield Advice((entries[entry].name, entries[other].name), text)


def _thumbs(catalogue: Catalogue) -> Floats32:
    """(T, D) tiny pictures, for finding which entries are worth a close comparison."""
    crops = catalogue.templates.crop
    small = cv2.resize(crops.reshape(-1, SIDE, 4), (_THUMB, len(crops) * _THUMB), interpolation=cv2.INTER_AREA)
    inside = small[..., 3:] / np.float32(255)
    return np.asarray(
        np.dstack([(colours(np.asarray(small[..., :3], np.uint8)) - [4, 0, 0]) * inside, inside]), np.float32
    ).reshape(len(crops), -1)


def _label(entry: Entry) -> str:
    return f"{entry.name} ({entry.resting_pose})" if entry.resting_pose else entry.name
