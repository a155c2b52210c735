"""Compares a view with aligned templates: all of them coarsely, and the promising ones closely."""

import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from nextview import Cells, Features, Floats, Floats32, Ints, Sighting
from nextview_plugins.likelihoods.appearance import backdrop, descriptors, exposure
from nextview_plugins.likelihoods.appearance.close_ups import CloseUpCache
from nextview_plugins.likelihoods.appearance.overlay import Laid, overlay
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.frame_search import FrameSearch
from nextview_plugins.matchers.templates.template_cache import TemplateCache
from nextview_plugins.matchers.templates.templates import TO_CROP

PRETRAINED = "dinov2"  # the extractor that the verifier has weights of its own for
CLEAR, CROWDED = 0.08, 0.25  # clutter under which nothing else is on the table, and from which much is
_ZOOMS = 0.7, None, 1.4  # that are tried in a crowd; None is whatever stands out, at any size
_OVERLAP = 0.38  # of a box's size, between the middles of two that explain the same pixels
_INSIDE_WEIGHT = 0.4  # of colour and pattern against alignment, in a promise
_POOR = 0.3  # a distance from which the object is also looked for outside the matcher's reach
_NEIGHBOURING = 1.1  # taught steps, within which a template has been tried through its neighbour
_TWINS = 4  # taught look-alikes that are tried in a match's place, at most
_MOST_ROWS = 40
_RETRIEVED = 4  # templates that the extractor proposes
_PROMISING = 0.05  # in clutter, the least promise that earns a close comparison
_GOOD = 0.4  # and that earns one in a place of its own, whatever fits better elsewhere
_USUAL, _MOST = 3, 8  # close comparisons for one search: always, and while they are near the best
_NEAR, _FAR = 0.08, 0.45  # promise below the best: a look-alike may be this near, and nothing further is tried
_CROPS = 2  # that the extractor describes for one search


@attrs.define(eq=False)
class View:
    angle_deg: float
    search: FrameSearch
    sighting: Sighting
    crops: list[descriptors.Described] = attrs.Factory(list)
    clutter: float = 1.0  # see `backdrop.clutter`; about the first search's best match
    flaw: str | None = None  # see `exposure`

    def crop_for(self, box: Floats32) -> descriptors.Described | None:
        return next((crop for crop in self.crops if crop.serves(box)), None)


@attrs.frozen(eq=False)
class Comparison:
    """One template, closely compared with one view."""

    entry: int  # among those with photos
    row: int
    fit: Floats32  # (6,) see `align`
    box: list[float]  # where the object lies: u, v, width and height
    shows_deg: float  # by the alignment
    laid: Laid
    differs: Floats32  # (CELLS, CELLS, 2) at the frame's own resolution, and to the extractor
    measures: dict[str, float]

    @property
    def maps(self) -> Floats32:
        return np.dstack([self.laid.maps, self.differs])

    def overlaps(self, other: "Comparison") -> bool:
        """Whether the two explain the same pixels."""
        return all(abs(self.box[k] - other.box[k]) < _OVERLAP * max(self.box[k + 2], other.box[k + 2]) for k in (0, 1))


def _near(box: Sequence[float], other: Floats32) -> bool:
    return bool((np.abs(np.subtract(box, other)) < _OVERLAP * other[2:].min()).all())


def promise(laid: Laid) -> float:
    """A rough score, which only decides what is compared closely."""
    of = laid.measures
    return 1 - of["misalignment"] + _INSIDE_WEIGHT * ((1 - of["hidden"]) * (1 - of["pattern"]) - of["unlike"])


