"""Reads the table's angle for each photo of a spin from the files' names."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from natsort import natsorted, ns

from nextview.base import images
from nextview.base.errors import NextviewError
from nextview.library.angles import angles_deg

EMPTY_TABLE = "empty"  # the stem of a photo of the bare table, beside a spin's photos
MAX_PHOTOS = 720

MASK = ".mask.png"  # 020.mask.png is white where 020.jpg shows the object
_HEIF = (".heic", ".heif")
_UNREAD = (
    ".avif",
    ".jxl",
    ".jp2",
    ".gif",
    ".psd",
    ".exr",
    ".dng",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
    ".orf",
    ".raf",
    ".rw2",
)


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
    """Without masks, and without the HEIC or raw file that a camera saves beside a JPEG of the same shot."""
    files = [path for path in paths if not path.is_dir() and not path.name.lower().endswith(MASK)]
    readable = [path for path in files if path.suffix.lower() in images.SUFFIXES]
    plain = {path.with_suffix("") for path in readable if path.suffix.lower() not in _HEIF}
    photos = [path for path in readable if path.suffix.lower() not in _HEIF or path.with_suffix("") not in plain]
    shots, patterns = {path.stem for path in photos}, set(map(_pattern, photos))
    for path in files:
        if path.suffix.lower() in _UNREAD and path.stem not in shots and _pattern(path) in patterns:
            raise NextviewError(f"{path} is one of the photos, but its format is not read; save it as a JPEG or PNG")
    return photos


def mask_beside(photo: Path) -> Path | None:
    mask = photo.with_name(photo.stem + MASK)
    return mask if mask.exists() else None


def _pattern(path: Path) -> str:
    return re.sub(r"[-+]?\d[\d.,]*", "0", path.stem.lower())


def read_spin(folder: Path) -> tuple[dict[float, Path], Path | None]:
    """A folder's photos by the angles in their names, or else as one even turn; and its photo of the empty table."""
    return spin_of(photos_among(listing(folder)), folder)[:2]


def spin_of(photos: Sequence[Path], where: Path) -> tuple[dict[float, Path], Path | None, bool]:
    """As `read_spin`, for photos given in natural order; and whether their names give only that order."""
    empty = next((path for path in photos if path.stem.lower() == EMPTY_TABLE), None)
    photos = [path for path in photos if path != empty]
    if not photos:
        raise NextviewError(f"{where} holds no photos ({', '.join(sorted(images.SUFFIXES))})")
    if len(photos) > MAX_PHOTOS:
        raise NextviewError(f"{where} holds {len(photos)} photos, and the limit for one turn is {MAX_PHOTOS}")
    for first, second in itertools.pairwise(photos):
        if first.stem == second.stem:
            raise NextviewError(f"{first} and {second.name} are the same view; remove one")
    angles = angles_deg(photos)
    if angles is None:
        return {round(360 * index / len(photos), 4): path for index, path in enumerate(photos)}, empty, True
    named: dict[float, Path] = {}
    for angle, path in zip(angles, photos, strict=True):
        if named.setdefault(angle, path) != path:
            raise NextviewError(f"{named[angle]} and {path.name} both name the angle {angle:g}; remove one")
    # Where both 0 and 360 are given, they are one view, and the first is kept.
    wrapped = {round(angle % 360, 4): named[angle] for angle in sorted(named, reverse=True)}
    return dict(sorted(wrapped.items())), empty, False
