"""Films of simulated objects on a turning table, as a phone would save them."""

import functools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import attrs
import av
import cv2
import numpy as np

from nextview import Image
from nextview.geometry import look_at, turn_z
from nextview.render import Light, Model, Pinhole, Scene, expose, linear
from nextview_drivers.sim import prints
from nextview_drivers.sim.household import household
from nextview_drivers.sim.solids import ball, joined, moved, prism

SKIN = (205, 150, 125)


@attrs.frozen
class Stage:
    """A camera before a table. The light and the backdrop stand still."""

    model: Model
    elevation_deg: float = 20.0
    busy: bool = False
    platter: bool = False  # with spots, which turn too
    size: tuple[int, int] = (240, 180)
    field_deg: float = 36.0

    @functools.cached_property
    def _scene(self) -> Scene:
        spots = np.random.default_rng(1).uniform(-0.085, 0.085, (30, 2))
        parts = [prism(0.13, -0.01, 0, (170, 160, 140)), *(moved(ball(0.005, 0, (90, 70, 50)), *at) for at in spots)]
        return Scene([(model, np.eye(4)) for model in [self.model, *[Model(joined(parts))] * self.platter]])

    @functools.cached_property
    def _backdrop(self):
        wall = cv2.resize(prints.poster(np.random.default_rng(2), 640, 480), self.size, interpolation=cv2.INTER_AREA)
        return linear(wall if self.busy else np.full_like(wall, 215))

    def photo(self, angle_deg: float, gain: float = 1.0) -> Image:
        up, aim = np.radians(self.elevation_deg), np.array([0, 0, 0.06])
        distance_m = 0.15 / np.tan(np.radians(self.field_deg / 2))
        pose = turn_z(-angle_deg) @ look_at(aim + distance_m * np.array([0, -np.cos(up), np.sin(up)]), aim)
        light = Light(shadows=False)
        light = attrs.evolve(light, towards=tuple(turn_z(-angle_deg)[:3, :3] @ light.towards))
        lit = self._scene.draw(Pinhole.of(*self.size, self.field_deg, pose), light, self._backdrop)
        return expose(lit * np.float32(gain), np.random.default_rng(int(abs(angle_deg) * 100)), noise=1.5)

    def film(self, angles_deg: Sequence[float]) -> list[Image]:
        """With an exposure that drifts."""
        return [self.photo(angle, 0.9 + 0.1 * np.sin(index / 17)) for index, angle in enumerate(angles_deg)]


def thing(index: int) -> Model:
    return household(0, index).model


def uneven(count: int, total_deg: float, drift: float = 0.25, seed: int = 0):
    """Angles from 0, at a speed that wanders by `drift`."""
    rng = np.random.default_rng(seed)
    speed = 1 + drift * np.sin(np.linspace(0, rng.uniform(5, 12), count - 1) + rng.uniform(0, 6))
    return np.append(0, np.cumsum(speed)) * total_deg / speed.sum()


def with_hand(frame: Image, reach: float, colour: tuple[int, int, int] = SKIN) -> Image:
    """An arm from the right edge, over a share `reach` of the width."""
    height, width = frame.shape[:2]
    tip = int(width * (1 - reach)), int(height * 0.6)
    return cv2.line(frame.copy(), (width + 20, int(height * 0.75)), tip, colour, height // 7, cv2.LINE_AA)


def save(
    path: Path,
    frames: Iterable[Image],
    codec: str = "libx264",
    times_s: Sequence[float] | None = None,
    quarter_turns: int = 0,
    pixels: str = "yuv420p",
    **options: str,
) -> Path:
    """With `quarter_turns`, the frames are stored turned, under a tag that sets them upright."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30, {"preset": "veryfast", "x265-params": "log-level=none", **options})
        stream.pix_fmt, stream.codec_context.time_base = pixels, Fraction(1, 30 if times_s is None else 600)
        if quarter_turns:
            stream.set_display_rotation(90 * quarter_turns)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(image, -quarter_turns)))
            if index == 0:
                stream.width, stream.height = frame.width, frame.height
            frame.pts = index if times_s is None else round(times_s[index] * 600)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
