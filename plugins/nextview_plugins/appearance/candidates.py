"""The few (entry, yaw) pairs that a run follows, and what each view showed of each."""

import attrs
import numpy as np

from nextview import Floats, Floats32, Ints, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.compare import MASK, UNLIKE, compare
from nextview_plugins.appearance.scan import Scan
from nextview_plugins.appearance.verifier import verify

SAME_YAW_DEG = 14.0


@attrs.frozen(eq=False)
class Look:
    """One template, laid over one view."""

    row: int
    fit: Floats32  # (7,) see `align`
    shows_deg: float
    same: float  # log-likelihood ratio that the object is there
    alike: float  # log-likelihood ratio that a look-alike is
    inside: Floats32  # (cells, cells) how much of each cell is the object
    agrees: Floats32  # (cells, cells) from 0 where it is hidden or different, to 1

    @property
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


@attrs.frozen(eq=False)
class View:
    angle_deg: float
    scan: Scan


@attrs.define(eq=False)
class Candidates:
    catalogue: Catalogue
    symmetry: Ints  # (entries,)
    views: list[View] = attrs.Factory(list)
    all: list[Candidate] = attrs.Factory(list)
    told_apart: dict[Look, Floats] = attrs.Factory(dict)  # see `yaws`

    def yaw_deg(self, candidate: Candidate) -> float:
        return candidate.looks[candidate.best].shows_deg - self.views[candidate.best].angle_deg

    def apart_deg(self, entry: int, yaws_deg: Floats | float, yaw_deg: float) -> Floats:
        """Signed differences of yaw, up to the entry's symmetry."""
        symmetry = self.symmetry[entry]
        return wrap_deg(np.subtract(yaws_deg, yaw_deg), 360 / symmetry) if symmetry else np.zeros(np.shape(yaws_deg))

    def add(self, view: View, least: float) -> None:
        """Take in a view. What it shows with evidence above `least` joins a candidate, or becomes one."""
        number = len(self.views)
        self.views.append(view)
        for look in sorted(self.looks(view.scan, *view.scan.propose()), key=lambda look: -look.same):
            entry, yaw_deg = int(self.catalogue.owner[look.row]), look.shows_deg - view.angle_deg
            for candidate in self.all:
                if (
                    candidate.entry == entry
                    and abs(self.apart_deg(entry, self.yaw_deg(candidate), yaw_deg)) < SAME_YAW_DEG
                ):
                    if look.same > least:
                        candidate.looks.setdefault(number, look)
                    break
            else:
                if look.same > least:
                    self.all.append(Candidate(entry, {number: look}))

    def complete(self, candidates: list[Candidate]) -> None:
        """Look for each of these in the views that did not show it of themselves."""
        for number, view in enumerate(self.views):
            if wanted := [candidate for candidate in candidates if number not in candidate.looks]:
                entries = np.array([candidate.entry for candidate in wanted])
                angles_deg = np.array([self.yaw_deg(candidate) for candidate in wanted]) + view.angle_deg
                hints = np.array([candidate.looks[candidate.best].fit[:3] for candidate in wanted])
                for candidate, look in zip(
                    wanted, self.looks(view.scan, *view.scan.seek(entries, angles_deg, hints)), strict=True
                ):
                    candidate.looks[number] = look

    def looks(self, scan: Scan, rows: Ints, fits: Floats32) -> list[Look]:
        comparison = compare(self.catalogue.templates, rows, fits, scan.pyramid)
        shows_deg = self.catalogue.templates.angle_deg[rows] + fits[:, align.TURN]
        inside, agrees = comparison.maps[..., MASK], (1.3 - 2 * comparison.maps[..., UNLIKE]).clip(0, 1)
        return [
            Look(int(rows[i]), fits[i], float(shows_deg[i]), float(same), float(alike), inside[i], agrees[i])
            for i, (same, alike) in enumerate(verify(comparison))
        ]
