"""The few (entry, yaw) pairs that a run follows, and what each view showed of each."""

import math
from functools import cached_property

import attrs
import numpy as np

from nextview import Floats, Floats32, Ints, Sighting, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.compare import MASK, UNLIKE, compare
from nextview_plugins.appearance.opinion import SecondOpinion
from nextview_plugins.appearance.scan import Scan
from nextview_plugins.appearance.verifier import MISS, verify

SAME_YAW_DEG = 14.0
_PROMISING, _PLAIN = 3.0, 8.0  # log ratios: worth more work, and never to be dropped
_FOLLOWED, _KEPT = 5, 10  # how many candidates are sought in every view, and how many are remembered


@attrs.frozen(eq=False)
class Look:
    """One template, laid over one view."""

    row: int
    fit: Floats32  # (6,) see `align`
    shows_deg: float
    box: list[float]  # where it lies in the frame: u, v, width, height
    same: float  # log-likelihood ratio that the object is there
    traits: Floats32  # see `verifier`
    inside: Floats32  # (cells, cells) how much of each cell is the object
    agrees: Floats32  # (cells, cells) from 0 where it is hidden or different, to 1

    def overlaps(self, other: "Look") -> bool:
        """Whether the two explain the same pixels."""
        return all(abs(self.box[k] - other.box[k]) < 0.3 * max(self.box[k + 2], other.box[k + 2]) for k in (0, 1))

    @cached_property
    def visible(self) -> float:
        return float((self.inside * self.agrees).sum() / self.inside.sum())


@attrs.define(eq=False)
class Candidate:
    entry: int
    looks: dict[int, Look] = attrs.Factory(dict)  # by the view's number in the run

    @property
    def best(self) -> int:
        """The view that shows it most plainly."""
        return max(self.looks, key=lambda view: self.looks[view].same)

    @property
    def plainest_first(self) -> list[int]:
        return sorted(self.looks, key=lambda view: -self.looks[view].same)

    @property
    def promise(self) -> float:
        """How far its looks are above misses."""
        return sum(look.same - MISS for look in self.looks.values())


@attrs.frozen(eq=False)
class View:
    angle_deg: float
    scan: Scan
    sighting: Sighting


@attrs.define(eq=False)
class Candidates:
    catalogue: Catalogue
    symmetry: Ints  # (entries,)
    fixed_camera: bool
    opinion: SecondOpinion | None = None
    views: list[View] = attrs.Factory(list)
    all: list[Candidate] = attrs.Factory(list)
    told_apart: dict[Look, Floats] = attrs.Factory(dict)  # see `yaws`

    @property
    def mono(self) -> bool:
        """Whether the camera, or the whole library, has no colour."""
        return all(view.scan.pyramid.mono for view in self.views) or bool(self.catalogue.mono.all())

    def yaw_deg(self, candidate: Candidate) -> float:
        return candidate.looks[candidate.best].shows_deg - self.views[candidate.best].angle_deg

    def apart_deg(self, entry: int, yaws_deg: Floats | float, yaw_deg: float) -> Floats:
        """Signed differences of yaw, up to the entry's symmetry."""
        symmetry = self.symmetry[entry]
        return wrap_deg(np.subtract(yaws_deg, yaw_deg), 360 / symmetry) if symmetry else np.zeros(np.shape(yaws_deg))

    def add(self, view: View) -> None:
        """Take in a view. What it speaks for joins a candidate, or becomes one."""
        number = len(self.views)
        self.views.append(view)
        self.all += [
            Candidate(int(self.catalogue.owner[look.row]), {number: look})
            for look in self._looks(view, *view.scan.propose())
            if look.same > 0
        ]
        self._merge()
        self._complete()

    def _merge(self) -> None:
        """Candidates that have come to the same yaw are one, with the better look from each view."""
        kept: dict[int, list[tuple[float, Candidate]]] = {}
        for candidate in sorted(self.all, key=lambda each: -each.looks[each.best].same):
            yaw_deg, symmetry = self.yaw_deg(candidate), self.symmetry[candidate.entry]
            for other_deg, other in kept.setdefault(candidate.entry, []):
                if not symmetry or abs(math.remainder(yaw_deg - other_deg, 360 / symmetry)) < SAME_YAW_DEG:
                    for view, look in candidate.looks.items():
                        if view not in other.looks or look.same > other.looks[view].same:
                            other.looks[view] = look
                    break
            else:
                kept[candidate.entry].append((yaw_deg, candidate))
        ranked = sorted((each for own in kept.values() for _, each in own), key=lambda each: -each.promise)
        self.all = [each for rank, each in enumerate(ranked) if rank < _KEPT or each.looks[each.best].same > _PLAIN]

    def _complete(self) -> None:
        """Look for the leading candidates in the views that did not show them of themselves."""
        least = max(_PROMISING, 0.3 * self.all[0].promise) if self.all else 0
        candidates = [
            each
            for rank, each in enumerate(self.all)
            if (rank < _FOLLOWED and each.promise > least) or each.looks[each.best].same > _PLAIN
        ]
        for number, view in enumerate(self.views):
            if wanted := [candidate for candidate in candidates if number not in candidate.looks]:
                entries = np.array([candidate.entry for candidate in wanted])
                angles_deg = np.array([self.yaw_deg(candidate) for candidate in wanted]) + view.angle_deg
                hints = np.array([candidate.looks[candidate.best].fit[:3] for candidate in wanted])
                looks = self._looks(view, *view.scan.seek(entries, angles_deg, hints))
                for candidate, look in zip(wanted, looks, strict=True):
                    candidate.looks[number] = look
        self._merge()

    def _looks(self, view: View, rows: Ints, fits: Floats32) -> list[Look]:
        comparison = compare(self.catalogue, rows, fits, view.scan.pyramid)
        shows_deg = self.catalogue.angle_deg[rows] + fits[:, align.TURN]
        inside, agrees = comparison.maps[..., MASK], (1.3 - 2 * comparison.maps[..., UNLIKE]).clip(0, 1)
        boxes = self.catalogue.box[rows]
        boxes[:, :2] += fits[:, :2]
        same, traits = verify(comparison)
        if self.opinion and len(asked := np.flatnonzero(same > _PROMISING)):
            opinions = self.opinion.of(view.sighting, rows[asked], fits[asked], ((inside > 0.7) * agrees)[asked])
            same[asked] += opinions
            traits[asked, 0] += opinions
        columns = rows.tolist(), fits, shows_deg.tolist(), boxes.tolist(), same.tolist(), traits, inside, agrees
        return [Look(*row) for row in zip(*columns, strict=True)]
