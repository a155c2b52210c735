"""init, doctor, calibrate and teach --rig."""

import asyncio
import json
import socket
import tomllib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

import nextview
from nextview import Registry, geometry
from nextview.calibrating.board import Board
from nextview.cli import main
from nextview.config import RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.rig import Calibration
from support.bench import INTRINSICS, Webcam, board_photo
from support.brokers import Client
from support.cans import photo, write_config


def run(*words):
    main([str(word) for word in words])


@pytest.fixture
def person(monkeypatch):
    """A list of what the person does at each prompt."""
    deeds = []

    async def ask(_, text):
        deeds.pop(0)()

    monkeypatch.setattr(Keyboard, "ask", ask)
    return deeds


def puts(bench, *things):
    return [lambda thing=thing: setattr(bench, "on_table", thing) for thing in things]


@pytest.mark.parametrize(
    ("kind", "name"),
    [(item.kind, item.name) for item in Registry.installed().items if item.kind in ("camera", "positioner")],
)
def test_init_writes_a_config_that_loads_with_every_default_spelt_out(tmp_path, kind, name):
    path = tmp_path / "my rig.toml"
    run("init", path, f"--{kind}", name)
    plain = RigFile.load(path)
    assert plain.driver(kind)[0].name == name and plain.config.library.is_dir()
    lines = path.read_text("utf-8").splitlines()
    path.write_text("\n".join(line.removeprefix("# ") for line in lines[1:] if " = ..." not in line), "utf-8")
    assert RigFile.load(path).driver("camera")[1] == plain.driver("camera")[1]
    with pytest.raises(SystemExit, match="--force"):
        run("init", path)


def test_doctor_reports_every_fault_with_its_remedy(bench, capsys):
    bench.webcam.fault = "black"
    bench.controller.unplug()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = bench.config(library="absent", mqtt={"embedded_port": taken.getsockname()[1]})
        with pytest.raises(SystemExit, match="4 of 5 checks failed: broker, camera, positioner, library"):
            run("doctor", config)
    report = capsys.readouterr().out
    assert all(remedy in report for remedy in ("set url", "lens cap", "check the cable", "nextview teach"))


def test_doctor_saves_a_frame_and_unlocks_only_when_asked(bench, mosquitto, tmp_path, capsys):
    bench.controller.homing = True  # so it starts locked
    config = bench.config(mqtt={"url": mosquitto.url})
    with pytest.raises(SystemExit, match="positioner"):
        run("doctor", config)
    assert "$X" not in bench.controller.lines
    run("doctor", config, "--unlock")
    assert "firmware Grbl 1.1h" in capsys.readouterr().out
    assert np.abs(nextview.read_image(tmp_path / "rig-frame.png").astype(int) - photo("peas", 40)).max() < 5


def test_doctor_homes_only_when_asked(bench, mosquitto, capsys):
    bench.controller.homing = True
    config = bench.config({"home": True}, mqtt={"url": mosquitto.url})
    run("doctor", config)
    assert "not homed yet" in capsys.readouterr().out and "$H" not in bench.controller.lines
    run("doctor", config, "--unlock")
    assert "$H" in bench.controller.lines


def test_doctor_shows_the_controllers_settings_and_says_what_to_change(bench, mosquitto, capsys):
    vars(bench.controller).update(steps_per_unit=250, top_speed=500 / 60, acceleration=5)
    with pytest.raises(SystemExit, match="1 of 5 checks failed: positioner"):
        run("doctor", bench.config({"speed_deg_s": 60, "home": True}, mqtt={"url": mosquitto.url}), "--unlock")
    report = capsys.readouterr().out
    assert all(text in report for text in ("$100 250", "$100=8.889", "$22=1", "$110=3600", "raise $120", "$1=255"))
    assert "$H" not in bench.controller.lines
    run("doctor", bench.config({"gear_ratio": 3200 / 360 / 250}, mqtt={"url": mosquitto.url}))


def test_the_shipped_station_turns_on_a_stock_build(bench, tmp_path):
    async def turn(rig):
        async with rig:
            await rig.begin()
            await rig.move(nextview.Viewpoint(0, 20))

    table = tomllib.loads((Path(__file__).parents[3] / "configs/station.toml").read_text())["positioner"]
    bench.controller.stock = True
    asyncio.run(turn(RigFile.load(bench.config(table | {"port": bench.controller.port})).rig()))
    assert bench.controller.table_deg == pytest.approx(20, abs=0.2)


def test_the_board_prints_at_its_true_size(tmp_path):
    run("calibrate", "--board", tmp_path / "board.png")
    with PIL.Image.open(tmp_path / "board.png") as image:
        assert 25.4 * image.width / image.info["dpi"][0] == pytest.approx(7.5 * 25, abs=0.1)
    assert len(Board().find(nextview.Frame(nextview.read_image(tmp_path / "board.png"))).pixels) == 24


