"""The plugin."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import attrs
import numpy as np

from nextview import Context, Floats32, Ints, Match, NoSettings, PluginError, Sighting, State
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.frame_search import FINE, FrameSearch
from nextview_plugins.matchers.templates.pyramid import Pyramid
from nextview_plugins.matchers.templates.template_cache import TemplateCache


@attrs.frozen(eq=False, kw_only=True)
class TemplateMatch(Match):
    row: int  # in the `TemplateSet`
    fit: Floats32  # (6,) see `align`


class TemplateMatcher:
    gives = TemplateMatch

    def __init__(self, settings: NoSettings, context: Context) -> None:
        self._cache = TemplateCache.of(context)
        if context.for_runs:  # one search now loads the compiled loops, so that the first run is as quick as any
            FrameSearch(self._cache, Pyramid(self._cache.templates.crop[0])).propose()

    def match(self, sighting: Sighting, state: State) -> Iterator[TemplateMatch]:
        search, templates = FrameSearch.of(self._cache, sighting), self._cache.templates
        rows, fits = search.propose()
        middles, sizes = np.split(align.boxes(templates, rows, fits), 2, 1)
        corners = search.pyramid.in_frame(np.stack([middles - sizes / 2, middles + sizes / 2], 1)).reshape(-1, 4)
        for row, fit, box in zip(rows.tolist(), fits, cast(list[Any], corners.tolist()), strict=True):
            entry, shows_deg = self._cache.numbers[templates.owner[row]], templates.angle_deg[row] + fit[align.TURN]
            yield TemplateMatch(
                int(entry), float(fit[align.SCORE]), float(shows_deg % 360), tuple(box), row=row, fit=fit
            )


def aligned(cache: TemplateCache, search: FrameSearch, matches: Sequence[Match]) -> tuple[Ints, Floats32]:
    """The templates and fits for any matcher's matches. Another matcher's are aligned here, from their boxes."""
    if all(isinstance(each, TemplateMatch) for each in matches):
        own = cast(Sequence[TemplateMatch], matches)
        return np.array([each.row for each in own], int), np.array([each.fit for each in own])
    if any(each.shows_deg is None or each.box is None for each in matches):
        raise PluginError("each match of a photo needs its shows_deg and its box")
    matches = [each for each in matches if each.entry in cache.numbers][:FINE]
    if not matches:
        return aligned(cache, search, ())
    entries, angles_deg = (
        np.searchsorted(cache.numbers, [each.entry for each in matches]),
        np.array([each.shows_deg for each in matches]),
    )
    corners = (np.array([each.box for each in matches]).reshape(-1, 2, 2) - 0.5) * search.pyramid.extent
    rows = np.concatenate(
        [cache.templates.nearest(entry, angle[None])[0] for entry, angle in zip(entries, angles_deg, strict=True)]
    )
    hints = np.pad(corners.mean(1) - cache.templates.box[rows, :2], ((0, 0), (0, 1))).astype(np.float32)
    return search.seek(entries, angles_deg, hints)
