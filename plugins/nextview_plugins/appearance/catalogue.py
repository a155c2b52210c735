"""The templates of all of a library's entries, in one table."""

from collections.abc import Sequence

import attrs
import numpy as np

from nextview import Floats, Ints, wrap_deg
from nextview_plugins.appearance.templates import Templates


@attrs.frozen(eq=False)
class Catalogue:
    templates: Templates
    first: Ints  # (entries + 1,) each entry's first template
    owner: Ints  # (T,) each template's entry

    @classmethod
    def of(cls, parts: Sequence[Templates]) -> "Catalogue":
        counts = [len(part) for part in parts]
        return cls(Templates.joined(parts), np.cumsum([0, *counts]), np.repeat(np.arange(len(parts)), counts))

    def part(self, entry: int) -> Templates:
        first, end = self.first[entry : entry + 2]
        return Templates(*(column[first:end] for column in attrs.astuple(self.templates)))

    def nearest(self, entry: int, angles_deg: Floats) -> tuple[Ints, Floats]:
        """For each angle, the entry's nearest template and how far it must turn."""
        first, end = self.first[entry : entry + 2]
        turns = wrap_deg(angles_deg[:, None] - self.templates.angle_deg[first:end])
        best = np.abs(turns).argmin(1)
        return first + best, turns[np.arange(len(best)), best]
