"""Fits the verifier's weights to the collected episodes.

The usual misfits and the turn are fitted to the true objects alone. Each judge is then fitted by itself, through the
sums that a run uses, so that neither leans on the other.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from worlds import ANGLES

from nextview_plugins.likelihoods.appearance import network, own_scale, verifier

TESTS = 20
LOOKS = 15  # for each episode of a batch, on average at most
WIDTHS = {"cell": 24, "halve": 32, "near": 32, "wide": 32, "mix": 48, "out": 3}
NETWORK_STEPS, NETWORK_DECAY = 3000, 3e-4
CANDIDATES, VIEWS, MISFITS = 5, len(ANGLES), len(own_scale.MISFITS)
SUBSETS = np.array(list(itertools.product((0.0, 1.0), repeat=VIEWS))[1:])  # of an episode's views
SUBSET_SHARES = np.array([0, 0.5 / 4, 0.3 / 6, 0.1 / 4, 0.1])[SUBSETS.sum(1).astype(int)]


def tensors(episodes):
    """Arrays with a row for each episode, and arrays with a row for each look. A slot with no look holds -1."""
    runs = {
        name: np.array([each[name] for each in episodes], np.float32) for name in ("clutter", "weight", "strangers")
    }
    runs |= {name: np.zeros((len(episodes), CANDIDATES), np.float32) for name in ("true", "right", "wrong")}
    runs["slots"], looks = np.full((len(episodes), CANDIDATES, VIEWS), -1), []
    runs["proposed"] = np.zeros(runs["slots"].shape, np.float32)
    for row, episode in enumerate(episodes):
        for column, candidate in enumerate(episode["candidates"]):
            at = row, column
            runs["true"][at], runs["right"][at], runs["wrong"][at] = (
                candidate["true"],
                candidate["right"],
                not candidate["kin"],
            )
            runs["proposed"][at][list(candidate["proposed"])] = 1
            for view, measures in candidate["looks"].items():
                runs["slots"][at][view] = len(looks)
                look = dict(zip(("misfits", "own", "scene"), own_scale.inputs(measures), strict=True))
                look |= {name: measures[name] for name in ("maps", "yaw error", "flow turn", "descriptor turn")}
                look |= {"turn inputs": verifier.turn_inputs(measures), "turns": candidate["symmetry"] > 0}
                looks.append(look | {"weight": episode["weight"] * candidate["true"]})
    return runs, {name: np.array([each[name] for each in looks], "f2" if name == "maps" else "f4") for name in looks[0]}


def minimised(loss, free, batches, steps, rate):
    """By Adam."""

    @jax.jit
    def update(free, moments, batch, step):
        gradient, size = jax.grad(loss)(free, batch), rate * jnp.minimum(step / 100, 1) * (1 - step / steps)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], gradient)
        second = jax.tree.map(lambda m, g: 0.99 * m + 0.01 * g * g, moments[1], gradient)
        return jax.tree.map(lambda p, m, v: p - size * m / (jnp.sqrt(v) + 1e-8), free, first, second), (first, second)

    free = jax.tree.map(np.float32, free)
    moments = (jax.tree.map(np.zeros_like, free),) * 2
    for step in range(steps):
        free, moments = update(free, moments, batches(), step)
    return free


def drawn(data, rng, count, leaving=()):
    shares = data["weight"].astype(float)
    rows = rng.choice(len(shares), count, p=shares / shares.sum())
    return {name: each[rows] for name, each in data.items() if name not in leaving}


def student(error, sd):
    return jnp.log(sd) + 3 * jnp.log1p(jnp.square(error / sd) / 5)


def of_true_objects(looks, rng):
    def positive(free):
        return free | {"own share": jnp.exp(free["own share"]), "excuse": jnp.exp(free["excuse"]) * own_scale.FLOORS}

    def loss(free, batch):
        mean, sd = own_scale.usual(positive(free), batch["own"], batch["scene"], jnp)
        misfits = student(jnp.log(batch["misfits"] + own_scale.FLOORS) - mean, sd).mean()
        too_narrow = 10 * jnp.square(jnp.log(0.2 / sd).clip(0)).mean()  # some misfits sit at their limit
        change, sd = verifier.turn(free, batch["turn inputs"], batch["flow turn"], batch["descriptor turn"], jnp)
        turns = (batch["turns"] * student(batch["yaw error"] + change, sd)).mean()
        return misfits + too_narrow + turns + 1e-3 * jnp.square(free["turn"]).sum()

    free = {
        "own share": np.full(MISFITS, -1.0),
        "excuse": np.zeros((own_scale.EXCUSES, MISFITS)),
        "log sd": np.zeros((own_scale.EXCUSES, MISFITS)),
        "turn": np.zeros((looks["turn inputs"].shape[1], 2)),
        "turn doubt": np.array(0.5),
    }
    return positive(minimised(loss, free, lambda: drawn(looks, rng, 256, ["maps"]), 2000, 0.03))


def scores(ratios, runs, subsets=SUBSETS):
    """(subsets, episodes, candidates) A and the log odds, and which candidates those views propose."""
    compared, clutter, views = runs["slots"] >= 0, runs["clutter"][:, None], subsets[:, None, None]
    present, same, start = verifier.verify(ratios[runs["slots"]], clutter, jnp)
    present = jnp.where(compared, present, verifier.miss(clutter, jnp))
    same = jnp.where(compared, same, verifier.missed_same(clutter, jnp))
    return *verifier.fused(present, same, start * compared, views, jnp), (runs["proposed"] * views).max(3)


def run_loss(ratios, runs):
    """The object against a stranger; each other object, as if the true one were not taught; and which fits best."""
    fit, odds, live = scores(ratios, runs)
    true, rivals = runs["true"] * live, jnp.maximum(runs["wrong"], runs["right"]) * live
    withheld = (true * jax.nn.softplus(-odds)).sum(2)
    misnamed = jnp.log1p((runs["wrong"] * live * jnp.exp(odds.clip(max=30))).sum(2))
    every, own = (jax.nn.logsumexp(jnp.where(each, fit, -1e3), 2) for each in (rivals, true))
    outranked = true.max(2) * (every - own)
    return (SUBSET_SHARES @ (withheld + runs["strangers"] * misnamed + outranked)).mean()


def batch_of(runs, looks, rng, episodes, names):
    """Some episodes, and their looks, padded or cut to a fixed number."""
    batch, size = drawn(runs, rng, episodes), episodes * LOOKS
    used = batch["slots"] >= 0
    numbers = used.cumsum().reshape(used.shape) - 1
    whole = (numbers[:, -1, -1] < size)[:, None, None]
    rows = np.resize(batch["slots"][used], size)
    batch |= {"slots": np.where(used & whole, numbers, -1), "proposed": batch["proposed"] * whole}
    return batch, {name: looks[name][rows] for name in names}


def own_scale_tests(runs, looks, rng):
    def positive(free):
        return free | {"tests": jax.nn.softplus(3 * free["tests"]) / 3, "test cost": jax.nn.softplus(free["test cost"])}

    def loss(free, batch):
        weights, (runs, looks) = positive(free), batch
        decay = sum(jnp.square(weights[name]).sum() for name in ("tests", "test cost"))
        decay += 2 * sum(jnp.square(weights[name][1:]).sum() for name in ("test bias", "worth"))
        return run_loss(own_scale.ratios(weights, looks["z"], looks["given"], jnp), runs) + 1e-4 * decay

    first = np.eye(looks["given"].shape[1])[0]
    free = {
        "tests": rng.normal(-0.8, 0.4, (MISFITS, TESTS)),
        "test bias": np.outer(first, rng.normal(-1, 0.5, TESTS)),
        "test cost": rng.normal(-0.5, 0.3, (TESTS, 3)),
        "worth": np.outer(first, [14.0, 8.0, 2.0]),
    }
    return positive(minimised(loss, free, lambda: batch_of(runs, looks, rng, 64, ["z", "given"]), 3000, 0.03))


def convolutions(runs, looks, rng):
    def loss(free, batch):
        runs, looks = batch
        ratios = network.ratios(free, looks["maps"].astype(jnp.float32), looks["z"], looks["given"], jnp)
        return run_loss(ratios, runs) + NETWORK_DECAY * sum(jnp.square(free[f"{name} weight"]).sum() for name in WIDTHS)

    def batch():
        runs_, looks_ = batch_of(runs, looks, rng, 24, ["maps", "z", "given"])
        return runs_, looks_ | {"maps": looks_["maps"][:, :, :: rng.choice([-1, 1])]}

    pooled = 2 * (WIDTHS["near"] + WIDTHS["wide"]) + len(network.FACTS) + looks["given"].shape[1]
    inputs = looks["maps"].shape[-1], 4 * WIDTHS["cell"], 9 * WIDTHS["halve"], 9 * WIDTHS["near"], pooled, WIDTHS["mix"]
    free = {}
    for (name, width), count in zip(WIDTHS.items(), inputs, strict=True):
        free[f"{name} weight"] = rng.normal(0, (1 / count) ** 0.5 * (0.2 if name == "out" else 1.4), (count, width))
        free[f"{name} bias"] = np.full(width, 0.5 * (name == "out"))
    return minimised(loss, free, batch, NETWORK_STEPS, 4e-3)


def train(episodes, seed=0):
    (runs, looks), rng = tensors(episodes), np.random.default_rng(seed)
    weights = of_true_objects(looks, rng)
    standard = own_scale.standardised(jax.tree.map(np.asarray, weights), looks["misfits"], looks["own"], looks["scene"])
    looks["z"], looks["given"] = (each.astype(np.float32) for each in standard)
    weights |= own_scale_tests(runs, looks, rng) | convolutions(runs, looks, rng)
    return {name: np.asarray(each, np.float32) for name, each in weights.items()}
