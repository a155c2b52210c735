"""Makes a video, or photos that are only counted, into a spin of photos with angles."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import attrs
import numpy as np

from nextview.base.arrays import Image
from nextview.base.errors import NextviewError
from nextview.base.images import read_image
from nextview.base.videos import is_video, read_video
from nextview.library import file_names
from nextview.library.sources import Source
from nextview.vision.turning.angles import NO_YAW_DEG, Unsure, turn_of_film, turn_of_photos
from nextview.vision.turning.film import MIN_FRAMES, Film
from nextview.vision.turning.footage import MIN_SIDE, PIXELS, Footage, small_copy

_MAX_FRAMES = 400  # small copies that are held at once; of a longer video, every second or fourth, and so on
_PHOTO_PIXELS = 1280 * 960


def read_recorded_spin(path: Path) -> Source:
    """A video's, a folder's or one photo's views by angle, for `read_image`; and the empty table, if there is one."""
    if is_video(path):
        film = _video(path)
        return Source("recording", film.photos(), angle_sd_deg=film.doubt_deg)
    if path.is_file():
        return Source("recording", {0.0: path})
    return with_angles(Source.of_photos("recording", file_names.photos_among(file_names.listing(path)), path))[0]


def with_angles(source: Source) -> tuple[Source, list[str]]:
    """With photos at known angles in place of a video or of counted ones; and notes for the user."""
    if source.video:
        return _video(source.video).lesson(attrs.evolve(source, video=None))
    return _counted(attrs.evolve(source, counted=False)) if source.counted else (source, [])


def _counted(source: Source) -> tuple[Source, list[str]]:
    files = [Path(str(photo)) for photo in source.photos.values()]
    if len(files) < 3:  # half a turn is the same either way
        return attrs.evolve(source, photos={180.0 * index: file for index, file in enumerate(files)}), []
    height, width = small_copy(read_image(files[0], long_side=400)).shape[:2]
    small = [small_copy(read_image(file, long_side=400), (width, height)) for file in files]
    folder = files[0].parent
    try:
        turn = turn_of_photos(Footage.of(small, find_hands=False))
    except Unsure as error:
        raise NextviewError(
            f"the spin in {folder} {error}; or name each photo by its angle, anticlockwise from above, as in 20deg.jpg"
        ) from None
    angles_deg = turn.angles_deg
    step_deg = np.abs(angles_deg).max() / (len(files) - 1)
    first_turn = np.abs(angles_deg) < 360 - step_deg / 4
    photos = {
        round(float(angle) % 360, 4): file
        for angle, file, kept in zip(angles_deg, files, first_turn, strict=True)
        if kept
    }
    notes = [f"the photos in {folder} turn clockwise, so their angles fall"] if angles_deg[-1] < 0 else []
    if turn.doubt_deg == NO_YAW_DEG:
        notes.append(f"the object in {folder} looks round, so its photos are taken for one anticlockwise turn")
    if len(photos) < len(files):
        notes.append(f"the turn in {folder} closes after {len(photos)} photos, and the rest are left out")
    return attrs.evolve(source, photos=dict(sorted(photos.items())), angle_sd_deg=round(turn.doubt_deg, 1)), notes


def _video(path: Path) -> Film:
    small: list[Image] = []
    times_s: list[float] = []
    stride = 1
    for index, frame in enumerate(read_video(path)):
        if index % stride == 0 and len(small) == _MAX_FRAMES:
            small, times_s, stride = small[::2], times_s[::2], 2 * stride
        if index % stride == 0:
            small.append(frame.image(PIXELS))
            times_s.append(frame.time_s)
    if len(small) < MIN_FRAMES:
        raise NextviewError(f"{path} is too short to show a full turn: it needs at least {MIN_FRAMES} frames")
    if len({image.shape for image in small}) > 1 or min(small[0].shape[:2]) < MIN_SIDE:
        raise NextviewError(f"the frames of {path} must have one shape, and at least {MIN_SIDE} pixels a side")

    def frames(wanted: Collection[int]) -> Iterator[tuple[int, Image]]:
        """Through the file once more."""
        with contextlib.closing(read_video(path)) as again:
            for index, frame in enumerate(again):
                if index % stride == 0 and index // stride in wanted:
                    yield index // stride, frame.image(_PHOTO_PIXELS)
                if index >= stride * max(wanted):
                    return
        raise NextviewError(f"{path} changed while it was read")

    footage = Footage.of(small)
    try:
        return Film(str(path), footage, turn_of_film(footage, np.array(times_s)), frames)
    except Unsure as error:
        raise NextviewError(f"{path} {error}") from None
