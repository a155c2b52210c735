"""Inspection by the default method, on simulated parts and on the data sets."""

import json
import shutil

import attrs
import cv2
import numpy as np
import pytest

import nextview
from nextview import InspectionRequest, Mark, Recogniser, Source, encode_image, read_image, wrap_deg
from nextview.evaluation.datasets import FAULTY_PARTS
from nextview.render import Model
from nextview.testing import SimRig
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.solids import joined, moved, pipe, prism
from nextview_drivers.sim.studio import Studio
from nextview_drivers.sim.turntable import Placed, Spin
from nextview_plugins.inspectors.golden_sample import scene

STATION = FAULTY_PARTS | {"strangers": 0, "faulty": 0}
BLUE = (40, 90, 200)
BODY = prism(0.045, 0, 0.1, BLUE)
HANDLE = pipe([(0.044, 0.08), (0.07, 0.075), (0.075, 0.05), (0.068, 0.028), (0.044, 0.022)], [0.006] * 5, BLUE)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return SimRig.taught(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def inspect(rig):
    recogniser = rig.recogniser()

    def run(episode=0, terms=None, **changes):
        run = rig.run(recogniser, episode, InspectionRequest(**terms or {}), **STATION | changes)
        return run.decisions[0], next(iter(run.truth), None)

    return run


@pytest.mark.parametrize("fault", ["mark", "extra", "size"])
def test_a_fault_is_found_from_the_side_that_has_it(inspect, fault):
    decision, truth = inspect(1, faulty=1, faults=[fault])
    assert (decision.verdict, decision.inspected) == ("fail", truth["object"])
    if truth["fault_table_deg"] is None:
        assert decision.findings[0].kind == fault
    else:
        assert abs(wrap_deg(decision.findings[0].view - truth["fault_table_deg"])) < 110


def test_it_stops_at_the_first_sure_fault_unless_asked_for_all(inspect):
    first, whole = (
        inspect(1, {"all_faults": each, "max_views": 5}, faulty=1, faults=["colour"])[0] for each in (False, True)
    )
    assert (first.findings[0].kind, first.seen < whole.seen) == ("colour", True)


def test_a_stranger_a_bare_table_and_another_object_fail(inspect, rig):
    assert inspect(terms={"max_views": 4}, strangers=1)[0].verdict == "fail"
    assert inspect(empty=1)[0].reason == "the table is bare"
    other = next(name for name in rig.library.names if name != inspect(terms={"max_views": 1})[1]["object"])
    decision, truth = inspect(terms={"object": other})
    assert (decision.verdict, decision.reason) == ("fail", f"it is {truth['object']}, not {other}")


def test_what_was_not_seen_does_not_pass(inspect):
    decision, _ = inspect(unreachable=range(5, 14))
    assert (decision.verdict, 0.5 < decision.seen < 1) == ("unsure", True)
    assert "never faced the camera" in decision.reason


def test_a_moved_camera_is_unsure(inspect):
    decision, _ = inspect(alter=lambda frame: attrs.evolve(frame, colour=np.roll(frame.colour, 9, 0)))
    assert (decision.verdict, decision.reason[:20]) == ("unsure", "the camera has moved")


def test_a_backdrop_with_landmarks_tells_a_zoom_from_a_larger_part():
    wall = cv2.resize(np.random.default_rng(0).integers(60, 200, (12, 16, 3), np.uint8), (128, 96), interpolation=2)
    taught = scene.scenery([wall], np.pad(np.ones((1, 32, 32), bool), ((0, 0), (32, 32), (48, 48))))
    nearer = cv2.warpAffine(wall, cv2.getRotationMatrix2D((63.5, 47.5), 0, 1.05), (128, 96))
    assert [scene.zoomed(taught, frame, 0.05) for frame in (nearer, wall)] == [True, False]


def test_something_in_the_way_is_no_fault(inspect):
    def hand(frame):
        return attrs.evolve(
            frame, colour=cv2.rectangle(frame.colour.copy(), (165, 130), (205, 240), (220, 150, 120), -1)
        )

    decision, _ = inspect(alter=hand)
    assert (decision.verdict, decision.seen < 1) == ("unsure", True)
    assert "hidden" in decision.reason


def spin_of(solids, yaw_deg=0.0, gloss=0.15, angles=range(0, 360, 20)):
    settings = SimSettings(width=240, height=180)
    placed = Placed(Thing("cup", Model(joined(solids), gloss)), yaw_deg)
    spin = Spin((placed,), Studio.as_taught(settings, 1.0, "light"), settings, (round(yaw_deg),))
    return {float(angle): encode_image(spin.photo(angle)) for angle in angles}


def recording(folder, photos):
    folder.mkdir()
    for angle, photo in photos.items():
        (folder / f"{angle:03.0f}.png").write_bytes(photo)
    return folder


def sticker(colour):
    """It faces the camera at yaw 0."""
    return moved(prism(0.008, 0.04, 0.06, colour), y=-0.04)


@pytest.fixture(scope="module")
def cups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cups")
    nextview.teach(folder / "library", Source("cup", spin_of([BODY, HANDLE, sticker((250, 220, 40))])))
    recording(folder / "red", spin_of([BODY, HANDLE, sticker((220, 30, 30))], 107))
    recording(folder / "broken", spin_of([BODY, sticker((250, 220, 40))], 75))
    return folder


def test_a_cup_with_no_handle_fails_and_identify_says_how_little_it_saw(cups):
    decision = nextview.inspect(cups / "library", cups / "broken")
    assert (decision.verdict, decision.inspected, bool(decision.findings)) == ("fail", "cup", True)
    [named] = nextview.identify(cups / "library", cups / "broken", request=nextview.Request(max_views=1))
    assert (named.seen, named.verdict) == (pytest.approx(0.2, abs=0.02), None)


def test_a_stalled_table_fails_no_good_part(inspect):
    frames = []
    decision, _ = inspect(1, alter=lambda frame: frames.append(frame) or frames[0])
    assert (decision.verdict, "stalls" in decision.reason) == ("unsure", True)


def test_a_highlight_that_stays_with_the_lamp_is_no_fault(cups, tmp_path):
    shiny = recording(tmp_path / "shiny", spin_of([BODY, HANDLE, sticker((250, 220, 40))], 47))
    for path in shiny.iterdir():
        glint = cv2.GaussianBlur(
            cv2.circle(np.zeros((180, 240, 3), np.uint8), (128, 104), 3, (150,) * 3, -1), (0, 0), 1
        )
        path.write_bytes(encode_image(cv2.add(read_image(path), glint)))
    decision = nextview.inspect(cups / "library", shiny)
    assert (decision.findings, decision.seen, decision.verdict == "fail") == ((), 1, False)


def test_a_marked_place_is_ignored_from_every_side_and_another_fault_is_not(cups, tmp_path):
    library = shutil.copytree(cups / "library", tmp_path / "library")
    [finding] = nextview.inspect(library, cups / "red", all_faults=True).findings
    nextview.mark(library, "cup", Mark("ignore", finding.taught_deg, finding.taught_box))
    recogniser = Recogniser(nextview.Library.open(library))
    assert [nextview.inspect(recogniser, cups / case).verdict for case in ("red", "broken")] == ["pass", "fail"]


def test_a_further_sample_makes_its_differences_normal_unless_the_place_is_required(cups, tmp_path):
    library = shutil.copytree(cups / "library", tmp_path / "library")
    [finding] = nextview.inspect(library, cups / "red").findings
    sample = Source("any", spin_of([BODY, HANDLE, sticker((220, 30, 30))], 215))
    taught = nextview.teach(library, sample, name="cup", add=True)
    assert "from 2 samples, inspection finds marks from" in taught.advice[-1].text
    decision = nextview.inspect(library, cups / "red")
    assert (decision.verdict, decision.yaw_deg) == ("pass", pytest.approx(107, abs=8))
    nextview.mark(library, "cup", Mark("require", finding.taught_deg, finding.taught_box))
    assert [each.kind for each in nextview.inspect(library, cups / "red").findings] == ["missing"]


def test_a_mark_of_the_stated_size_is_found(inspect):
    width_px = inspect(terms={"max_views": 1})[0].smallest_fault_px

    def marked(frame):
        disc = cv2.circle(np.zeros((240, 320), np.float32), (160 * 16, 150 * 16), round(8 * width_px), 1, -1, 16, 4)
        return attrs.evolve(frame, colour=(frame.colour * (1 - 0.6 * disc[..., None])).astype(np.uint8))

    assert 2 <= width_px <= 10
    assert inspect(alter=marked)[0].verdict == "fail"


def verdicts(recogniser, dataset, step):
    cases = list(json.loads((dataset / "truth.json").read_text()).items())[::step]
    found = [(truth["fault"], nextview.inspect(recogniser, dataset / "recordings" / case)) for case, (truth,) in cases]
    return [[each.verdict for fault, each in found if bool(fault) == faulty] for faulty in (True, False)]


def test_real_single_photos_from_eight_good_ones_however_they_are_turned(data, tmp_path):
    photos = sorted((data / "mvtec/samples/bottle").iterdir())
    recogniser = Recogniser(nextview.teach(tmp_path / "library", *photos, name="bottle", add=True).library)
    faulty, good = verdicts(recogniser, data / "mvtec", 15)
    assert (set(faulty), set(good)) == ({"fail"}, {"pass"})
    (tmp_path / "turned.png").write_bytes(encode_image(np.rot90(read_image(data / "mvtec/recordings/case001.jpg"))))
    decision = nextview.inspect(recogniser, tmp_path / "turned.png")
    assert (decision.verdict, decision.object, decision.seen) == ("pass", "bottle", 1)
