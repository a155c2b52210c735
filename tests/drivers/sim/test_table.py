import attrs
import numpy as np
import pytest

from nextview import Refused, Viewpoint, geometry
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings


def table(**settings):
    return Table(SimSettings(scene="table", count=4, table=TableSettings(width=160, **settings)))


def lowest_m(episode):
    return [geometry.apply(each.pose, each.thing.model.surface.vertices)[:, 2].min() for each in episode.bodies]


def test_an_episode_depends_only_on_its_number():
    first, again, other = table().episode(3), table().episode(3), table().episode(4)
    viewpoint = first.setup.layout.viewpoints[5]
    assert first.truth() == again.truth() != other.truth()
    assert np.array_equal(first.capture(viewpoint).depth_m, again.capture(viewpoint).depth_m)


def test_objects_rest_on_the_table_unless_they_are_piled():
    assert np.allclose(lowest_m(table().episode(0)), 0, atol=0.002)
    assert max(max(lowest_m(table(lying="piled").episode(index))) for index in range(3)) > 0.02


@pytest.mark.parametrize("flaws", [0, 1])
def test_the_bare_table_reads_as_the_plane_z_0_within_the_arms_error(flaws):
    episode = table(objects=0, flaws=flaws).episode(0)
    viewpoint = episode.setup.layout.viewpoints[35]
    frame = episode.capture(viewpoint)
    points = geometry.back_project(frame.depth_m, frame.intrinsics)[frame.depth_m > 0]
    assert 0.0005 < np.abs(geometry.apply(viewpoint.world_from_camera, points)[:, 2]).mean() < 0.01


def test_the_arm_takes_free_poses_within_its_reach():
    episode, near = table().episode(0), Viewpoint(0, None, geometry.look_at((0.3, 0.3, 0.5), (0, 0, 0)))
    assert episode.reach(near) is near
    with pytest.raises(Refused):
        episode.reach(attrs.evolve(near, world_from_camera=geometry.look_at((1, 1, 1), (0, 0, 0))))


@pytest.mark.parametrize("lying", ["any", "packed"])
@pytest.mark.parametrize("support", ["bin", "shelf"])
def test_objects_stay_between_the_walls_of_a_bin_or_a_shelf(support, lying):
    episode = table(support=support, lying=lying, objects=8).episode(0)
    points = np.vstack([geometry.apply(each.pose, each.thing.model.surface.vertices) for each in episode.bodies])
    assert (np.abs(points[:, :2]) < episode.furniture.box.max(0)[:2] + 0.005).all()
    assert points[:, 2].min() > -0.002


def test_with_no_support_only_the_objects_have_depth():
    bare, laid = (table(support="none", objects=count).episode(0) for count in (0, 3))
    viewpoint = bare.setup.layout.viewpoints[30]
    assert not bare.capture(viewpoint).depth_m.any()
    assert 0 < np.mean(laid.capture(viewpoint).depth_m > 0) < 0.5
