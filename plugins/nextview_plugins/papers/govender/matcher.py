"""The paper's matcher: pairs of close descriptors vote for a similarity from each taught view (section V-D)."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import faiss
import numpy as np

from nextview import (
    Context,
    Features,
    Floats32,
    Frame,
    Ints,
    Keypoints,
    Library,
    Match,
    NextviewError,
    Sighting,
    State,
    Viewpoint,
    read_image,
    setting,
)
from nextview_plugins.papers.govender import hough
from nextview_plugins.papers.govender.taught_views import TaughtViews

# The inverted file: descriptors in a list, the most lists, and lists searched. Up to 4,096 descriptors it is exact.
_LIST_LENGTH, _MAX_LISTS, _PROBES = 256, 2048, 16
_UNIT = 0.2  # descriptors whose length is further from 1 would change what `match_distance` means
_SHIFT_PX = 8  # a whole number of pixels at the finer levels of any image pyramid
_SAMPLE = 200  # descriptors that tell whether any two of them match


@attrs.frozen(eq=False, kw_only=True)
class Votes(Match):
    """An entry's votes. `score` and `shows_deg` are those of its best photo."""

    counts: Ints  # (photos,) H(I) = max over t of H_t(I, taught view)
    survivors: Ints  # the seen keypoints that voted for the best transformation; only a sighting's best match has any


@attrs.frozen
class HoughSettings:
    extractor: str = setting("sift", doc="An extractor of `Keypoints`, with binary descriptors or ones of unit length.")
    match_distance: float = setting(
        0.4,
        doc="Descriptors closer than this match. For binary ones, its square is a share of the bits.",
        low=0.01,
        high=0.8,
    )


class Hough:
    gives = Votes

    def __init__(self, settings: HoughSettings, context: Context) -> None:
        self._settings, self._library = settings, context.library
        self._features = context.features(settings.extractor, Keypoints)
        views = taught_keypoints(self._features, context.library)
        self._views = TaughtViews.shared(context)
        self._view_of = np.repeat(np.arange(len(views)), [len(view.xy) for view in views])
        self._taught = Keypoints(
            np.concatenate([view.xy - view.xy.sum(0) / max(len(view.xy), 1) for view in views]),
            np.concatenate([view.size for view in views]),
            np.concatenate([view.angle_deg for view in views]),
            np.concatenate([view.descriptors for view in views if len(view.xy)]),
        )
        if fault := _fault(self._taught.descriptors, settings.match_distance) or self._unrepeatable(views):
            raise NextviewError(f"{self._features.plugin} gives descriptors {fault}")
        self._index = self._inverted_file()

    def match(self, sighting: Sighting, state: State) -> Iterator[Votes]:
        """Pairs come from descriptor distance, not from words."""
        keypoints, views = self._features.of(sighting), self._views
        if not len(keypoints.xy):
            return
        limits, distance, taught = self._index.range_search(keypoints.descriptors, self._settings.match_distance**2)
        seen = np.repeat(np.arange(len(keypoints.xy)), np.diff(limits.astype(np.int64)))
        keep = hough.one_to_one(seen, taught, self._view_of[taught], distance)
        seen, taught = seen[keep], taught[keep]
        bins = hough.transformations(_geometry(keypoints, seen), _geometry(self._taught, taught))
        tally = hough.vote(bins, seen, self._view_of[taught], len(views.poses))
        winner = tally.counts.argmax()
        for entry, counts in enumerate(np.split(tally.counts, views.first[1:-1])):
            if counts.any():
                best = views.first[entry] + counts.argmax()
                survivors = tally.survivors if best == winner else tally.survivors[:0]
                yield Votes(entry, float(counts.max()), views.poses.yaw_deg[best], counts=counts, survivors=survivors)

    def _unrepeatable(self, views: list[Keypoints]) -> str | None:
        """A fault, if the richest taught photo no longer matches itself once it is shifted."""
        richest = int(np.argmax([len(view.xy) for view in views]))
        entry, photo = [(entry, photo) for entry in self._library.entries for photo in entry.photos][richest]
        shifted = np.roll(read_image(self._library.folder(entry) / photo.file), _SHIFT_PX, axis=1)
        again = self._features.of(Sighting(Frame(shifted), Viewpoint(0, photo.angle_deg))).descriptors
        if len(again) and faiss.knn(again, views[richest].descriptors, 1)[0].min() < self._settings.match_distance**2:
            return None
        return f"of which none is within match_distance once a photo of {entry.name!r} is shifted, so none would match"

    def _inverted_file(self) -> Any:
        descriptors = self._taught.descriptors
        width, lists = descriptors.shape[1], min(len(descriptors) // _LIST_LENGTH + 1, _MAX_LISTS)

        def cluster() -> dict[str, Any]:
            kmeans = faiss.Kmeans(width, lists, niter=6, min_points_per_centroid=1, max_points_per_centroid=64)
            kmeans.train(descriptors)
            return {"centres": kmeans.centroids}

        coarse = faiss.IndexFlatL2(width)
        coarse.add(self._library.cached(None, (self._features.key, ("lists", lists)), cluster)["centres"])
        index = faiss.IndexIVFFlat(coarse, width, lists)
        index.add(descriptors)
        index.nprobe = _PROBES
        return index


def taught_keypoints(features: Features[Keypoints], library: Library) -> list[Keypoints]:
    """Those of each taught view."""
    views = [view for entry in library.entries for view in features.taught(entry)]
    if not any(len(view.xy) for view in views):
        raise NextviewError(f"the first paper's plugins need photos with keypoints; {library.path} has none")
    return views


def counts_by_view(matches: Sequence[Votes], views: TaughtViews) -> Ints:
    """(views,) the votes for each taught view."""
    counts = np.zeros(len(views.poses), np.int64)
    for each in matches:
        counts[views.first[each.entry] : views.first[each.entry + 1]] = each.counts
    return counts


def _fault(descriptors: Floats32, match_distance: float) -> str | None:
    """Why nothing could be learnt from these: no two would match, or any two would."""
    sample = descriptors[np.random.default_rng(0).permutation(len(descriptors))[:_SAMPLE]]
    if abs((length := np.median(np.linalg.norm(sample, axis=1))) - 1) > _UNIT:
        return f"of length {length:.3g}; scale them to unit length, or leave binary ones, such as ORB's, as uint8"
    if len(sample) == _SAMPLE and np.median(np.linalg.norm(np.diff(sample, axis=0), axis=1)) < match_distance:
        return f"of which most pairs are within match_distance, {match_distance:g}, so they tell nothing apart"
    return None


def _geometry(keypoints: Keypoints, rows: Ints) -> Keypoints:
    return Keypoints(keypoints.xy[rows], keypoints.size[rows], keypoints.angle_deg[rows], keypoints.descriptors[:0])
