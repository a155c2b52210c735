"""Greedy information gain: the baseline for planners that look ahead."""

from collections.abc import Callable

import attrs
import numpy as np
from scipy.special import entr

from nextview import Bools, Context, Floats, Move, ObservationModel, State, Track, setting
from nextview_plugins.planners.threshold import ThresholdPlanner


def information(likelihood: Floats) -> Callable[[Floats], Floats]:
    """For P(z | h, v), shaped (H, V, Z): a function from a belief to (V,) I(h; z | v) = H(z | v) - H(z | h, v)."""
    noise, flat = entr(likelihood).sum(2), likelihood.reshape(len(likelihood), -1).astype(np.float32)

    def gains(belief: Floats) -> Floats:
        # Spelt out in single precision, the entropy is several times quicker than `entr`.
        outcomes = (belief.astype(np.float32) @ flat).reshape(likelihood.shape[1:]) + np.float32(1e-30)
        return np.asarray(-(outcomes * np.log(outcomes)).sum(1) - belief @ noise)

    return gains


def greedy(likelihood: Floats, move_cost: Floats, decision_cost: Floats, threshold: float = 0.95) -> Callable[..., int]:
    """A policy like `pomdp.solve`'s: the most information for the cost, until a decision is right with `threshold`."""
    gains = information(likelihood)

    def policy(belief: Floats, viewpoint: int, allowed: Bools | None = None) -> int:
        risks = decision_cost @ belief
        if risks.min() <= (1 - threshold) * decision_cost.max() or (allowed is not None and not np.any(allowed)):
            return len(move_cost) + int(risks.argmin())
        rates = gains(belief) / np.maximum(move_cost[viewpoint], 1e-9)
        return int(np.argmax(rates if allowed is None else np.where(allowed, rates, -np.inf)))

    return policy


def belief_over(model: ObservationModel, track: Track) -> Floats:
    """(K,) the track's belief over the rows of an observation model."""
    mass = (track.belief.p[model.hypotheses] if model.mass is None else model.mass) + 1e-300
    return np.asarray(mass / mass.sum())


@attrs.frozen
class ViewCost:
    view_s: float = setting(1.0, doc="What a view costs besides the move, in seconds of moving.", low=0.001)


class Greedy(ThresholdPlanner):
    needs_observation_model = True

    def __init__(self, settings: ViewCost, context: Context) -> None:
        self._view_s = settings.view_s

    def choose(self, track: Track, state: State) -> Move:
        model = state.observation_model(track)
        gains = information(model.probability)(belief_over(model, track))
        index = np.where(state.allowed, gains / (state.cost_s + self._view_s), -np.inf).argmax()
        return Move(
            state.setup.layout.viewpoints[index], f"most information for its cost: {gains[index]:.2f} nats", track.id
        )
