"""What a matcher finds."""

import attrs

from nextview.base.arrays import Floats, Floats32


@attrs.frozen(eq=False)
class Match:
    """One library entry, laid over one sighting. A matcher may give a subclass that says more.

    Places in the frame are fractions of its width and height, from its top left corner.
    """

    entry: int  # index into the library's entries; a subclass may give UNKNOWN, for clutter that it knows
    score: float  # higher is better, on the matcher's own scale
    shows_deg: float | None = None  # for photos, the taught angle that the sighting shows
    box: tuple[float, float, float, float] | None = None  # the whole object's left, top, right and bottom
    world_from_object: Floats | None = None  # (4, 4), for meshes
    parts: Floats32 | None = None  # (N, 2) where some parts of the object lie in the frame
    agreement: Floats32 | None = None  # (N,) from 0 where a part is hidden or different, to 1
