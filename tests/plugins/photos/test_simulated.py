"""The default method for photos, on simulated objects that nothing was fitted on."""

import asyncio
import shutil
import subprocess
import sys

import attrs
import cv2
import numpy as np
import pytest

import nextview
from nextview import DriverContext, Frame, Recogniser, Request, Rig, Source, encode_image, wrap_deg
from nextview_drivers.sim import Sim, SimSettings, Turntable

HOUSEHOLD = SimSettings(seed=7, count=12, strangers=0, occluders=0, real_time=False)
LOOK_ALIKES = attrs.evolve(HOUSEHOLD, objects="look-alikes", count=8)


def taught(folder, settings):
    return nextview.teach(folder / "library", *Turntable(settings).lessons())


@pytest.fixture(scope="module")
def household(tmp_path_factory):
    return Recogniser(taught(tmp_path_factory.mktemp("household"), HOUSEHOLD).library)


@pytest.fixture(scope="module")
def look_alikes(tmp_path_factory):
    return taught(tmp_path_factory.mktemp("look-alikes"), LOOK_ALIKES)


def episodes(recogniser, settings, runs, request=None, **changes):
    """(decision, truth, belief reports) for each."""

    async def run():
        camera, results = Sim(attrs.evolve(settings, **changes), DriverContext("sim")), []
        for _ in range(runs):
            seen = []
            (decision,) = await nextview.aidentify(recogniser, Rig("sim", camera), request=request, on_view=seen.append)
            results.append((decision, next(iter(camera.truth()), None), [each.beliefs[0] for each in seen]))
        return results

    return asyncio.run(run())


def yaw_error(decision, truth):
    return abs(wrap_deg(decision.yaw_deg - truth["yaw_deg"], 360 / truth["symmetry"])) if truth["symmetry"] else 0


def assert_named(results, misses=0):
    assert all(decision.object in (truth["object"], None) for decision, truth, _ in results)
    assert sum(decision.object is None for decision, _, _ in results) <= misses


@pytest.mark.parametrize(
    "changes",
    [
        {"occluders": 4, "taught_occluders": 1.0},
        {"off_axis": 0.5, "nudge_scale": 0.15, "nudge_shift": 0.1, "nudge_elevation_deg": 5.0},
        {"exposure": 0.9, "white_balance": 0.3, "lamp_deg": 120.0},
        {"mono": True},
        {"swaps": 1.0},
    ],
    ids=["taught occluders", "nudged and orbiting", "other light", "mono", "swapped"],
)
def test_objects_are_named(household, changes):
    assert_named(episodes(household, HOUSEHOLD, 8, **changes), misses=1)


def test_yaw_lies_between_the_taught_angles_and_symmetry_is_reported(household):
    results = episodes(household, HOUSEHOLD, 20)
    assert_named(results)
    assert (
        np.median([yaw_error(decision, truth) for decision, truth, _ in results if decision.yaw_deg is not None]) < 2.5
    )
    assert {decision.symmetry for decision, _, _ in results} > {0, 1}
    for decision, truth, _ in results:
        assert decision.symmetry in (truth["symmetry"], 1)
        assert (decision.yaw_deg is None) == (decision.yaw_sd_deg is None) >= (decision.symmetry == 0)
        assert decision.yaw_deg is None or yaw_error(decision, truth) <= 15
    assert np.mean([decision.yaw_deg is not None for decision, _, _ in results if decision.symmetry]) > 0.85


def test_with_a_tolerance_no_yaw_is_a_half_turn_out(household):
    results = episodes(household, HOUSEHOLD, 16, Request(yaw_tolerance_deg=15))
    assert_named(results, misses=2)
    assert all(yaw_error(decision, truth) <= 15 for decision, truth, _ in results if decision.object)


