"""Fits the verifier of the default method for photos, from nothing. It needs the `fit` extra.

usage: python benchmarks/fit/photos.py DATA WORK
"""

import pickle
import sys
from importlib import resources
from pathlib import Path

import numpy as np
from collect import collect
from train import train
from worlds import recipes

from nextview import parallel_map

# By world, or by kind of world. Real photos are few, so they are drawn more often. Where a world is all near twins,
# which a station seldom meets untaught, a wrong name counts for less.
WEIGHTS = {"eth": 1.5, "swapped": 2, "coil": 1.5, "ycb": 3, "siblings": 0.7, "flat": 2}
STRANGERS = {"siblings": 0.3, "grey": 0.4, "flat": 0.25, "parts": 0.5, "eth": 2, "swapped": 2}
STRANGERS |= dict.fromkeys(("sim-8", "sim-9", "sim-10"), 0.03)  # the same from every side but one


def episodes_of(path):
    terms = {
        term: table.get(path.name, table.get(path.name.split("-")[0], 1))
        for term, table in (("weight", WEIGHTS), ("strangers", STRANGERS))
    }
    return [episode | terms for episode in pickle.loads(path.with_suffix(".measures").read_bytes())]


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    work.mkdir(exist_ok=True)
    jobs = {work / name: recipe for name, recipe in sorted(recipes(data).items())}
    parallel_map(collect, jobs.items(), "Collecting")
    weights = train([episode for path in jobs for episode in episodes_of(path)])
    np.savez(resources.files("nextview_plugins.likelihoods.appearance") / "verifier.npz", **weights)
