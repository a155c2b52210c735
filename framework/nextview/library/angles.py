"""Tells the angles in photos' names from the other numbers that cameras and programs put there."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nextview.base.arrays import Floats
from nextview.base.errors import NextviewError

_NUMBERED = re.compile(r"(?P<before>.*?)(?P<sign>[-+\u2212]?)(?P<number>\d+(?:[.,]\d+)?)(?P<after>\D*)")
_CAMERA_NAME = re.compile(r"(IMG_|_MG_|_DSC|DSC[_0NF]|GOPR|DJI_)\d{4}", re.IGNORECASE)  # a count of shots
_CLOCK = re.compile(
    r"(?<!\d)(?=("
    r"[012]?\d(?P<between>[-_.: ])[0-5]\d(?P=between)[0-5]\d(?!\d)"  # 10.15.08
    r"|\d{4}-\d\d-\d\d\D{1,4}[012]\d\D[0-5]\d(?!\d)"  # 2027-01-02 10.15
    r"|\d{8}\D\d{6}"  # 20270102_101508
    r"|\d+m\d+s|\d+(?:[.,]\d+)?_?(?:s|sec|ms)$"  # 15m08s, 12.5s
    r"))"
)
_FRAME_WORD = re.compile(r"(?<![a-z])(frame|frm|video|vid)s?[-_ .#]?$")
_SHOT_WORD = re.compile(r"(?<![a-z])(img|image|pic|picture|photo|shot|snap|snapshot|capture|scene|out|output)[-_ .#]?$")
_DEGREES = ("deg", "degrees", "°")
_REGULAR = 5  # so many equal steps come from a program, which would not stop short of a turn if they were angles
_REMEDY = "number them 1, 2, 3 for one even turn, or name each by its angle, as in 20deg.jpg"


def angles_deg(photos: Sequence[Path]) -> list[float] | None:
    """The angles in the names, or None if the names only give an order. Where they could mean either, it raises."""
    parts = _parts(photos)
    if all(part and _in_degrees(part) for part in parts):
        return _numbers([part for part in parts if part], photos)
    clocks = [tuple(_CLOCK.findall(path.stem)) for path in photos]
    if all(clocks) and (len(set(clocks)) > 1 or len(photos) == 1):
        return None
    shapes = [part and (part["before"].lower(), part["after"].lower()) for part in parts]
    shape, count = Counter(shapes).most_common(1)[0]
    if not shape or (count < len(photos) and count < 3 and (count < 2 or count <= len(photos) / 2)):
        return None
    alike = [part for part, each in zip(parts, shapes, strict=True) if part and each == shape]
    numbers = _numbers(alike, photos)
    values = np.unique(numbers)
    steps = np.diff(values)
    from_camera = all(_CAMERA_NAME.fullmatch(path.stem) for path in photos) and np.ptp(values) < 180
    counting = from_camera or (len(steps) > 0 and np.median(steps) == 1 and np.ptp(values) < 300)
    if not counting and np.abs(values).max() > 720:
        return None  # times of day, or the like
    if count < len(photos):
        odd = next(path for path, each in zip(photos, shapes, strict=True) if each != shape)
        raise NextviewError(f"{odd} is not numbered like the photos beside it; rename it to its angle, or move it")
    if counting and len(set(steps)) > 1:
        raise NextviewError(
            f"the photos in {photos[0].parent} count up but skip {values[steps.argmax()] + 1:g}, so the turn may be "
            f"uneven; {_REMEDY}"
        )
    if not counting and _may_count(values, alike):
        raise NextviewError(f"the number in {photos[-1]} may count frames, not degrees; {_REMEDY}")
    return None if counting else numbers


def _parts(photos: Sequence[Path]) -> list[re.Match[str] | None]:
    """Beside mug--20, the one dash of mug-20 joins, and so it is given a plus."""
    stems = [path.stem for path in photos]
    if 0 < sum(bool(re.search(r"--[\d.,]+\D*$", stem)) for stem in stems) < len(stems):
        stems = [re.sub(r"(?<!-)-(?=[\d.,]+\D*$)", "-+", stem) for stem in stems]
    return [_NUMBERED.fullmatch(stem) for stem in stems]


def _in_degrees(part: re.Match[str]) -> bool:
    return part["after"].lower().strip(" _-") in _DEGREES


def _numbers(parts: Sequence[re.Match[str]], photos: Sequence[Path]) -> list[float]:
    """A hyphen that joins each number to a word, as in mug-040, is no minus."""
    sizes = [float(part["number"].replace(",", ".")) for part in parts]
    minus = [part["sign"] in ("-", "\u2212") for part in parts]
    if all(part["sign"] == "-" for part in parts):
        if all(part["before"][-1:].isalnum() for part in parts):
            return sizes
        if all(part["before"].endswith("-") for part in parts):
            raise NextviewError(f"the dash in {photos[0]} may be a minus or not; name each photo as in mug_-20.jpg")
    return [-size if negative else size for size, negative in zip(sizes, minus, strict=True)]


def _may_count(values: Floats, parts: Sequence[re.Match[str]]) -> bool:
    """Whether rising numbers could be those of every nth frame, and would then stand for other angles."""
    before, steps, span = parts[0]["before"].lower(), np.diff(values), np.ptp(values)
    if values[0] < 0 or np.allclose(values, np.arange(len(values)) * 360 / len(values), atol=0.5):
        return False
    closes = len(steps) > 0 and 0 <= 360 - span <= 2.5 * np.median(steps)  # but for a missing angle
    if _FRAME_WORD.search(before) or (values[-1] > 360 and not closes and len(values) > 1):
        return True
    padded = all(re.match(r"\d{4}", part["number"]) for part in parts)
    return bool(padded or _SHOT_WORD.search(before)) and len(steps) >= _REGULAR and np.ptp(steps) == 0 and not closes
