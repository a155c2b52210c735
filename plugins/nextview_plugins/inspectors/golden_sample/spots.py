"""The places in one view that stand out, and what kind of fault each would be."""

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Floats32
from nextview_plugins.inspectors.golden_sample.canvas import corners
from nextview_plugins.inspectors.golden_sample.looks import Comparison
from nextview_plugins.matchers.templates.morphology import grown
from nextview_plugins.matchers.templates.pyramid import colours

_MOST = 8  # in a view
_EXTENT = 0.45  # of a spot's peak, down to which its box reaches
_SMALL = 0.09  # of the object's size: the width of the largest mark that is faint
_SHADING = 0.5  # the most by which a dent changes log brightness
_HUE = 0.4  # a change of chroma, for each of log brightness, that light does not make
_LIKE_BACKDROP = 0.35  # of its distance from the taught colour


@attrs.frozen(eq=False)
class Spot:
    z: float
    at: Floats  # (2,) on the canvas, its peak
    box: Floats  # (4, 2)
    change: Floats  # (3,) of log brightness and chroma
    kind: str
    by_a_thing: bool  # it touches something that stands beside or before the part
    covers: float  # the share of the part

    @property
    def bright(self) -> bool:
        """Whether it could be a highlight."""
        return bool(self.change[0] > np.linalg.norm(self.change[1:])) and self.kind not in ("missing", "extra")


def find(z: Floats32, least: float, compared: Comparison, things: Bools, size: int) -> list[Spot]:
    """Strongest first."""
    count, labels = cv2.connectedComponents(grown(z > 0.8 * least, size // 50).view(np.uint8))
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[z > least].astype(int), z[z > least])
    found, on = [], compared.mask > 127
    for label in np.argsort(-peaks)[: min(_MOST, np.count_nonzero(peaks))]:
        whole = labels == label
        core = whole & (z >= max(_EXTENT * peaks[label], 0.8 * least))
        left, top, width, height = cv2.boundingRect(core.view(np.uint8))
        at = np.array(cv2.minMaxLoc(z, core.view(np.uint8))[3], np.float64)
        change = np.array(cv2.mean(compared.apart[-1][0], (core & (z > 0.7 * peaks[label])).view(np.uint8))[:3])
        box = corners(left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5)
        kind, covers = _kind(core, on, change, compared, size), (whole & on).sum() / max(on.sum(), 1)
        found.append(Spot(float(peaks[label]), at, box, change, kind, bool((whole & things).any()), float(covers)))
    return found


def _kind(core: Bools, on: Bools, change: Floats, compared: Comparison, size: int) -> str:
    if on[core].mean() < 0.5:
        return "extra"
    picture, beside = compared.pose.placed.picture, grown(core, size // 10 + 1) & ~grown(on, 2)
    if beside.any():
        regions = (picture, core & on), (picture, beside), (compared.warps[0].picture, core & on)
        means = np.array([[cv2.mean(image, where.view(np.uint8))[:3]] * 3 for image, where in regions], np.uint8)
        shown, behind, taught = (colours(each[None])[0, 0] for each in means)
        if np.linalg.norm(shown - behind) < _LIKE_BACKDROP * np.linalg.norm(shown - taught):
            return "missing"
    strength = float(np.linalg.norm(change))
    if strength > 2 * _SHADING or (core.sum() < (_SMALL * size) ** 2 and strength > _SHADING / 2):
        return "mark"
    return "stain" if np.linalg.norm(change[1:]) > _HUE * abs(change[0]) else "dent" if strength < _SHADING else "mark"