def test_with_the_board_calibrate_finds_direction_scale_settling_and_axis(bench, person, tmp_path):
    controller, bench.large = bench.controller, True
    shaking = lambda: 2 * np.sin(60 * controller.still_for_s) * (controller.still_for_s < 0.4)  # noqa: E731
    bench.true_deg = lambda shaft: -0.9 * shaft + shaking() * (len(controller.goals) <= 2)
    person += puts(bench, None, "board")
    run("calibrate", bench.config({"step_deg": 45}))
    found = Calibration.load(tmp_path / "rig.calibration")
    assert found.scale == pytest.approx(-0.9, abs=0.002)
    assert found.settle_s < 1
    assert found.intrinsics == pytest.approx(INTRINSICS, rel=0.02)
    axis_m, truly_m = (np.linalg.inv(pose)[:3, 2:] for pose in (found.world_from_camera, bench.WORLD_FROM_CAMERA))
    assert axis_m == pytest.approx(truly_m, abs=0.01)
    assert found.empty_table.shape == (480, 640, 3)


def test_a_miswired_rig_answers_rightly_after_calibrate_and_teach(bench, person, tmp_path):
    bench.true_deg = lambda shaft: -1.1 * shaft
    config, library = bench.config({"settle_s": 0}), tmp_path / "library"
    person += puts(bench, None, "soup")
    run("calibrate", config)
    assert Calibration.load(tmp_path / "rig.calibration").scale == pytest.approx(-1.1, abs=0.005)
    bench.on_table, bench.yaw_deg = "rice", 0
    bench.yaw_deg = -bench.shows_deg % 360
    run("teach", library, "--rig", config, "--name", "rice")
    for name in ("rice", "peas"):  # one taught on this rig, and one from photos
        bench.on_table, bench.yaw_deg = name, 135
        shown_deg = bench.shows_deg
        [decision] = nextview.identify(library, RigFile.load(config).rig())
        assert decision.object == name
        assert nextview.wrap_deg(decision.yaw_deg - shown_deg) == pytest.approx(0, abs=20)


def test_teach_stores_nothing_from_a_slipping_or_bare_table_or_under_a_taken_name(bench, tmp_path):
    Calibration(empty_table=photo(None)).save(tmp_path / "rig.calibration")
    teach = "teach", tmp_path / "library", "--rig", bench.config({"step_deg": 60}), "--name"
    with pytest.raises(SystemExit, match="--replace"):
        run(*teach, "peas")
    assert not bench.controller.goals
    bench.true_deg = lambda shaft: 0.9 * shaft
    with pytest.raises(SystemExit, match="stalled or slipped"):
        run(*teach, "rice")
    bench.on_table = None
    with pytest.raises(SystemExit, match="looks empty"):
        run(*teach, "rice")
    assert "rice" not in nextview.Library.open(tmp_path / "library").names


def test_a_simulated_depth_camera_on_a_turntable_teaches_a_surface(tmp_path):
    camera = {"driver": "sim", "count": 2, "depth": True, "real_time": False, "occluders": 0}
    run(
        "teach",
        tmp_path / "new",
        "--rig",
        write_config(tmp_path / "rig.toml", library="new", camera=camera),
        "--name",
        "it",
    )
    [entry] = nextview.Library.open(tmp_path / "new").entries
    assert entry.surface and len(entry.photos) >= 18


def test_hand_eye_finds_the_camera_on_an_arm_that_errs_by_3_mm_and_half_a_degree(
    mosquitto, person, tmp_path, monkeypatch
):
    mount = geometry.rigid(Rotation.from_euler("xyz", (4, -3, 90), degrees=True).as_matrix(), (0.03, -0.02, 0.06))
    rng, scene = np.random.default_rng(0), [photo(None)]

    def move(_, __, message):
        goal = json.loads(message.payload)
        flange = np.array(goal["world_from_flange"])
        if flange[0, 3] > 0.8:
            return client.send("positioner/reply", {"id": goal["id"], "result": "refused"})
        turn, shift = rng.normal(0, np.radians(0.5) / 3**0.5, 3), rng.normal(0, 0.003 / 3**0.5, 3)
        truly = flange @ geometry.rigid(Rotation.from_rotvec(turn).as_matrix(), shift)
        scene[0] = board_photo(truly @ mount, geometry.rigid(None, (0.5, 0, 0)))
        return client.send("positioner/reply", {"id": goal["id"], "result": "reached"})

    monkeypatch.setattr(cv2, "VideoCapture", Webcam(lambda: scene[0]))
    config = write_config(
        tmp_path / "rig.toml",
        library="library",
        camera={"driver": "usb"},
        mqtt={"url": mosquitto.url},
        positioner={"driver": "mqtt", "settle_s": 0},
        **{"positioner.arm": {"centre_m": [0.5, 0, 0], "radius_m": 0.45}},
    )
    person.append(lambda: None)
    with Client(mosquitto.port) as client:
        client.paho.message_callback_add("nextview/bench/positioner/move", move)
        run("calibrate", config, "--hand-eye")
    error = np.linalg.inv(mount) @ Calibration.load(tmp_path / "rig.calibration").flange_from_camera
    error_mm, error_deg = (
        1000 * np.linalg.norm(error[:3, 3]),
        np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()),
    )
    print(f"hand-eye error: {error_mm:.1f} mm, {error_deg:.2f} deg")
    assert error_mm < 3 and error_deg < 0.5
