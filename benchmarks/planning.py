"""The POMDP solver against tuned greedy information gain, on the same episodes.

usage: python benchmarks/planning.py PLANNING_NPZ [EPISODES [SEED]]
"""

import sys
import time
from pathlib import Path

import numpy as np

from nextview_plugins.planners.greedy import greedy
from nextview_plugins.planners.pomdp import solve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planning import decoy_table, episode_costs, far_side_table

THRESHOLDS = (0.8, 0.9, 0.95, 0.97, 0.99, 0.998, 0.9995)


def compare(name, tables, episodes, seed):
    started = time.process_time()
    policy, steps = solve(*tables), []
    solved_s = time.process_time() - started

    def timed(belief, viewpoint):
        started = time.process_time()
        action = policy(belief, viewpoint)
        steps.append(time.process_time() - started)
        return action

    ours = episode_costs(timed, *tables, episodes, seed)
    tuned = min((episode_costs(greedy(*tables, each), *tables, episodes, seed) for each in THRESHOLDS), key=np.mean)
    print(
        f"{name}: pomdp {ours.mean():.2f}, tuned greedy {tuned.mean():.2f}, ratio {ours.mean() / tuned.mean():.2f} "
        f"(difference good to {np.std(ours - tuned) / np.sqrt(episodes):.2f}); solved in {solved_s:.1f} s; "
        f"a step {np.mean(steps) * 1e3:.1f} ms, 99% under {np.percentile(steps, 99) * 1e3:.1f} ms",
        flush=True,
    )


def main(path, episodes="4400", seed="0"):
    episodes, seed = int(episodes), int(seed)
    compare("far side", far_side_table(), episodes // 4, seed)
    compare("decoys", decoy_table(), episodes // 4, seed)
    with np.load(path) as arrays:
        compare(Path(path).name, [arrays[key] for key in ("likelihood", "move_cost", "decision_cost")], episodes, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
