import numpy as np
import pytest

from nextview import Layout, Viewpoint
from nextview.rig import Leg, Motion, travel_s

TABLE = Motion(180, 720, 0.3)


def legs():
    rng = np.random.default_rng(0)
    for _ in range(40):
        yield Leg(rng.uniform(0, 9), *rng.uniform(-400, 400, 2), rng.uniform(10, 400), rng.choice([30, 720, np.inf]))


def test_a_legs_angle_is_the_integral_of_its_speed_and_time_at_undoes_it():
    for leg in legs():
        times_s = np.linspace(leg.start_s, leg.end_s, 400)
        angles, speeds = (np.array(list(map(each, times_s))) for each in (leg.angle_at, leg.speed_at))
        assert angles[[0, -1]] == pytest.approx([leg.from_deg, leg.to_deg])
        assert np.trapezoid(speeds, times_s) == pytest.approx(leg.to_deg - leg.from_deg, rel=0.01)
        assert list(map(leg.time_at, angles[::20])) == pytest.approx(times_s[::20], abs=1e-5)
        assert (leg.angle_at(-1), leg.angle_at(1e9)) == (leg.from_deg, leg.to_deg)


def test_braking_leaves_the_past_alone_and_ends_short_of_the_goal():
    for leg in legs():
        now_s = 0.7 * leg.start_s + 0.3 * leg.end_s
        braked = leg.braked(now_s)
        assert braked.angle_at(now_s) == pytest.approx(leg.angle_at(now_s))
        assert braked.end_s - now_s == pytest.approx(abs(leg.speed_at(now_s)) / leg.acceleration_deg_s2, abs=1e-6)
        assert leg.way * (leg.to_deg - braked.to_deg) > 0


def test_passing_from_rest_takes_as_long_as_a_leg_does():
    angles = np.array([5.0, 22.5, 100, 300])
    (anticlockwise, clockwise, stopping), _ = TABLE.approaches(0, 0, angles)
    assert anticlockwise == pytest.approx([Leg(0, 0, 999, 180, 720).time_at(each) for each in angles])
    assert clockwise == pytest.approx([Leg(0, 0, -999, 180, 720).time_at(each - 360) for each in angles])
    assert stopping == pytest.approx(travel_s([5, 22.5, 100, 60], 180, 720) + 0.3)


def test_a_turning_table_turns_back_only_where_that_is_quicker():
    times_s, goals = TABLE.approaches(0, 180, np.array([160.0, 200, 300]))
    assert times_s.argmin(0).tolist() == [0, 0, 1]
    assert goals[1, 2] == pytest.approx(-60)
    layout = Layout.ring(range(0, 360, 20)).on_the_move(TABLE)
    cost_s = layout.cost_from(Viewpoint(0, 0.0, speed_deg_s=-180))
    assert cost_s[-2] == pytest.approx(40 / 180) and cost_s[2] > 0.7


def test_no_way_leads_beyond_the_limits():
    rng, angles = np.random.default_rng(1), np.arange(-160.0, 101, 20)
    table = Motion(180, 720, 0.3, limits_deg=(-160, 100), clockwise=False)
    for _ in range(50):
        times_s, goals = table.approaches(rng.uniform(-160, 100), rng.uniform(-180, 180), angles % 360)
        assert np.isinf(times_s[1]).all() and np.isfinite(times_s[2]).all()
        assert goals[times_s.argmin(0), np.arange(len(angles))] == pytest.approx(angles)


def test_a_long_exposure_slows_the_table_and_then_stops_it():
    assert TABLE.filmed(0.004, 0.015).sweep_deg_s == 180
    assert TABLE.filmed(0.015, 0.015).sweep_deg_s == pytest.approx(100)
    assert TABLE.filmed(0.06, 0.015) is None and TABLE.filmed(0.001, 0.001, jitter_s=0.05) is None
