"""Reads the table's angle for each photo of a spin from the files' names."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from nextview.base import images
from nextview.base.errors import NextviewError

EMPTY_TABLE = "empty"  # the stem of a photo of the bare table, beside a spin's photos
MAX_PHOTOS = 720

_NUMBERED = re.compile(r"(?P<before>.*?)(?P<number>(?:(?:^|(?<=__))-)?\d+(?:[.,]\d+)?)(?P<after>\D*)")
_CAMERA_NAME = re.compile(r"(IMG_|_MG_|_DSC|DSC[_0NF]|GOPR|DJI_)\d{4}", re.IGNORECASE)  # a count of shots


def listing(folder: Path) -> list[Path]:
    """A folder's files and folders in natural order, without the hidden ones that operating systems leave."""
    try:
        found = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir"))]
    except OSError as error:
        raise NextviewError(f"cannot read the folder {folder}: {error.strerror}") from None
    return natural(found)


def natural(paths: Iterable[Path]) -> list[Path]:
    return natsorted(paths, lambda path: path.stem, alg=ns.IGNORECASE)


def photos_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in images.SUFFIXES and not path.is_dir()]


def read_spin(folder: Path) -> tuple[dict[float, Path], Path | None]:
    """A folder's photos by angle, and its photo of the empty table if it has one."""
    return spin_of(photos_among(listing(folder)), folder)


def spin_of(photos: Sequence[Path], where: Path) -> tuple[dict[float, Path], Path | None]:
    """As `read_spin`, for photos given in natural order."""
    empty = next((path for path in photos if path.stem.lower() == EMPTY_TABLE), None)
    photos = [path for path in photos if path != empty]
    if not photos:
        raise NextviewError(f"{where} holds no photos ({', '.join(sorted(images.SUFFIXES))})")
    if len(photos) > MAX_PHOTOS:
        raise NextviewError(f"{where} holds {len(photos)} photos, and the limit for one turn is {MAX_PHOTOS}")
    for first, second in itertools.pairwise(photos):
        if first.stem == second.stem:
            raise NextviewError(f"{first} and {second.name} are the same view; remove one")
    angles = _angles_deg(photos)
    if angles is None:
        return {round(360 * index / len(photos), 4): path for index, path in enumerate(photos)}, empty
    named: dict[float, Path] = {}
    for angle, path in zip(angles, photos, strict=True):
        if named.setdefault(angle, path) != path:
            raise NextviewError(f"{named[angle]} and {path.name} both name the angle {angle:g}; remove one")
    # Where both 0 and 360 are given, they are one view, and the first is kept.
    return dict(sorted({round(angle % 360, 4): named[angle] for angle in sorted(named, reverse=True)}.items())), empty


def _angles_deg(photos: Sequence[Path]) -> list[float] | None:
    """The angles in the names, or None if the names only give an order."""
    matches = [_NUMBERED.fullmatch(path.stem) for path in photos]
    shapes = [match and (match["before"].lower(), match["after"].lower()) for match in matches]
    shape, count = Counter(shapes).most_common(1)[0]
    if not shape or (count < len(photos) and (count < 2 or count <= len(photos) / 2)):
        return None
    numbers = [float(m["number"].replace(",", ".")) for m, s in zip(matches, shapes, strict=True) if m and s == shape]
    steps = np.diff(np.unique(numbers))
    from_camera = all(_CAMERA_NAME.fullmatch(path.stem) for path in photos) and np.ptp(numbers) < 180
    counting = from_camera or (len(steps) > 0 and np.median(steps) == 1 and np.ptp(numbers) < 300)
    in_degrees = shape[1].strip(" _-") in ("deg", "degrees", "°")
    if not in_degrees and not counting and max(map(abs, numbers)) > 720:
        return None  # times of day, or the like
    if count < len(photos):
        odd = next(path for path, each in zip(photos, shapes, strict=True) if each != shape)
        raise NextviewError(f"{odd} is not numbered like the photos beside it; rename it to its angle, or move it")
    if in_degrees or not counting:
        return numbers
    if len(set(steps)) > 1:
        missing = np.unique(numbers)[steps.argmax()] + 1
        raise NextviewError(
            f"the photos in {photos[0].parent} count up but skip {missing:g}, so the turn may be uneven; "
            "number them without a gap, or name each by its angle, as in 20deg.jpg"
        )
    return None