def test_strangers_are_unknown_even_beside_taught_objects(household):
    results = episodes(household, HOUSEHOLD, 10, strangers=1, occluders=2, taught_occluders=1)
    outcomes = [decision.outcome for decision, _, _ in results]
    assert "identified" not in outcomes
    assert outcomes.count("unknown") >= 8


def test_a_bare_table_is_empty(household):
    assert {decision.outcome for decision, _, _ in episodes(household, HOUSEHOLD, 6, empty=1)} == {"empty"}


def test_a_wrong_prior_does_not_hide_the_object(household):
    assert_named(episodes(household, HOUSEHOLD, 8, Request(prior={household.library.names[0]: 1.0})))


@pytest.mark.parametrize("zoom", [0.7, 1.4])
def test_a_camera_that_has_moved_far_disowns_nothing_in_a_crowd(household, zoom):
    for episode in map(Turntable(attrs.evolve(HOUSEHOLD, occluders=5, backdrop="busy")).episode, range(3)):
        search = household.search(episode.setup, Request())
        step, zooming = search.begin(), cv2.getRotationMatrix2D((160, 120), 0, zoom)
        while step.move:
            frame = cv2.warpAffine(episode.capture(step.move).colour, zooming, (320, 240), None, 1, cv2.BORDER_REFLECT)
            step = search.observe(Frame(frame), step.move)
        assert (step.decisions[0].guess or step.decisions[0]).object == episode.truth()[0]["object"]


def test_resolution_does_not_matter(household):
    episode = Turntable(HOUSEHOLD).episode(0)
    search = household.search(episode.setup, Request())
    step = search.begin()
    while step.move:
        step = search.observe(Frame(cv2.resize(episode.capture(step.move).colour, (4000, 3000))), step.move)
    assert step.decisions[0].object == episode.truth()[0]["object"]


def test_look_alikes_are_told_apart_by_turning_to_the_side_that_differs(look_alikes):
    lesson = look_alikes
    assert any("easily confused; the side" in advice.text for advice in lesson.advice)
    results = episodes(Recogniser(lesson.library), LOOK_ALIKES, 10)
    assert_named(results, misses=1)
    assert np.median([len(decision.views) for decision, _, _ in results]) <= 3
    reasons = [report.why for _, _, reports in results for report in reports]
    assert any(sum(name in why for name in lesson.library.names) == 2 for why in reasons)


def test_a_twin_beside_the_centre_does_not_lend_its_name(tmp_path):
    """In each of these scenes another bottle of the same family stands by, and the side that differs is hidden."""
    settings = SimSettings(seed=1, objects="look-alikes", strangers=0, real_time=False)
    library = nextview.teach(tmp_path / "library", *Turntable(settings).lessons(slice(8, 12))).library
    for episode in (41, 61):
        assert_named(episodes(Recogniser(library), settings, 1, first_episode=episode), misses=1)


def test_an_untaught_sibling_gets_no_name_of_its_family(tmp_path):
    """Each of these bottles fits one taught label a little better than the others."""
    settings = SimSettings(seed=7, objects="look-alikes", strangers=1, relatives=1, real_time=False)
    recogniser = Recogniser(nextview.teach(tmp_path / "library", *Turntable(settings).lessons(slice(8, 12))).library)
    for episode in (8, 11):
        ((decision, _, _),) = episodes(recogniser, settings, 1, first_episode=episode)
        assert (decision.outcome, decision.guess.object[:11]) == ("undecided", "lime-bottle")


def test_taught_bystanders_that_fit_better_do_not_silence_the_centre(tmp_path):
    settings = SimSettings(seed=2, objects="look-alikes", strangers=0, real_time=False)
    library = nextview.teach(tmp_path / "library", *Turntable(settings).lessons(slice(4, 9))).library
    assert_named(episodes(Recogniser(library), settings, 1, first_episode=32))


def test_a_library_too_large_to_search_in_full_is_thinned_first(household, monkeypatch):
    monkeypatch.setattr("nextview_plugins.matchers.templates.shortlist._THOROUGH", 30)
    assert_named(episodes(household, HOUSEHOLD, 6, occluders=2))


