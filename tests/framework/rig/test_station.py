"""What a working station does beyond one answer."""

import json
import time

import attrs
import numpy as np
import pytest

import nextview
import nextview.geometry
from nextview import DriverContext, Registry, Request, Rig
from nextview.config import HandsFreeSettings
from nextview.daemon.hands_free import HandsFree
from nextview.pipeline import loop
from nextview.rig import Calibration
from nextview.rig.recording import RunWriter
from nextview.vision.footprint import offset_m
from support.bench import serving
from support.brokers import eventually
from support.cans import photo

SAME = ("outcome", "object", "confidence", "yaw_deg", "views", "travel_deg", "table_deg", "presented_yaw_deg")


def test_a_recorded_run_gives_the_same_decision_and_the_oldest_go_first(bench, mosquitto, client, tmp_path):
    (tmp_path / "runs" / "mine").mkdir(parents=True)
    config = bench.config(
        {"limits_deg": [-100, 200]}, mqtt={"url": mosquitto.url}, record={"path": "runs", "quota_mb": 1.5}
    )
    with serving(config):
        client.online()
        for number in range(14):
            bench.on_table, bench.yaw_deg = ("peas", "soup", "stranger")[number % 3], 47 * number
            done = client.run(max_error=1e-5, max_views=3, prior={"beans": 0.6}, present_yaw_deg=90)
            if number < 3:
                [again] = nextview.identify(tmp_path / "library", tmp_path / "runs" / done["recording"])
                again = json.loads(json.dumps(attrs.asdict(again)))
                assert [again[key] for key in SAME] == [done["decisions"][0][key] for key in SAME]
    kept, names = {path.name for path in (tmp_path / "runs").iterdir()}, [d["recording"] for d in client.all("done")]
    assert {"mine", names[-1]} <= kept and names[0] not in kept
    assert sum(path.stat().st_size for path in (tmp_path / "runs").rglob("*.*")) <= 1.5e6
    events = (tmp_path / "runs" / names[-1] / "events.jsonl").read_text().splitlines()
    assert json.loads(events[-1])["decision"]["object"] == done["decisions"][0]["object"]
    assert len(nextview.read_spin(tmp_path / "runs" / names[-1])[0]) == len(done["decisions"][0]["views"])


async def test_a_recorded_table_search_replays_exactly_and_is_a_bop_scene(tmp_path):
    plugin = Registry.installed().plugin("camera", "sim")
    camera = plugin.build(plugin.configure({"scene": "table", "count": 3, "real_time": False}), DriverContext("sim"))
    recogniser = nextview.Recogniser(nextview.teach(tmp_path / "library", *camera.lessons()).library, has_depth=True)
    writer, request = RunWriter(tmp_path / "run"), Request(max_views=2)
    async with Rig("run", camera) as rig:
        first = await loop.run(rig, loop.InThread(recogniser), request, lambda v: writer.add(v.viewpoint, v.frame))
    writer.finish(rig.setup, request, rig.moves, {})
    again = await nextview.aidentify(recogniser, tmp_path / "run")
    assert [attrs.evolve(each, compute_s=0) for each in again] == [attrs.evolve(each, compute_s=0) for each in first]
    (tmp_path / "run" / "run.json").unlink()
    plain = await nextview.aidentify(recogniser, tmp_path / "run")
    assert {each.object for each in plain} & {each.object for each in first} - {None}


def test_a_manual_table_prompts_over_mqtt_and_waits(daemon, client):
    daemon(positioner={"driver": "manual", "settle_s": 0})
    client.online()
    client.ask("identify", id="by hand", max_views=1, max_error=0.5, present_yaw_deg=130)
    prompt = client.until("state", lambda state: state["prompt"])["prompt"]
    assert prompt["text"].startswith("Turn the table to ") and "anticlockwise" in prompt["text"]
    assert "not waiting" in client.ask("confirm", prompt="an older one")["error"]
    assert not client.all("done")
    assert client.ask("confirm", prompt=prompt["id"])["ok"]
    assert client.wait("done", id="by hand")["decisions"][0]["table_deg"] == pytest.approx(90, abs=10)


