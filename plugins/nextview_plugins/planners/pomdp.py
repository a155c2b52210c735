"""The non-myopic planner of Atanasov et al., with a point-based solver.

    J(x, p) = min{ min_d sum_j L[d, j] p_j,  min_v c(x, v) + E_z J(v, T(p, v, z)) }                       (Eq. 2)

The hypothesis never changes and the viewpoint is known. So a plan that starts by looking from v has an expected cost
that is linear in the belief, alpha . p, and from any x it costs c(x, v) more. J is the least over a set of such plans,
and one backup is one matrix product.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextview import Bools, Context, Floats, Floats32, Move, NextviewError, State, Track
from nextview_plugins.planners.greedy import ViewCost, belief_over, information
from nextview_plugins.planners.threshold import ThresholdPlanner

MAX_SIDE = 1024  # hypotheses, viewpoints or decisions
MAX_ENTRIES = 2**24  # of the likelihood
_MAX_PLANS = 8000
_MAX_BACKUPS = 20_000
_WORK = 2e11  # multiplications in a solve; with the two above, it bounds the time and keeps the result repeatable
_STEP_WORK = 8e7  # multiplications in a step
_PATIENCE = 150  # episodes without a better plan
_HORIZON = 20
_LEAST_GAIN = 0.001  # of a new plan, as a share of the present cost


def solve(likelihood: ArrayLike, move_cost: ArrayLike, decision_cost: ArrayLike) -> "Policy":
    """A policy for `likelihood[hypothesis, viewpoint, outcome]`, `move_cost[from, to]` (the move and its view) and
    `decision_cost[decision, hypothesis]`.

    `policy(belief, viewpoint, allowed=None)` is a viewpoint to move to, or the number of viewpoints plus a decision.
    """
    policy = Policy(likelihood, move_cost, decision_cost)
    policy.improve()
    return policy


class Policy:
    def __init__(self, likelihood: ArrayLike, move_cost: ArrayLike, decision_cost: ArrayLike) -> None:
        table, moves, self._decisions = _checked(likelihood, move_cost, decision_cost)
        self._views, self._gains = len(moves), information(table)
        self._outcomes = [_merged(table[:, view]) for view in range(self._views)]
        # No view is quite free, or the policy could look for ever. Deciding is the last column, and needs no move.
        scale = max(float(np.ptp(self._decisions)), 1e-9)
        self._moves = np.pad(moves.clip(1e-6 * scale, 1e3 * scale), ((0, 0), (0, 1))).astype(np.float32)
        stops = np.unique(self._decisions, axis=0)
        # A plan's spare column takes the cost of the move to it, which then joins the product.
        self._plans = np.zeros((len(stops) + _MAX_PLANS, len(table) + 1), np.float32)
        self._firsts = np.full(len(self._plans), self._views)
        self._count = self._stops = len(stops)
        self._plans[: self._stops, :-1] = stops

    def __call__(self, belief: ArrayLike, viewpoint: int, allowed: ArrayLike | None = None) -> int:
        belief, allowed = self._checked_step(belief, viewpoint, allowed)
        risks = self._decisions @ belief
        if risks.min() - self._decisions.min() > self._moves[viewpoint, :-1][allowed].min(initial=np.inf):
            view, cost = self.best_view(belief, viewpoint, allowed)
            if cost < risks.min():
                return view
        return self._views + int(risks.argmin())

    def best_view(self, belief: Floats, viewpoint: int, allowed: Bools) -> tuple[int, float]:
        """The allowed view of least expected cost, and that cost. It backs up the likeliest few at this very belief."""
        by_plan = np.full(self._views + 1, np.inf)
        np.minimum.at(by_plan, self._firsts[: self._count], self._costs(belief, viewpoint).astype(float))
        rates = self._gains(belief) / self._moves[viewpoint, :-1]
        rows = np.flatnonzero(allowed)
        order = np.column_stack([rows[np.argsort(by_plan[rows])], rows[np.argsort(-rates[rows])]])
        affordable = max(int(_STEP_WORK / (self._count * max(each.size for each in self._outcomes))), 2)
        views = list(dict.fromkeys(order.ravel().tolist()))[: min(affordable, 12)]
        cost, view = min((self._backup(belief, view) @ belief + self._moves[viewpoint, view], view) for view in views)
        return view, float(cost)

    def improve(self, backups: int = _MAX_BACKUPS, start: tuple[Floats, int] | None = None) -> None:
        """Back up the beliefs that simulated episodes reach, last first: from `start`, or from anywhere."""
        rng, size, work, idle = np.random.default_rng(0), self._decisions.shape[1], 0.0, 0
        while backups > 0 and work < _WORK and idle < _PATIENCE:
            if start is None:
                prior = rng.dirichlet(np.ones(size)) if rng.random() < 0.2 else np.full(size, 1 / size)
                path = self._episode(prior, int(rng.integers(self._views)), rng, looked=rng.random() < 0.1)
            else:
                path = self._episode(*start, rng, looked=True)
            idle += 1
            for belief, viewpoint, view in reversed(path):
                if self._count == len(self._plans):
                    return
                plan, present = self._backup(belief, view), self._costs(belief, viewpoint).min()
                backups, work = backups - 1, work + self._count * self._outcomes[view].size
                if plan @ belief + self._moves[viewpoint, view] < present - _LEAST_GAIN * abs(present):
                    self._plans[self._count, :-1], self._firsts[self._count] = plan, view
                    self._count, idle = self._count + 1, 0

    def cached(
        self, store: Callable[[Callable[[], Mapping[str, NDArray[Any]]]], Mapping[str, NDArray[Any]]]
    ) -> "Policy":
        """Take the plans from `store`, which is given the means to solve for them."""

        def solved() -> dict[str, NDArray[Any]]:
            self.improve()
            return {"plans": self._plans[: self._count], "firsts": self._firsts[: self._count]}

        arrays = store(solved)
        self._count = len(arrays["firsts"])
        self._plans[: self._count], self._firsts[: self._count] = arrays["plans"], arrays["firsts"]
        return self

    def _episode(
        self, belief: Floats, viewpoint: int, rng: np.random.Generator, looked: bool
    ) -> list[tuple[Floats, int, int]]:
        """Beliefs, viewpoints and moves. They mostly follow the greedy policy or the best plan, and sometimes try the
        most telling view however far it is, or any view."""
        truth, path, view, planned = rng.choice(len(belief), p=belief), [], viewpoint, rng.random() < 0.4
        for step in range(_HORIZON):
            if step or looked:
                moves = self._moves[viewpoint, :-1]
                if (self._decisions @ belief).min() - self._decisions.min() < 1.5 * moves.min():
                    break
                gains, lot = self._gains(belief), rng.random()
                view = int(self._firsts[self._costs(belief, viewpoint).argmin()]) if planned else self._views
                if lot < 0.12:
                    view = int(gains.argmax() if lot < 0.06 else rng.integers(self._views))
                elif view == self._views:
                    view = int(np.argmax(gains / moves))
                path.append((belief, viewpoint, view))
            outcomes = self._outcomes[view]
            chances = outcomes[:, truth].cumsum()
            belief = belief * outcomes[min(np.searchsorted(chances, rng.random() * chances[-1]), len(chances) - 1)]
            belief, viewpoint = belief / belief.sum(), view
        return path

    def _costs(self, belief: Floats, viewpoint: int) -> Floats32:
        """Each plan's expected cost from here."""
        spare = np.append(belief, 0).astype(np.float32)
        return np.asarray(self._plans[: self._count] @ spare + self._moves[viewpoint, self._firsts[: self._count]])

    def _backup(self, belief: Floats, view: int) -> Floats32:
        """The plan that looks from `view`, and after each outcome follows the plan that is then best."""
        plans, outcomes = self._plans[: self._count], self._outcomes[view]
        plans[:, -1] = self._moves[view, self._firsts[: self._count]]
        # The floor keeps plans sensible for hypotheses that this belief rules out, and numbers out of the slow range.
        joint = outcomes * np.maximum(belief, 1e-9).astype(np.float32)
        best = plans[(np.column_stack([joint, joint.sum(1)]) @ plans.T).argmin(1)]
        return np.asarray((outcomes * (best[:, :-1] + best[:, -1:])).sum(0))

    def _checked_step(self, belief: ArrayLike, viewpoint: int, allowed: ArrayLike | None) -> tuple[Floats, Bools]:
        p, mask = (
            np.asarray(belief, float),
            np.ones(self._views, bool) if allowed is None else np.asarray(allowed, bool),
        )
        if p.shape != self._decisions.shape[1:] or not (p.min() >= 0 and 0 < p.sum() < np.inf):
            raise NextviewError(f"belief must be {self._decisions.shape[1]} probabilities")
        if mask.shape != (self._views,) or not 0 <= viewpoint < self._views:
            raise NextviewError(f"viewpoint must be one of the {self._views}, and allowed must have a flag for each")
        return p / p.sum(), mask


