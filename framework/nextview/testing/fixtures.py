"""A pytest plugin with one fixture."""

import pytest

from nextview.testing.simulated import SimRig


@pytest.fixture(scope="session")
def sim_rig(tmp_path_factory: pytest.TempPathFactory) -> SimRig:
    """A simulated turntable with four taught objects. Each episode shows one of them, with nothing in the way."""
    return SimRig.taught(tmp_path_factory.getbasetemp())
