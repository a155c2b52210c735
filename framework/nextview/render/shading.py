"""One lamp in a lit room."""

import attrs
import numpy as np

from nextview.base.arrays import Floats32
from nextview.geometry import unit

_SHININESS = 40


@attrs.frozen
class Light:
    towards: tuple[float, ...] = (0.45, -0.55, 0.7)  # the lamp, in the world; above the horizon
    lamp: float = 0.6
    ambient: float = 0.42
    colour: tuple[float, ...] = (1.0, 1.0, 1.0)  # a gain for each channel: exposure and white balance
    shadows: bool = True

    @property
    def direction(self) -> Floats32:
        return unit(self.towards).astype(np.float32)

    @property
    def on_floor(self) -> float:
        """The light on a level surface, before `colour`."""
        return self.ambient + self.lamp * float(self.direction[2])

    def shade(self, paint: Floats32, finish: Floats32, normals: Floats32, rays: Floats32, lit: Floats32) -> Floats32:
        """(N, 3) the light back along unit `rays`. `finish` is (N, 2), gloss and metal; `lit` is 0 in shadow."""
        gloss, metal = finish.T
        facing, towards = -dot(normals, rays), normals @ self.direction
        diffuse = self.ambient * (0.6 + 0.2 * normals[:, 2] + 0.2 * np.maximum(facing, normals[:, 2]))
        diffuse += self.lamp * lit * np.maximum(towards, 0)
        # Of the mirrored ray: how far up it goes, and how near to the lamp.
        up, near = rays[:, 2] + 2 * facing * normals[:, 2], rays @ self.direction + 2 * facing * towards
        room = self.ambient * (1.1 + 0.5 * np.tanh(4 * up)) + self.lamp * lit * np.square(np.maximum(near + 0.3, 0))
        highlight = self.lamp * gloss * lit * np.exp(np.maximum(_SHININESS * (near - 1), -20))
        light = paint * (diffuse + metal * (room - diffuse))[:, None] + highlight[:, None]
        return np.asarray(np.maximum(light, 0) * np.array(self.colour, np.float32))


def dot(first: Floats32, second: Floats32) -> Floats32:
    """Row by row."""
    return np.asarray(np.einsum("ij,ij->i", first, second))
