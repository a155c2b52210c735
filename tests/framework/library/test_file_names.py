import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import NextviewError, read_spin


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


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("1.jpg 2.jpg 3.jpg 5.jpg 6.jpg", "skip 4"),
        ("IMG_0412.JPG IMG_0415.JPG IMG_0417.JPG IMG_0419.JPG", "skip 413"),
        ("000.jpg 020.jpg 040.jpg cover.jpg", "cover.jpg"),
        ("000.jpg 020.jpg 020.png", "020"),
        ("000.jpg 020.jpg 20.jpg 40.jpg", "both name the angle 20"),
        ("notes.txt", "no photos"),
    ],
)
def test_an_ambiguous_folder_names_the_cause(tmp_path, names, cause):
    with pytest.raises(NextviewError, match=cause):
        spin(tmp_path, *names.split())


@given(st.sets(st.integers(0, 71), min_size=1), st.sampled_from(["{}", "{:03}", "{}deg", "cup__{}"]))
def test_any_angles_at_any_step_are_kept(tmp_path_factory, steps, pattern):
    names = {5 * step: pattern.format(5 * step) + ".png" for step in steps}
    assert spin(tmp_path_factory.mktemp("spin"), *names.values()) == names
