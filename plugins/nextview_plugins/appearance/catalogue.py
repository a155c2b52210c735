"""The templates of many entries, in one table."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from nextview import Floats, Ints, wrap_deg
from nextview_plugins.appearance.templates import Templates


class _Gathered:
    """A large column. Its rows stay with their entries, so that one more entry does not copy the library."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._rows = list(itertools.chain(*parts))

    def __getitem__(self, rows: Ints | int) -> Any:
        return np.array([self._rows[row] for row in rows]) if isinstance(rows, np.ndarray) else self._rows[rows]


class Catalogue:
    """It has the columns of `Templates`."""

    def __init__(self, parts: Sequence[Templates]) -> None:
        counts = [len(part) for part in parts]
        self.parts = parts
        self.first = np.cumsum([0, *counts])  # (entries + 1,) each entry's first template
        self.owner = np.repeat(np.arange(len(parts)), counts)  # (T,) each template's entry
        self.angle_deg, self.reach_deg, self.level, self.box, self.width, self.mono = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("angle_deg", "reach_deg", "level", "box", "width", "mono")
        )
        self.crop, self.flow, self.rough, self.fine = (
            _Gathered([getattr(part, name) for part in parts]) for name in ("crop", "flow", "rough", "fine")
        )

    def nearest(self, entry: int, angles_deg: Floats) -> tuple[Ints, Floats]:
        """For each angle, the entry's nearest template and how far it must turn."""
        turns = wrap_deg(angles_deg[:, None] - self.parts[entry].angle_deg)
        best = np.abs(turns).argmin(1)
        return self.first[entry] + best, turns[np.arange(len(best)), best]
