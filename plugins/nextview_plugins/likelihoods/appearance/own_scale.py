"""Tests a comparison's misfits against what the object's own photos, and the scene, make usual.

    z = (log misfit - log(a own + b . scene)) / sd(scene)

    ratio = w . circumstances - sum over tests k of softplus(t_k . z + u_k . circumstances),   t_k >= 0

A smooth tomato allows little and a toy horse much; clutter excuses more than a clear table; and a larger misfit never
helps. `xp` is numpy, or the array module that fits the weights.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextview import Floats

# Each measure, and the value under which a change in it means little. That is added before its log is taken.
MISFITS = {
    "distance": 0.05,
    "pair distance": 0.05,
    "seen distance": 0.05,
    "worst distance": 0.1,
    "unlike": 0.05,
    "hidden": 0.1,
    "lightness": 0.005,
    "hue": 0.003,
    "hue shift": 0.003,
    "pattern": 0.05,
    "extra edges": 0.003,
    "lacking edges": 0.003,
    "outline": 0.05,
    "seen outline": 0.05,
    "spill": 0.05,
    "misalignment": 0.2,
    "gain": 0.15,
    "tint": 0.05,
    "green tint": 0.02,
    "stretch": 0.02,
    "shift": 0.05,
    "zoom": 0.08,
    "strain": 0.003,
    "residual": 0.02,
    "small mark": 0.15,
    "large mark": 0.05,
    "small edge": 0.15,
    "large edge": 0.05,
    "small any": 0.15,
    "large any": 0.05,
    "new detail": 0.1,
}
FLOORS = np.array(list(MISFITS.values()))
EXCUSES = 6  # the first of the scene's values, which widen what is usual
_OWN_SCALE = {"pair distance": "distance", "misalignment": "unlike"}  # for misfits that own photos cannot give
_HALF_CLUTTERED = 0.13  # the clutter at which a scene excuses half of what it can
_LOOSE = [list(MISFITS).index(name) for name in ("pair distance", "unlike", "large edge")]
_TIGHT = 0.1  # a misfit between an object's own photos, under which they leave nothing open
_LEAST_Z = -2.0  # a fit that is better than this is luck

Weights = Mapping[str, Any]


def cluttered(clutter: Any) -> Any:
    """From 0 for a clear table, to 1."""
    return clutter**2 / (clutter**2 + _HALF_CLUTTERED**2)


def inputs(measures: Mapping[str, float]) -> tuple[Floats, Floats, Floats]:
    """The misfits; the same between the object's own photos; and the scene, whose values are from 0 to 1."""
    fine = [(measures[name], measures[f"own {name}"]) for name in ("small edge", "small any")]
    measures = {**measures, "new detail": max(now - own for now, own in fine)}
    misfits = np.array([measures[name] for name in MISFITS]).clip(0)
    own = np.array([measures.get("own " + _OWN_SCALE.get(name, name), 0) for name in MISFITS]).clip(0)
    near, far = cluttered(measures["clutter"] / 2), cluttered(measures["scene clutter"])
    kind = [measures["mono"], 1 - measures["pretrained"], measures["texture"], min(2 * measures["chroma"], 1)]
    exact = (1 - max(own for _, own in fine)) * (1 - far)  # where its photos agree to the pixel, any detail would show
    return misfits, own, np.array([1, near, far, far * measures["hidden"], *kind, exact])


def usual(weights: Weights, own: Any, scene: Any, xp: Any = np) -> tuple[Any, Any]:
    """The mean and the sd of the log of each misfit, for the object itself."""
    mean = xp.log(FLOORS + weights["own share"] * own + scene[..., :EXCUSES] @ weights["excuse"])
    return mean, xp.exp(scene[..., :EXCUSES] @ weights["log sd"])


def standardised(weights: Weights, misfits: Any, own: Any, scene: Any, xp: Any = np) -> tuple[Any, Any]:
    """Each misfit's z; and the circumstances, which are the scene and how much the object's own photos leave open."""
    mean, sd = usual(weights, own, scene, xp)
    loose = xp.log(own[..., np.array(_LOOSE)] + _TIGHT) + 1
    return xp.maximum((xp.log(misfits + FLOORS) - mean) / sd, _LEAST_Z), xp.concatenate([scene, loose], -1)


def ratios(weights: Weights, z: Any, circumstances: Any, xp: Any = np) -> Any:
    """(..., 3) as `verifier.verify` takes them."""
    failed = xp.logaddexp(0, z @ weights["tests"] + circumstances @ weights["test bias"]) @ weights["test cost"]
    return circumstances @ weights["worth"] - failed * np.array([1, 1, 0])
