import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview_drivers.sim import SimSettings, Turntable
from nextview_plugins.appearance.masks import find_masks
from nextview_plugins.appearance.placement import BYSTANDER, CENTRAL, LOOM, RESIZED, RISE, Placement
from nextview_plugins.appearance.pyramid import Pyramid, describe
from nextview_plugins.appearance.verifier import margin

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
    placement = Placement.prior(0.2, fixed_camera)
    for angle_deg in angles_deg:
        side, depth = radius * np.cos(np.radians(angle_deg) + bearing), radius * np.sin(np.radians(angle_deg) + bearing)
        placement = placement.seen(angle_deg, np.array([side, RISE * depth, size + LOOM * depth]), SD)
    return placement.log_densities


@given(st.floats(0, 0.1), st.floats(0, 6.3), st.permutations([0, 60, 140]))
def test_a_small_orbit_is_central_whatever_the_order_of_views(radius, bearing, angles_deg):
    densities = orbit(radius, bearing, angles_deg)
    assert densities[CENTRAL] > densities[BYSTANDER]
    assert densities == pytest.approx(orbit(radius, bearing, [0, 60, 140]), abs=1e-6)


@given(st.floats(0.2, 0.3), st.floats(0, 6.3))
def test_a_wide_orbit_is_a_bystanders(radius, bearing):
    densities = orbit(radius, bearing, [0, 60])
    assert densities[BYSTANDER] > densities[CENTRAL] + 2


@given(st.floats(0, 0.1), st.floats(0, 6.3), st.sampled_from([-0.12, 0.12]))
def test_a_fixed_camera_tells_another_size_from_an_orbit(radius, bearing, size):
    densities = orbit(radius, bearing, [0, 120, 240], size, fixed_camera=True)
    assert densities[RESIZED] > densities[CENTRAL] + 5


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
def test_the_margin_depends_on_neither_the_order_of_looks_nor_a_repeat(seed, order):
    rng = np.random.default_rng(seed)
    traits, weights = rng.random((4, 16), np.float32), rng.uniform(0.1, 1, 4)
    repeated = margin(traits[[*order, 0]], np.append(weights[order], 0), 0.5)
    assert repeated == pytest.approx(margin(traits, weights, 0.5), abs=1e-4)
