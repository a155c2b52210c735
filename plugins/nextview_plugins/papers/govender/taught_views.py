"""The taught photos as the paper's hypotheses."""

from typing import Any

import numpy as np

from nextview import Context, Hypotheses, Ints, Library, NextviewError, Sighting, wrap_deg

_STEPS = 720  # of the table from an angle to the nearest taught view


class TaughtViews:
    """Views are numbered through all entries. Row v of `poses` says that table angle 0 shows view v."""

    @classmethod
    def shared(cls, context: Context) -> "TaughtViews":
        return context.shared(__name__, lambda: cls(context.library))

    def __init__(self, library: Library) -> None:
        entries, names = library.entries, library.names
        counts = [len(entry.photos) for entry in entries]
        self.first = np.cumsum([0, *counts])  # (entries + 1,) where each entry's views start
        self._entries = np.repeat(np.arange(len(entries)), counts)
        objects = np.array([names.index(entry.name) for entry in entries])[self._entries]
        angles = np.array([photo.angle_deg for entry in entries for photo in entry.photos])
        self.poses = Hypotheses(names, objects, angles, -np.log(np.bincount(objects)[objects]), self._entries)
        self._nearest = np.zeros((len(entries), _STEPS), np.int64)
        for entry in np.unique(self._entries):
            self._nearest[entry] = self.nearest(entry, np.arange(_STEPS) * 360 / _STEPS)

    def nearest(self, entry: int, angle_deg: Any) -> Ints:
        """The entry's view that is nearest to a taught angle, or to each of several."""
        own = self.poses.yaw_deg[self.first[entry] : self.first[entry + 1]]
        return np.asarray(self.first[entry] + np.abs(wrap_deg(np.subtract.outer(angle_deg, own))).argmin(-1))

    def shown(self, table_deg: Any, rows: Any = slice(None)) -> Ints:
        """The view nearest to theta + delta for each row of `poses`. The angle wraps (Eq. 2)."""
        steps = np.round((self.poses.yaw_deg[rows] + table_deg) * _STEPS / 360).astype(np.int64)
        return np.asarray(self._nearest[self._entries[rows], steps % _STEPS])


def table_deg(sighting: Sighting) -> float:
    if sighting.viewpoint.angle_deg is None:
        raise NextviewError("the first paper's plugins need a turntable, and these views have no table angle")
    return sighting.viewpoint.angle_deg
