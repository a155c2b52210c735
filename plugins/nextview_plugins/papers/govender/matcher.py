"""The taught views, and what the paper computes from them: votes, words and viewpoint weightings."""

from functools import cached_property
from typing import Any

import attrs
import faiss
import numpy as np

from nextview import Context, Floats, Hypotheses, Ints, Keypoints, NextviewError, Sighting, Track, setting, wrap_deg
from nextview_plugins.papers.govender import hough
from nextview_plugins.papers.vocabulary_tree import VocabularyTree

_STEPS = 720  # of the table from an angle to the nearest taught view
# The inverted file: descriptors in a list, the most lists, and lists searched. Up to 4,096 descriptors it is exact.
_LIST_LENGTH, _MAX_LISTS, _PROBES = 256, 2048, 16


@attrs.frozen
class DatabaseSettings:
    extractor: str = setting("sift", doc="An extractor of keypoints with descriptors of unit length.")
    match_distance: float = setting(0.4, doc="Descriptors closer than this match.", low=0.01, high=0.8)
    branches: int = setting(10, doc="The children of each node of the vocabulary tree, k.", low=2, high=64)
    levels: int = setting(4, doc="The depth of the vocabulary tree, D.", low=1, high=8)


class Database:
    """Views are numbered through all entries. Row v of `poses` says that table angle 0 shows view v."""

    @classmethod
    def shared(cls, settings: DatabaseSettings, context: Context) -> "Database":
        """One for a method's likelihood, planner and refiner, so that a frame is matched once."""
        own = DatabaseSettings(**{name: getattr(settings, name) for name in attrs.fields_dict(DatabaseSettings)})
        return context.shared(own, lambda: cls(own, context))

    def __init__(self, settings: DatabaseSettings, context: Context) -> None:
        self._settings, self._library = settings, context.library
        self.features = context.features(settings.extractor, Keypoints)
        entries, names = context.library.entries, context.library.names
        self._views = [view for entry in entries for view in self.features.taught(entry)]
        self.sizes = np.array([len(view.xy) for view in self._views])  # (views,) M_{o,theta}
        if not self.sizes.any():
            raise NextviewError(f"the first paper's plugins need photos with keypoints; {self._library.path} has none")
        self._entries = np.repeat(np.arange(len(entries)), [len(entry.photos) for entry in entries])
        objects = np.array([names.index(entry.name) for entry in entries])[self._entries]
        angles = np.array([photo.angle_deg for entry in entries for photo in entry.photos])
        self.poses = Hypotheses(names, objects, angles, -np.log(np.bincount(objects)[objects]), self._entries)
        self._nearest = np.zeros((len(entries), _STEPS), np.int64)
        for entry in np.unique(self._entries):
            own = np.flatnonzero(self._entries == entry)
            away = np.abs(wrap_deg(np.arange(_STEPS)[:, None] * 360 / _STEPS - angles[own]))
            self._nearest[entry] = own[away.argmin(1)]
        self._view_of = np.repeat(np.arange(len(self._views)), self.sizes)
        self._taught = Keypoints(
            np.concatenate([view.xy - view.xy.sum(0) / max(len(view.xy), 1) for view in self._views]),
            np.concatenate([view.size for view in self._views]),
            np.concatenate([view.angle_deg for view in self._views]),
            np.concatenate([view.descriptors for view in self._views]),
        )
        self._index = self._inverted_file()
        self.tree = VocabularyTree(**self._cached(("tree", settings.branches, settings.levels), self._grow))

    def shown(self, table_deg: Any, rows: Any = slice(None)) -> Ints:
        """The view nearest to theta + delta for each row of `poses`. The angle wraps (Eq. 2)."""
        steps = np.round((self.poses.yaw_deg[rows] + table_deg) * _STEPS / 360).astype(np.int64)
        return np.asarray(self._nearest[self._entries[rows], steps % _STEPS])

    def votes(self, sighting: Sighting) -> hough.Votes:
        return sighting.once(self._settings, lambda: self._vote(self.features.of(sighting)))

    def best_poses(self, track: Track) -> Ints:
        """For each object with photos, the row of `poses` with the most votes in the track's views (section V-B)."""
        total = sum(self.votes(each).counts[self.shown(table_deg(each))] for each in track.sightings)
        order = np.lexsort((np.negative(total), self.poses.objects))
        return order[np.unique(self.poses.objects[order], return_index=True)[1]]

    @cached_property
    def node_counts(self) -> Any:
        """A sparse (views, nodes) array: how many of a view's keypoints pass through each node of the tree."""
        return self.tree.counts([view.descriptors for view in self._views])

    def weightings(self) -> Floats:
        """(views,) the sum of w_i over the nodes that each of a view's keypoints passes through (section V-B)."""
        return np.asarray(self.node_counts @ self.tree.weights)

    def _cached(self, key: object, build: Any) -> Any:
        return self._library.cached(None, (self.features.key, key), build)

    def _grow(self) -> dict[str, Any]:
        documents = [view.descriptors for view in self._views]
        return attrs.asdict(VocabularyTree.grow(documents, self._settings.branches, self._settings.levels))

    def _inverted_file(self) -> Any:
        descriptors = self._taught.descriptors
        width, lists = descriptors.shape[1], min(len(descriptors) // _LIST_LENGTH + 1, _MAX_LISTS)

        def cluster() -> dict[str, Any]:
            kmeans = faiss.Kmeans(width, lists, niter=6, min_points_per_centroid=1, max_points_per_centroid=64)
            kmeans.train(descriptors)
            return {"centres": kmeans.centroids}

        coarse = faiss.IndexFlatL2(width)
        coarse.add(self._cached(("lists", lists), cluster)["centres"])
        index = faiss.IndexIVFFlat(coarse, width, lists)
        index.add(descriptors)
        index.nprobe = _PROBES
        return index

    def _vote(self, keypoints: Keypoints) -> hough.Votes:
        """Pairs come from descriptor distance, not from words (section V-D)."""
        limits, distance, taught = self._index.range_search(keypoints.descriptors, self._settings.match_distance**2)
        seen = np.repeat(np.arange(len(keypoints.xy)), np.diff(limits.astype(np.int64)))
        keep = hough.one_to_one(seen, taught, self._view_of[taught], distance)
        seen, taught = seen[keep], taught[keep]
        bins = hough.transformations(_geometry(keypoints, seen), _geometry(self._taught, taught))
        return hough.vote(bins, seen, self._view_of[taught], len(self._views))


def table_deg(sighting: Sighting) -> float:
    if sighting.viewpoint.angle_deg is None:
        raise NextviewError("the first paper's plugins need a turntable, and these views have no table angle")
    return sighting.viewpoint.angle_deg


def _geometry(keypoints: Keypoints, rows: Ints) -> Keypoints:
    return Keypoints(keypoints.xy[rows], keypoints.size[rows], keypoints.angle_deg[rows], keypoints.descriptors[:0])
