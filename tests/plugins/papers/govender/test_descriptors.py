"""Other extractors and matchers in the first paper's methods."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from nextview import Keypoints, MethodChoice, NextviewError, Plugin, Recogniser, Registry, wrap_deg
from nextview.starters import likelihood, matcher
from nextview.testing import ExtractorSuite
from nextview.testing.simulated import registry_with

pytest_plugins = ["nextview.testing.fixtures"]

PRINTED = (1, 2, 6, 7)  # episodes whose object has keypoints


def orb(name="orb", spoil=lambda **found: found):
    class Orb:
        gives = Keypoints

        def __init__(self, settings, context):
            pass

        def extract(self, sighting):
            image = sighting.frame.colour
            points, descriptors = cv2.ORB.create().detectAndCompute(image, None)
            table = np.array([(*each.pt, each.size, each.angle) for each in points], np.float32).reshape(-1, 4)
            table[:, :3] /= image.shape[1]
            descriptors = descriptors if points else np.zeros((0, 32), np.uint8)
            return Keypoints(**spoil(xy=table[:, :2], size=table[:, 2], angle_deg=table[:, 3], descriptors=descriptors))

    return Plugin("extractor", name, Orb)


def assert_it_names_printed_objects(sim_rig, recogniser):
    for run in (sim_rig.run(recogniser, episode) for episode in PRINTED):
        [decision], [truth] = run.decisions, run.truth
        assert decision.object == truth["object"]
        assert abs(wrap_deg(decision.yaw_deg - truth["yaw_deg"], 360 / truth["symmetry"])) < 30
        assert len(decision.views) < 6


class TestOrb(ExtractorSuite):
    plugin, method = orb(), "binary-b"


@given(arrays(np.uint8, (2, 32)))
def test_binary_descriptors_become_unit_vectors_that_keep_the_hamming_distance(packed):
    vectors = Keypoints(np.zeros((2, 2)), np.ones(2), np.zeros(2), packed).descriptors
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert np.square(vectors[0] - vectors[1]).sum() * 256 == pytest.approx(
        cv2.norm(*packed, cv2.NORM_HAMMING), abs=1e-3
    )


@pytest.mark.parametrize("part", ["matcher", "likelihood"])
@pytest.mark.parametrize("method", ["binary-b", "filtered-a"])
def test_the_methods_learn_from_orb(sim_rig, method, part):
    choice = MethodChoice(method, {part: {"extractor": "orb"}})
    assert_it_names_printed_objects(sim_rig, Recogniser(sim_rig.library, choice, registry=registry_with(orb())))


@pytest.mark.parametrize(
    "starter",
    [
        Plugin("likelihood", "starter", likelihood.KeypointCounts, likelihood.Settings),
        Plugin("matcher", "starter", matcher.Similarity, matcher.Settings),
    ],
)
def test_the_starters_learn_from_orb_within_the_papers_method(sim_rig, starter):
    choice = MethodChoice("binary-b", {starter.kind: {"name": "starter", "extractor": "orb"}})
    assert_it_names_printed_objects(
        sim_rig, Recogniser(sim_rig.library, choice, registry=Registry.installed(orb(), starter))
    )


@pytest.mark.parametrize(
    ("field", "spoil", "complaint"),
    [
        ("descriptors", np.float32, "descriptors of length .* leave binary ones, such as ORB's, as uint8"),
        ("descriptors", np.int64, "descriptors as int64"),
        ("descriptors", lambda each: np.tile(each, 4), "up to 64 bytes"),
        ("descriptors", np.zeros_like, "tell nothing apart"),
        (
            "descriptors",
            lambda each: np.random.default_rng(each.sum()).integers(0, 256, each.shape, np.uint8),
            "none would match",
        ),
        ("descriptors", lambda each: None, "descriptors as NoneType"),
        ("xy", lambda each: each * 320, "xy in pixels"),
        ("size", np.zeros_like, "size is not positive"),
    ],
)
def test_keypoints_that_cannot_work_are_refused_with_the_extractors_name(sim_rig, request, field, spoil, complaint):
    plugin = orb(request.node.name, lambda **found: found | {field: spoil(found[field])})
    with pytest.raises(NextviewError, match=f"extractor .*from this program.*{complaint}"):
        sim_rig.recogniser(plugin, "binary-b")
