"""Planners that ignore the belief."""

import attrs
import numpy as np

from nextview import Context, Move, State, Track, setting, wrap_deg
from nextview_plugins.planners.threshold import ThresholdPlanner


@attrs.frozen
class SweepSettings:
    step_deg: float = setting(0.0, doc="The turn between views; 0 takes every viewpoint in order.", low=-180, high=180)


class Sweep(ThresholdPlanner):
    def __init__(self, settings: SweepSettings, context: Context) -> None:
        self._step_deg = settings.step_deg

    def choose(self, track: Track, state: State) -> Move:
        layout, here = state.setup.layout, state.visited[-1]
        if self._step_deg and here.angle_deg is not None:
            distance = np.abs(wrap_deg(layout.angles_deg - here.angle_deg - self._step_deg))
        else:
            distance = (np.arange(len(layout.viewpoints), dtype=float) - here.index) % len(layout.viewpoints)
        index = np.where(state.allowed, distance, np.inf).argmin()
        return Move(layout.viewpoints[index], "the next view of the sweep", track.id)


@attrs.frozen
class RandomSettings:
    seed: int = setting(0, doc="Seeds the choices.", low=0)


class Random(ThresholdPlanner):
    def __init__(self, settings: RandomSettings, context: Context) -> None:
        self._seed = settings.seed

    def choose(self, track: Track, state: State) -> Move:
        # Seeded by the pixels too, so that scenes differ in their order, while each one is repeatable.
        frame = track.sightings[-1].frame
        pixels = frame.depth_m if frame.colour is None else frame.colour
        scene = 0 if pixels is None else int(pixels[::16, ::16].sum())
        index = np.random.default_rng([self._seed, scene, len(state.visited)]).choice(np.flatnonzero(state.allowed))
        return Move(state.setup.layout.viewpoints[index], "chosen at random", track.id)
