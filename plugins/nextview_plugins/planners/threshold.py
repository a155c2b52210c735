"""The threshold stop, shared by planners that only choose views."""

import abc

from nextview import Decide, Move, State, Track


class ThresholdPlanner(abc.ABC):
    """Takes the tracks in turn, and looks at each until it is sure or no view is left."""

    def plan(self, state: State) -> Move | Decide | None:
        for track in state.undecided:
            if state.sure(track):
                return Decide(track.id, f"the chance of a wrong answer is under {state.max_error:g}")
        if not state.undecided:
            return None
        track = state.undecided[0]
        return self.choose(track, state) if state.allowed.any() else Decide(track.id, self.exhausted(track, state))

    def exhausted(self, track: Track, state: State) -> str:
        """Why a track that is in doubt is closed when no view is left."""
        return "every view has been taken"

    @abc.abstractmethod
    def choose(self, track: Track, state: State) -> Move | Decide:
        """The next view for a track that is in doubt. At least one viewpoint is allowed."""
