"""The default method for photos, on data sets. docs/default-method.md says which of their objects it was fitted on."""

import functools
import json
import re

import cv2
import numpy as np
import pytest
from fit.split import fitted_on

import nextview
from nextview import Frame, Layout, Recogniser, Request, Setup, encode_image, read_image, read_spin, wrap_deg


def answers(recogniser, dataset, wanted=lambda case, truth: True):
    cases = json.loads((dataset / "truth.json").read_text()).items()
    return [
        (nextview.identify(recogniser, dataset / "recordings" / case)[0], truth)
        for case, (truth,) in cases
        if wanted(case, truth)
    ]


def taught(folder, *paths):
    return Recogniser(nextview.teach(folder / "library", *paths).library)


@pytest.fixture(scope="module")
def alone(data, tmp_path_factory):
    return functools.cache(lambda path: taught(tmp_path_factory.mktemp("alone"), data / path))


@pytest.mark.parametrize(
    ("dataset", "named", "unknown"),
    [("eth-spins", 0.9, 0.5), ("flat-parts", 1, 0.5), ("coil-spins", 0.98, 0.8), ("ycb-spins", 0.95, 0.9)],
)
def test_no_name_is_wrong_and_hardly_any_yaw(data, tmp_path, dataset, named, unknown):
    """Of the objects that no weight was fitted on. benchmarks/turntable.py scores the whole sets."""
    objects = [each for each in sorted((data / dataset / "objects").iterdir()) if not fitted_on(each.name)]
    results = answers(taught(tmp_path, *objects), data / dataset, lambda _, truth: not fitted_on(truth["note"]))
    assert all(decision.object in (None, truth["object"]) for decision, truth in results)
    assert np.mean([bool(decision.object) for decision, truth in results if truth["object"]]) >= named
    assert np.mean([decision.outcome == "unknown" for decision, truth in results if not truth["object"]]) >= unknown
    turned = [(decision, truth) for decision, truth in results if decision.yaw_deg is not None]
    assert sum(abs(wrap_deg(d.yaw_deg - truth["yaw_deg"], 360 / d.symmetry)) > 15 for d, truth in turned) <= 1


def test_one_taught_cup_lends_its_name_to_no_other(data, tmp_path):
    recogniser = taught(tmp_path, data / "eth-spins/objects/cup6")
    results = answers(recogniser, data / "eth-spins", lambda _, truth: truth["note"].startswith("cup"))
    assert {truth["object"] for decision, truth in results if decision.object} == {"cup6"}


def test_the_backdrop_is_not_learnt(data, tmp_path):
    recogniser = taught(tmp_path, data / "real-spins/objects/spyderman2")
    results = answers(recogniser, data / "real-spins", lambda case, _: case in ("case008", "case012", "case016"))
    assert [decision.object for decision, _ in results] == ["spyderman2", None, None]
    assert max(mask.mean() for mask in recogniser.likelihood.masks(recogniser.library.entries[0]).values()) < 0.15


def test_a_raised_camera_disowns_nothing_and_says_so(data, tmp_path):
    recogniser, reasons = taught(tmp_path, data / "eth-raised/objects/car6"), []
    recording = data / "eth-raised/recordings/case004"
    (decision,) = nextview.identify(recogniser, recording, on_view=lambda view: reasons.append(view.beliefs[0].why))
    assert (decision.outcome, decision.guess.object) == ("undecided", "car6")
    assert "camera seems to have moved" in reasons[-1]


@pytest.mark.parametrize(
    ("taught_from", "case", "spoil", "flaw"),
    [
        ("flat-parts/objects/chip-14", "case004", lambda photo: cv2.GaussianBlur(photo, (0, 0), 4), "blurred"),
        ("flat-parts/objects/chip-14", "case004", lambda photo: photo // 6, "much darker"),
        ("flat-parts/objects/chip-14", "case004", lambda photo: grainy(photo), "noisy"),
        ("eth-spins/objects/cow3", "case000", lambda photo: cv2.convertScaleAbs(photo, alpha=3), "light|overexposed"),
        ("eth-spins/objects/cow3", "case000", lambda photo: cv2.multiply(photo, (1.3, 0.95, 0.5, 1)), "another light"),
    ],
    ids=["blurred", "dark", "noisy", "bright", "warm"],
)
def test_spoilt_frames_disown_nothing_and_the_flaw_is_named(data, alone, taught_from, case, spoil, flaw):
    photos = read_spin((data / taught_from).parents[1] / "recordings" / case)[0]
    search = alone(taught_from).search(Setup(Layout.ring(list(photos))), Request())
    step = search.begin()
    while step.move:
        step = search.observe(Frame(spoil(read_image(photos[step.move.angle_deg]))), step.move)
    assert step.decisions[0].outcome == "undecided"
    assert re.search(flaw, step.beliefs[0].why)


def grainy(photo):
    return (photo + np.random.default_rng(0).normal(0, 20, photo.shape)).clip(0, 255).astype(np.uint8)


def zoomed(photo, zoom):
    size = np.array(photo.shape[1::-1])
    return cv2.warpAffine(photo, cv2.getRotationMatrix2D(size / 2, 0, zoom), size, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    ("alter", "named"),
    [
        (lambda photo: cv2.copyMakeBorder(photo, 0, 0, 124, 124, cv2.BORDER_REPLICATE), True),
        (lambda photo: photo[30:-30, 30:-30], True),
        (lambda photo: zoomed(photo, 0.85), False),
        (lambda photo: zoomed(photo, 0.6), False),
    ],
    ids=["wider", "cropped", "a smaller part", "a camera further away"],
)
def test_another_framing_is_matched_and_another_size_is_not(data, alone, tmp_path, alter, named):
    recogniser = alone("flat-parts/objects/chip-14")
    (tmp_path / "run").mkdir()
    for angle, path in read_spin(data / "flat-parts/recordings/case004")[0].items():
        (tmp_path / "run" / f"{angle:03.0f}.png").write_bytes(encode_image(alter(read_image(path))))
    (decision,) = nextview.identify(recogniser, tmp_path / "run")
    assert decision.outcome == ("identified" if named else "undecided")
