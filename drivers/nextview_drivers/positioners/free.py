"""A table that nextview does not control: a display stand, or a lazy Susan that a person turns."""

import attrs
import numpy as np

from nextview import DriverContext, Layout, Refused, Viewpoint, setting

_STEP_DEG = 20


@attrs.frozen
class FreeSettings:
    turn_s: float = setting(
        30.0,
        doc="The longest that one turn takes. A round object is filmed this long, and a table that stands still this "
        "long ends the run.",
        low=0.5,
        high=600,
    )


class Free:
    """The rig films it, and finds its angles in the images."""

    def __init__(self, settings: FreeSettings, context: DriverContext) -> None:
        self.turn_s = settings.turn_s

    async def open(self) -> None:
        pass

    def layout(self) -> Layout:
        return Layout.ring(np.arange(0, 360, _STEP_DEG).tolist())

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        raise Refused("nextview does not turn a free table")

    async def halt(self) -> None:
        pass

    async def close(self) -> None:
        pass
