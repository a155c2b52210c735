"""Depth cameras over a table: the default, and the second paper (Atanasov et al.)."""

from collections.abc import Iterator

from nextview import YAW_TOLERANCE_DEG, Method, Plugin, hookimpl

_MATCHER, _TRACKER = "nextview_plugins.matchers.point_pairs.matcher", "nextview_plugins.trackers.fitted"
_LIKELIHOOD, _PLANNERS = "nextview_plugins.likelihoods.surface_fit.likelihood", "nextview_plugins.planners"


@hookimpl
def nextview_plugins() -> Iterator[Plugin | Method]:
    yield Plugin(
        "extractor",
        "surface-points",
        "nextview_plugins.extractors.surface_points.extractor:SurfacePointExtractor",
        summary="A depth frame as oriented points, smooth surfaces, supports and edges.",
    )
    yield Plugin(
        "matcher",
        "point-pairs",
        f"{_MATCHER}:PointPairs",
        f"{_MATCHER}:PointPairsSettings",
        "Poses of the taught surfaces from point pair features and ICP, compared with every view.",
    )
    yield Plugin(
        "tracker",
        "fitted",
        f"{_TRACKER}:Fitted",
        f"{_TRACKER}:FittedSettings",
        "A track for each fit of a taught surface, and for each cluster that the fits leave.",
        matcher="point-pairs",
    )
    yield Plugin(
        "likelihood",
        "surface-fit",
        f"{_LIKELIHOOD}:SurfaceFit",
        f"{_LIKELIHOOD}:SurfaceFitSettings",
        "How well each fit explains depth, free space, edges and colour, against something never taught.",
    )
    yield Plugin(
        "planner",
        "survey",
        f"{_PLANNERS}.survey:Survey",
        f"{_PLANNERS}.survey:SurveySettings",
        "The view that shows most of all doubtful objects and of the unseen table, for its cost.",
    )
    yield Method(
        "default",
        "fitted",
        "surface-fit",
        "survey",
        sensor="depth",
        yaw_tolerance_deg=YAW_TOLERANCE_DEG,
        summary="Any pose, from meshes or clouds.",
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
