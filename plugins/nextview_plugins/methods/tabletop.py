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
        f"{_FITTING}.likelihood:SurfaceFitSettings",
        "How well each fitted pose explains depth, free space and colour, against something never taught.",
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
    yield from _second_paper()


def _second_paper() -> Iterator[Plugin | Method]:
    paper, clusters, fpfh = (
        f"nextview_plugins.{name}" for name in ("papers.atanasov", "trackers.clusters", "extractors.fpfh")
    )
    view_cost = f"{_PLANNERS}.greedy:ViewCost"
    yield Plugin(
        "tracker",
        "clusters",
        f"{clusters}:Clusters",
        f"{clusters}:ClustersSettings",
        "Euclidean clusters on a table, matched across views by an occupancy grid.",
    )
    yield Plugin("extractor", "fpfh", f"{fpfh}:Fpfh", f"{fpfh}:FpfhSettings", "FPFH at uniform keypoints of a cloud.")
    detector = f"{paper}.matcher:Detector"
    yield Plugin("matcher", "tree", detector, f"{detector}Settings", "The best template, by a 3D vocabulary tree.")
    yield Plugin(
        "likelihood",
        "tree",
        f"{paper}.likelihood:Tree",
        f"{paper}.likelihood:TreeSettings",
        "The matcher's best template, through histograms learnt in simulation.",
        matcher="tree",
    )
    yield Plugin(
        "planner",
        "algorithm-1",
        f"{paper}.algorithm:Algorithm1",
        f"{paper}.algorithm:AlgorithmSettings",
        "Each object in turn, on its own viewsphere; then the unexplored table.",
    )
    yield Plugin("planner", "pomdp", f"{_PLANNERS}.pomdp:Pomdp", view_cost, "Looks ahead, by point-based backups.")
    yield Plugin("planner", "greedy", f"{_PLANNERS}.greedy:Greedy", view_cost, "The most information for the cost.")
    yield Plugin(
        "refiner", "icp", "nextview_plugins.refiners.icp:Icp", summary="Aligns the surface with the track's clouds."
    )
    parts = "clusters", "tree", "algorithm-1", "icp"
    static: dict[str, dict[str, object]] = {"likelihood": {"aimed_only": False}, "planner": {"policy": "static"}}
    yield Method("tree-static", *parts, sensor="depth", settings=static, summary="Atanasov et al.: one view.")
    yield Method("tree-pomdp", *parts, sensor="depth", summary="Atanasov et al.: active hypothesis testing.")
