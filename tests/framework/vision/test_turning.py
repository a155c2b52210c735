"""Videos and counted photos become spins with true angles, or are refused."""

import functools
import tracemalloc

import cv2
import numpy as np
import pytest

import nextview
from nextview import NextviewError, encode_image, read_image, read_recorded_spin, wrap_deg
from nextview.base import videos
from nextview.render import Model
from nextview.vision.turning.film import Film
from nextview_drivers.sim.solids import joined, prism, rectangle
from support.videos import SKIN, Stage, save, thing, uneven, with_hand

CARTON, TRUCK, VASE, TIN = 0, 3, 7, 8  # the tin looks the same every quarter turn
STEP_DEG = 4
TOLERANCE_DEG = 7.5  # half of what a yaw may be out


@functools.cache
def stage(index, **options):
    return Stage(thing(index), **options)


@functools.cache
def photo(index, step, **options):
    return stage(index, **options).photo(step * STEP_DEG)


def film(index, angles_deg, **options):
    """From one set of renderings, with an exposure that drifts."""
    steps = np.round(np.asarray(angles_deg) / STEP_DEG).astype(int) % (360 // STEP_DEG)
    gains = 0.95 + 0.05 * np.sin(np.arange(len(steps)) / 17)
    return [cv2.convertScaleAbs(photo(index, s, **options), alpha=g) for s, g in zip(steps, gains, strict=True)]


def worst_deg(photos, index=CARTON, symmetry=1, **options):
    """How far any photo is from the angle that it is given."""
    truth = np.array([photo(index, step, **options) for step in range(360 // STEP_DEG)], np.float32)[:, ::3, ::3]
    errors = []
    for angle, each in photos.items():
        seen = read_image(each)[::3, ::3]
        nearest = np.square(truth - seen * (truth.mean() / seen.mean())).sum((1, 2, 3)).argmin()
        errors.append(abs(wrap_deg((nearest * STEP_DEG - angle) * symmetry)) / symmetry)
    assert len(errors) >= 18
    return max(errors)


def spin(path):
    return read_recorded_spin(path).photos


@pytest.mark.parametrize(
    ("name", "total_deg", "options"),
    [
        ("h264.mp4", 420, {}),
        ("hevc.MOV", -400, {"codec": "libx265", "quarter_turns": -1, "pixels": "yuv420p10le"}),
        ("vp9.webm", -400, {"codec": "libvpx-vp9", "deadline": "realtime", "cpu-used": "8"}),
        ("mjpeg.avi", 400, {"codec": "mjpeg", "qmax": "3", "pixels": "yuvj420p"}),
        ("loop.gif", 356, {"codec": "gif", "pixels": "rgb8"}),
    ],
)
def test_a_video_gives_upright_photos_at_their_true_angles(tmp_path, name, total_deg, options):
    angles_deg = [0] * 12 + list(uneven(80, total_deg, drift=0.3))
    assert worst_deg(spin(save(tmp_path / name, film(CARTON, angles_deg), **options))) <= TOLERANCE_DEG


def test_a_pause_and_a_variable_frame_rate_bend_no_angle(tmp_path):
    angles_deg = np.r_[0:120:4, [120] * 30, 120:240:8, 240:420:4]
    times_s = np.cumsum(np.where((angles_deg > 120) & (angles_deg <= 240), 2, 1)) / 30
    assert worst_deg(spin(save(tmp_path / "a.mp4", film(CARTON, angles_deg), times_s=times_s))) <= TOLERANCE_DEG


@pytest.mark.parametrize("options", [{"elevation_deg": 0, "busy": True}, {"elevation_deg": 88, "platter": True}])
def test_the_camera_may_be_level_or_overhead(tmp_path, options):
    frames = film(CARTON, uneven(90, -420), **options)
    assert worst_deg(spin(save(tmp_path / "a.mp4", frames)), **options) <= TOLERANCE_DEG


def test_a_platter_that_shows_only_its_far_side_does_not_reverse_the_turn(tmp_path):
    grain = cv2.resize(np.random.default_rng(0).integers(60, 220, (40, 40, 3), np.uint8), (480, 480), None, 0, 0, 2)
    frames = []
    for angle in range(0, 400, 4):
        warp = cv2.getRotationMatrix2D((240, 240), angle, 0.5) - [[0, 0, 120], [0, 0, 0]]
        frames.append(
            cv2.warpAffine(grain, warp * [[1], [0.6]] - [[0, 0, 0], [0, 0, 30]], (240, 120), borderValue=(200,) * 3)
        )
    frames = [cv2.copyMakeBorder(frame, 120, 0, 40, 40, cv2.BORDER_CONSTANT, value=(200,) * 3) for frame in frames]
    photos = spin(save(tmp_path / "a.mp4", frames))
    seen = read_image(photos[min(photos, key=lambda angle: abs(angle - 40))]).astype(int)
    assert abs(np.abs(np.array(frames[:90]) - seen).mean((1, 2, 3)).argmin() * 4 - 40) <= 8


def test_the_turn_begins_once_a_hand_has_put_the_object_down(tmp_path):
    frames = film(TRUCK, [0] * 10 + list(range(0, 400, 5)))
    bare = np.full_like(frames[0], frames[0][0, 0])
    placing = [bare] * 5 + [
        with_hand(bare, 0.1),
        with_hand(bare, 0.3),
        with_hand(frames[0], 0.3),
        with_hand(frames[0], 0.1),
    ]
    assert worst_deg(spin(save(tmp_path / "a.mp4", placing + frames)), TRUCK) <= TOLERANCE_DEG


def test_the_turn_of_an_object_with_equal_sides_closes_after_all_of_them(tmp_path):
    assert worst_deg(spin(save(tmp_path / "tin.mp4", film(TIN, uneven(100, 480)))), TIN, symmetry=4) <= TOLERANCE_DEG
    with pytest.raises(NextviewError, match="less than a full turn"):
        spin(save(tmp_path / "part.mp4", film(TIN, uneven(70, 300))))


def test_a_plain_box_closes_after_a_full_turn_and_not_after_half(tmp_path):
    box = Stage(Model(joined([prism(0.07, 0, 0.1, (190, 60, 50), rectangle(0.5))])), elevation_deg=30)
    half = box.film(range(0, 180, 5))
    photos = spin(save(tmp_path / "box.mp4", (half * 3)[:85]))
    seen = {round(angle / 10) * 10: read_image(each).astype(int) for angle, each in photos.items()}
    assert np.abs(seen[180] - seen[0]).mean() < np.abs(seen[90] - seen[0]).mean() / 2
    with pytest.raises(NextviewError, match="less than a full turn"):
        spin(save(tmp_path / "part.mp4", (half * 2)[:54]))


@pytest.mark.parametrize("total_deg", [120, 320])
def test_less_than_a_turn_is_refused(tmp_path, total_deg):
    with pytest.raises(NextviewError, match=r"a\.mp4 .*less than a full turn"):
        spin(save(tmp_path / "a.mp4", film(CARTON, uneven(total_deg // 5, total_deg))))


def test_a_camera_that_walks_is_refused_and_one_that_trembles_is_steadied(tmp_path):
    def shaken(pixels):
        for index, frame in enumerate(film(CARTON, uneven(90, 420), elevation_deg=0, busy=True)):
            shift = np.array([[1, 0, pixels * np.sin(index / 9)], [0, 1, pixels / 2 * np.sin(index / 5)]])
            yield cv2.warpAffine(frame, shift, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)

    assert (
        worst_deg(spin(save(tmp_path / "held.mp4", shaken(4))), symmetry=2, elevation_deg=0, busy=True) <= TOLERANCE_DEG
    )
    with pytest.raises(NextviewError, match="camera that moves"):
        spin(save(tmp_path / "walked.mp4", shaken(40)))


def test_a_video_on_its_side_is_refused_for_it_tells_no_direction(tmp_path):
    with pytest.raises(NextviewError, match="film upright"):
        spin(save(tmp_path / "a.mp4", [np.rot90(frame) for frame in film(CARTON, uneven(80, 400))]))


@pytest.mark.parametrize("colour", [SKIN, (20, 40, 250)], ids=["bare", "gloved"])
def test_frames_with_a_hand_or_with_blur_are_left_out(tmp_path, colour):
    frames = film(CARTON, np.arange(0, 460, 4))
    for index in range(1, len(frames), 3):
        frames[index] = cv2.blur(frames[index], (5, 1))
    for index, reach in enumerate([0.05, 0.15, 0.3, 0.45, 0.45, 0.3, 0.15, 0.05], 40):
        frames[index] = with_hand(frames[index], reach, colour)
    photos = spin(save(tmp_path / "a.mp4", frames, crf="15"))
    assert worst_deg(photos) <= TOLERANCE_DEG
    images = [read_image(each) for each in photos.values()]
    assert all(np.ptp(image[115:150, -4:]) < 25 for image in images)
    blurs = [
        cv2.Laplacian(cv2.blur(image, (5, 1)), cv2.CV_32F).var() / cv2.Laplacian(image, cv2.CV_32F).var()
        for image in images
    ]
    assert max(blurs) < 0.8


def test_videos_are_taught_by_their_stems_and_identified_from_their_first_frames(tmp_path):
    (objects := tmp_path / "objects").mkdir()
    save(objects / "truck.mp4", film(TRUCK, uneven(80, -400)))
    save(objects / "vase.mp4", film(VASE, [0, 40, 80] * 5))
    taught = nextview.teach(tmp_path / "library", objects)
    assert taught.library.names == ("truck", "vase")
    assert any("vase.mp4" in note.text and "taught as round" in note.text for note in taught.advice)
    (decision,) = nextview.identify(taught.library, save(tmp_path / "case.mp4", film(TRUCK, 100 + uneven(80, 400))))
    assert (decision.object, decision.source) == ("truck", "case.mp4")
    assert abs(wrap_deg(decision.yaw_deg - 100)) < 8


def test_memory_does_not_grow_with_the_length(tmp_path):
    peaks = []
    for count in (400, 1600):
        path = save(tmp_path / f"{count}.mp4", [photo(VASE, 0)[::3, ::3]] * count)
        tracemalloc.start()
        spin(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_file_that_is_no_usable_video_gets_one_line(tmp_path):
    frames = film(CARTON, range(0, 40, 4))
    whole = save(tmp_path / "whole.mp4", frames).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.webm").touch()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    save(tmp_path / "long.mp4", frames, times_s=np.linspace(0, videos.MAX_SECONDS + 30, len(frames)))
    save(tmp_path / "brief.mp4", frames[:2])
    causes = dict.fromkeys(["cut.mp4", "empty.webm", "list.mp4"], "read")
    for name, cause in (causes | {"long.mp4": "limit", "brief.mp4": "full turn", "gone.mp4": "not exist"}).items():
        with pytest.raises(NextviewError, match=cause) as refusal:
            nextview.teach(tmp_path / "library", tmp_path / name)
        assert name in str(refusal.value) and "\n" not in str(refusal.value)


def counted(folder, angles_deg, index=CARTON):
    folder.mkdir()
    for number, frame in enumerate(film(index, angles_deg), 1):
        (folder / f"IMG_{number:04}.png").write_bytes(encode_image(frame))
    return folder


@pytest.mark.parametrize("end_deg", [360, -360, 380, -440, 720])
def test_counted_photos_get_their_direction_and_close_after_one_turn(tmp_path, end_deg):
    photos = spin(counted(tmp_path / "carton", np.arange(0, end_deg, 20 * np.sign(end_deg))))
    assert list(photos) == list(range(0, 360, 20))
    assert worst_deg(photos) == 0


def test_counted_photos_of_equal_sides_are_one_turn(tmp_path):
    assert len(spin(counted(tmp_path / "tin", np.arange(0, 360, 12), TIN))) == 30


def test_counted_photos_at_uneven_steps_get_their_own_angles(tmp_path):
    assert worst_deg(spin(counted(tmp_path / "carton", np.r_[0:160:8, 160:360:20]))) <= 10  # even steps are 80 out


@pytest.mark.parametrize(
    ("angles_deg", "cause"), [(range(0, 200, 12), "less than a full"), ((0, 120, 240), "which way")]
)
def test_counted_photos_that_tell_no_turn_are_refused(tmp_path, angles_deg, cause):
    with pytest.raises(NextviewError, match=f"{cause}.*20deg.jpg"):
        spin(counted(tmp_path / "carton", angles_deg))


def test_angles_in_names_are_taken_at_their_word(tmp_path):
    for angle, frame in zip(range(0, 360, 20), film(CARTON, range(0, -360, -20)), strict=True):
        (tmp_path / f"{angle:03}.png").write_bytes(encode_image(frame))
    assert all(path.stem == f"{angle:03.0f}" for angle, path in spin(tmp_path).items())


def test_doubtful_angles_in_a_lesson_or_a_recording_give_a_name_and_no_yaw(tmp_path, monkeypatch):
    photos = {float(angle): encode_image(photo(TRUCK, angle // STEP_DEG)) for angle in range(0, 360, 20)}
    named = tmp_path / "named"
    named.mkdir()
    for angle, each in photos.items():
        (named / f"{angle:03.0f}.png").write_bytes(each)
    firm, doubtful = (
        nextview.teach(tmp_path / str(sd_deg), nextview.Source("truck", photos, angle_sd_deg=sd_deg)).library.path
        for sd_deg in (2, 6)
    )
    [decision] = nextview.identify(firm, named)
    assert abs(wrap_deg(decision.yaw_deg)) < 3 and decision.yaw_sd_deg > 2
    [decision] = nextview.identify(doubtful, named)
    assert (decision.object, decision.yaw_deg) == ("truck", None)
    assert nextview.identify(doubtful, named, request=nextview.Request(yaw_tolerance_deg=40))[0].yaw_deg is not None
    monkeypatch.setattr(Film, "doubt_deg", 12.0)
    video = save(tmp_path / "case.mp4", film(TRUCK, uneven(80, 400)))
    second_view = nextview.MethodChoice("default", {"likelihood": {"strangers": 0.9}})
    [decision] = nextview.identify(nextview.Recogniser(nextview.Library.open(firm), second_view), video)
    assert (decision.object, decision.yaw_deg) == ("truck", None) and len(decision.views) > 1


@pytest.mark.parametrize(("name", "count"), [("obj30", 10), ("obj36", 9), ("obj98", 9)])
def test_half_a_turn_of_a_real_object_with_alike_sides_is_not_taken_for_a_full_one(data, tmp_path, name, count):
    for number, file in enumerate(sorted((data / "coil-spins" / "objects" / name).glob("[0-9]*"))[:count], 1):
        (tmp_path / f"IMG_{number:04}.jpg").write_bytes(file.read_bytes())
    with pytest.raises(NextviewError, match="less than a full turn"):
        spin(tmp_path)


def test_a_real_video_whose_angles_are_25_degrees_out_is_too_doubtful_for_a_yaw(data):
    assert 4 * read_recorded_spin(data / "coil-videos" / "objects" / "obj42.mp4").angle_sd_deg > 15
