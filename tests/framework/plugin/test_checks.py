"""A plugin that breaks its contract in a run is named, with the cause, and gives no decision."""

import sys
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from nextview import (
    Cells,
    Context,
    Decide,
    Estimate,
    Frame,
    Hypotheses,
    Keypoints,
    Layout,
    Move,
    NextviewError,
    ObservationModel,
    Overlay,
    Plugin,
    PluginError,
    Region,
    Registry,
    Sighting,
    Viewpoint,
    aidentify,
)
from nextview.config import Config, RigFile
from nextview.starters import camera, positioner

pytest_plugins = ["nextview.testing.fixtures"]

TABLE = Hypotheses.grid(["a", "b"])
SOUND = {
    "hypotheses": lambda *_: TABLE,
    "score": lambda *_: np.zeros(2),
    "observation_model": lambda *_: ObservationModel(np.arange(2), np.tile(np.eye(2)[:, None], (1, 18, 1))),
    "locate": lambda *_: [Region(0)],
}


def faulty(kind, **methods):
    return Plugin(kind, "faulty", lambda *_: SimpleNamespace(**methods))


@pytest.mark.parametrize(
    ("kind", "method", "result", "cause"),
    [
        ("tracker", "locate", None, "not iterable"),
        ("tracker", "locate", [0], "int, not Region"),
        ("tracker", "locate", [Region(0, np.ones((2, 2), bool))], r"mask of shape \(2, 2\), not \(240, 320\)"),
        ("tracker", "locate", [Region(0, None, np.full((5, 3), np.nan))], "NaN or infinity in points_m"),
        ("likelihood", "hypotheses", ["a", "b"], "list, not Hypotheses"),
        ("likelihood", "hypotheses", attrs.evolve(TABLE, log_prior=np.array([0, np.nan])), "NaN .* log_prior"),
        ("likelihood", "hypotheses", attrs.evolve(TABLE, objects=np.array([0, 2])), "do not index their names"),
        ("likelihood", "hypotheses", attrs.evolve(TABLE, yaw_deg=np.zeros(3)), "yaw_deg of shape"),
        ("likelihood", "score", np.array([0, np.nan]), "NaN or infinity in scores"),
        ("likelihood", "score", np.array([0, np.inf]), "NaN or infinity in scores"),
        ("likelihood", "score", np.full(2, -np.inf), "ruled out every hypothesis"),
        ("likelihood", "score", np.zeros((2, 1)), r"shape \(2, 1\), not \(2,\)"),
        ("likelihood", "score", 0.0, "float, not as an array"),
        ("likelihood", "score", ["a", "b"], "not as an array of numbers"),
        ("likelihood", "observation_model", ObservationModel(np.arange(2), np.ones((2, 5, 2))), "probability of shape"),
        ("likelihood", "observation_model", ObservationModel(np.arange(3), np.ones((3, 18, 2))), "does not have"),
        ("likelihood", "explain", Overlay(agrees=((np.nan, 0.0),)), "NaN"),
        ("planner", "plan", 3, "int, not a Move"),
        ("planner", "plan", Move(3, "on"), "int, not Viewpoint"),
        ("planner", "plan", Move(Viewpoint(99, 0.0), "on"), "the layout does not have"),
        ("planner", "plan", Move(Viewpoint(1, np.nan), "on"), "NaN or infinity in angle_deg"),
        ("planner", "plan", Move(Viewpoint(1, 20.0), "on"), "already visited"),
        ("planner", "plan", Decide(5, "done"), "not open"),
        ("planner", "plan", Decide(0, "done", 10**9), "the track does not have"),
        ("refiner", "refine", 40.0, "float, not Estimate"),
        ("refiner", "refine", Estimate(np.nan), "NaN or infinity in yaw_deg"),
        ("refiner", "refine", Estimate(np.zeros(2)), "not as a number"),
        ("refiner", "refine", Estimate(world_from_object=np.eye(3)), r"shape \(3, 3\)"),
    ],
)
def test_a_bad_result_is_named(sim_rig, kind, method, result, cause):
    recogniser = sim_rig.recogniser(faulty(kind, **{**SOUND, method: lambda *_: result}))
    with pytest.raises(PluginError, match=rf"{kind} 'faulty' \(from this program\) .*{cause}"):
        sim_rig.run(recogniser)


