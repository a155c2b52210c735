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
_MOST_VIEWS = 5  # of most episodes that it was fitted on
_WANING = 0.5  # nats for each further view, while no look is plain
_PLAIN = 0.95  # a tenth of a log ratio


@functools.cache
def _weights() -> dict[str, Floats32]:
    with resources.files(__package__).joinpath("verifier.npz").open("rb") as file:
        return dict(np.load(file))


def _layer(name: str, inputs: Floats32) -> Floats32:
    weights = _weights()
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    return np.asarray(outputs.reshape(*inputs.shape[:-1], -1))


def _convolve(name: str, maps: Floats32, span: int, stride: int) -> Floats32:
    (count, side, _, channels), rim = maps.shape, span // 3
    padded = np.zeros((count, side + 2 * rim, side + 2 * rim, channels), np.float32)
    padded[:, rim : rim + side, rim : rim + side] = maps
    patches = sliding_window_view(padded, (span, span, channels), (1, 2, 3))[:, ::stride, ::stride]
    return np.maximum(_layer(name, patches.reshape(count, side // stride, side // stride, -1)), 0)


def verify(comparison: Comparison) -> tuple[Floats, Floats32]:
    """(N,) log-likelihood ratios that the object is there, against something unlike it; and (N, 16) traits of each."""
    near = _convolve("near", _convolve("halve", np.maximum(_layer("cell", comparison.maps), 0), 2, 2), 3, 1)
    pooled = [pool(each, (1, 2)) for each in (near, _convolve("wide", near, 3, 2)) for pool in (np.mean, np.max)]
    traits = _layer("out", np.maximum(_layer("mix", np.hstack([*pooled, comparison.facts])), 0))
    # Whatever is there may be hidden, so no view says less for it than a miss does.
    same = np.logaddexp(MISS, 5 * traits[:, 1].astype(np.float64))
    traits[:, 1], traits[:, 2:] = same / 10, np.maximum(traits[:, 2:], 0)
    return same, traits


def margin(traits: Floats32, weights: Floats, lead: float = np.inf) -> float:
    """The log ratio that some looks are of the object, against a look-alike.

    The looks are judged together, since a mistake repeats from view to view, and one plain mismatch outweighs many
    slivers that match. `lead` is in nats, over the best other taught object in the same place: where there is one,
    look-alikes are common.
    """
    count = weights.sum()
    means = weights @ traits / count
    lead = max(lead, 0)
    rivalry = max(1 - lead / max(10 * means[1] * count, 3), 0), np.exp(-lead / 5)
    pooled = np.r_[traits[:, 1:].max(0), means[1:], np.log(count), rivalry]
    # Past the views that it was fitted on, a run that has yet to show the object plainly only grows more doubtful.
    beyond = max(count - _MOST_VIEWS, 0)
    summed = means[0] * (count - beyond) + beyond * min(means[0], 0) - _WANING * beyond * (pooled[0] < _PLAIN)
    return float(summed + 4 * _layer("margin", np.maximum(_layer("pool", pooled), 0))[0])
