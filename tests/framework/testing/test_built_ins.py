"""Every built-in perception plugin passes the suite that a stranger's must. The drivers' are in tests/drivers."""

from nextview import MethodChoice, Registry, testing

SUITES = {suite.kind: suite for suite in vars(testing).values() if hasattr(suite, "kind")}
TABLE = {"scene": "table", "count": 2, "table": {"objects": 2, "width": 320, "lying": "upright"}}
TREE = {"scenes": 2, "levels": 3}  # quick to learn
SECOND_PAPER = {
    "sim": TABLE,
    "method": MethodChoice("tree-pomdp", {"likelihood": TREE, "planner": {"policy": "greedy"}}),
}

# The neighbours and the scene of each plugin that does not belong with the default method for photos.
TERMS = {
    ("extractor", "surface-points"): {"sim": TABLE},
    ("matcher", "point-pairs"): {"sim": TABLE},
    ("tracker", "fitted"): {"sim": TABLE},
    ("likelihood", "surface-fit"): {"sim": TABLE},
    ("planner", "survey"): {"sim": TABLE},
    ("tracker", "clusters"): SECOND_PAPER,
    ("extractor", "fpfh"): SECOND_PAPER,
    ("likelihood", "tree"): {**SECOND_PAPER, "settings": {**TREE, "aimed_only": False}},
    ("matcher", "tree"): {**SECOND_PAPER, "settings": {"levels": 3}},
    ("matcher", "hough"): {"method": "binary-b"},
    ("planner", "algorithm-1"): {**SECOND_PAPER, "settings": {"policy": "greedy"}},
    ("refiner", "icp"): {"sim": TABLE},
    ("refiner", "most-votes"): {"method": "binary-a"},
}

for plugin in Registry.installed().items:
    if plugin.package == "nextview" and plugin.kind in SUITES:
        name = f"Test_{plugin.kind}_{plugin.name.replace('-', '_')}"
        terms = {"plugin": plugin.name, **TERMS.get((plugin.kind, plugin.name), {})}
        globals()[name] = type(name, (SUITES[plugin.kind],), terms)
