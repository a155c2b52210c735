import numpy as np
import pytest
import trimesh

from nextview.daemon.thumbnails import portrait
from nextview.geometry import Surface


@pytest.mark.parametrize(("subdivisions", "cloud"), [(2, False), (4, True), (7, False)])
def test_a_mesh_a_cloud_and_a_huge_mesh_fill_the_picture_without_touching_its_edge(subdivisions, cloud):
    ball = trimesh.creation.icosphere(subdivisions, 0.05)
    image = portrait(Surface(np.array(ball.vertices) + 3, None if cloud else np.array(ball.faces)), 160)
    drawn = (image != image[0, 0]).any(2)
    assert drawn.shape == (120, 160) and drawn.mean() > 0.4
    assert not drawn[[0, -1]].any()
