"""What a user should know about objects that they have just taught."""

from collections.abc import Iterator, Sequence

import numpy as np

from nextview import Advice, Entry, Floats, Ints
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.lessons import Lesson, Lessons
from nextview_plugins.appearance.likeness import MOST_NATS, STEP_DEG, Likeness
from nextview_plugins.appearance.templates import Templates

_BLURRED = 0.62  # of the sharpness of the neighbouring photos
_MISEXPOSED = 0.4  # change of log brightness from the neighbouring photos
_NEIGHBOURS = 4  # other entries that are compared closely with each new one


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


def about_look_alikes(lessons: Lessons, new: Sequence[int]) -> Iterator[Advice]:
    """A pair is easily confused if, from some side, one view would not tell them apart."""
    entries, (gists, first), told = lessons.entries, lessons.gists, set()
    squares = np.einsum("td,td->t", gists, gists)
    for entry in new:
        own = slice(*first[entry : entry + 2])
        distance = squares[own, None] + squares - 2 * gists[own] @ gists.T
        nearest = np.median(np.minimum.reduceat(distance, first[:-1], axis=1), 0)
        for other in np.argsort(nearest)[: _NEIGHBOURS + 1].tolist():
            if entries[other].name == entries[entry].name or (other, entry) in told or nearest[other] > 2.0:
                continue
            told.add((entry, other))
            pair = lessons[entry].templates, lessons[other].templates
            nats = _nats(pair, distance[:, slice(*first[other : other + 2])].argmin(1))
            if np.mean(nats < 0.5 * MOST_NATS) < 0.2:
                continue
            names = f"{_label(entries[entry])} and {_label(entries[other])}"
            around = nats + 0.5 * (np.roll(nats, 1) + np.roll(nats, -1))
            text = (
                f"{names} are easily confused; the side of {entries[entry].name} at "
                f"{pair[0].angle_deg[around.argmax()]:g} degrees tells them apart"
                if nats.max() > 0.25 * MOST_NATS
                else f"{names} look the same from every side; if they differ in size, set fixed_camera = true"
            )
            yield Advice((entries[entry].name, entries[other].name), text)


def _nats(pair: tuple[Templates, Templates], matches: Ints) -> Floats:
    """What each view of the first tells against the second, turned to be most like it."""
    likeness, angles = Likeness(Catalogue.of(pair)), pair[0].angle_deg.astype(np.float64)
    offsets = np.round((pair[1].angle_deg[matches] - angles) / STEP_DEG)[:, None] + np.arange(-2, 3)
    return min(
        (likeness.nats((0, angles), (1, angles + offset)) for offset in np.unique(offsets * STEP_DEG % 360)), key=np.sum
    )


def _label(entry: Entry) -> str:
    return f"{entry.name} ({entry.resting_pose})" if entry.resting_pose else entry.name
