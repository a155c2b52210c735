from typing import Literal

import attrs

from nextview import setting


@attrs.frozen
class TableSettings:
    """For scene = "table"."""

    objects: int = setting(5, doc="How many objects are on the table.", low=0, high=40)
    support: Literal["table", "bin", "shelf", "none"] = setting(
        "table",
        doc="A bin is filled in a heap, and a shelf is seen from its front. With `none`, only objects have depth.",
    )
    lying: Literal["upright", "any", "piled", "packed"] = setting(
        "any",
        doc="Upright and apart; in any resting pose; also touching, leaning and stacked; or side by side in rows.",
    )
    width: int = setting(640, doc="Of a frame, in pixels. Its height is three quarters of that.", low=160, high=1280)
    distance_m: float = setting(0.9, doc="From the camera to the middle of the table.", low=0.25, high=1.6)
    noise_m: float | None = setting(
        None, doc="Each reading's standard deviation at 1 m. Left out, a Kinect's.", low=0, high=0.01
    )
    smear_deg: float = setting(0.0, doc="How far a stereo camera's matching smears depth across edges.", low=0, high=1)
    flaws: float = setting(
        0.0, doc="From 0 to 1: a real camera's warp, ragged edges, holes, glare and colour casts.", low=0, high=1
    )
    arm_error_m: float = setting(0.003, doc="How far the camera is from where the arm reports.", low=0, high=0.02)
    arm_error_deg: float = setting(0.5, doc="How far it is turned from what the arm reports.", low=0, high=3)
    reach_m: float = setting(1.15, doc="The arm refuses poses further than this from the table's middle.", low=0.1)
