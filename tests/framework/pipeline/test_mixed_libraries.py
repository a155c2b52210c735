"""A library with both photos and meshes."""

import shutil

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

import nextview
from nextview import (
    Frame,
    Layout,
    Method,
    NextviewError,
    Plugin,
    Recogniser,
    SceneChanged,
    Setup,
    geometry,
)
from nextview.config import RigFile
from nextview.pipeline.joint_search import joint_answers
from nextview.testing import SimRig
from nextview_drivers.sim import SimSettings, Turntable
from support.cans import write_config
from support.scripted import FRAME, RING, registry, scripted, steps
from support.tables import lessons

TURNTABLE = attrs.evolve(RING, has_depth=True)
ARM = Setup(Layout.sphere(geometry.viewsphere((0, 0, 0), 1.0)), has_depth=True)
# What one view tells each search. The rows are beans and peas, or the cone, each at two yaws; and a stranger.
PEAS, NO_CAN, ANY_CAN = (0, 0, 0, 4, 0), (0, 0, 0, 0, 2), (0, 0, 0, 0, 0)
CONE, NO_CONE = (8, 0, 0), (0, 0, 8)


@pytest.fixture(scope="module")
def mixed(two_cans, tmp_path_factory):
    return nextview.teach(
        shutil.copytree(two_cans.path, tmp_path_factory.mktemp("mixed") / "l"), *lessons("cone")
    ).library


@pytest.fixture
def build(mixed):
    def built(photos=NO_CAN, depth=NO_CONE, has_depth=True, **members):
        by_depth = Plugin("likelihood", "by-depth", scripted(*depth))
        variant = Method("scripted", "whole-frame", "by-depth", "onward", sensor="depth")
        offered = registry(scripted(*photos, **members), by_depth, variant)
        return Recogniser(mixed, "scripted", has_depth=has_depth, registry=offered)

    return built


@pytest.mark.parametrize(
    ("photos", "depth", "answer"),
    [
        (PEAS, NO_CONE, ("identified", "peas", 180)),
        (NO_CAN, CONE, ("identified", "cone", 0)),
        (NO_CAN, NO_CONE, ("unknown", None, None)),
        (PEAS, CONE, ("undecided", None, None)),
        (ANY_CAN, CONE, ("undecided", None, None)),
        (ANY_CAN, NO_CONE, ("undecided", None, None)),
    ],
)
def test_an_answer_needs_both_searches_to_allow_it(build, photos, depth, answer):
    taken = steps(build(photos, depth), TURNTABLE)
    [decision], [belief] = taken[-1].decisions, taken[-1].beliefs
    assert (decision.outcome, decision.object, decision.yaw_deg) == answer
    assert (decision.guess is not None) == (decision.outcome == "undecided")
    assert (decision.confidence > 0.99) == (decision.outcome != "undecided")
    assert set(belief.objects) == {"beans", "peas", "cone"}
    assert len(belief.views) == len(taken)


def test_a_mesh_is_named_as_soon_as_the_photos_are_unlikely_and_not_only_once_they_are_ruled_out(build):
    slowly = (0, 0, 0, 0, 1)
    assert len(steps(build(slowly, CONE), TURNTABLE)) < len(steps(build(slowly, NO_CONE), TURNTABLE))


def test_a_faint_doubt_by_depth_uses_up_its_views_but_does_not_hide_what_the_photos_show(build):
    taken = steps(build(PEAS, (0, 0, 0.2)), TURNTABLE)
    assert (taken[-1].decisions[0].object, len(taken)) == ("peas", len(RING.layout.viewpoints))


def test_a_change_of_scene_starts_the_finished_search_again_too(build):
    def score(self, sighting, track, state):
        if len(state.visited) == 2 and not state.restarts:
            raise SceneChanged
        return np.array(NO_CAN)

    search = build(depth=CONE, score=score).search(TURNTABLE, nextview.Request())
    step = search.observe(FRAME, search.observe(FRAME, search.begin().move).move)
    assert (search.state.restarts, [each.label for each in search.state.visited]) == (1, [30])
    assert "started again" in step.beliefs[0].why


