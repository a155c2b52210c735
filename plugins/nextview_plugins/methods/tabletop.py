"""Depth cameras over a table: the default, and the second paper (Atanasov et al.)."""

from collections.abc import Iterator

from nextview import Method, Plugin, hookimpl

_FITTING, _PLANNERS = "nextview_plugins.fitting", "nextview_plugins.planners"


@hookimpl
def nextview_plugins() -> Iterator[Plugin | Method]:
    yield Plugin(
        "tracker",
        "fitted",
        f"{_FITTING}.tracker:Fitted",
        f"{_FITTING}.tracker:FittedSettings",
        "Finds the table, and splits what stands on it by fitting the taught surfaces.",
    )
    yield Plugin(
        "likelihood",
        "surface-fit",
        f"{_FITTING}.likelihood:SurfaceFit",
        summary="How well each fitted pose explains depth, free space and colour, against something never taught.",
    )
    yield Plugin(
        "planner",
        "survey",
        f"{_PLANNERS}.survey:Survey",
        f"{_PLANNERS}.survey:SurveySettings",
        "The view that shows most of all doubtful objects and of the unseen table, for its cost.",
    )
    yield Method(
        "default", "fitted", "surface-fit", "survey", sensor="depth", summary="Any pose, from meshes or clouds."
    )
