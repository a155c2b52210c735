"""An episode, and what is true of it."""

import attrs
import numpy as np

from nextview.base.errors import NextviewError
from nextview.library.sources import checked_name


@attrs.frozen
class Truth:
    """One object in an episode."""

    object: str | None = attrs.field(
        converter=attrs.converters.optional(checked_name),
        metadata={"doc": "the object's name, or null if it was never taught"},
    )
    yaw_deg: float | None = None
    pose: tuple[tuple[float, float, float, float], ...] | None = None
    symmetry: int | None = None
    resting_pose: str | None = attrs.field(default=None, converter=attrs.converters.optional(checked_name))
    hidden: bool = False  # it shows too little to be asked for, though naming it is not wrong
    fault: str | None = None  # what is wrong with it, in any words
    fault_table_deg: float | None = None  # the table angle at which that faces the camera

    def __attrs_post_init__(self) -> None:
        if self.pose is not None and len(self.pose) != 4:
            raise NextviewError("pose must have 4 rows")


@attrs.frozen
class Episode:
    name: str
    truth: tuple[Truth, ...] | None = None  # the simulator's is known only once the run is over
    scored: bool = True  # false if its truth is not published
    inspected: bool = False  # its truth says whether the part is faulty


def sampled(episodes: list[Episode], count: int | None, seed: int) -> list[Episode]:
    """All of them, or a seeded sample in their own order."""
    return [episodes[index] for index in sorted(np.random.default_rng(seed).permutation(len(episodes))[:count])]
