import asyncio
import collections
import io
import time

import cv2
import numpy as np
import pytest
from PIL import Image

import nextview
from nextview import DeviceError, DriverContext, NextviewError, Viewpoint
from nextview.geometry import apply, back_project
from nextview_drivers.sim import Sim, SimSettings, Turntable

SMALL = {"count": 4, "width": 128, "height": 96}
AS_TAUGHT = dict.fromkeys(("strangers", "occluders", "off_axis", "exposure", "white_balance", "lamp_deg", "noise"), 0)
AS_TAUGHT |= {"backdrop": "light", "fixed_camera": True}


def world(**settings):
    return Turntable(SimSettings(**SMALL | settings))


def camera(**settings):
    return Sim(SimSettings(**SMALL | settings), DriverContext("test"))


def decoded(photo):
    return np.asarray(Image.open(io.BytesIO(photo)))


async def test_an_episode_depends_only_on_the_seed_and_its_number():
    async def frame(runs, **settings):
        sim = camera(**settings)
        for _ in range(runs):
            await sim.next_scene()
            seen = await sim.capture(Viewpoint(2, 40), time.monotonic())
        return seen.colour

    assert np.array_equal(await frame(3), await frame(1, first_episode=2))
    assert not np.array_equal(await frame(1), await frame(1, seed=1))


def test_table_angle_a_shows_the_taught_angle_yaw_plus_a():
    plain = world(count=1, **AS_TAUGHT)
    episode = plain.episode(3)
    taught = plain.teaching_spin(0).photo(episode.truth()[0]["yaw_deg"] + 70)
    assert np.abs(episode.spin.photo(70).astype(int) - taught).mean() < 0.1
    assert np.abs(episode.spin.photo(-70).astype(int) - taught).mean() > 1


def test_strangers_and_bare_tables_come_in_the_shares_asked_for():
    truths = [world(empty=0.1, occluders=0).episode(index).truth() for index in range(100)]
    kinds = collections.Counter("bare" if not truth else truth[0]["object"] is None for truth in truths)
    assert (kinds["bare"], kinds[True]) == pytest.approx((10, 20), abs=1)


def test_occluders_hide_the_object_at_times_but_never_take_the_centre():
    crowded, shown, known = world(occluders=5, off_axis=0.5, strangers=0), [], []
    names = [crowded.teaching_spin(index).placed[0].thing.name for index in range(4)]
    for spin in (crowded.episode(index).spin for index in range(15)):
        subject, *others = spin.placed
        assert all(abs(other.at_m) > abs(subject.at_m) and other.thing.name != subject.thing.name for other in others)
        known += [other.thing.name in names for other in others]
        shown += [spin.mask(angle).sum() / spin.mask(angle, whole=True).sum() for angle in (0, 120, 240)]
    assert min(shown) < 0.3 < 0.99 < max(shown)
    assert 0 < sum(known) < len(known)


def test_an_object_off_the_axis_orbits():
    spins = [world(**AS_TAUGHT | {"off_axis": off_axis}).episode(4).spin for off_axis in (0, 0.5)]
    still, orbiting = (np.ptp([np.nonzero(spin.mask(a))[1].mean() for a in range(0, 360, 45)]) for spin in spins)
    assert orbiting > still + 5


def test_a_nudge_keeps_within_its_limits_and_comes_near_them():
    nudged = world(count=1, nudge_scale=0.15, nudge_shift=0.1, nudge_elevation_deg=5, strangers=0, occluders=0)
    taught, aim = nudged.teaching_spin(0).studio.camera, np.array([0, 0, 0.068])

    def measured(camera):
        away = camera.eye - aim
        reach = np.linalg.norm(away)
        return np.array(
            [
                np.linalg.norm(taught.eye - aim) / reach,
                *camera.pixels(aim) / (128, 96),
                np.degrees(np.arcsin(away[2] / reach)),
            ]
        )

    changes = np.abs([measured(nudged.episode(index).spin.studio.camera) - measured(taught) for index in range(60)])
    assert changes.max(0) == pytest.approx([0.15, 0.1, 0.1, 5], rel=0.1)


def test_light_and_backdrop_change_but_the_backdrop_does_not_turn():
    first, second = (world(backdrop="busy", noise=0, occluders=0, fixed_camera=True).episode(i).spin for i in (0, 1))
    corner = np.s_[:30, :30]
    assert np.array_equal(first.photo(0)[corner], first.photo(90)[corner])
    assert first.photo(0)[corner].std() > 15
    gains = first.photo(0)[corner].mean((0, 1)) / second.photo(0)[corner].mean((0, 1))
    assert np.ptp(gains) > 0.01


async def test_a_swapped_object_changes_after_the_first_view_and_so_does_the_truth():
    sim, names = camera(swaps=1, strangers=0), []
    await sim.next_scene()
    for index in range(3):
        await sim.capture(Viewpoint(index, 20 * index), 0)
        names.append(sim.truth()[0]["object"])
    assert names[0] != names[1] == names[2]


def test_each_resting_pose_is_taught_and_shown(tmp_path):
    lying = world(count=2, resting_poses=2, teaching_step_deg=90, empty_photo=True)
    entries = nextview.teach(tmp_path, *lying.lessons()).entries
    assert len({(entry.name, entry.resting_pose) for entry in entries if entry.empty_table}) == 4
    assert {lying.episode(i).truth()[0]["resting_pose"] for i in range(10)} == {entry.resting_pose for entry in entries}


def test_spoilt_photos_are_one_blurred_and_one_overexposed():
    clean, spoilt = (world(count=1, teaching_step_deg=90, spoilt_photos=n).lessons()[0].photos for n in (0, 2))
    changed = [(decoded(clean[a]), decoded(spoilt[a])) for a in clean if clean[a] != spoilt[a]]
    (sharp, blurred), (_, bright) = sorted(changed, key=lambda pair: pair[1].mean())
    assert cv2.Laplacian(blurred, cv2.CV_32F).std() < cv2.Laplacian(sharp, cv2.CV_32F).std() / 2
    assert (bright == 255).mean() > 0.5


def test_depth_puts_the_platter_at_height_zero_and_the_object_on_it():
    episode = world(depth=True, occluders=0).episode(0)
    frame, mask = episode.spin.frame(40), episode.spin.mask(40)
    heights = apply(episode.setup.world_from_camera, back_project(frame.depth_m, frame.intrinsics))[..., 2]
    assert np.abs(heights[(frame.depth_m > 0) & ~mask]).max() < 0.004
    assert np.median(heights[(frame.depth_m > 0) & mask]) > 0.02


async def test_a_move_takes_its_time_unless_time_is_off_and_a_halt_ends_it():
    slow, instant = camera(speed_deg_s=0.01), camera(speed_deg_s=0.01, real_time=False)
    far = slow.layout().viewpoints[9]
    assert await instant.move(far) is far
    assert instant.layout().start == 9
    moving = asyncio.create_task(slow.move(far))
    await asyncio.sleep(0.05)
    assert not moving.done()
    await slow.halt()
    with pytest.raises(DeviceError, match="halted"):
        await moving
    assert await slow.move(slow.layout().viewpoints[0])


def test_shares_that_add_up_to_more_than_everything_are_refused():
    with pytest.raises(NextviewError, match="must add up to at most 1"):
        SimSettings(strangers=0.7, empty=0.5)
