"""A refiner turns the winning hypothesis, which lies on a grid, into a continuous pose."""

import attrs
import numpy as np

from nextview import Context, Estimate, State, Track, setting


@attrs.frozen
class Settings:
    window_deg: float = setting(25.0, doc="The fit takes the hypotheses this near to the winner.", low=1, high=90)


class Parabola:
    """Near its peak a belief is Gaussian: log p = -(yaw - mean)^2 / (2 sd^2) + c."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings

    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        belief, table, window_deg = track.belief, track.belief.hypotheses, self._settings.window_deg
        yaw_deg, pose = float(table.yaw_deg[hypothesis]), None if table.poses is None else table.poses[hypothesis]
        if np.isnan(yaw_deg):  # a round object has none
            return Estimate(world_from_object=pose)
        rows = belief.rows_like(hypothesis)
        offsets_deg = belief.yaw_errors_deg(hypothesis, rows)
        near = (np.abs(offsets_deg) <= window_deg) & np.isfinite(belief.log_p[rows])
        if pose is None and len(np.unique(offsets_deg[near].round(3))) >= 3:
            curve, slope, _ = np.polyfit(offsets_deg[near], belief.log_p[rows[near]], 2)
            if abs(slope) < -2 * curve * window_deg:  # it has a top, within the window
                return Estimate(yaw_deg - slope / (2 * curve), (-2 * curve) ** -0.5)
        return Estimate(yaw_deg, world_from_object=pose)
