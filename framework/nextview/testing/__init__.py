"""For plugin authors: a conformance suite for each kind, and a simulated rig. They need pytest and pytest-asyncio.

A test module gets the `sim_rig` fixture with `pytest_plugins = ["nextview.testing.fixtures"]`.
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{module}" for module in ("devices", "fixtures", "perception")))

from nextview.testing.devices import CameraSuite, PositionerSuite  # noqa: E402
from nextview.testing.perception import (  # noqa: E402
    ExtractorSuite,
    InspectorSuite,
    LikelihoodSuite,
    MatcherSuite,
    PlannerSuite,
    RefinerSuite,
    TrackerSuite,
)
from nextview.testing.simulated import Run, SimRig  # noqa: E402

__all__ = [
    "CameraSuite",
    "ExtractorSuite",
    "InspectorSuite",
    "LikelihoodSuite",
    "MatcherSuite",
    "PlannerSuite",
    "PositionerSuite",
    "RefinerSuite",
    "Run",
    "SimRig",
    "TrackerSuite",
]
