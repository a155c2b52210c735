"""Each camera, through its real SDK where there is a peer for it."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from nextview import DeviceError, DriverContext, NextviewError, Registry, Viewpoint
from nextview.testing.devices import CameraSuite, PositionerSuite
from support.bench import Webcam
from support.cans import photo, write_spin

REGISTRY = Registry.installed()
HERE = Viewpoint(0, 0.0)


def build(driver, **settings):
    plugin = REGISTRY.plugin("camera", driver)
    return plugin.build(plugin.configure(settings), DriverContext("bench"))


def passes(file, *prefix, **env):
    """Run a file of tests in a process of its own."""
    command = [*prefix, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).with_name(file)]
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr


class TestVirtualConformance(CameraSuite, PositionerSuite):
    @pytest.fixture(params=["replay", "sim"])
    def camera(self, request, tmp_path):
        if request.param == "sim":
            return build("sim", count=2, speed_deg_s=3000, settle_s=0)
        return build("replay", path=write_spin(tmp_path / "case", "peas"))

    @pytest.fixture
    def positioner(self, camera):
        return camera.positioner


class TestUsb(CameraSuite):
    @pytest.fixture
    def webcam(self, monkeypatch):
        webcam = Webcam(lambda: photo("peas"))
        monkeypatch.setattr(cv2, "VideoCapture", webcam)
        return webcam

    @pytest.fixture
    def camera(self, webcam, tmp_path):
        return build("usb", device=str(tmp_path / "video"))

    @pytest.mark.parametrize("timed", [True, False])
    async def test_the_queued_frames_are_dropped(self, camera, webcam, timed):
        webcam.timed = timed
        await camera.open()
        webcam.look = lambda: photo("soup")
        frame = await camera.capture(HERE, time.monotonic())
        await camera.close()
        assert np.abs(frame.colour.astype(int) - photo("soup")).max() < 5

    async def test_exposure_and_white_balance_are_locked_and_read_back(self, webcam, tmp_path):
        camera = build("usb", device=str(tmp_path / "video"), exposure=80, white_balance_k=4600)
        await camera.open()
        await camera.close()
        locked = {"exposure": 80, "exposure_locked": True, "white_balance_k": 4600, "white_balance_locked": True}
        assert camera.readings().items() >= locked.items()

    async def test_a_size_that_the_camera_does_not_take_is_an_error(self, webcam, tmp_path):
        camera = build("usb", device=str(tmp_path / "video"), size=[1920, 1080])
        with pytest.raises(DeviceError, match="gives 320 by 240"):
            await camera.open()
        await camera.close()


async def test_opencv_itself_finding_no_camera_says_what_to_check(tmp_path):
    camera = build("usb", device=str(tmp_path / "video"))
    with pytest.raises(DeviceError, match="cannot open the camera"):
        await camera.open()
    await camera.close()


@pytest.mark.parametrize(
    ("driver", "module"), [("gige", "viva_genicam"), ("realsense", "pyrealsense2"), ("kinect", "freenect")]
)
def test_a_missing_sdk_names_the_extra(monkeypatch, driver, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DeviceError, match=rf"pip install 'nextview\[{driver}\]'"):
        build(driver)


@pytest.fixture(scope="module")
def realsense_recording(tmp_path_factory):
    """Three frames of a wall at 1 m with a post at 0.5 m, in quarters of a millimetre, from lenses 5 cm apart."""
    rs = pytest.importorskip("pyrealsense2")
    path, device = tmp_path_factory.mktemp("realsense") / "wall.db3", rs.software_device()
    depth = np.full((240, 320), 4000, np.uint16)
    depth[:, 150:170] = 2000
    streams = []
    for uid, (kind, form, size) in enumerate(
        [(rs.stream.depth, rs.format.z16, 2), (rs.stream.color, rs.format.rgb8, 3)]
    ):
        sensor, stream, lens = device.add_sensor(kind.name), rs.video_stream(), rs.intrinsics()
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 320, 240, 300, 301, 160, 120
        stream.type, stream.fmt, stream.bpp, stream.uid, stream.index = kind, form, size, uid, 0
        stream.width, stream.height, stream.fps, stream.intrinsics = 320, 240, 30, lens
        streams.append((sensor, sensor.add_video_stream(stream, True), size))
    streams[0][0].add_read_only_option(rs.option.depth_units, 0.00025)
    apart = rs.extrinsics()
    apart.rotation, apart.translation = np.eye(3).ravel().tolist(), [0.05, 0, 0]
    streams[0][1].register_extrinsics_to(streams[1][1], apart)
    device.create_matcher(rs.matchers.default)
    recorder = rs.recorder(str(path), device)
    for sensor, profile, _ in streams:
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number in range(3):
        for (sensor, profile, size), pixels in zip(streams, (depth, photo("peas", 20 * number)), strict=True):
            frame = rs.software_video_frame()
            frame.stride, frame.bpp, frame.frame_number, frame.timestamp = 320 * size, size, number + 1, 33.0 * number
            frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, 0.00025
            frame.profile, frame.pixels = profile.as_video_stream_profile(), pixels
            sensor.on_video_frame(frame)
        time.sleep(0.05)
    for sensor, _, _ in streams:
        sensor.stop()
        sensor.close()
    del recorder
    return path


class TestRealSense(CameraSuite):
    @pytest.fixture
    def camera(self, realsense_recording):
        return build("realsense", path=realsense_recording)

    async def test_depth_is_aligned_and_scaled_by_the_devices_own_figures(self, camera):
        await camera.open()
        frames = [await camera.capture(HERE, time.monotonic()) for _ in range(4)]
        await camera.close()
        for frame in frames:
            assert any(np.array_equal(frame.colour, photo("peas", angle)) for angle in (0, 20, 40))
            assert frame.intrinsics.tolist() == [[300, 0, 160], [0, 301, 120], [0, 0, 1]]
            assert frame.depth_m[120, [100, 190]] == pytest.approx([1.0, 0.5])  # the post has shifted by 30 pixels


@pytest.mark.parametrize("in_folder", [False, True])
async def test_a_realsense_file_is_a_recording(realsense_recording, in_folder):
    camera = build("replay", path=realsense_recording.parent if in_folder else realsense_recording)
    frames = [await camera.capture(each, 0) for each in camera.layout().viewpoints]
    assert camera.has_depth and len(frames) > 1
    assert np.array_equal(frames[-1].colour, photo("peas", 40))
    assert frames[0].depth_m[120, [100, 190]] == pytest.approx([1.0, 0.5])


def test_a_file_that_only_has_the_name_of_a_realsense_recording_is_named(tmp_path):
    pytest.importorskip("pyrealsense2")
    (tmp_path / "robot.bag").write_bytes(b"#ROSBAG V2.0\n")
    with pytest.raises(NextviewError, match=r"robot\.bag is not a RealSense recording"):
        build("replay", path=tmp_path / "robot.bag")


def test_kinect_against_fakenect(tmp_path):
    pytest.importorskip("freenect")
    fakes = sorted(Path("/usr/lib").glob("*/fakenect/libfreenect.so.0.5"))
    if not fakes:
        pytest.skip("fakenect is not installed")
    raw = np.full((480, 640), 759, "<u2")  # 1 m
    raw[:100] = 2047
    raw[:, 300:340] = 433  # 0.5 m
    names = []
    for tick in range(20):
        names += [f"d-{tick / 30:.6f}-{tick}.pgm", f"r-{tick / 30 + 0.01:.6f}-{tick}.ppm"]
        (tmp_path / names[-2]).write_bytes(b"P5 640 480 65535\n" + raw.tobytes())
        (tmp_path / names[-1]).write_bytes(b"P6 640 480 255\n" + bytes([200, 100, tick]) * (640 * 480))
    (tmp_path / "INDEX.txt").write_text("".join(f"{name}\n" for name in names * 500))
    preload = f"{fakes[0]} {fakes[0].parents[1] / fakes[0].name}"
    passes("kinect_under_fakenect.py", FAKENECT_PATH=str(tmp_path), LD_PRELOAD=preload)


def test_gige_against_aravis_in_a_network_with_only_loopback():
    pytest.importorskip("viva_genicam")
    isolate = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not all(map(shutil.which, ("arv-fake-gv-camera-0.8", "unshare", "ip"))):
        pytest.skip("aravis-tools, util-linux or iproute2 is not installed")
    if subprocess.run([*isolate, "true"], capture_output=True, check=False).returncode:
        pytest.skip("network namespaces are not allowed here, and discovery broadcasts")
    passes("gige_in_namespace.py", *isolate)


@pytest.mark.parametrize(
    ("name", "tile"),
    [
        ("BayerRG8", "RGGB"),
        ("BayerGR8", "GRBG"),
        ("BayerGB8", "GBRG"),
        ("BayerBG8", "BGGR"),
        ("RGB8", "RGB"),
        ("BGR8", "BGR"),
    ],
)
def test_gige_colour_formats_keep_red_and_blue_apart(name, tile):
    sdk = pytest.importorskip("viva_genicam")
    from nextview_drivers.cameras.gige import decoded

    values = np.array([{"R": 200, "G": 100, "B": 30}[letter] for letter in tile], np.uint8)
    pixels = np.tile(values.reshape(2, 2), (4, 4)) if len(tile) == 4 else np.tile(values, 64)
    assert decoded(sdk.Frame.from_bytes(pixels.tobytes(), 8, 8, name))[4, 4].tolist() == [200, 100, 30]


def test_gige_deep_mono_becomes_eight_bit_grey():
    sdk = pytest.importorskip("viva_genicam")
    from nextview_drivers.cameras.gige import decoded

    image = decoded(sdk.Frame.from_bytes(np.full(64, 2048, "<u2").tobytes(), 8, 8, "Mono12"))
    assert image.shape == (8, 8) and image[0, 0] == pytest.approx(128, abs=1)
