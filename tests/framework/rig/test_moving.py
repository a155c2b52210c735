"""Runs on the move, on the simulated table."""

import asyncio
import itertools

import attrs
import numpy as np
import pytest

import nextview
from nextview import DeviceError, DriverContext, Request, Rig, Viewpoint, wrap_deg
from nextview.pipeline import loop
from nextview.rig.recording import RunWriter
from nextview.rig.spin import spin
from nextview_drivers.sim import Sim, SimSettings
from support.bench import serving
from support.brokers import eventually
from support.moving import SHUTTER, Scripted

TABLE = {"speed_deg_s": 180, "acceleration_deg_s2": 720, "fps": 30, "real_time": False}
SMALL = {"width": 64, "height": 48, "occluders": 0}


def simulator(kind=Sim, **settings):
    return kind(SimSettings(**TABLE | settings), DriverContext("sim"))


async def test_views_are_taken_in_passing_and_the_table_turns_back_or_stops_when_asked():
    sim, script = simulator(**SMALL), Scripted(60, 140, 100, -200, 240)
    async with Rig("sim", sim) as rig:
        [decision] = await loop.run(rig, script, Request())
        assert [each.angle_deg for each in script.views] == pytest.approx([0, 60, 140, 100, 200, 240], abs=6)
        assert np.sign([each.speed_deg_s for each in script.views]).tolist() == [0, 1, 1, -1, 0, 1]
        assert not rig.moving and sim.now_s() >= sim.motor.leg.end_s + 0.3
        assert decision.table_deg == pytest.approx(sim.motor.leg.to_deg % 360)


async def test_slow_perception_gets_one_frame_for_each_view_and_each_viewpoint_once():
    sim, script = simulator(**SMALL, view_s=0.15), Scripted(*range(20, 200, 40))
    async with Rig("sim", sim) as rig:
        await loop.run(rig, script, Request())
    assert all(each.speed_deg_s > 0 for each in script.views[1:])
    assert len({each.index for each in script.views}) == len(script.views) == sim._episode._captured


@pytest.mark.parametrize(("settings", "allowed"), [({"exposure_s": 0.06}, True), ({"fps": None}, True), ({}, False)])
async def test_a_rig_that_would_blur_or_may_not_pass_stops_and_looks(settings, allowed):
    script = Scripted(60, 140)
    async with Rig("sim", simulator(**SMALL, **settings), on_the_move=allowed) as rig:
        [decision] = await loop.run(rig, script, Request())
    assert decision.views == (0, 60, 140) and not any(each.speed_deg_s for each in script.views)


@pytest.mark.parametrize("cut", ["cancel", "halt", "perception", "camera"])
async def test_a_run_that_is_cut_on_the_move_halts_and_never_moves_again(cut):
    sim, cut_s = simulator(**SMALL, real_time=True, settle_s=0.1), []

    async def meanwhile(viewpoint):
        if not viewpoint.speed_deg_s:
            return
        assert rig.moving
        cut_s.append(sim.now_s())
        if cut == "cancel":
            run.cancel()
            await asyncio.sleep(9)
        elif cut == "halt":
            await rig.halt()
        elif cut == "camera":
            sim.capture = None
        else:
            raise DeviceError("the views disagree")

    async with Rig("sim", sim) as rig:
        run = asyncio.create_task(loop.run(rig, Scripted(40, 120, 20, meanwhile=meanwhile), Request()))
        with pytest.raises(asyncio.CancelledError if cut == "cancel" else DeviceError):
            await run
        leg = sim.motor.leg
        assert not rig.moving and leg.start_s < cut_s[0] and leg.end_s <= sim.now_s() and len(cut_s) == 1
        assert leg.to_deg < 300, "it was set to turn past 400"


async def test_the_decision_comes_before_the_table_is_still():
    sim, told = simulator(**SMALL, real_time=True), []
    async with Rig("sim", sim) as rig:
        decisions = await loop.run(rig, Scripted(60), Request(), on_decided=lambda d: told.append((d, rig.moving)))
        assert told == [(decisions, True)] and not rig.moving