def test_teaching_neither_starts_the_compiler_nor_reads_unlike_lessons(household, tmp_path):
    (lesson,) = Turntable(HOUSEHOLD).lessons(slice(1))
    (tmp_path / "again").mkdir()
    for angle, photo in lesson.photos.items():
        (tmp_path / "again" / f"{angle:.0f}.png").write_bytes(photo)
    shutil.copytree(household.library.path, tmp_path / "library")
    script = """if True:
        import sys, nextview
        opened = []
        sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
        advice = nextview.teach("library", "again").advice
        print("numba" in sys.modules, len(advice), sum(name.endswith(".npz") for name in opened))"""
    compiler, notes, caches = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert (compiler, notes) == ("False", "1")
    assert int(caches) < 2 * len(household.library.entries)


def test_identical_objects_end_undecided_without_a_whole_turn(tmp_path):
    (lesson,) = Turntable(attrs.evolve(HOUSEHOLD, count=1)).lessons()
    twins = nextview.teach(tmp_path / "library", lesson, attrs.evolve(lesson, name="twin"))
    assert any("look the same from every side" in advice.text for advice in twins.advice)
    ((decision, _, reports),) = episodes(Recogniser(twins.library), HOUSEHOLD, 1, count=1)
    assert (decision.outcome, len(decision.views) <= 3) == ("undecided", True)
    assert "twin" in reports[-1].why


def test_a_fixed_camera_tells_sizes_and_mirror_images_apart(tmp_path):
    parts = attrs.evolve(HOUSEHOLD, objects="parts", count=4)
    assert_named(episodes(Recogniser(taught(tmp_path, parts).library), parts, 12), misses=1)


def test_the_resting_pose_is_reported(tmp_path):
    settings = attrs.evolve(HOUSEHOLD, count=2, resting_poses=2)
    results = episodes(Recogniser(taught(tmp_path, settings).library), settings, 8)
    assert len({truth["resting_pose"] for _, truth, _ in results}) == 2
    assert all((d.object, d.resting_pose) == (truth["object"], truth["resting_pose"]) for d, truth, _ in results)


def test_spoilt_photos_are_pointed_out(tmp_path):
    spin = Turntable(HOUSEHOLD).teaching_spin(0)
    photos = {angle: spin.photo(angle) for angle in range(0, 360, 20)}
    assert not nextview.teach(tmp_path / "good", Source("box", {a: encode_image(p) for a, p in photos.items()})).advice
    photos[60], photos[200] = cv2.GaussianBlur(photos[60], (0, 0), 2.5), photos[200] // 3
    advice = nextview.teach(tmp_path / "bad", Source("box", {a: encode_image(p) for a, p in photos.items()})).advice
    assert {each.text for each in advice} == {
        "box: the photo is blurred at 60 degrees",
        "box: the photo is underexposed at 200 degrees",
    }


def test_alpha_is_the_mask(tmp_path):
    table, rng = Turntable(attrs.evolve(HOUSEHOLD, count=1)), np.random.default_rng(0)
    spin, photos = table.teaching_spin(0), {}
    for angle in range(0, 360, 20):
        mask = spin.mask(angle)[..., None]
        colour = np.where(mask, spin.photo(angle), rng.integers(0, 256, (240, 320, 3), np.uint8))
        photos[angle] = encode_image(np.dstack([colour, mask * np.uint8(255)]))
    library = nextview.teach(tmp_path / "library", Source(spin.placed[0].thing.name, photos)).library
    assert_named(episodes(Recogniser(library), HOUSEHOLD, 3, count=1))


def test_a_twin_is_heard_even_when_bystanders_fit_better(look_alikes):
    assert_named(episodes(Recogniser(look_alikes.library), LOOK_ALIKES, 12, occluders=3), misses=2)
