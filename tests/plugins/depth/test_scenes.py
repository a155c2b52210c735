"""`default` for depth, on scenes other than a clear table, and with what the user knows."""

import json

import attrs
import numpy as np
import pytest
import trimesh

import nextview
from nextview import Frame, MethodChoice, NextviewError, Request, Source
from nextview.cli import main
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.machined import machined
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings
from support.tables import SHAPES, block, body, error_m, found, laid, lessons, record, rig_over, surface

ONE_VIEW = Request(max_views=1)


@pytest.fixture(scope="module")
def recogniser(tmp_path_factory):
    library = nextview.teach(tmp_path_factory.mktemp("library"), *lessons("step", "box", "tin", "cone")).library
    return nextview.Recogniser(library, has_depth=True)


def search(recogniser, episode, request=None):
    return nextview.identify(recogniser, rig_over(episode), request=request)


def filled(things, **table):
    """An episode with these objects laid by the simulator, under an exact arm."""
    settings = SimSettings(table=TableSettings(**{"width": 400, "arm_error_m": 0, "arm_error_deg": 0} | table))
    return Table(settings).laid([(thing, True) for thing in things], 0, np.random.default_rng(1))


def rightly_named(library, decisions, bodies, within_m):
    """How many names there are. Each must be right, and so must each pose that is given."""
    named = [each for each in decisions if each.object]
    for decision in named:
        own = [each for each in bodies if each.thing.name == decision.object]
        assert own
        assert not decision.pose or min(error_m(library, decision, each.pose) for each in own) < within_m
    return len(named)


def altered(episode, alter):
    class Altered(type(episode)):
        def capture(self, viewpoint):
            return alter(super().capture(viewpoint))

    return Altered(episode.setup, episode.bodies, episode.settings, episode.seed)


@pytest.mark.parametrize(("support", "count", "least"), [("bin", 8, 6), ("shelf", 4, 4), ("none", 4, 4)])
def test_objects_are_named_in_a_bin_on_a_shelf_and_with_no_support(recogniser, support, count, least):
    episode = filled([body(("step", "cone")[index % 2]).thing for index in range(count)], support=support)
    assert least <= rightly_named(recogniser.library, search(recogniser, episode), episode.bodies, 0.006) <= count


@pytest.mark.parametrize("index", [0, 1], ids=["M10 bolts", "3 mm brackets"])
def test_small_colourless_parts_are_found_under_a_good_camera(tmp_path, index):
    part = machined(0, index)
    library = nextview.teach(tmp_path, Source(part.name, surface=part.model.surface)).library
    episode = filled([part] * 4, distance_m=0.4, noise_m=0.0005, width=640)
    assert rightly_named(library, search(library, episode), episode.bodies, 0.002) == 4


def test_a_box_in_the_request_or_the_config_bounds_the_search(recogniser):
    bodies, box = (body("step", -0.15), body("cone", 0.15)), (-0.3, -0.2, -0.01, 0, 0.2, 0.3)
    episode, library = laid(*bodies), recogniser.library
    asked = search(recogniser, episode, Request(box_m=box))
    configured = nextview.identify(library, rig_over(episode), MethodChoice("default", {"tracker": {"box_m": box}}))
    for decisions in (asked, configured):
        assert len(decisions) == 1
        assert found(library, decisions, bodies[:1])
    assert [each.outcome for each in search(recogniser, episode, Request(box_m=(-0.1, 0.2, 0, 0.1, 0.3, 0.1)))] == [
        "empty"
    ]
    with pytest.raises(NextviewError, match="box_m must be"):
        Request(box_m=(0, 0, 0, 1, -1, 1))


def test_a_box_that_is_hidden_is_not_empty_until_the_planner_has_looked_into_it(recogniser):
    episode = laid(body("wall", 0.15, -0.15, shape=surface(block((0.04, 0.3, 0.28)))))
    request = Request(box_m=(-0.05, -0.05, 0, 0.05, 0.05, 0.1))
    assert [each.outcome for each in search(recogniser, episode, ONE_VIEW.over(request))] == ["undecided"]
    assert [each.outcome for each in search(recogniser, episode, request)] == ["empty"]


def test_a_table_with_a_hole_in_its_depth_is_not_empty(recogniser):
    def holed(frame):
        depth_m = frame.depth_m.copy()
        depth_m[110:140, 145:175] = 0  # as a black or clear object leaves
        return attrs.evolve(frame, depth_m=depth_m)

    assert [each.outcome for each in search(recogniser, altered(laid(), holed))] == ["undecided"]


def test_a_table_is_not_empty_if_a_taught_part_could_lie_within_its_noise(tmp_path):
    library = nextview.teach(tmp_path, Source("shim", surface=surface(block((0.08, 0.05, 0.001))))).library
    assert [each.outcome for each in search(library, laid())] == ["undecided"]


def test_what_the_user_expects_names_one_of_two_equal_shapes_but_no_more_than_its_count(tmp_path):
    library = nextview.teach(tmp_path, *(Source(name, surface=SHAPES["step"]) for name in ("steel", "brass"))).library
    recogniser = nextview.Recogniser(library, has_depth=True)
    episode = laid(body("step", -0.12, 0, 30), body("step", 0.12, 0, 200), start=20)

    def names(**request):
        return [each.object for each in search(recogniser, episode, Request(max_views=2, **request)) if each.object]

    assert names() == []
    assert names(expect={"brass": None}) == ["brass"] * 2
    assert names(expect={"brass": 1}) == ["brass"]
    with pytest.raises(NextviewError, match="copper"):
        names(expect={"copper": None})


