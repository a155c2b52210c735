"""The vocabulary tree (Nister and Stewenius, 2006), for descriptors of any kind. Both papers use it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import faiss
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from nextview import Floats, Floats32, Ints

_ITERATIONS = 10


@attrs.frozen(eq=False)
class VocabularyTree:
    """Node 0 is the root, and the leaves are the words. A document is the descriptors of one image or template.

    Every field is an array, so `attrs.asdict` and `VocabularyTree(**arrays)` take it through a library's cache.
    """

    centres: Floats32  # (nodes, D)
    first_child: Ints  # (nodes,) a node's children are consecutive
    children: Ints  # (nodes,) how many; 0 for a leaf
    weights: Floats  # (nodes,)

    @classmethod
    def grow(
        cls, documents: Sequence[Floats32], branches: int, levels: int, seeds: Floats32 | None = None
    ) -> "VocabularyTree":
        """Hierarchical k-means. `seeds`, (S, D), are the centres of the first level, in place of clustering it.

        Node i weighs w_i = ln(M / M_i), where M_i of the M documents have a descriptor that passes through it.
        """
        # On a busy machine, threads make the many small clusterings many times slower.
        with threadpool_limits(1):
            tree = cls._cluster(np.concatenate(documents, dtype=np.float32), branches, levels, seeds)
        passing = (tree.counts(documents) > 0).sum(0)
        return attrs.evolve(tree, weights=np.log(len(documents) / np.maximum(passing, 1)) * (passing > 0))

    @classmethod
    def _cluster(cls, points: Floats32, branches: int, levels: int, seeds: Floats32 | None) -> "VocabularyTree":
        centres, first_child, children = [np.zeros(points.shape[1], np.float32)], [], []
        queue = [(np.arange(len(points)), 0)]
        for members, level in queue:  # breadth first, so a node's place in the queue is its number
            first_child.append(len(centres))
            if level == 0 and seeds is not None:
                split = np.asarray(seeds, np.float32)
            elif level < levels and len(members) > branches:
                kmeans = faiss.Kmeans(points.shape[1], branches, niter=_ITERATIONS, min_points_per_centroid=1)
                kmeans.train(points[members])
                split = kmeans.centroids
            else:
                children.append(0)
                continue
            nearest = faiss.knn(points[members], split, 1)[1][:, 0]
            children.append(len(split))
            centres.extend(split)
            queue.extend((members[nearest == child], level + 1) for child in range(len(split)))
        return cls(np.array(centres), np.array(first_child), np.array(children), np.ones(len(centres)))

    @property
    def word_count(self) -> int:
        return int((self.children == 0).sum())

    def words(self, descriptors: Floats32) -> Ints:
        """(N,) the leaf that each descriptor reaches, as a node's number."""
        return self._descend(descriptors)[0]

    def counts(self, documents: Sequence[Floats32]) -> Any:
        """A sparse (documents, nodes) array: how many of a document's descriptors pass through each node."""
        passed = [self._descend(descriptors)[1] for descriptors in documents]
        rows, nodes = np.repeat(np.arange(len(passed)), [len(each) for each in passed]), np.concatenate(passed)
        return sparse.csr_array((np.ones(len(nodes)), (rows, nodes)), (len(passed), len(self.centres)))

    def vectors(self, documents: Sequence[Floats32]) -> Any:
        """A sparse (documents, nodes) array of document vectors d_i = n_i w_i, each of unit length or else zero."""
        weighted = self.counts(documents).multiply(self.weights)
        length = np.sqrt(weighted.power(2).sum(1))
        return weighted.multiply(1 / np.maximum(length, 1e-12)[:, None]).tocsr()

    def relevance(self, descriptors: Floats32, vectors: Any) -> Floats:
        """(documents,) s(q, d) = || d / ||d|| - q / ||q|| ||, against the rows of `vectors`. The lowest is best.

        With nothing in common, or nothing in either, the score is the worst, sqrt(2).
        """
        cosine = vectors @ self.vectors([descriptors]).toarray()[0]
        return np.asarray(np.sqrt(np.maximum(2 - 2 * cosine, 0)))

    @cached_property
    def _half_square(self) -> Floats32:
        return np.asarray(np.square(self.centres).sum(1) / 2)

    def _descend(self, descriptors: Floats32) -> tuple[Ints, Ints]:
        """Each descriptor's leaf, and every node that any of them passes through, once for each."""
        nodes = np.zeros(len(descriptors), np.int64)
        passed = [nodes.copy()]
        while (going := np.flatnonzero(self.children[nodes])).size:
            count = self.children[nodes[going], None]
            options = self.first_child[nodes[going], None] + np.minimum(np.arange(count.max()), count - 1)
            closeness = (self.centres[options] @ descriptors[going, :, None])[..., 0] - self._half_square[options]
            nodes[going] = options[np.arange(len(going)), closeness.argmax(1)]
            passed.append(nodes[going])
        return nodes, np.concatenate(passed)