def test_a_refused_viewpoint_is_refused_to_both_searches(build):
    search = build(PEAS, (0, 0, 2)).search(TURNTABLE, nextview.Request())
    step, seen = search.begin(), []
    while step.move:
        seen.append(step.move.label)
        step = search.refuse(step.move) if step.move.label in (0, 60) else search.observe(FRAME, step.move)
    assert step.decisions[0].object == "peas"
    assert len(set(seen)) == len(seen) > 3


@pytest.mark.parametrize(
    ("has_depth", "setup", "frame", "line"),
    [
        (False, RING, FRAME, "this rig cannot see 'cone': objects taught from meshes need a depth camera"),
        (True, ARM, FRAME, "this rig cannot see 'beans', 'peas': objects taught from photos need a turntable"),
        (True, TURNTABLE, Frame(None, np.ones((8, 8), np.float32)), "'peas': objects taught from photos need colour"),
    ],
)
def test_what_a_rig_cannot_see_is_named_once_and_is_never_called_unknown(build, has_depth, setup, frame, line):
    recogniser = build(has_depth=has_depth)
    with capture_logs() as logs:
        last, _ = (steps(recogniser, setup, frame)[-1] for _ in range(2))
    assert [line in each["event"] for each in logs] == [True]
    assert last.decisions[0].outcome == "undecided"
    assert "this rig cannot see" in last.beliefs[0].why


def test_such_a_rig_still_names_what_it_can_see(build):
    assert steps(build(PEAS, has_depth=False))[-1].decisions[0].object == "peas"
    assert steps(build(depth=CONE), ARM)[-1].decisions[0].object == "cone"


def test_a_method_for_photos_alone_says_that_it_leaves_the_meshes_out(mixed):
    unseen = Recogniser(mixed, "binary-b", has_depth=True).coverage.unseen(RING.layout)
    assert "'cone': method 'binary-b', with these parts, uses only photos" in str(unseen)


def test_each_setting_goes_to_the_variant_that_has_it(tmp_path):
    tables = {"library": "library", "camera": {"driver": "sim"}, "tracker": {"min_camera_height_m": 3}}
    file = RigFile.load(write_config(tmp_path / "rig.toml", **tables, likelihood={"strangers": 0.1, "extractor": "x"}))
    variants = file.choice.by_sensor(file.registry)
    assert variants["colour"].changes == {"tracker": {}, "likelihood": {"strangers": 0.1, "extractor": "x"}}
    assert variants["depth"].changes == {"tracker": {"min_camera_height_m": 3}, "likelihood": {"strangers": 0.1}}
    with pytest.raises(NextviewError, match=r"unknown key 'likelihood\.strangres'"):
        RigFile.load(write_config(tmp_path / "rig.toml", **tables, likelihood={"strangres": 0.1}))


def beliefs(count):
    return st.lists(st.floats(1e-6, 1), min_size=count, max_size=count).map(lambda each: np.divide(each, sum(each)))


@given(beliefs(3), beliefs(3))
def test_a_joint_name_is_never_surer_than_the_other_search_allows(photos, depth):
    joint = joint_answers(np.insert(photos, 1, 0), np.insert(depth, 0, 0))
    assert joint.sum() == pytest.approx(1)
    assert joint[0] < 0.99 or depth[0] < 0.53
    assert joint[1] < 0.99 or photos[0] < 0.1
    assert joint[-1] < 0.99 or photos[0] + depth[0] < 0.02


def test_the_defaults_name_both_kinds_on_a_turntable_with_depth(tmp_path):
    sim = {"count": 4, "depth": True, "strangers": 0, "occluders": 0, "real_time": False}
    sources = Turntable(SimSettings(**sim)).lessons()
    kinds = [attrs.evolve(each, **{"photos" if index % 2 else "frames": {}}) for index, each in enumerate(sources)]
    rig, named = SimRig(nextview.teach(tmp_path, *kinds).library, sim), set()
    recogniser = rig.recogniser()
    for run in (rig.run(recogniser, episode) for episode in range(6)):
        [decision], [truth] = run.decisions, run.truth
        assert decision.outcome == "undecided" or decision.object == truth["object"]
        named |= {bool(entry.surface) for entry in rig.library.entries if entry.name == decision.object}
    assert named == {False, True}
