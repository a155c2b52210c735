import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview_drivers.sim import SimSettings, Turntable
from nextview_plugins.likelihoods import open_set
from nextview_plugins.likelihoods.appearance import own_scale, verifier
from nextview_plugins.likelihoods.appearance.backdrop import FINE_LEVEL, Camera, likeness, thumbnail
from nextview_plugins.likelihoods.appearance.placement import BYSTANDER, CENTRAL, LOOM, RESIZED, RISE, Placement
from nextview_plugins.matchers.templates.masks import find_masks
from nextview_plugins.matchers.templates.pyramid import Pyramid, describe

BYSTANDERS, OTHER_SIZES = np.log([0.06, 0.1])  # their priors
SD = np.array([0.005, 0.005, 0.015])


@pytest.mark.parametrize(
    ("backdrop", "with_empty", "least"),
    [("light", False, 0.88), ("dark", False, 0.9), ("busy", False, 0.8), ("busy", True, 0.93)],
)
def test_masks_leave_out_the_backdrop_the_platter_and_the_shadow(backdrop, with_empty, least):
    table, angles, overlaps = (
        Turntable(SimSettings(seed=8, count=3, teaching_backdrop=backdrop, empty=1, strangers=0)),
        range(0, 360, 30),
        [],
    )
    for spin in map(table.teaching_spin, range(3)):
        empty = type(spin)((), spin.studio, spin.settings, spin.seed).photo(0) if with_empty else None
        found, true = (
            np.array(find_masks([spin.photo(a) for a in angles], empty)),
            np.array([spin.mask(a) for a in angles]),
        )
        overlaps.append((found & true).sum() / (found | true).sum())
    assert np.mean(overlaps) > least


def orbit(radius, bearing, angles_deg, size=0.0, fixed_camera=False):
    placement = Placement.prior(0.2, Camera.FIXED if fixed_camera else Camera.UNKNOWN)
    for angle_deg in angles_deg:
        side, depth = radius * np.cos(np.radians(angle_deg) + bearing), radius * np.sin(np.radians(angle_deg) + bearing)
        placement = placement.seen(angle_deg, np.array([side, RISE * depth, size + LOOM * depth]), SD)
    return placement.log_shares


@given(st.floats(0, 0.1), st.floats(0, 6.3), st.permutations([0, 60, 140]))
def test_a_small_orbit_is_central_whatever_the_order_of_views(radius, bearing, angles_deg):
    shares = orbit(radius, bearing, angles_deg)
    assert shares[CENTRAL] > shares[BYSTANDER]
    assert shares == pytest.approx(orbit(radius, bearing, [0, 60, 140]), abs=1e-6)


@given(st.floats(0.2, 0.3), st.floats(0, 6.3))
def test_a_wide_orbit_is_a_bystanders(radius, bearing):
    shares = orbit(radius, bearing, [0, 60])
    assert shares[BYSTANDER] - BYSTANDERS > shares[CENTRAL] + 2


@given(st.floats(0, 0.1), st.floats(0, 6.3), st.sampled_from([-0.12, 0.12]))
def test_a_fixed_camera_tells_another_size_from_an_orbit(radius, bearing, size):
    shares = orbit(radius, bearing, [0, 120, 240], size, fixed_camera=True)
    assert shares[RESIZED] - OTHER_SIZES > shares[CENTRAL] + 5


@given(st.lists(st.tuples(st.floats(-0.7, 0.7), st.floats(-0.7, 0.7), st.floats(0, 0.3)), min_size=1, max_size=3))
def test_features_of_a_part_are_those_of_the_whole_frame(parts):
    photo = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    pyramid, whole = Pyramid(photo), describe(photo)
    for u, v, half in parts:
        features, centre = pyramid.features(128, np.array([u, v]) + np.array([[-half], [half]]))
        x, y = np.array([u * 128 + 64, v * 128 + 48]).clip(0, [127, 95]).astype(int)
        left, top = (np.array([63.5, 47.5]) - centre).astype(int)
        assert features[y - top, x - left] == pytest.approx(whole[y, x], abs=1e-4)


@given(st.integers(0, 99), st.permutations(range(4)))
def test_the_odds_depend_on_neither_the_order_of_looks_nor_a_repeat(seed, order):
    looks = np.random.default_rng(seed).uniform([-2, -4, 0, 0.1], [20, 6, 2, 1], (4, 4)).T
    repeated = looks[:, [*order, 0]] * np.outer([0, 0, 0, 1], [1, 1, 1, 1, 0]) + np.vstack(
        [looks[:3, [*order, 0]], [0] * 5]
    )
    assert verifier.fused(*repeated) == pytest.approx(verifier.fused(*looks), abs=1e-4)


def test_a_patient_look_alike_gains_nothing_from_ever_more_views():
    odds = [verifier.fused(*np.outer([12, 0.8, 0, 1], np.ones(count)))[1] for count in (verifier.MOST_VIEWS, 18)]
    assert odds[1] == pytest.approx(odds[0], abs=1e-3)


@given(st.integers(0, 999))
def test_a_larger_misfit_never_helps_and_the_network_lifts_little(seed):
    rng, weights, count = np.random.default_rng(seed), verifier.fitted(), len(own_scale.MISFITS)
    misfits, own, scene = rng.random(count) / 2, rng.random(count) / 2, np.r_[1, rng.random(8)]
    better, worse = (
        own_scale.ratios(weights, *own_scale.standardised(weights, each, own, scene))
        for each in (misfits, misfits + rng.random(count) * (rng.random(count) < 0.2))
    )
    assert (worse <= better + 1e-5).all()
    assert (verifier.joined(better, np.full(3, 99.0))[1:] <= better[1:] + 1.001).all()


def test_rivals_for_one_place_share_the_best_ones_odds():
    same_place = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], bool)
    odds = open_set.against_stranger(np.array([20.0, 17, 5]), np.array([-2.0, 9, 1]), same_place)
    assert odds.tolist() == [-2, -5, 1]


def test_a_repeated_view_has_no_weight_and_a_far_one_has_all():
    angles = np.array([0.0, 0, 180])
    assert open_set.view_weights(np.abs(angles[:, None] - angles), np.array([1.0, 2, 0])) == pytest.approx([0, 1, 1])


def test_a_backdrop_is_alike_after_a_nudge_and_not_after_a_move():
    wall = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (320, 240))
    taught = thumbnail(Pyramid(wall), np.zeros((240, 320), np.uint8), FINE_LEVEL)
    nudged, moved = (Pyramid(np.roll(wall // 2, shift, 0)) for shift in (10, 90))
    assert likeness(taught, nudged, None) > 0.8 > 0.4 > likeness(taught, moved, None)
    assert likeness(taught, Pyramid(np.full_like(wall, 90)), None) < 0.05
