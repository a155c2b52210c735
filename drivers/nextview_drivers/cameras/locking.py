"""Finds the manual setting that gives the picture which automatic gave, since many cameras do not report it."""

import math
from collections.abc import Callable

import attrs

from nextview import Image

_TRIES = 8


def _brightness(image: Image) -> float:
    return float(image.mean()) + 1


def _warmth(image: Image) -> float:
    return _brightness(image[..., 0]) / _brightness(image[..., 2]) if image.ndim == 3 else 1.0


@attrs.frozen
class Control:
    measure: Callable[[Image], float]  # rises with the setting
    power: float  # the setting goes about as the measure to this power; a little low, so that no step overshoots
    tolerance: float

    def match(
        self,
        automatic: Image,
        value: float,
        look: Callable[[float], Image],
        least: float = 1,
        most: float = math.inf,
    ) -> bool:
        """Starting from `value`. `look` applies a setting, and gives a picture taken with it. False if none matches."""
        for _ in range(_TRIES):
            ratio = self.measure(automatic) / self.measure(look(value))
            if abs(ratio - 1) < self.tolerance:
                return True
            value = min(max(round(value * ratio**self.power), least), most)
        return False


EXPOSURE = Control(_brightness, 1.5, 0.1)  # sRGB levels go as the light to the power 1 / 2.2
WHITE_BALANCE = Control(_warmth, 0.7, 0.03)
