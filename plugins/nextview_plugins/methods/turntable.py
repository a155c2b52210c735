"""The default method for photos, and the baseline planners."""

from collections.abc import Iterator

from nextview import Method, Plugin, hookimpl


@hookimpl
def nextview_plugins() -> Iterator[Plugin | Method]:
    yield Plugin(
        "tracker",
        "whole-frame",
        "nextview_plugins.trackers.whole_frame:WholeFrame",
        summary="One track: whatever stands on the turntable.",
    )
    yield Plugin(
        "likelihood",
        "appearance",
        "nextview_plugins.likelihoods.appearance:Appearance",
        "nextview_plugins.likelihoods.appearance:AppearanceSettings",
        "Colour and edges against the taught photos, calibrated, with unknown and empty.",
    )
    for name, module, cls, summary in (
        ("least-time", "least_time", "LeastTime", "The least expected time to a sure answer."),
        ("sweep", "baselines", "Sweep", "Turns by a fixed step."),
        ("random", "baselines", "Random", "Any unvisited view."),
    ):
        target = f"nextview_plugins.planners.{module}:{cls}"
        yield Plugin(
            "planner", name, target, f"{target}Settings", summary, roles=("baseline",) if name == "sweep" else ()
        )
    yield Plugin(
        "refiner",
        "interpolate",
        "nextview_plugins.refiners.interpolate:Interpolate",
        summary="A yaw between the hypotheses, with its uncertainty.",
    )
    yield Method(
        "default",
        "whole-frame",
        "appearance",
        "least-time",
        "interpolate",
        summary="For photos: knows when it does not know, and plans for the least time.",
    )
