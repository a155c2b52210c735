"""Tells "hidden there" from "different there" by where a template and a frame disagree: a small convolutional network.

It sees only how the two agree, never the object, so teaching trains nothing.
"""

from typing import Any

import numpy as np

from nextview_plugins.likelihoods.appearance.own_scale import MISFITS, Weights

# What the maps cannot show, since alignment and relighting have taken it out.
FACTS = np.array(
    [
        list(MISFITS).index(name)
        for name in ("gain", "tint", "green tint", "stretch", "shift", "zoom", "strain", "pair distance", "new detail")
    ]
)
_NATS = 4.0  # for each unit of its output


def ratios(weights: Weights, maps: Any, z: Any, circumstances: Any, xp: Any = np) -> Any:
    """(N, 3) as `verifier.verify` takes them, from (N, CELLS, CELLS, channels) maps."""

    def layer(name: str, inputs: Any) -> Any:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name} weight"] + weights[f"{name} bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def convolved(name: str, inputs: Any, span: int, stride: int) -> Any:
        side, rim = inputs.shape[1], span // 3
        padded = xp.pad(inputs, ((0, 0), (rim, rim), (rim, rim), (0, 0)))
        shifted = [padded[:, y : y + side : stride, x : x + side : stride] for y in range(span) for x in range(span)]
        return xp.maximum(layer(name, xp.concatenate(shifted, -1)), 0)

    near = convolved("near", convolved("halve", xp.maximum(layer("cell", maps), 0), 2, 2), 3, 1)
    pooled = [pool(each, (1, 2)) for each in (near, convolved("wide", near, 3, 2)) for pool in (xp.mean, xp.max)]
    mixed = layer("mix", xp.concatenate([*pooled, z[:, FACTS] / 2, circumstances], -1))
    return _NATS * layer("out", xp.maximum(mixed, 0))
