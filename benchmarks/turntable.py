"""The default method against the OpenCV and DINOv2 recipes, on the same recordings in one run.

usage: python benchmarks/turntable.py DATASET...
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from dinov2_recipe import Dinov2Recipe
from fit.split import fitted_on
from opencv_recipe import OpenCvRecipe

import nextview

OPENCV_SETS = "ycb-spins", "coil-spins"  # the recipe needs steps of 20 degrees, and texture


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def summary(answers, truths):
    """`answers` are (name, yaw, views, compute_s, outcome, symmetry)."""
    pairs = list(zip(answers, truths, strict=True))
    taught = [(answer, truth) for answer, truth in pairs if truth["object"]]
    right = [(answer, truth) for answer, truth in taught if answer[0] == truth["object"]]
    strangers = [answer[4] == "unknown" for answer, truth in pairs if not truth["object"]]
    yaws = [
        abs(nextview.wrap_deg(answer[1] - truth["yaw_deg"], 360 / answer[5]))
        for answer, truth in right
        if None not in (answer[1], truth["yaw_deg"])
    ]
    return {
        "right": f"{len(right)}/{len(taught)}",
        "wrong_names": sum(answer[0] not in (None, truth["object"]) for answer, truth in pairs),
        "strangers_unknown": f"{sum(strangers)}/{len(strangers)}",
        "views": round(float(np.mean([answer[2] for answer, _ in taught])), 2),
        "stranger_views": round(float(np.mean([answer[2] for answer, truth in pairs if not truth["object"]] or 0)), 1),
        "yaws_given": len(yaws),
        "yaws_over_15_deg": int(np.sum(np.array(yaws) > 15)),
        "yaw_median_deg": round(float(np.median(yaws or 0)), 1),
        "view_ms": round(1000 * sum(answer[3] for answer in answers) / sum(answer[2] for answer in answers), 1),
        "answer_ms": round(1000 * float(np.mean([answer[3] for answer in answers])), 1),
    }


def through_the_cli(library, recordings):
    """Seconds for an answer, from outside and with the reading of files, less the start."""
    command = [sys.executable, "-m", "nextview", "identify", "--json", library]
    one_s, all_s = (timed(subprocess.check_output, [*command, *each])[1] for each in (recordings[:1], recordings))
    return (all_s - one_s) / (len(recordings) - 1)


def against_opencv(dataset, library, truths):
    recordings = [dataset / "recordings" / case for case in truths]
    recipe, teach_s = timed(OpenCvRecipe, dataset / "objects")
    answers, seconds = timed(lambda: list(map(recipe.identify, recordings)))
    theirs = [(*answer, "identified" if answer[0] else "unknown", 1) for answer in answers]
    faster = round(seconds / len(recordings) / through_the_cli(library, recordings), 1)
    return summary(theirs, truths.values()) | {"teach_s": round(teach_s, 2), "times_slower_than_our_cli": faster}


def compare(dataset, scratch):
    truths = {case: objects[0] for case, objects in json.loads((dataset / "truth.json").read_text()).items()}
    first = min((dataset / "objects").iterdir())
    nextview.teach(scratch / "warm", first)  # loads the model, as making a recipe does
    taught, teach_s = timed(nextview.teach, scratch / "library", dataset / "objects")
    _, one_more_s = timed(lambda: nextview.teach(scratch / "library", first, replace=True))
    recogniser = nextview.Recogniser(nextview.Library.open(taught.library.path))
    decisions = [nextview.identify(recogniser, dataset / "recordings" / case)[0] for case in truths]
    ours = [(d.object, d.yaw_deg, len(d.views), d.compute_s, d.outcome, d.symmetry) for d in decisions]
    pairs = list(zip(ours, truths.values(), strict=True))
    leads = sum(next(iter(d.candidates)) == t["object"] for d, t in zip(decisions, truths.values(), strict=True))
    facts = {"leads": leads, "teach_s": round(teach_s, 2), "one_more_s": round(one_more_s, 2)}
    held_out = [(answer, truth) for answer, truth in pairs if not fitted_on(truth["note"])]
    result = {
        "dataset": dataset.name,
        "default": summary(ours, truths.values()) | facts,
        "default_on_objects_not_fitted_on": summary(*zip(*held_out, strict=True)),
        "dinov2_recipe": Dinov2Recipe(dataset / "objects").score(dataset / "recordings", truths),
    }
    if dataset.name in OPENCV_SETS:
        result["opencv_recipe"] = against_opencv(dataset, taught.library.path, truths)
    return result


if __name__ == "__main__":
    for path in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(compare(Path(path), Path(folder))), flush=True)
