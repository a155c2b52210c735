"""Turns comparisons into log-likelihood ratios and a turn, by two judges: `own_scale` and `network`.

benchmarks/fit fits the weights through these same functions, with another array module as `xp`.
"""

import functools
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np

from nextview import Floats
from nextview_plugins.likelihoods.appearance.own_scale import MISFITS, Weights, cluttered

CANDIDATES = 360  # that a usual library could give: 20 objects, at 18 yaws
MOST_VIEWS = 6  # more would let a patient look-alike through
_NETWORK_LIFT = np.array([np.inf, 1.0, 0.7])  # nats, for `present`, `same` and `start`
_MISSES = (0.03, 0.24, 0.4), (-2.5, -1.45, -0.9)  # by clutter, the log chance that a view fails to show an object
# What the turn's doubt depends on, and the value under which a change in each means little.
_TURN_FLOORS = {"flow turn sd": 0.5, "step": 1.0, "turn": 5.0} | {
    name: MISFITS[name.removeprefix("own ")]
    for name in ("unlike", "pattern", "strain", "own distance", "seen distance", "own unlike")
}


@functools.cache
def fitted() -> Weights:
    with resources.files(__package__).joinpath("verifier.npz").open("rb") as file:
        return dict(np.load(file))


def miss(clutter: Any, xp: Any = np) -> Any:
    return xp.interp(clutter, *map(np.array, _MISSES))


def missed_same(clutter: Any, xp: Any = np) -> Any:
    """The `same` of a miss. A look-alike is missed more often than the object: with the root of its chance."""
    return miss(clutter, xp) / 2


def joined(tests: Floats, network: Floats) -> Floats:
    """The judges' mean. The network is the sharper, but errs on kinds of object that it has not met, so it may lift
    the odds against a look-alike only a little above those of the tests."""
    return np.asarray(np.minimum((tests + network) / 2, tests + _NETWORK_LIFT))


def verify(ratios: Any, clutter: Any, xp: Any = np) -> tuple[Any, Any, Any]:
    """What a look says: `present`, against nothing like the object; `same`, against a look-alike; and its `start`.

    In clutter the object may be hidden. So `present` is never less than a miss, and a look that does not show the
    object says only what a miss does.
    """
    present, same, start = xp.moveaxis(ratios, -1, 0)
    hidden = cluttered(clutter) * (1 - xp.tanh(present / 2)) / 2
    return xp.logaddexp(miss(clutter, xp), present), (1 - hidden) * same + hidden * missed_same(clutter, xp), start


def fused(present: Any, same: Any, start: Any, novelty: Any, xp: Any = np) -> tuple[Any, Any]:
    """For views along the last axis: the log ratio A against nothing like the object, and its log odds.

    A look-alike's luck repeats from view to view, so n views that say the same count as the root of n, and n
    stops at MOST_VIEWS. `start` is the log odds against look-alikes in such a scene. With w the novelty:

        A = sum w present
        M = mean start + sqrt(sum w max(same, 0)^2) - sqrt(sum w min(same, 0)^2)
        odds = 1 / (CANDIDATES / exp A + 1 / exp M)
    """
    total, share = (novelty * present).sum(-1), novelty * xp.logaddexp(0, present) + 1e-9
    agree, differ = (xp.sqrt((novelty * xp.maximum(each, 0) ** 2).sum(-1) + 1e-9) for each in (same, -same))
    views = xp.maximum((novelty * (present > 0)).sum(-1), MOST_VIEWS)
    margin = (share * start).sum(-1) / share.sum(-1) + (agree - differ) * xp.sqrt(MOST_VIEWS / views)
    return total, -xp.logaddexp(np.log(CANDIDATES) - total, -margin)


def turn_inputs(measures: Mapping[str, float]) -> Floats:
    logs = np.log([max(measures[name], 0) / floor + 1 for name, floor in _TURN_FLOORS.items()])
    return np.append(logs, [1, measures["pretrained"]])


def turn(weights: Weights, given: Any, by_flow: Any, by_descriptors: Any, xp: Any = np) -> tuple[Any, Any]:
    """What to add to an alignment's angle, and the sd of the result. Flow and the extractor each say how much."""
    trust, log_sd = xp.moveaxis(given @ weights["turn"], -1, 0)
    share, apart = 1 / (1 + xp.exp(-trust)), by_descriptors - by_flow
    return by_flow + share * apart, xp.sqrt(xp.exp(2 * log_sd) + weights["turn doubt"] ** 2 * share * apart**2)
