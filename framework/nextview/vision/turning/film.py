"""Picks a spin's photos from a film whose angles have been found."""

from collections.abc import Callable, Collection, Iterator

import attrs
import numpy as np

from nextview.base.arrays import Image, wrap_deg
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image
from nextview.core.contracts import ANGLE_SDS, YAW_TOLERANCE_DEG
from nextview.library.sources import Source
from nextview.vision.turning.angles import NO_YAW_DEG, Turn
from nextview.vision.turning.footage import Footage

MIN_FRAMES = 8

_STEP_DEG = 10  # as a rig teaches
_ROUND_STEP_DEG = 20
_QUALITY = 92
_OFF_STEP = 0.1  # the share of sharpness that is given up for a frame at its step's middle, against one at its end
_AT_START = 0.5  # the same, for a frame at the first frame's angle, which is exact
_WIDE_GAP_DEG, _WIDEST_GAP_DEG = 30, 90


@attrs.frozen(eq=False)
class Film:
    name: str  # for messages
    footage: Footage
    turn: Turn | None  # None for a round object
    _frames: Callable[[Collection[int]], Iterator[tuple[int, Image]]]  # some of them, at their full size

    @property
    def doubt_deg(self) -> float:
        return round(self.turn.doubt_deg, 1) if self.turn else NO_YAW_DEG

    def sd_deg(self, frame: int) -> float:
        return float(self.turn.sd_deg[frame]) if self.turn else NO_YAW_DEG

    def image(self, frame: int) -> Image:
        [(_, image)] = self._frames([frame])
        return self.footage.steadied(frame, image)

    def photos(self) -> dict[float, bytes]:
        return self._read(self.chosen(_STEP_DEG if self.turn else _ROUND_STEP_DEG))

    def lesson(self, source: Source) -> tuple[Source, list[str]]:
        """The source with the film's photos, and notes for the user."""
        if self.turn is None:
            # One picture for every side, so that no wobble is taken for a mark that tells the yaw.
            clear = np.flatnonzero(~self.footage.hands)
            (photo,) = self._read({0.0: clear[self.footage.distances[np.ix_(clear, clear)].sum(1).argmin()]}).values()
            note = f"{self.name} looks the same throughout, so it is taught as round; if it is not, it did not turn"
            return attrs.evolve(source, photos=dict.fromkeys(map(float, range(0, 360, _ROUND_STEP_DEG)), photo)), [note]
        photos, notes = self.photos(), []
        gap_deg = np.diff([*photos, min(photos) + 360]).max()
        if gap_deg > _WIDE_GAP_DEG and self.footage.hands.any():
            notes.append(
                f"a hand is in view for {gap_deg:.0f} degrees of the turn in {self.name}; keep it out of sight"
            )
            if gap_deg > _WIDEST_GAP_DEG:
                raise NextviewError(notes[0])
        if ANGLE_SDS * self.doubt_deg >= YAW_TOLERANCE_DEG:
            notes.append(
                f"{self.name} shows little to follow, so its angles may be {ANGLE_SDS * self.doubt_deg:.0f} degrees "
                "out, and it will be named without a yaw; turn evenly, or stick a few marks on the platter"
            )
        return attrs.evolve(source, photos=photos, angle_sd_deg=self.doubt_deg), notes

    def chosen(self, step_deg: int) -> dict[float, int]:
        """A sharp frame without a hand for each step, by angle. Any angle will do for a round object's."""
        count, chosen = len(self.footage.hands), {}
        angles_deg = self.turn.angles_deg if self.turn else np.arange(count) * 360 / count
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
        angles = {frame: angle for angle, frame in chosen.items()}
        photos = {
            angles[frame]: encode_image(self.footage.steadied(frame, image), "jpeg", quality=_QUALITY)
            for frame, image in self._frames(angles)
        }
        return dict(sorted(photos.items()))
