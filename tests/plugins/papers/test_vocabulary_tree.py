import attrs
import numpy as np
import pytest

from nextview_plugins.papers.vocabulary_tree import VocabularyTree

CENTRES = 10 * np.eye(4, dtype=np.float32)


def document(*clusters, seed=0):
    points = CENTRES[np.repeat(clusters, 20)]
    return points + np.random.default_rng(seed).normal(0, 0.1, points.shape).astype(np.float32)


DOCUMENTS = [document(0, 1, seed=1), document(0, 2, seed=2), document(0, 2, seed=3), document(0, 3, seed=4)]


def test_a_node_weighs_the_log_of_how_rare_it_is_among_documents():
    tree = VocabularyTree.grow(DOCUMENTS, branches=3, levels=1, seeds=CENTRES)
    assert tree.word_count == 4
    assert tree.weights[tree.words(CENTRES)] == pytest.approx(np.log([4 / 4, 4 / 1, 4 / 2, 4 / 1]))
    assert tree.weights[0] == 0


def test_seeds_are_the_first_level_and_the_rest_is_clustered():
    tree = VocabularyTree.grow(DOCUMENTS, branches=2, levels=3, seeds=CENTRES)
    assert np.array_equal(tree.centres[1:5], CENTRES)
    assert tree.word_count == 4 * 2 * 2


def test_every_descriptor_passes_through_the_root_and_one_leaf():
    tree = VocabularyTree.grow(DOCUMENTS, branches=3, levels=4)
    counts = tree.counts(DOCUMENTS).toarray()
    assert counts[:, 0].tolist() == counts[:, tree.children == 0].sum(1).tolist() == [40] * 4


def test_the_most_alike_document_scores_lowest_even_after_caching():
    tree = VocabularyTree(**attrs.asdict(VocabularyTree.grow(DOCUMENTS, branches=4, levels=2)))
    vectors = tree.vectors(DOCUMENTS)
    assert tree.relevance(document(0, 3, seed=9), vectors).argmin() == 3
    assert tree.relevance(DOCUMENTS[0], vectors)[0] == pytest.approx(0, abs=1e-6)


def test_no_descriptors_match_nothing_and_one_descriptor_makes_a_tree():
    tree = VocabularyTree.grow([CENTRES[:1], CENTRES[:0]], branches=10, levels=4)
    assert tree.words(CENTRES).tolist() == [0] * 4
    assert tree.relevance(CENTRES[:0], tree.vectors([CENTRES[:1]])) == pytest.approx([2**0.5])