@pytest.mark.parametrize(("plan", "cause"), [(lambda _: sys.exit(1), "SystemExit"), (lambda _: {}[1], "KeyError")])
def test_a_plugin_that_exits_or_raises_is_named(sim_rig, plan, cause):
    with pytest.raises(PluginError, match=f"planner 'faulty' .* failed: {cause}"):
        sim_rig.run(sim_rig.recogniser(faulty("planner", plan=plan)))


def test_a_plugin_of_another_kind_is_refused_at_the_start(sim_rig):
    with pytest.raises(PluginError, match=r"planner 'faulty' .* lacks a method of the Planner protocol"):
        sim_rig.recogniser(faulty("planner", **SOUND))


def test_a_likelihood_may_rule_some_hypotheses_out(sim_rig):
    plugin = faulty("likelihood", **{**SOUND, "score": lambda *_: [-np.inf, 0.0]})
    assert sim_rig.run(sim_rig.recogniser(plugin)).decisions[0].object == "b"


@pytest.mark.parametrize(
    ("gives", "result", "cause"),
    [
        (Cells, np.zeros((2, 2, 2)), "ndarray, not Cells"),
        (Cells, Cells(np.full((2, 2, 2), np.nan)), "NaN or infinity in descriptors"),
        (Cells, Cells(np.zeros((4, 2))), r"descriptors of shape \(4, 2\)"),
        (Keypoints, Keypoints(np.zeros((3, 2)), np.zeros(3), np.zeros(3), np.zeros((2, 8))), r"not \(3, any\)"),
        ("Cells", None, "not an Extractor"),
    ],
)
def test_bad_features_are_named(sim_rig, gives, result, cause):
    context = Context(sim_rig.library, Registry.installed(faulty("extractor", gives=gives, extract=lambda _: result)))
    with pytest.raises(PluginError, match=f"extractor 'faulty' .*{cause}"):
        context.features("faulty", object).of(Sighting(Frame(np.zeros((8, 8), np.uint8)), Viewpoint(0, 0.0)))


@pytest.mark.parametrize(
    ("kind", "method", "result", "cause"),
    [
        ("camera", "capture", np.zeros((8, 8, 3), np.uint8), "ndarray, not Frame"),
        ("camera", "capture", Frame(np.zeros((3, 8, 8), np.uint8)), r"colour of shape \(3, 8, 8\)"),
        ("camera", "capture", Frame(np.full((8, 8, 3), np.nan)), "not as uint8"),
        ("camera", "capture", Frame(np.ones((8, 8), np.uint8), np.ones((4, 4))), "depth_m of shape"),
        ("camera", "open", KeyError("serial"), "KeyError"),
        ("positioner", "move", None, "NoneType, not Viewpoint"),
        ("positioner", "move", Viewpoint(0, np.nan), "NaN or infinity in angle_deg"),
        ("positioner", "layout", attrs.evolve(Layout.ring([0, 90]), cost_s=np.full((2, 2), np.nan)), "NaN"),
        ("positioner", "layout", attrs.evolve(Layout.ring([0, 90]), start=2), "lack its start"),
    ],
)
async def test_a_bad_driver_is_named(sim_rig, tmp_path, kind, method, result, cause):
    async def later(*_):
        if isinstance(result, Exception):
            raise result
        return result

    classes = {"camera": camera.CardCamera, "positioner": positioner.SteppedTable}
    classes[kind] = type("Faulty", (classes[kind],), {method: (lambda _: result) if method == "layout" else later})
    registry = Registry.installed(
        Plugin("camera", "mine", classes["camera"], camera.Settings, package="my-rig"),
        Plugin("positioner", "mine", classes["positioner"], positioner.Settings, package="my-rig"),
    )
    config = Config(tmp_path, {"driver": "mine"}, positioner={"driver": "mine"})
    with pytest.raises(NextviewError, match=rf"{kind} 'mine' \(from my-rig\) .*{cause}"):
        await aidentify(sim_rig.library, RigFile(config, tmp_path / "rig.toml", registry).rig())