@attrs.frozen(eq=False)
class Comparer:
    cache: TemplateCache
    close_ups: CloseUpCache
    features: Features[Cells]

    def first(self, view: View, rows: Ints, fits: Floats32) -> list[Comparison]:
        """For a new view's matches. Where nothing else is on the table, the extractor proposes some of its own."""
        if not len(rows):
            return []
        pairs = sorted(self._laid(view, rows, fits), key=lambda pair: -promise(pair[2]))
        row, _, best = pairs[0]
        entry, index = self.cache.templates.place_of(row)
        view.clutter = backdrop.clutter(
            self.close_ups[entry].backdrops[index], view.search.pyramid, best.places, best.inside
        )
        found, may_describe = list[Comparison](), True
        for row, fit, laid in pairs:
            (box,) = align.boxes(self.cache.templates, np.array([row]), fit[None])
            # Bystanders that fit better must not keep the object at the centre from being heard.
            apart = view.clutter >= CLEAR and promise(laid) > _GOOD and not any(_near(each.box, box) for each in found)
            behind = promise(best) - promise(laid)
            wanted = behind < (_FAR if len(found) < _USUAL else _NEAR) and len(found) < _MOST
            if (wanted or apart) and (comparison := self._closely(view, row, fit, laid, may_describe or apart)):
                found.append(comparison)
                plain = view.clutter < CLEAR and comparison.measures["distance"] < _POOR
                may_describe &= len(view.crops) < _CROPS and not plain
        if found and view.clutter < CLEAR:
            found += self._retrieved(view, np.array(found[0].box, np.float32), found[0].laid.inside, found)
        if view.clutter < CROWDED and all(each.measures["seen distance"] > _POOR for each in found):
            found += self._alone(view, found)
        return found

    def elsewhere(self, view: View, attempt: int, found: list[Comparison]) -> list[Comparison]:
        """In a crowded scene, for a camera that has moved beyond the matcher's reach. Attempts take turns."""
        if (zoom := _ZOOMS[attempt % len(_ZOOMS)]) is None:
            return self._alone(view, found)
        return self._hinted(view, *view.search.zoomed(zoom))

    def sought(self, view: View, entries: Ints, angles_deg: Floats, hints: Floats32) -> list[Comparison | None]:
        """For each entry at an angle, near a hinted place; None where nothing promises."""
        if not len(entries):
            return []
        return [self._closely(view, *pair) for pair in self._laid(view, *view.search.seek(entries, angles_deg, hints))]

    def twins(self, view: View, leader: Comparison, found: Sequence[Comparison]) -> list[Comparison]:
        """In a match's place, the other entries' templates that are more like its own than its neighbours are."""
        templates, taught = self.cache.templates, self.close_ups.pooled
        apart = self.close_ups.apart(taught[leader.row])
        own = templates.owner == leader.entry
        near = np.flatnonzero(~own & (apart < np.sort(apart[own])[:3].max()))
        rows = self._untried(near[np.argsort(apart[near])], np.array(leader.box), found)[:_TWINS]
        hints = np.tile(leader.fit[:3], (len(rows), 1))
        hints[:, :2] += templates.box[leader.row, :2] - templates.box[rows, :2]
        return self._hinted(view, rows, hints)

    def camera(self, view: View, best: Comparison | None) -> tuple[backdrop.Camera, float]:
        """Where the camera is, and the backdrop's likeness."""
        given = self.close_ups[best.entry if best else 0].scenery, view.search.pyramid, best.box if best else None
        return backdrop.camera(*given), backdrop.likeness(*given)

    def flaw(self, view: View, best: Comparison | None, likeness: float) -> str | None:
        """How the frame was taken unlike the taught photos, if it was."""
        close, pyramid = self.close_ups[best.entry if best else 0], view.search.pyramid
        if (flaw := exposure.of_the_light(close.scenery, pyramid, likeness)) or not best:
            return flaw
        shown = close.shown(self.cache.templates.box[best.row], best.laid, pyramid)
        return exposure.of_the_object(close.pictures[self.cache.templates.place_of(best.row)[1]], shown)

    def _laid(self, view: View, rows: Ints, fits: Floats32) -> Iterable[tuple[int, Floats32, Laid]]:
        return zip(rows.tolist(), fits, overlay(self.cache.templates, rows, fits, view.search.pyramid), strict=True)

    def _retrieved(self, view: View, box: Floats32, inside: Floats32, found: list[Comparison]) -> list[Comparison]:
        """The templates whose pooled descriptors are nearest to those in a box, less those already tried there."""
        templates, crop = self.cache.templates, box * TO_CROP
        shown = descriptors.pooled(*descriptors.on_the_object(self._crop(view, box), crop, inside))
        rows = self._untried(np.argsort(self.close_ups.apart(shown))[:_RETRIEVED], box, found)
        hints = np.column_stack(
            [crop[:2] - templates.box[rows, :2], np.log(crop[2:] / templates.box[rows, 2:]).mean(1)]
        )
        return self._hinted(view, rows, hints)

    def _alone(self, view: View, found: list[Comparison]) -> list[Comparison]:
        lone = backdrop.lone_object(view.search.pyramid)
        return self._retrieved(view, *lone, found) if lone else []

    def _hinted(self, view: View, rows: Ints | list[int], hints: Floats32) -> list[Comparison]:
        templates = self.cache.templates
        return list(filter(None, self.sought(view, templates.owner[rows], templates.angle_deg[rows], hints)))

    def _untried(self, rows: Ints, box: Floats32, found: Sequence[Comparison]) -> list[int]:
        """Those that are no neighbour of an earlier one, nor of one that was compared in this box."""
        templates, kept = self.cache.templates, []
        tried = [(each.entry, each.shows_deg) for each in found if _near(each.box, box)]
        for row in rows[:_MOST_ROWS].tolist():
            entry, angle_deg = int(templates.owner[row]), float(templates.angle_deg[row])
            apart_deg = [templates.apart_deg(entry, angle_deg, at_deg) for other, at_deg in tried if other == entry]
            if np.abs(apart_deg).min(initial=360) > _NEIGHBOURING * templates.step_deg[entry]:
                tried.append((entry, angle_deg))
                kept.append(row)
        return kept

    def _crop(self, view: View, box: Floats32) -> descriptors.Described:
        if not (shown := view.crop_for(box)):
            view.crops.append(shown := descriptors.describe(self.features, view.search.pyramid, box))
        return shown

    def _closely(self, view: View, row: int, fit: Floats32, laid: Laid, may_describe: bool = True) -> Comparison | None:
        if promise(laid) < _PROMISING and view.clutter >= CLEAR:
            return None
        pyramid, (box,) = view.search.pyramid, align.boxes(self.cache.templates, np.array([row]), fit[None])
        if not (may_describe or view.crop_for(box)):
            return None
        entry, index = self.cache.templates.place_of(row)
        templates, turn_deg = self.cache[entry], float(fit[align.TURN])
        close = self.close_ups.grey(entry) if pyramid.mono and not templates.mono[index] else self.close_ups[entry]
        measures, differs = close.compare(templates, index, fit, laid, pyramid, self._crop(view, box))
        measures |= close.own_scale(index) | {
            "turn": abs(turn_deg),
            "step": templates.reach_deg[index, int(turn_deg > 0)],
            "shift": math.hypot(fit[align.U], fit[align.V]),
            "zoom": abs(fit[align.SCALE]),
            "pixels": math.sqrt(box[2] * box[3]) * min(pyramid.native, templates.photo_px[index].max()),
            "mono": laid.mono,
            "blind": bool(close.blind),
            "pretrained": self.features.plugin.name == PRETRAINED,
        }
        return Comparison(
            entry, row, fit, box.tolist(), float(templates.angle_deg[index]) + turn_deg, laid, differs, measures
        )
