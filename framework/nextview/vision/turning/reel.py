"""A film that is still being shot, of a table that somebody else turns."""

from collections.abc import Collection, Iterator

import attrs
import numpy as np

from nextview.base.arrays import Floats32, Image
from nextview.base.images import encode_image, read_image
from nextview.base.parallel import aside
from nextview.vision.frames import changed_share, sketch
from nextview.vision.turning.angles import Turn, turn_of_film
from nextview.vision.turning.film import Film
from nextview.vision.turning.footage import Footage, small_copy

_MAX_FRAMES = 240  # beyond these, every second is dropped
_CHANGE = 0.001  # of the picture: a frame that differs by less from the last one adds nothing
_QUALITY = 95


@attrs.frozen(eq=False)
class _Shot:
    time_s: float
    small: Image
    jpeg: bytes


@attrs.define
class Reel:
    """Keeps the frames that show something new, in memory that does not grow with the time."""

    shots: list[_Shot] = attrs.Factory(list)
    changes: int = 0  # how many frames have shown something new
    _stride: int = 1
    _last: Floats32 | None = None

    def add(self, image: Image, time_s: float) -> None:
        now = sketch(image)
        if self._last is not None and changed_share(self._last, now) < _CHANGE:
            return
        if self.changes % self._stride == 0:
            shots = self.shots
            if len(shots) == _MAX_FRAMES:
                shots, self._stride = shots[::2], 2 * self._stride
            self.shots = [*shots, _Shot(time_s, small_copy(image), encode_image(image, "jpeg", quality=_QUALITY))]
        self._last, self.changes = now, self.changes + 1

    async def film(self, name: str) -> Film:
        """As it stands, whether or not its turn has closed. May raise `Unsure`."""
        shots = self.shots
        footage, turn = await aside(_followed, [(shot.small, shot.time_s) for shot in shots])

        def frames(wanted: Collection[int]) -> Iterator[tuple[int, Image]]:
            return ((index, read_image(shots[index].jpeg)) for index in wanted)

        return Film(name, footage, turn, frames)


def _followed(shots: list[tuple[Image, float]]) -> tuple[Footage, Turn | None]:
    footage = Footage.of([small for small, _ in shots])
    return footage, turn_of_film(footage, np.array([time_s for _, time_s in shots]), ongoing=True)
