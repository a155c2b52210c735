import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview_drivers.sim import SimSettings, Turntable
from nextview_plugins.appearance.masks import find_masks
from nextview_plugins.appearance.placement import BYSTANDER, CENTRAL, LOOM, RESIZED, RISE, Placement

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
