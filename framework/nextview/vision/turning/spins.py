"""Makes a video, or photos that are only counted, into a spin of photos with angles."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Floats, Image, wrap_deg
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image, read_image
from nextview.base.videos import is_video, read_video
from nextview.library import file_names
from nextview.library.sources import Source
from nextview.vision.turning.angles import Turn, Unsure, turn_of_film, turn_of_photos
from nextview.vision.turning.footage import PIXELS, Footage

_STEP_DEG = 10  # as a rig teaches
_ROUND_STEP_DEG = 20
_MAX_FRAMES = 400  # small copies that are held at once; of a longer video, every second or fourth, and so on
_MIN_FRAMES = 8
_MIN_SIDE = 32  # pixels
_PHOTO_PIXELS = 1280 * 960
_QUALITY = 92
_OFF_STEP = 0.1  # the share of sharpness that is given up for a frame at its step's middle, against one at its end
_AT_START = 0.5  # the same, for a frame at the first frame's angle, which is exact
_WIDE_GAP_DEG, _WIDEST_GAP_DEG = 30, 90
_DOUBT_DEG = 5.0  # three of these are as far as a yaw may be out


def read_recorded_spin(path: Path) -> tuple[Mapping[float, Path | bytes], Path | bytes | None]:
    """A video's, a folder's or one photo's views by angle, for `read_image`; and the empty table, if there is one."""
    if is_video(path):
        return _Film.of(path).photos(), None
    if path.is_file():
        return {0.0: path}, None
    source, _ = with_angles(Source.of_photos("recording", file_names.photos_among(file_names.listing(path)), path))
    return source.photos, source.empty_table


def with_angles(source: Source) -> tuple[Source, list[str]]:
    """With photos at known angles in place of a video or of counted ones; and notes for the user."""
    if source.video:
        photos, notes = _Film.of(source.video).lesson()
        return attrs.evolve(source, photos=photos, video=None), notes
    if source.counted:
        files, notes = _counted([Path(str(photo)) for photo in source.photos.values()])
        return attrs.evolve(source, photos=files, counted=False), notes
    return source, []


def _counted(files: list[Path]) -> tuple[dict[float, Path], list[str]]:
    if len(files) < 3:  # half a turn is the same either way
        return {180.0 * index: file for index, file in enumerate(files)}, []
    height, width = read_image(files[0], long_side=400).shape[:2]
    scale = min(1, np.sqrt(PIXELS / (width * height)))
    size, small = (max(round(width * scale), _MIN_SIDE), max(round(height * scale), _MIN_SIDE)), []
    for file in files:
        image = np.asarray(cv2.resize(read_image(file, long_side=400), size, interpolation=cv2.INTER_AREA), np.uint8)
        small.append(np.dstack([image] * 3) if image.ndim == 2 else image)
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
    if np.isinf(turn.doubt_deg):
        notes.append(f"the object in {folder} looks round, so its photos are taken for one anticlockwise turn")
    if len(photos) < len(files):
        notes.append(f"the turn in {folder} closes after {len(photos)} photos, and the rest are left out")
    return dict(sorted(photos.items())), notes


@attrs.frozen(eq=False)
class _Film:
    path: Path
    stride: int  # the footage has every so many frames
    footage: Footage
    turn: Turn | None  # None for a round object

    @classmethod
    def of(cls, path: Path) -> "_Film":
        small: list[Image] = []
        times_s: list[float] = []
        stride = 1
        for index, frame in enumerate(read_video(path)):
            if index % stride == 0 and len(small) == _MAX_FRAMES:
                small, times_s, stride = small[::2], times_s[::2], 2 * stride
            if index % stride == 0:
                small.append(frame.image(PIXELS))
                times_s.append(frame.time_s)
        if len(small) < _MIN_FRAMES:
            raise NextviewError(f"{path} is too short to show a full turn: it needs at least {_MIN_FRAMES} frames")
        if len({image.shape for image in small}) > 1 or min(small[0].shape[:2]) < _MIN_SIDE:
            raise NextviewError(f"the frames of {path} must have one shape, and at least {_MIN_SIDE} pixels a side")
        footage = Footage.of(small)
        try:
            return cls(path, stride, footage, turn_of_film(footage, np.array(times_s)))
        except Unsure as error:
            raise NextviewError(f"{path} {error}") from None

    def photos(self) -> dict[float, bytes]:
        """A sharp frame without a hand for each step. Any angle will do for a round object's."""
        count = len(self.footage.hands)
        if self.turn:
            return self._read(self._chosen(self.turn.angles_deg, _STEP_DEG))
        return self._read(self._chosen(np.arange(count) * 360 / count, _ROUND_STEP_DEG))

    def lesson(self) -> tuple[dict[float, bytes], list[str]]:
        if self.turn is None:
            # One picture for every side, so that no wobble is taken for a mark that tells the yaw.
            clear = np.flatnonzero(~self.footage.hands)
            (photo,) = self._read({0.0: clear[self.footage.distances[np.ix_(clear, clear)].sum(1).argmin()]}).values()
            note = f"{self.path} looks the same throughout, so it is taught as round; if it is not, it did not turn"
            return dict.fromkeys(map(float, range(0, 360, _ROUND_STEP_DEG)), photo), [note]
        photos, notes = self.photos(), []
        gap_deg = np.diff([*photos, min(photos) + 360]).max()
        if gap_deg > _WIDE_GAP_DEG and self.footage.hands.any():
            notes.append(
                f"a hand is in view for {gap_deg:.0f} degrees of the turn in {self.path}; keep it out of sight"
            )
            if gap_deg > _WIDEST_GAP_DEG:
                raise NextviewError(notes[0])
        if self.turn.doubt_deg > _DOUBT_DEG:
            notes.append(
                f"{self.path} shows little to follow, so its angles may be {2 * self.turn.doubt_deg:.0f} degrees out; "
                "turn evenly, or stick a few marks on the platter"
            )
        return photos, notes

    def _chosen(self, angles_deg: Floats, step_deg: int) -> dict[float, int]:
        chosen = {}
        for middle_deg in range(0, 360, step_deg):
            off = np.abs(wrap_deg(angles_deg - middle_deg)) / (step_deg / 2)
            weights = 1 - _OFF_STEP * off**2 + _AT_START * (angles_deg == 0)
            clear = (off <= 1) & ~self.footage.hands
            # The first turn's frames are the quickest to read again.
            early = clear & (np.abs(angles_deg) < 360 + step_deg / 2)
            if near := np.flatnonzero(early if early.any() else clear).tolist():
                best = near[np.argmax([self.footage.sharpness(each) for each in near] * weights[near])]
                chosen[round(float(angles_deg[best]) % 360, 1) % 360] = best
        return dict(sorted(chosen.items()))

    def _read(self, chosen: dict[float, int]) -> dict[float, bytes]:
        """Through the file once more, for some frames at their full size."""
        wanted, photos = {index * self.stride: angle for angle, index in chosen.items()}, {}
        with contextlib.closing(read_video(self.path)) as frames:
            for index, frame in enumerate(frames):
                if index in wanted:
                    image = self.footage.steadied(index // self.stride, frame.image(_PHOTO_PIXELS))
                    photos[wanted[index]] = encode_image(image, "jpeg", quality=_QUALITY)
                if len(photos) == len(wanted):
                    return dict(sorted(photos.items()))
        raise NextviewError(f"{self.path} changed while it was read")
