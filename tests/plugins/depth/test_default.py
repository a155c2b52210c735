"""`default` for depth."""

import json

import attrs
import numpy as np
import pytest

import nextview
from nextview import Frame, MethodChoice, NextviewError, Request, Source
from nextview_drivers.sim import Sim, SimSettings, Turntable
from support.tables import SHAPES, block, body, error_m, found, laid, lessons, rig_over, surface


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return nextview.teach(tmp_path_factory.mktemp("library"), *lessons("step", "box", "tin", "cone")).library


def search(library, episode, request=None, events=None, **changes):
    on_view = (lambda _: None) if events is None else events.append
    return nextview.identify(library, rig_over(episode), MethodChoice("default", changes), request, on_view)


def test_objects_are_found_in_any_resting_pose_and_twice_over(library):
    bodies = body("step", -0.15, 0.1, 40, 90), body("step", 0.15, 0.1, 200), body("tin", 0, -0.15, 10, 90)
    decisions = search(library, laid(*bodies))
    assert found(library, decisions, bodies)
    assert len(decisions) == 3
    assert len(decisions[0].views) <= 4


def test_touching_leaning_and_stacked_objects_are_told_apart(library):
    bodies = body("box", 0, 0.085, 0, 90), body("tin", 0, 0, z=0.05), body("step", 0, -0.16, 0, 25), body("cone", 0.12)
    assert found(library, search(library, laid(*bodies, start=20)), bodies)


def test_a_stranger_is_unknown_and_a_box_of_another_size_is_not_named(library):
    wider = body("box", 0.1, 0, 30, shape=surface(block((0.12, 0.075, 0.17))))
    for start in (0, 5):
        decisions = search(library, laid(body("ball", -0.15), wider, start=start))
        assert "unknown" in {each.outcome for each in decisions}
        assert not any(each.object for each in decisions)


def test_colour_tells_equal_shapes_apart_and_without_it_neither_is_named(tmp_path):
    boxes = {
        "red": surface(block((0.1, 0.06, 0.14)), (220, 40, 40)),
        "blue": surface(block((0.1, 0.06, 0.14)), (40, 60, 220)),
    }
    library = nextview.teach(tmp_path, *(Source(name, surface=each) for name, each in boxes.items())).library
    bodies = [body(name, 0, y, 20, shape=boxes[name]) for name, y in (("red", -0.15), ("blue", 0.1))]
    episode = laid(*bodies)
    assert found(library, search(library, episode), bodies)
    episode.settings = attrs.evolve(episode.settings, mono=True)
    for decision in search(library, episode, Request(max_views=2)):
        assert decision.outcome == "undecided"
        assert decision.confidence == pytest.approx(0.5, abs=0.15)


def test_the_same_shape_in_the_same_colours_is_not_named_if_its_print_differs(tmp_path):
    def striped(width_m):
        mesh = block((0.1, 0.06, 0.14)).subdivide_to_size(0.008)
        odd = mesh.vertices[:, 2:] // width_m % 2 == 1
        return attrs.evolve(surface(mesh), colours=np.where(odd, (200, 60, 60), (200, 190, 60)).astype(np.uint8))

    library = nextview.teach(tmp_path, Source("broad", surface=striped(0.07))).library
    bodies = body("broad", 0, -0.15, 20, shape=striped(0.07)), body("narrow", 0, 0.1, 20, shape=striped(0.028))
    assert found(library, search(library, laid(*bodies)), bodies[:1])


def test_a_bowl_with_no_thickness_is_found_from_its_inside(tmp_path):
    library, bodies = nextview.teach(tmp_path, *lessons("bowl")).library, [body("bowl")]
    request = Request(max_views=1, yaw_tolerance_deg=180)  # from above, it could be tilted a little
    assert found(library, search(library, laid(*bodies, start=36), request), bodies, 0.01)


def test_an_object_hidden_from_the_first_view_is_found(library):
    wall = body("wall", 0.1, -0.15, shape=surface(block((0.04, 0.3, 0.28))))
    tin = body("tin", -0.05)
    assert found(library, search(library, laid(wall, tin)), [tin])


def test_an_arm_that_errs_by_3_mm_and_half_a_degree_still_finds_everything(library):
    bodies = body("step", -0.12, 0.1, 40), body("box", 0.15, 0.1, 200), body("cone", 0, -0.15)
    decisions = search(library, laid(*bodies, body("ball", -0.15, -0.1), arm_error_m=0.003, arm_error_deg=0.5))
    assert found(library, decisions, bodies, 0.012)
    assert len(decisions) == 4


def test_decisions_give_yaw_symmetry_and_interest(library):
    episode = laid(body("step", -0.15, 0, 250), body("box", 0.1, 0.12), body("tin", 0.1, -0.12))
    by_name = {each.object: each for each in search(library, episode, Request(interest=("step",)))}
    assert {name: (each.symmetry, each.of_interest) for name, each in by_name.items()} == {
        "step": (1, True),
        "box": (2, False),
        "tin": (0, False),
    }
    assert by_name["step"].yaw_deg == pytest.approx(250, abs=2)
    assert by_name["tin"].yaw_deg is None


