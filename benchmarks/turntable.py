"""The default method against the OpenCV recipe, on the same recordings in one run.

usage: python benchmarks/turntable.py DATASET...
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from fit.worlds import fitted_on
from opencv_recipe import OpenCvRecipe

import nextview


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def summary(answers, truths):
    """`answers` are (name, yaw, views, compute_s, outcome)."""
    pairs = list(zip(answers, truths, strict=True))
    taught = [(answer, truth) for answer, truth in pairs if truth["object"]]
    right = [(answer, truth) for answer, truth in taught if answer[0] == truth["object"]]
    strangers = [answer[4] == "unknown" for answer, truth in pairs if not truth["object"]]
    yaws = [abs(nextview.wrap_deg(answer[1] - truth["yaw_deg"])) for answer, truth in right if answer[1] is not None]
    return {
        "right": f"{len(right)}/{len(taught)}",
        "wrong_names": sum(answer[0] not in (None, truth["object"]) for answer, truth in pairs),
        "strangers_unknown": f"{sum(strangers)}/{len(strangers)}",
        "views": round(float(np.mean([answer[2] for answer, _ in taught])), 2),
        "yaw_median_deg": round(float(np.median(yaws)), 1),
        "view_ms": round(1000 * sum(answer[3] for answer in answers) / sum(answer[2] for answer in answers), 1),
        "answer_ms": round(1000 * float(np.mean([answer[3] for answer in answers])), 1),
    }


def compare(dataset, scratch):
    truths = {case: objects[0] for case, objects in json.loads((dataset / "truth.json").read_text()).items()}
    first = min((dataset / "objects").iterdir())
    nextview.teach(scratch / "warm", first)  # loads the compiled loops, as importing OpenCV loads the recipe's
    recipe, recipe_teach_s = timed(OpenCvRecipe, dataset / "objects")
    taught, teach_s = timed(nextview.teach, scratch / "library", dataset / "objects")
    _, one_more_s = timed(lambda: nextview.teach(scratch / "library", first, replace=True))
    recogniser, ours, theirs = nextview.Recogniser(nextview.Library.open(taught.library.path)), [], []
    for case in truths:
        (decision,) = nextview.identify(recogniser, dataset / "recordings" / case)
        ours.append((decision.object, decision.yaw_deg, len(decision.views), decision.compute_s, decision.outcome))
        answer = recipe.identify(dataset / "recordings" / case)
        theirs.append((*answer, "identified" if answer[0] else "unknown"))
    held_out = [
        (answer, truth) for answer, truth in zip(ours, truths.values(), strict=True) if not fitted_on(truth["note"])
    ]
    default = summary(ours, truths.values()) | {"teach_s": round(teach_s, 2), "one_more_s": round(one_more_s, 2)}
    peer = summary(theirs, truths.values()) | {"teach_s": round(recipe_teach_s, 2)}
    return {
        "dataset": dataset.name,
        "default": default,
        "default_on_objects_not_fitted_on": summary(*zip(*held_out, strict=True)),
        "recipe": peer,
        "times_faster": {key: round(peer[key] / default[key], 1) for key in ("view_ms", "answer_ms", "teach_s")},
    }


if __name__ == "__main__":
    for path in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(compare(Path(path), Path(folder)), indent=1))
