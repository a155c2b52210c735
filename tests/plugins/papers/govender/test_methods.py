import numpy as np
import pytest

import nextview
from nextview import Context, Frame, Keypoints, MethodChoice, NextviewError, Sighting, Source, Viewpoint, wrap_deg
from nextview_drivers.sim import SimSettings, Turntable

METHODS = [f"{model}-{algorithm}" for model in ("independent", "binary", "occlusion") for algorithm in "ab"]
METHODS.append("filtered-a")
PRINTED = (0, 2, 4, 6)
WORLD = Turntable(SimSettings(teaching_step_deg=30))
BLANK = nextview.encode_image(np.full((240, 320, 3), 128, np.uint8))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return nextview.teach(tmp_path_factory.mktemp("library"), *WORLD.lessons(slice(0, 8, 2))).library


def record(folder, photos):
    folder.mkdir()
    for angle, photo in photos.items():
        (folder / f"{angle:03}.png").write_bytes(photo)
    return folder


@pytest.fixture(scope="module")
def can(tmp_path_factory):
    """A recording of the can with a yaw of 303 degrees, so that the pose index must wrap; and its name."""
    spin = WORLD.teaching_spin(2)
    photos = {angle: nextview.encode_image(spin.photo(angle + 303)) for angle in range(0, 360, 30)}
    return record(tmp_path_factory.mktemp("can") / "case", photos), spin.placed[0].thing.name


@pytest.mark.parametrize("method", METHODS)
def test_each_method_names_a_printed_object_and_its_yaw(library, can, method):
    (decision,) = nextview.identify(library, can[0], method)
    assert (decision.object, decision.yaw_deg) == (can[1], 300)
    assert decision.confidence > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_blank_frames_leave_the_belief_as_it_was(library, tmp_path, method):
    (decision,) = nextview.identify(library, record(tmp_path / "blank", dict.fromkeys((0, 120, 240), BLANK)), method)
    assert (decision.outcome, len(decision.views)) == ("undecided", 3)
    assert list(decision.candidates.values()) == pytest.approx([1 / len(PRINTED)] * 3)


def test_the_binary_model_takes_two_views_as_the_paper_says(library, can):
    (decision,) = nextview.identify(library, can[0], "binary-a")
    assert len(decision.views) == 2
    assert decision.confidence == pytest.approx(0.49 / (0.49 + 3 * 0.01))


def test_the_planner_turns_to_the_side_with_the_rare_features(tmp_path):
    def photo(index, angle):
        return nextview.encode_image(WORLD.teaching_spin(index).photo(angle))

    # Both look the same at 0, and have nothing to show at 90 and 270.
    spins = {
        name: {0: photo(0, 40), 90: BLANK, 180: photo(index, 0), 270: BLANK} for name, index in (("a", 2), ("b", 4))
    }
    library = nextview.teach(tmp_path / "library", *(Source(*each) for each in spins.items())).library
    # The recording's steps are uneven, so that the planner must choose by angle and not by place in the list.
    seen = {0: spins["b"][0], 60: BLANK, 90: BLANK, 180: spins["b"][180], 270: BLANK}
    (decision,) = nextview.identify(
        library, record(tmp_path / "case", seen), "binary-b", nextview.Request(max_error=0.01)
    )
    assert decision.views[:2] == (0, 180)


def test_the_planner_pairs_with_the_default_likelihood(library, can):
    (decision,) = nextview.identify(library, can[0], MethodChoice.parse("default", planner="uniqueness"))
    assert decision.object == can[1]
    assert abs(wrap_deg(decision.yaw_deg - 303)) < 15


def test_objects_may_be_taught_at_different_steps_and_gain_no_prior_by_it(tmp_path, can):
    fine = Turntable(SimSettings(teaching_step_deg=45)).lessons(slice(0, 1))
    library = nextview.teach(tmp_path / "library", *fine, *WORLD.lessons(slice(2, 3))).library
    (blank,) = nextview.identify(library, record(tmp_path / "blank", {0: BLANK, 180: BLANK}), "occlusion-b")
    assert list(blank.candidates.values()) == pytest.approx([0.5, 0.5])
    assert nextview.identify(library, can[0], "occlusion-b")[0].object == can[1]


def test_a_library_without_keypoints_is_refused_in_one_line(tmp_path, can):
    with pytest.raises(NextviewError, match="need photos with keypoints"):
        nextview.identify(nextview.teach(tmp_path, Source("wall", {0: BLANK, 180: BLANK})).library, can[0], "binary-a")


def test_sift_places_keypoints_alike_at_any_resolution_and_turns_them_with_the_image(library):
    sift, photo = Context(library).features("sift", Keypoints), WORLD.teaching_spin(2).photo(0)[:, 40:280]
    upright, large, turned = (
        sift.of(Sighting(Frame(np.ascontiguousarray(image)), Viewpoint(0, 0)))
        for image in (photo, photo.repeat(5, 0).repeat(5, 1), np.rot90(photo, -1))
    )

    def partners(other):
        alike = upright.descriptors @ other.descriptors.T
        sure = alike.max(1) > 0.97
        assert sure.sum() > 10
        return sure, alike.argmax(1)[sure]

    sure, rows = partners(large)
    assert np.median(np.abs(large.xy[rows] - upright.xy[sure])) < 0.005
    sure, rows = partners(turned)
    assert np.median(wrap_deg(turned.angle_deg[rows] - upright.angle_deg[sure])) == pytest.approx(90, abs=2)