def test_each_view_reports_the_camera_the_track_and_the_fitted_outline(library):
    search(library, episode := laid(body("box", 0, 0.1), start=20), events=(events := []))
    [report] = events[0].beliefs
    assert report.camera_m == pytest.approx(episode.setup.layout.viewpoints[20].world_from_camera[:3, 3], abs=1e-3)
    assert report.position_m == pytest.approx((0, 0.1, 0.1), abs=0.05)
    outline, dots = np.array(report.overlay.outline[0]), np.array(report.overlay.agrees)
    assert np.allclose([outline.min(0), outline.max(0)], [dots.min(0), dots.max(0)], atol=0.05)


def test_the_config_bounds_the_table_and_the_cameras_height(library):
    bodies, bounds = (
        (body("tin", -0.15), body("cone", 0.15)),
        {"table_m": [-0.3, -0.3, 0, 0.3], "min_camera_height_m": 0.5},
    )
    decisions = search(library, laid(*bodies), events=(events := []), tracker=bounds)
    assert found(library, decisions, bodies[:1])
    assert min(each.viewpoint.world_from_camera[2, 3] for each in events) >= 0.5
    with pytest.raises(NextviewError, match="rule out every viewpoint"):
        search(library, laid(), tracker={"min_camera_height_m": 5})


def test_a_bare_table_is_empty_but_a_blind_camera_is_undecided(library):
    episode = laid()
    assert [each.outcome for each in search(library, episode)] == ["empty"]

    class Blind(type(episode)):
        def capture(self, viewpoint):
            return Frame(
                None, np.full((120, 160), np.nan, np.float32), np.array([[140, 0, 80], [0, 140, 60], [0, 0, 1]])
            )

    assert [each.outcome for each in search(library, Blind(episode.setup, [], episode.settings, (0,)))] == ["undecided"]


@pytest.mark.parametrize("planner", ["pomdp", "greedy", "random"])
def test_other_planners_pair_with_it(library, planner):
    bodies = [body("step", 0, 0, 100)]
    assert found(
        library,
        search(library, laid(*bodies), Request(max_error=0.001, max_views=4), planner={"name": planner}),
        bodies,
    )


def test_another_tracker_is_refused_by_name(library):
    with pytest.raises(nextview.PluginError, match="needs the tracker 'fitted'"):
        search(library, laid(body("tin")), tracker={"name": "clusters"})


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_depth_camera_on_a_turntable_is_taught_by_a_spin(tmp_path, calibrated):
    settings = SimSettings(depth=True, count=3, strangers=0, occluders=1, fixed_camera=True, real_time=False)
    sources = Turntable(settings).lessons()
    sources = [
        attrs.evolve(each, photos={}, world_from_camera=each.world_from_camera if calibrated else None)
        for each in sources
    ]
    recogniser = nextview.Recogniser(nextview.teach(tmp_path, *sources).library, has_depth=True)
    camera = Sim(settings, nextview.DriverContext("sim"))
    for _ in range(3):
        # Only a sticker tells the carton's front from its back.
        request = Request(yaw_tolerance_deg=15, max_error=0.05)
        [decision] = nextview.identify(recogniser, nextview.Rig("sim", camera), request=request)
        [truth] = camera.truth()
        assert (decision.track, decision.object) == (0, truth["object"])
        if calibrated and truth["symmetry"]:
            assert abs(nextview.wrap_deg(decision.yaw_deg - truth["yaw_deg"], 360 / truth["symmetry"])) < 5


@pytest.mark.parametrize(("name", "least", "most_views"), [("ycb-tables", 8, 4), ("ycb-frames", 13, 1)])
def test_recorded_tables(data, tmp_path, name, least, most_views):
    library, right = nextview.teach(tmp_path, data / name / "objects").library, 0
    recogniser = nextview.Recogniser(library, has_depth=True)
    for recording, truth in json.loads((data / name / "truth.json").read_text()).items():
        for decision in nextview.identify(recogniser, data / name / "recordings" / recording):
            assert len(decision.views) <= most_views
            if decision.object:
                assert any(
                    error_m(library, decision, each["pose"]) < 0.02
                    for each in truth
                    if each["object"] == decision.object
                )
                right += 1
    assert right >= least


def test_a_real_object_that_was_never_taught_is_not_taken_for_its_smaller_sibling(data, tmp_path):
    library = nextview.teach(tmp_path, data / "ycb-frames" / "objects" / "gelatin_box").library
    assert not any(each.object for each in nextview.identify(library, data / "ycb-frames" / "recordings" / "0002"))


def test_meshes_need_depth_frames(library, tmp_path):
    (tmp_path / "000.png").write_bytes(nextview.encode_image(np.zeros((8, 8), np.uint8)))
    with pytest.raises(NextviewError, match="need depth frames"):
        nextview.identify(library, tmp_path)


def test_a_tiny_object_gets_a_warning(tmp_path):
    tiny = attrs.evolve(SHAPES["tin"], vertices=SHAPES["tin"].vertices / 5)
    [note] = nextview.teach(tmp_path, Source("pin", surface=tiny)).advice
    assert "barely resolves" in note.text
