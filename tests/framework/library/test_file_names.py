import itertools
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import NextviewError, read_spin

CLOCKS = ("WIN_%Y%m%d_%H_%M_%S_Pro.jpg", "%Y-%m-%d %H.%M.%S.jpg", "%H-%M-%S.png", "snap-%Hh%Mm%Ss120.png")


def spin(folder, *names):
    for name in names:
        (folder / name).touch()
    return {angle: path.name for angle, path in read_spin(folder)[0].items()}


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ("000.jpg 020.JPG 180.jpeg", [0, 20, 180]),
        ("0deg.png 1deg.png 2deg.png", [0, 1, 2]),
        ("0.png 22.5.png 45.png", [0, 22.5, 45]),
        ("0.png 22,5.png 45.png", [0, 22.5, 45]),
        ("0.png 90.png -90.png", [0, 90, 270]),
        ("mug-000.tif mug-120.tif mug-240.tif", [0, 120, 240]),
        ("1.jpg 2.jpg 3.jpg 4.jpg", [0, 90, 180, 270]),
        ("IMG_0412.JPG IMG_0413.JPG IMG_0414.JPG", [0, 120, 240]),
        ("IMG_0412.JPG IMG_0414.JPG IMG_0416.JPG", [0, 120, 240]),
        ("IMG_0412.JPG", [0]),
        ("IMG_0000.JPG IMG_0090.JPG IMG_0180.JPG", [0, 90, 180]),
        ("mug_0000.png mug_0020.png mug_0040.png", [0, 20, 40]),
        ("IMG_20260102_101500.jpg IMG_20260102_101507.jpg IMG_20260102_101519.jpg", [0, 120, 240]),
        ("back.webp front.webp", [0, 180]),
        ("140.jpg", [140]),
        ("WIN_20270102_10_15_03_Pro.jpg WIN_20270102_10_15_09_Pro.jpg WIN_20270102_10_15_14_Pro.jpg", [0, 120, 240]),
        ("WIN_20270102_10_15_53_Pro.jpg WIN_20270102_10_15_58_Pro.jpg WIN_20270102_10_16_04_Pro.jpg", [0, 120, 240]),
        ("2027-01-02_10.15.08.jpg 2027-01-02_10.15.11.jpg 2027-01-02_10.15.19.jpg", [0, 120, 240]),
        ("2027-01-02_10.15.jpg 2027-01-02_10.17.jpg", [0, 180]),
        ("clip_0.5s.png clip_3s.png clip_5.5s.png", [0, 120, 240]),
        ("2027-01-02_10.15.08_000.jpg 2027-01-02_10.15.08_090.jpg", [0, 90]),
        ("10.15.08_0deg.jpg 10.15.11_90deg.jpg", [0, 90]),
        ("frame_0000.jpg frame_0120.jpg frame_0240.jpg", [0, 120, 240]),
        ("frame_0001.jpg frame_0002.jpg", [0, 180]),
        ("frame__0.jpg frame__20.jpg", [0, 20]),
        ("mug_0.jpg mug_-340.jpg mug_-20.jpg", [0, 20, 340]),
        ("mug_-340.jpg mug_-180.jpg", [20, 180]),
        ("mug0.jpg mug+90.jpg mug-180.jpg mug-90.jpg", [0, 90, 180, 270]),
        ("mug-0.jpg mug-90.jpg mug--90.jpg", [0, 90, 270]),
        ("IMG_0412.JPG IMG_0413.HEIC IMG_0414.JPG IMG_0415.HEIC", [0, 90, 180, 270]),
    ],
)
def test_names_give_angles_in_order(tmp_path, names, angles):
    assert spin(tmp_path, *names.split()) == dict(zip(angles, names.split(), strict=True))


def test_counted_photos_are_in_natural_order(tmp_path):
    names = [f"shot {number}.png" for number in range(1, 13)]
    assert list(spin(tmp_path, *names).values()) == names


def test_360_repeats_0_and_litter_is_ignored(tmp_path):
    found = spin(tmp_path, "0.png", "180.png", "360.png", ".DS_Store", "._0.png", "Thumbs.db", "notes.txt", "empty.png")
    assert found == {0: "0.png", 180: "180.png"}
    assert read_spin(tmp_path)[1].name == "empty.png"


def test_a_second_file_of_the_same_shot_is_no_further_view(tmp_path):
    names = ["IMG_0412.JPG", "IMG_0412.HEIC", "IMG_0413.JPG", "IMG_0413.DNG", "IMG_0413.mask.png", "preview.gif"]
    assert spin(tmp_path, *names) == {0: "IMG_0412.JPG", 180: "IMG_0413.JPG"}


@given(st.integers(0, 86_000), st.lists(st.integers(1, 20), min_size=1, max_size=18), st.sampled_from(CLOCKS))
def test_times_of_day_give_only_an_order(tmp_path_factory, start_s, waits_s, pattern):
    names = [time.strftime(pattern, time.gmtime(at_s)) for at_s in itertools.accumulate([start_s, *waits_s])]
    found = spin(tmp_path_factory.mktemp("spin"), *names)
    assert list(found.values()) == names
    assert list(found) == pytest.approx([360 * index / len(names) for index in range(len(names))], abs=1e-3)


@given(st.integers(0, 400), st.integers(1, 60), st.integers(2, 40))
def test_every_nth_frame_is_an_even_turn_or_is_refused(tmp_path_factory, first, step, count):
    try:
        found = spin(tmp_path_factory.mktemp("spin"), *(f"frame_{first + step * n:04}.jpg" for n in range(count)))
    except NextviewError as error:
        assert "may count frames" in str(error)
    else:
        assert list(found) == pytest.approx([360 * index / count for index in range(count)], abs=0.5)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("1.jpg 2.jpg 3.jpg 5.jpg 6.jpg", "skip 4"),
        ("IMG_0412.JPG IMG_0415.JPG IMG_0417.JPG IMG_0419.JPG", "skip 413"),
        ("000.jpg 020.jpg 040.jpg cover.jpg", "cover.jpg"),
        ("000.jpg 020.jpg 020.png", "020"),
        ("000.jpg 020.jpg 20.jpg 40.jpg", "both name the angle 20"),
        ("notes.txt", "no photos"),
        ("frame_0000.jpg frame_0010.jpg frame_0020.jpg", "may count frames"),
        (" ".join(f"scene{frame:05}.png" for frame in range(1, 180, 10)), "may count frames"),
        (" ".join(f"mug_{frame:04}.png" for frame in range(0, 180, 10)), "may count frames"),
        (" ".join(f"{frame}.png" for frame in range(0, 540, 30)), "may count frames"),
        ("mug--000.jpg mug--020.jpg", "minus"),
        ("IMG_0412.JPG IMG_0413.DNG IMG_0414.JPG", r"IMG_0413\.DNG .* not read"),
        ("0.jpg 0_alt.jpg 90.jpg 90_alt.jpg 180.jpg 180_alt.jpg", "not numbered like"),
    ],
)
def test_an_ambiguous_folder_names_the_cause(tmp_path, names, cause):
    with pytest.raises(NextviewError, match=cause):
        spin(tmp_path, *names.split())


@given(st.sets(st.integers(0, 71), min_size=1), st.sampled_from(["{}", "{:03}", "{}deg", "cup__{}"]))
def test_any_angles_at_any_step_are_kept(tmp_path_factory, steps, pattern):
    names = {5 * step: pattern.format(5 * step) + ".png" for step in steps}
    assert spin(tmp_path_factory.mktemp("spin"), *names.values()) == names