def _checked(*given: ArrayLike) -> tuple[Floats, Floats, Floats]:
    shape, moves_shape, decisions_shape = map(np.shape, given)
    if (
        len(shape) != 3
        or 0 in (*shape, *decisions_shape)
        or moves_shape != (shape[1],) * 2
        or decisions_shape[1:] != shape[:1]
    ):
        raise NextviewError(
            "the shapes must be likelihood (H, V, Z), move_cost (V, V) and decision_cost (D, H), "
            f"not {shape}, {moves_shape} and {decisions_shape}"
        )
    if max(*shape[:2], decisions_shape[0]) > MAX_SIDE or np.prod(shape) > MAX_ENTRIES:
        raise NextviewError(
            f"the limits are {MAX_SIDE} hypotheses, viewpoints and decisions, and {MAX_ENTRIES:,} likelihoods, "
            f"which {shape} and {decisions_shape} exceed"
        )
    table, moves, decisions = (np.asarray(each, np.float64) for each in given)
    if not (table.min() >= 0 and np.allclose(table.sum(2), 1, atol=0.01)):
        raise NextviewError("likelihood must hold probabilities that add up to 1 over its last axis")
    if not (moves.min() >= 0 and np.isfinite(decisions).all()):
        raise NextviewError("move costs must not be negative or NaN, and decision costs must be finite")
    return table / table.sum(2, keepdims=True), moves, decisions