async def test_teaching_takes_one_sweep_and_fills_in_what_a_slow_camera_missed():
    times_s = {}
    for name, settings, allowed in (("stop", {}, False), ("sweep", {}, True), ("slow", {"fps": 4}, True)):
        sim = simulator(**SMALL, **settings, view_s=0)
        async with Rig("sim", sim, on_the_move=allowed) as rig:
            angles = sorted((await spin(rig, "thing")).source.photos)
        assert angles[0] == 0 and max(b - a for a, b in itertools.pairwise([*angles, 360])) < 40
        times_s[name] = sim.now_s()
    assert times_s["sweep"] < times_s["stop"] / 3  # on the simulator's clock


def test_the_shutter_blurs_and_skews_only_what_turns():
    def photos(**shutter):
        scene = simulator(
            noise=0, occluders=0, shadows=False, objects="look-alikes", strangers=0, **shutter
        )._episode.spin
        return scene, scene.photo(0, 180).astype(float)

    scene, blurred = photos(exposure_s=0.06, readout_s=0)
    sharp, mean = scene.photo(0), np.mean([scene.photo(each) ** 2.0 for each in np.linspace(-4.6, 4.6, 7)], 0) ** 0.5
    assert np.abs(blurred - mean).mean() < 0.7 * np.abs(sharp - mean).mean()
    assert np.abs(blurred - sharp)[:, :40].max() <= 1
    scene, skewed = photos(exposure_s=0, readout_s=0.1)
    row = int(np.flatnonzero(scene.mask(0).any(1))[-15])
    turned = scene.photo(18 * (row / 239 - 0.5))[row].astype(float)
    assert np.abs(skewed[row] - turned).mean() < 0.7 * np.abs(sharp[row] - turned).mean()


async def test_look_alikes_are_told_apart_on_the_move_and_the_runs_replay_exactly(tmp_path):
    sim, passed = simulator(objects="look-alikes", count=4, strangers=0, occluders=0, seed=1), 0
    recogniser = nextview.Recogniser(nextview.teach(tmp_path / "library", *sim.lessons()).library)
    async with Rig("run", sim) as rig:
        for number, request in enumerate([Request(), Request(), Request(present_yaw_deg=90)]):
            writer, views = RunWriter(tmp_path / str(number) / "run"), []
            [decision] = await loop.run(rig, loop.InThread(recogniser), request, views.append)
            for view in views:
                writer.add(view.viewpoint, view.frame)
            writer.finish(rig.setup, request, rig.moves, {})
            [truth], passed = sim.truth(), passed + any(view.viewpoint.speed_deg_s for view in views)
            assert decision.object == truth["object"] and abs(wrap_deg(decision.yaw_deg - truth["yaw_deg"])) < 15
            [again] = await nextview.aidentify(recogniser, writer.folder)
            assert attrs.evolve(again, compute_s=0) == attrs.evolve(decision, compute_s=0)
        assert passed >= 2 and decision.presented_yaw_deg == pytest.approx(90, abs=0.1)
        assert (await rig.move(Viewpoint(0, 0.0))).angle_deg == 0


def test_a_daemon_publishes_its_decision_on_the_move_and_stop_halts_a_sweep(bench, mosquitto, client, tmp_path):
    SHUTTER.save(tmp_path / "rig.calibration")
    table, config = bench.controller, bench.config({"speed_deg_s": 60, "settle_s": 0.5}, mqtt={"url": mosquitto.url})
    with serving(config):
        client.online()
        [decision] = client.run(max_error=1e-6, max_views=2, id="two views")["decisions"]
        names = [(name, payload) for name, payload, _ in client.heard if name in ("state", "decision")]
        before = names[[name for name, _ in names].index("decision") - 1][1]
        assert before["moving"] and not table.moving and any("$J" in line for line in table.lines)
        assert (decision["guess"] or decision)["object"] == "peas"
        assert wrap_deg(table.shaft - decision["table_deg"]) == pytest.approx(0, abs=0.2)
        client.ask("teach", name="new", id="spin")
        eventually(lambda: table.lines[-1].startswith("$J") and table.moving)
        client.ask("stop")
        assert client.wait("done", id="spin")["error"] == "stopped by request"
        assert not table.moving and table.lines[-1].startswith("$J") and abs(table.shaft - table.goals[-1]) > 200
