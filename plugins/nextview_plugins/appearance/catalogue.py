"""The templates of many entries, in one table."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from nextview import Floats, Ints, wrap_deg
from nextview_plugins.appearance.templates import Sparse, Templates


@attrs.frozen
class _Gathered:
    """A large column. Its rows stay with their entries, so that one more entry does not copy the library."""

    _name: str
    _part: Callable[[int], Sparse]
    _places: list[tuple[int, int]]  # each row's entry, and its place in that

    def __getitem__(self, rows: Ints | int) -> Any:
        if isinstance(rows, np.ndarray):
            return np.array([self[row] for row in rows.tolist()])
        entry, row = self._places[rows]
        return getattr(self._part(entry), self._name)[row]


class Catalogue:
    """It has the columns of `Templates`. `whole` gives an entry's, which need not be read until then."""

    def __init__(self, parts: Sequence[Sparse], whole: Callable[[int], Templates]) -> None:
        counts = [len(part) for part in parts]
        self.parts, self.whole = parts, whole
        self.first = np.cumsum([0, *counts])  # (entries + 1,) each entry's first template
        self.owner = np.repeat(np.arange(len(parts)), counts)  # (T,) each template's entry
        self.angle_deg, self.reach_deg, self.level, self.box, self.width, self.mono = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("angle_deg", "reach_deg", "level", "box", "width", "mono")
        )
        places = [(entry, row) for entry, count in enumerate(counts) for row in range(count)]
        self.rough = _Gathered("rough", parts.__getitem__, places)
        self.fine, self.crop, self.flow = (_Gathered(name, whole, places) for name in ("fine", "crop", "flow"))

    @classmethod
    def of(cls, parts: Sequence[Templates]) -> "Catalogue":
        return cls(parts, parts.__getitem__)

    def nearest(self, entry: int, angles_deg: Floats) -> tuple[Ints, Floats]:
        """For each angle, the entry's nearest template and how far it must turn."""
        turns = wrap_deg(angles_deg[:, None] - self.parts[entry].angle_deg)
        best = np.abs(turns).argmin(1)
        return self.first[entry] + best, turns[np.arange(len(best)), best]
