"""Episodes on a table of likelihoods, for comparing policies."""

import numpy as np


def episode_costs(policy, likelihood, move_cost, decision_cost, episodes, seed=0):
    """Each episode's moves, plus the expected cost of its decision. The first view is free, from a random start.

    The nth look from a viewpoint in an episode has the same outcome under every policy.
    """
    hypotheses, views, outcomes = likelihood.shape
    cumulative, costs = likelihood.cumsum(2), []
    for episode in range(episodes):
        rng = np.random.default_rng([episode, seed])
        truth, here, draws = episode % hypotheses, rng.integers(views), rng.random((views, 200))
        belief, looks, cost = np.ones(hypotheses), np.zeros(views, int), 0.0
        while True:
            outcome = min(np.searchsorted(cumulative[truth, here], draws[here, looks[here]]), outcomes - 1)
            looks[here] += 1
            belief = belief * likelihood[:, here, outcome]
            belief /= belief.sum()
            action = policy(belief, here) if looks.sum() < 200 else views + (decision_cost @ belief).argmin()
            if action >= views:
                break
            cost, here = cost + move_cost[here, action], action
        costs.append(cost + decision_cost[action - views] @ belief)
    return np.array(costs)


def _near_and_far(near, far, distance, mistake):
    """Ten views with the likelihood `near`, (H, Z), and two with `far`, a long move away."""
    away = np.arange(12) >= 10
    return np.where(away[:, None], far[:, None], near[:, None]), 1.0 + distance * (away[:, None] != away), mistake


def far_side_table():
    """Two hypotheses. The views nearby are right two times in three, and the far ones nearly always."""
    near, far = (np.array([[right, 1 - right], [1 - right, right]]) for right in (0.67, 0.999))
    return _near_and_far(near, far, 14, 10_000 * (1 - np.eye(2)))


def decoy_table():
    """Two objects at four yaws. The views nearby tell much of the yaw, which no decision needs, and little else."""
    yaws = np.full((4, 4), 0.15) + 0.4 * np.eye(4)
    near, far = (np.kron([[right, 1 - right], [1 - right, right]], yaws) for right in (0.6, 0.98))
    return _near_and_far(near, far, 8, 100 * np.kron(1 - np.eye(2), np.ones((1, 4))))