def _merged(table: Floats) -> Floats32:
    """(outcomes, H) from (H, Z), with outcomes that lead to the same belief added together."""
    columns = table.T[table.any(0)]
    groups = np.unique((columns / columns.sum(1, keepdims=True)).round(9), axis=0, return_inverse=True)[1]
    merged = np.zeros((groups.max() + 1, len(table)))
    np.add.at(merged, groups, columns)
    return np.maximum(merged, 1e-12).astype(np.float32)


class Pomdp(ThresholdPlanner):
    """For any likelihood and layout. It plans afresh for each view, over the hypotheses that still matter."""

    needs_observation_model = True
    _ROWS, _BACKUPS = 32, 250

    def __init__(self, settings: ViewCost, context: Context) -> None:
        self._view_s = settings.view_s

    def choose(self, track: Track, state: State) -> Move:
        model, layout, here = state.observation_model(track), state.setup.layout, state.visited[-1].index
        belief = belief_over(model, track)
        rows = np.argsort(-belief)[: self._ROWS]
        belief, hypotheses = belief[rows] / belief[rows].sum(), model.hypotheses[rows]
        objects, tolerance_deg = track.belief.hypotheses.objects[hypotheses], state.request.yaw_tolerance_deg
        wrong = objects[:, None] != objects
        if tolerance_deg is not None:
            wrong |= np.abs([track.belief.yaw_errors_deg(row, hypotheses) for row in hypotheses]) > tolerance_deg
        # Here, and the nearest of the views that are left. A wrong answer costs so much that stopping pays only at
        # about the accepted error, and staying costs as much, since a second frame tells nothing.
        views = np.append(here, np.argsort(np.where(state.allowed, state.cost_s, np.inf))[: state.allowed.sum()])
        views = views[:: len(views) // MAX_SIDE + 1]
        costs = layout.cost_s[np.ix_(views, views)] + self._view_s
        mistake = costs[0, 1:].min() / state.max_error
        np.fill_diagonal(costs, mistake)
        costs[:, 0] = mistake
        policy = Policy(model.probability[np.ix_(rows, views)], costs, wrong * mistake)
        policy.improve(self._BACKUPS, (belief, 0))
        view, _ = policy.best_view(belief, 0, np.arange(len(views)) > 0)
        return Move(layout.viewpoints[views[view]], "the first move of the cheapest plan", track.id)
