"""Episodes on a table of likelihoods, for comparing policies."""

import numpy as np


def episode_costs(policy, likelihood, move_cost, decision_cost, episodes):
    """Each episode's moves, plus the expected cost of its decision. The first view is free, from a random start.

    The nth look from a viewpoint in an episode has the same outcome under every policy.
    """
    hypotheses, views, outcomes = likelihood.shape
    cumulative, costs = likelihood.cumsum(2), []
    for episode in range(episodes):
        rng = np.random.default_rng(episode)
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


def far_side_table(hypotheses=4, near=10, poor=0.55, distance=8.0):
    """Poor views close together, and two good ones a long move away."""
    right = np.append(np.full(near, poor), [0.95, 0.95])[:, None]
    likelihood = np.where(np.eye(hypotheses, dtype=bool)[:, None], right, (1 - right) / (hypotheses - 1))
    far = np.arange(near + 2) >= near
    return likelihood, 1 + distance * (far[:, None] != far), 200 * (1 - np.eye(hypotheses))


def corridor_table(hypotheses=3, length=12, poor=0.5):
    """Views along a line, of which only the last is good."""
    right = np.append(np.full(length - 1, poor), 0.97)[:, None]
    likelihood = np.where(np.eye(hypotheses, dtype=bool)[:, None], right, (1 - right) / (hypotheses - 1))
    return likelihood, 1 + 2.0 * np.abs(np.arange(length)[:, None] - np.arange(length)), 200 * (1 - np.eye(hypotheses))
