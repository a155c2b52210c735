"""A planner reads the search so far, and chooses the next view or closes a track."""

import attrs
import numpy as np

from nextview import Context, Decide, Move, State, setting


@attrs.frozen
class Settings:
    view_s: float = setting(3.0, doc="What a view costs besides the move, in seconds of moving.", low=0.001)


class Spread:
    """One planner serves many runs, so anything that belongs to a run goes in `state.memory`."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings

    def plan(self, state: State) -> Move | Decide | None:
        """Asked after each view, and again after each `Decide`. None ends the run."""
        for track in state.undecided:
            if state.sure(track):
                return Decide(track.id, "sure enough")
        if not state.undecided or not state.allowed.any():
            return None
        viewpoints = state.setup.layout.viewpoints
        apart_deg = np.array([min(each.degrees_to(seen) for seen in state.visited) for each in viewpoints])
        best = np.where(state.allowed, apart_deg / (state.cost_s + self._settings.view_s), -np.inf).argmax()
        return Move(viewpoints[best], f"{apart_deg[best]:.0f} degrees from any view so far")
