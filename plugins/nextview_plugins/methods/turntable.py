"""The default method for photos, and the baseline planners."""

from collections.abc import Iterator

from nextview import YAW_TOLERANCE_DEG, Method, Plugin, hookimpl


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
        "nextview_plugins.likelihoods.appearance.likelihood:Appearance",
        "nextview_plugins.likelihoods.appearance.likelihood:AppearanceSettings",
        "Judges matches by an extractor, outlines and detail; calibrated, with unknown and empty.",
        matcher="templates",
    )
    yield Plugin(
        "matcher",
        "templates",
        "nextview_plugins.matchers.templates.matcher:TemplateMatcher",
        summary="Finds and aligns the taught photos by their colours and edges, in clutter too.",
    )
    for name, target, summary in (
        ("dinov2", "dinov2:Dinov2", "DINOv2's patch features, on onnxruntime. Downloads 88 MB once."),
        ("colour-edges", "colour_edges:ColourEdges", "Each cell's colour and edge directions. Needs no download."),
    ):
        target = f"nextview_plugins.extractors.{target}"
        yield Plugin("extractor", name, target, f"{target}Settings", summary)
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
    target = "nextview_plugins.inspectors.golden_sample.inspector:GoldenSample"
    yield Plugin(
        "inspector",
        "golden-sample",
        target,
        f"{target}Settings",
        "Compares a part with the good samples, each place by its own noise level.",
    )
    yield Method(
        "default",
        "whole-frame",
        "appearance",
        "least-time",
        "interpolate",
        inspector="golden-sample",
        yaw_tolerance_deg=YAW_TOLERANCE_DEG,
        summary="For photos: knows when it does not know, and plans for the least time.",
    )