def test_a_wrong_expectation_names_no_stranger_and_no_other_object(recogniser):
    decisions = search(recogniser, laid(body("ball", -0.15), body("cone", 0.1)), Request(expect={"tin": 2}))
    assert "tin" not in {each.object for each in decisions}


def test_a_pose_comes_with_its_quality_and_so_does_a_guess(recogniser):
    step = body("step", 0, 0, 30)
    [sure] = search(recogniser, laid(step, start=20))
    [unsure] = search(recogniser, laid(step, start=20), Request(max_error=1e-6, max_views=1))
    assert (unsure.outcome, unsure.pose, unsure.guess.object) == ("undecided", None, "step")
    for answer in (sure, unsure.guess):
        quality = answer.pose_quality
        assert quality.visible_share > 0.7
        assert 0 < quality.residual_m < 0.003
        assert error_m(recogniser.library, answer, step.pose) < 3 * quality.position_sd_m < 0.015
        assert 0 < quality.rotation_sd_deg < 5


def test_a_mug_whose_handle_is_hidden_has_no_pose_until_a_view_shows_it(tmp_path):
    cup = trimesh.creation.cylinder(0.045, segment=[(0, 0, 0), (0, 0, 0.12)])
    mug = surface(trimesh.util.concatenate(cup, block((0.035, 0.014, 0.05), (-0.075, -0.007, 0.02))))
    library, mugs = nextview.teach(tmp_path, Source("mug", surface=mug)).library, [body("mug", shape=mug)]
    [hidden] = search(library, laid(*mugs), Request(max_views=1, expect={"mug": 1}))
    assert (hidden.object, hidden.pose, hidden.yaw_deg) == ("mug", None, None)
    assert found(library, search(library, laid(*mugs)), mugs)


def test_a_name_rests_on_the_chosen_extractor(recogniser):
    from nextview.testing.simulated import registry_with
    from nextview_plugins.extractors.surface_points.extractor import SurfacePointExtractor

    class Flattening(SurfacePointExtractor):
        def extract(self, sighting):
            frame = sighting.frame
            flat = Frame(frame.colour, np.full_like(frame.depth_m, 0.8), frame.intrinsics)
            return super().extract(attrs.evolve(sighting, frame=flat))

    registry = registry_with(nextview.Plugin("extractor", "flat", Flattening))
    choice = MethodChoice("default", {"matcher": {"extractor": "flat"}})
    blind = nextview.Recogniser(recogniser.library, choice, has_depth=True, registry=registry)
    assert not any(each.object for each in search(blind, laid(body("step")), ONE_VIEW))


def test_the_command_line_takes_expect_and_a_box_and_draws_each_frame(recogniser, tmp_path, capsys):
    scene = record(tmp_path / "scene", laid(body("step", -0.15), body("cone", 0.15)), (24,))
    words = ["identify", str(recogniser.library.path), str(scene), "--json", "--draw", str(tmp_path / "pictures")]
    main([*words, "--expect", "step:1", "--expect", "cone", "--box=-0.3,-0.2,-0.01,0,0.2,0.3"])
    assert [json.loads(line)["object"] for line in capsys.readouterr().out.splitlines()] == ["step"]
    [picture] = map(nextview.read_image, (tmp_path / "pictures").rglob("*.*"))
    red, green, blue = np.moveaxis(picture.astype(int), 2, 0)
    assert np.count_nonzero((green > red + 150) & (green > blue + 80)) > 200, "the named fit's outline"
    assert np.mean(blue > red + 30) > 0.3, "the support"


@pytest.mark.parametrize(
    ("name", "recordings", "least"),
    [("hope", ["chair"], 1), ("mian", ["rs1.ply"], 3), ("lmo", ["000003"], 4), ("icbin", ["bin2-0", "bin1-0"], 11)],
)
def test_real_scenes(data, tmp_path, name, recordings, least):
    root, named = data / "real-depth" / name, 0
    library, truths = nextview.teach(tmp_path, root / "objects").library, json.loads((root / "truth.json").read_text())
    for recording in recordings:
        left = list(truths[recording])
        for decision in nextview.identify(library, root / "recordings" / recording):
            assert decision.outcome != "empty"
            if decision.object:
                truth = left.pop([each["object"] for each in left].index(decision.object))
                assert not (truth["pose"] and decision.pose) or error_m(library, decision, truth["pose"]) < 0.02
                named += 1
    assert named >= least


def test_more_views_than_one_fit_uses_name_no_object_twice(recogniser):
    episode = filled([body("step").thing] * 6, support="bin", width=320)
    choice = MethodChoice("default", {"planner": {"name": "sweep"}})
    decisions = nextview.identify(recogniser.library, rig_over(episode), choice, Request(max_views=9, max_error=1e-6))
    assert len(decisions[0].views) == 9
    assert 4 <= sum(bool(each.guess and each.guess.confidence > 0.99) for each in decisions) <= 6