def test_hands_free_runs_once_for_each_object(bench, mosquitto, client, tmp_path):
    Calibration(empty_table=photo(None)).save(tmp_path / "rig.calibration")
    bench.on_table = None
    hands_free, identify = {"enabled": True, "still_s": 0.3}, {"present_yaw_deg": 100}
    with serving(bench.config(mqtt={"url": mosquitto.url}, hands_free=hands_free, identify=identify)):
        client.online()
        for scene, runs in ((None, 0), ("peas", 1), ("soup", 2), (None, 2)):
            bench.on_table = scene
            eventually(lambda runs=runs: len(client.all("done")) == runs)
            seen = len(client.all("image/live"))
            eventually(lambda seen=seen: len(client.all("image/live")) > seen + 4, "time to pass")
    bench.on_table = "beans"
    with serving(tmp_path / "rig.toml"):  # a restart is no placement
        seen = len(client.all("image/live"))
        eventually(lambda: len(client.all("image/live")) > seen + 6, "time to pass")
    assert [decision["object"] for decision in client.all("decision")] == ["peas", "soup"]


def test_a_placement_waits_for_the_hand_to_leave_and_ignores_the_light():
    hands_free, rng = HandsFree(HandsFreeSettings(True, 1.0), photo(None)), np.random.default_rng(0)

    def sees(*scenes):
        return [hands_free.is_new(scene, time.monotonic() + 0.6 * count) for count, scene in enumerate(scenes)]

    peas, hands = photo("peas", 0, rng), [np.roll(photo("soup"), shift, 1) for shift in (0, 30, 60)]
    assert sees(*hands, peas, peas, peas) == [False] * 5 + [True]
    hands_free.after_run()
    assert not any(sees(peas, *hands, peas, peas, peas, *[(peas * 0.7).astype(np.uint8)] * 3))
    assert sees(photo(None), peas, peas, peas)[-1]


def test_the_offset_from_the_axis_is_measured_from_the_outline():
    world_from_camera = nextview.geometry.look_at((0, -0.5, 0.25), (0, 0, 0.05))
    intrinsics, empty = np.array([[400.0, 0, 160], [0, 400, 120], [0, 0, 1]]), photo(None)
    setup = nextview.Setup(nextview.Layout.ring([0]), empty_table=empty, world_from_camera=world_from_camera)
    turns, heights = np.meshgrid(np.linspace(0, 2 * np.pi, 700), np.linspace(0, 0.1, 200))
    can = np.dstack([0.03 + 0.035 * np.cos(turns), -0.02 + 0.035 * np.sin(turns), heights]).reshape(-1, 3)
    views = []
    for angle_deg in (40.0, 140.0):
        camera_from_table = np.linalg.inv(world_from_camera) @ nextview.geometry.turn_z(angle_deg)
        columns, rows = nextview.geometry.project(nextview.geometry.apply(camera_from_table, can), intrinsics).T
        image = empty.copy()
        image[rows.round().astype(int), columns.round().astype(int)] = 200, 40, 40
        views.append((nextview.Viewpoint(0, angle_deg), nextview.Frame(image, None, intrinsics)))
    assert offset_m(setup, views[:1]) == pytest.approx((0.03, -0.02), abs=0.004)
    assert offset_m(setup, views) == pytest.approx((0.03, -0.02), abs=0.002)


def test_an_object_that_was_swapped_is_not_taught_as_the_last_runs(bench, mosquitto, client):
    def showing():
        return client.all("state")[-1]["showing"]

    with serving(bench.config(mqtt={"url": mosquitto.url})):
        client.online()
        run = client.run(max_views=1)["run"]
        client.wait("image/live")
        assert showing() == run
        bench.on_table = "soup"
        eventually(lambda: showing() is None, "the swap to be seen")
        assert "has changed" in client.ask("teach", name="new", showing=run)["error"]
        bench.on_table = "peas"
        eventually(lambda: showing() == run, "the object to be back")


async def test_a_simulator_shows_what_was_taught_for_one_more_run():
    plugin = Registry.installed().plugin("camera", "sim")
    camera, scenes = plugin.build(plugin.configure({"count": 3, "occluders": 0}), DriverContext("sim")), []
    async with Rig("sim", camera) as rig:
        for teaching in (False, True, False, False):
            await rig.begin(same_scene=teaching)
            scenes.append(camera.truth())
    assert scenes[0] == scenes[1] == scenes[2] != scenes[3]
