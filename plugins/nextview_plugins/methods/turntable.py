"""The default method for photos, and the baseline planners."""

from collections.abc import Iterator

from nextview import Method, Plugin, hookimpl

_BASELINES = "nextview_plugins.planners.baselines"


@hookimpl
def nextview_plugins() -> Iterator[Plugin | Method]:
    yield Plugin(
        "tracker",
        "whole-frame",
        "nextview_plugins.trackers.whole_frame:WholeFrame",
        summary="One track: whatever stands on the turntable.",
    )
    yield Plugin("planner", "sweep", f"{_BASELINES}:Sweep", f"{_BASELINES}:SweepSettings", "Turns by a fixed step.")
    yield Plugin("planner", "random", f"{_BASELINES}:Random", f"{_BASELINES}:RandomSettings", "Any unvisited view.")
    yield Method("default", "whole-frame", "binary-b", "sweep")
