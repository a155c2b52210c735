"""A table that nextview does not control."""

import asyncio
import functools

import cv2
import numpy as np
import pytest

import nextview
from nextview import Frame, NextviewError, Request, Rig, wrap_deg
from nextview.config import HandsFreeSettings
from nextview.core.messages import Decision
from nextview.daemon.hands_free import HandsFreeWhileTurning
from nextview.pipeline import loop
from nextview.pipeline.search import Step
from nextview.rig.recording import RunWriter
from nextview.rig.spin import spin
from support.bench import Webcam, serving
from support.cans import write_config
from support.moving import Scripted
from support.turntables import build
from support.videos import Stage, thing, with_hand

CARTON, TRUCK, STEP_DEG = 0, 3, 6


@functools.cache
def photo(index, step):
    return Stage(thing(index)).photo(step * STEP_DEG)


class Susan:
    """A camera on a table that a person turns by a step for each frame, for as long as the rig asks them to."""

    has_depth = False

    def __init__(self, index, yaw_deg=0, way=1, most_deg=432):
        self.index, self.yaw_deg, self.way, self.most_deg = index, yaw_deg, way, most_deg
        self.turned_deg, self.asked, self._rng = 0, lambda: True, np.random.default_rng(0)

    async def open(self):
        pass

    close = open

    def look(self):
        if self.asked() and self.turned_deg < self.most_deg:
            self.turned_deg += STEP_DEG
        image = photo(self.index, (self.yaw_deg + self.way * self.turned_deg) % 360 // STEP_DEG)
        return cv2.add(image, self._rng.integers(0, 3, image.shape, np.uint8))

    async def capture(self, viewpoint, after_s):
        await asyncio.sleep(0.005)
        return Frame(self.look(), time_s=1 + self.turned_deg / 90)


def free(camera, turn_s=120):
    rig = Rig("run", camera, build("free", turn_s=turn_s))
    camera.asked = lambda: rig.hint
    return rig


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    async def teach():
        async with free(Susan(TRUCK, way=-1)) as rig:
            return (await spin(rig, "truck")).source

    return nextview.teach(tmp_path_factory.mktemp("free") / "library", asyncio.run(teach())).library


def test_teaching_finds_the_angles_of_a_clockwise_turn(taught):
    [entry], sides = taught.entries, np.array([photo(TRUCK, step) for step in range(360 // STEP_DEG)], np.float32)
    assert len(entry.photos) > 30 and 0 < entry.angle_sd_deg < 3
    for each in entry.photos[::4]:
        shown_deg = STEP_DEG * np.square(sides - taught.photo(entry, each.angle_deg)).sum((1, 2, 3)).argmin()
        assert abs(wrap_deg(shown_deg - each.angle_deg)) < 7.5


async def test_a_run_names_the_object_with_the_yaw_of_its_first_frame_and_replays(taught, tmp_path):
    recogniser, request = nextview.Recogniser(taught), Request(max_error=3e-4)
    async with free(Susan(TRUCK, yaw_deg=120)) as rig:
        writer = RunWriter(tmp_path / "run")
        [decision] = await loop.run(rig, loop.InThread(recogniser), request, lambda v: writer.add(v.viewpoint, v.frame))
        writer.finish(rig.setup, request, rig.moves, {})
        rig.camera.turned_deg = 0
        [usual] = await loop.run(rig, loop.InThread(recogniser), Request())
    assert decision.object == usual.object == "truck" and len(decision.views) > 1
    assert abs(wrap_deg(usual.yaw_deg - 120)) < 15
    assert (decision.table_deg, rig.hint) == (None, None)
    [again] = await nextview.aidentify(recogniser, tmp_path / "run")
    assert (again.object, again.yaw_deg, again.views) == (decision.object, decision.yaw_deg, decision.views)


async def test_a_name_needs_no_full_turn():
    script = Scripted(40)
    async with free(Susan(CARTON, most_deg=90)) as rig:
        await loop.run(rig, script, Request())
    assert script.views[1].angle_deg == pytest.approx(40, abs=12) and 0 < script.views[1].sd_deg < 8


async def test_any_other_ending_is_tried_again_on_the_closed_turn():
    class Doubting(Scripted):
        searches = 0

        async def begin(self, setup, request):
            self.searches, self._angles = self.searches + 1, [40]
            camera.most_deg = 90 if self.searches == 1 else camera.most_deg
            return await super().begin(setup, request)

        async def observe(self, frame, viewpoint, last):
            if (step := await super().observe(frame, viewpoint, last)).move:
                return step
            camera.most_deg = 432
            return Step(None, (), (Decision("", 0, "unknown", None, 1.0),))

    camera, script = Susan(CARTON), Doubting()
    async with free(camera) as rig:
        [decision] = await loop.run(rig, script, Request())
    assert (decision.outcome, script.searches) == ("unknown", 2) and camera.turned_deg > 360


@pytest.mark.parametrize(("most_deg", "cause"), [(0, "shows no turn"), (90, "less than a full turn")])
async def test_a_table_that_is_not_turned_right_round_teaches_nothing(taught, most_deg, cause):
    async with free(Susan(CARTON, most_deg=most_deg), turn_s=3 if most_deg else 0.5) as rig:
        with pytest.raises(NextviewError, match=cause):
            await spin(rig, "carton")
        assert rig.hint is None


def test_the_state_says_to_keep_turning_with_no_prompt_and_stop_ends_it(
    taught, mosquitto, client, tmp_path, monkeypatch
):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam(lambda: photo(CARTON, 0)))
    devices = {"camera": {"driver": "usb", "device": str(tmp_path / "video")}, "positioner": {"driver": "free"}}
    config = write_config(tmp_path / "rig.toml", library=str(taught.path), mqtt={"url": mosquitto.url}, **devices)
    with serving(config):
        client.online()
        client.ask("teach", name="carton", id="spin")
        state = client.until("state", lambda state: state["hint"])
        assert "Keep turning" in state["hint"] and state["prompt"] is None
        client.ask("stop")
        assert client.wait("done", id="spin")["error"] == "stopped by request"
        assert client.all("state")[-1]["hint"] is None


def test_hands_free_runs_once_for_each_object_though_the_table_never_stops():
    bare = np.full_like(photo(CARTON, 0), photo(CARTON, 0)[0, 0])
    hands_free, clock = HandsFreeWhileTurning(HandsFreeSettings(True, 1.0), bare), iter(np.arange(99) * 0.6)

    def sees(*scenes):
        return [hands_free.is_new(scene, next(clock)) for scene in scenes]

    turning = [photo(CARTON, step) for step in range(0, 12, 3)]
    reaching = [with_hand(each, 0.4)[::-1] for each in turning]
    assert sees(bare, *reaching, *turning[:3]) == [False] * 7 + [True]
    hands_free.after_run()
    assert not any(sees(*turning, *reaching, *turning))
    assert sees(bare, *turning)[-1]
