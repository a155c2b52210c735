import numpy as np

from nextview import Context, Estimate, NoSettings, State, Track

_PEAK_DEG = 15.0


class Interpolate:
    """The mean of the belief's peak, between the hypotheses' yaws, and the whole belief's spread about it."""

    def __init__(self, settings: NoSettings, context: Context) -> None:
        pass

    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        belief = track.belief
        if np.isnan(yaw_deg := belief.hypotheses.yaw_deg[hypothesis]):
            return Estimate()
        rows = belief.rows_like(hypothesis)
        errors_deg, p = belief.yaw_errors_deg(hypothesis, rows), np.exp(belief.log_p[rows] - belief.log_p[hypothesis])
        offset_deg = np.average(errors_deg, weights=p * (np.abs(errors_deg) <= _PEAK_DEG))
        return Estimate(yaw_deg + offset_deg, np.sqrt(np.average(np.square(errors_deg - offset_deg), weights=p)))
