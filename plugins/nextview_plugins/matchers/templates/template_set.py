"""The templates of many entries, in one table."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from nextview import Bools, Floats, Ints, wrap_deg
from nextview_plugins.matchers.templates.templates import Sparse, Templates

_SAME_YAW_DEG, _SAME_YAW_STEPS = 14.0, 0.7
_WIDEST_DEG = 60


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


class TemplateSet:
    """It has the columns of `Templates`. `whole` gives an entry's, which need not be read until then."""

    def __init__(self, parts: Sequence[Sparse], whole: Callable[[int], Templates]) -> None:
        counts = [len(part) for part in parts]
        self.parts, self.whole = parts, whole
        self.first = np.cumsum([0, *counts])  # (entries + 1,) each entry's first template
        self.owner = np.repeat(np.arange(len(parts)), counts)  # (T,) each template's entry
        self.angle_deg, self.reach_deg, self.level, self.box, self.width, self.mono, self.photo_px = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("angle_deg", "reach_deg", "level", "box", "width", "mono", "photo_px")
        )
        self.symmetry = np.array([part.symmetry[0] for part in parts])  # (entries,)
        self.step_deg = np.array([np.median(part.reach_deg) for part in parts])  # (entries,) between taught views
        places = [(entry, row) for entry, count in enumerate(counts) for row in range(count)]
        self.rough = _Gathered("rough", parts.__getitem__, places)
        self.fine, self.crop, self.flow = (_Gathered(name, whole, places) for name in ("fine", "crop", "flow"))

    @classmethod
    def of(cls, parts: Sequence[Templates]) -> "TemplateSet":
        return cls(parts, parts.__getitem__)

    def place_of(self, row: int) -> tuple[int, int]:
        """A template's entry, and its place among that entry's."""
        return int(self.owner[row]), int(row - self.first[self.owner[row]])

    def apart_deg(self, entry: int, angles_deg: Floats | float, angle_deg: float) -> Floats:
        """Signed differences, up to the entry's symmetry."""
        fold = self.symmetry[entry]
        return wrap_deg(np.subtract(angles_deg, angle_deg), 360 / fold) if fold else np.zeros(np.shape(angles_deg))

    def same_yaw(self, entry: int, angles_deg: Floats | float, angle_deg: float) -> Bools:
        """Whether two alignments may have found the same pose."""
        near_deg = max(_SAME_YAW_DEG, _SAME_YAW_STEPS * min(self.step_deg[entry], _WIDEST_DEG))
        return np.asarray(np.abs(self.apart_deg(entry, angles_deg, angle_deg)) < near_deg)

    def nearest(self, entry: int, angles_deg: Floats) -> tuple[Ints, Floats]:
        """For each angle, the entry's nearest template and how far it must turn."""
        turns = wrap_deg(angles_deg[:, None] - self.parts[entry].angle_deg)
        best = np.abs(turns).argmin(1)
        return self.first[entry] + best, turns[np.arange(len(best)), best]
