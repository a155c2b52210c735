"""Turns a comparison into evidence, with a small convolutional network.

It tells "hidden there" from "different there" by where the disagreement lies. It sees only how a template and a frame
agree, never the object, so nothing is trained when an object is taught. benchmarks/fit fits its weights.
"""

import functools
from importlib import resources

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nextview import Floats, Floats32
from nextview_plugins.appearance.compare import Comparison

MISS = -0.9  # the log chance that a view fails to show a taught object


@functools.cache
def _weights() -> dict[str, Floats32]:
    with resources.files(__package__).joinpath("verifier.npz").open("rb") as file:
        return dict(np.load(file))


def _layer(name: str, inputs: Floats32) -> Floats32:
    weights = _weights()
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    return np.asarray(outputs.reshape(*inputs.shape[:-1], -1))


def _convolve(name: str, maps: Floats32, stride: int) -> Floats32:
    count, side, _, channels = maps.shape
    padded = np.zeros((count, side + 2, side + 2, channels), np.float32)
    padded[:, 1:-1, 1:-1] = maps
    patches = sliding_window_view(padded, (3, 3, channels), (1, 2, 3))[:, ::stride, ::stride]
    return np.maximum(_layer(name, patches.reshape(count, side // stride, side // stride, -1)), 0)


def verify(comparison: Comparison) -> Floats:
    """(N, 2) log-likelihood ratios against "something else is there": that this object is, and that a look-alike is."""
    near = _convolve("near", _convolve("halve", np.maximum(_layer("cell", comparison.maps), 0), 2), 1)
    wide = _convolve("wide", near, 2)
    pooled = np.hstack([near.mean((1, 2)), near.max((1, 2)), wide.mean((1, 2)), comparison.facts])
    # Whatever is there may be hidden, so no view says less for it than a miss does.
    return np.logaddexp(MISS, 5 * _layer("out", np.maximum(_layer("mix", pooled), 0)).astype(np.float64))
