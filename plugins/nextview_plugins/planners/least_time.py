"""Plans for the least expected time to a sure answer."""

import attrs
import numpy as np

from nextview import Bools, Context, Decide, Floats, Ints, Move, ObservationModel, State, Track, setting
from nextview_plugins.planners.threshold import ThresholdPlanner

_NATS_A_VIEW = 0.5, 3.0  # the least and the most that a view beyond the two that are planned is expected to tell
_HOPELESS = 0.5  # nats that all the remaining views together must promise
_SHORTLIST = 5  # first moves that are followed by a second


@attrs.frozen
class LeastTimeSettings:
    view_s: float = setting(0.15, doc="The time to capture and score one view.", low=0.001)


class LeastTime(ThresholdPlanner):
    """Looks two views ahead:

        T(b, x) = 0 if b is sure, else min over v of cost(x, v) + view_s + sum over z of P(z | b, v) T(b', v)

    Beyond that, the time left is estimated from the log-odds that are still missing, at the rate of the best
    view that is left. For a table that need not stop, x includes its speed: each view may be passed either way or
    stopped at, and turning back costs its braking.
    """

    def __init__(self, settings: LeastTimeSettings, context: Context) -> None:
        self._view_s = settings.view_s

    def exhausted(self, track: Track, state: State) -> str:
        return state.observation_model(track).hopeless or super().exhausted(track, state)

    def choose(self, track: Track, state: State) -> Move | Decide:
        model, layout = state.observation_model(track), state.setup.layout
        if model.hopeless:
            return Decide(track.id, model.hopeless)
        mass = track.belief.p[model.hypotheses] if model.mass is None else model.mass
        views, answers = np.flatnonzero(state.allowed), _answers(track, model.hypotheses, state)
        leader = int(np.where(answers[(answers @ mass).argmax()], mass, -1).argmax())
        rivals = ~answers[answers[:, leader].argmax()].astype(bool)
        rival = int(np.where(rivals, mass, -1).argmax())
        apart = _separation(model.probability[:, views], leader)
        objects = track.belief.hypotheses.objects[model.hypotheses]
        named = objects >= 0
        stuck = rivals & named & named[leader] & (apart.sum(1) < _HOPELESS)
        if state.request.yaw_tolerance_deg is None and not state.answered(track):  # the name can be had without the yaw
            stuck &= objects != objects[leader]
        if (
            mass[stuck].sum() > state.max_error * (mass[stuck].sum() + mass[~rivals].sum())
            and mass[stuck | ~rivals].sum() > 0.8 * mass.sum()
        ):
            pair = [leader, int(np.where(stuck, mass, -1).argmax())]
            names = (_name(track, row, len(set(objects[pair])) == 1) for row in model.hypotheses[pair])
            return Decide(track.id, "no view that is left tells {} from {}".format(*names))

        view_s = layout.motion.lag_s if layout.motion else self._view_s
        cost_s = layout.cost_s[np.ix_(views, views)] + view_s
        ways_s, ways_deg_s = _ways(state)
        usual_s = float(np.quantile(layout.cost_s, 0.3)) + view_s
        probability = model.probability[:, views]
        nats_a_view = np.clip(_drift(probability, mass, rivals).max(), *_NATS_A_VIEW)

        def left_s(joint: Floats) -> Floats:
            """The estimated time left, times the probability of getting there; `joint` is (hypotheses, ...)."""
            total = joint.sum(0)
            best = np.tensordot(answers, joint, 1).max(0)
            missing = np.log((total - best).clip(1e-30) / best.clip(1e-30) * (1 - state.max_error) / state.max_error)
            return np.asarray(total * usual_s * np.where(missing > 0, 0.6 + missing / nats_a_view, 0))

        joint = (mass / mass.sum())[:, None, None] * probability  # (K, V, Z)
        first_s, after_s = state.cost_s[views] + view_s, left_s(joint)
        short = np.argsort(first_s + after_s.sum(1), kind="stable")[:_SHORTLIST]
        totals = (first_s + after_s.sum(1))[short]
        stops = np.zeros(len(short), bool)
        if len(views) > 1 and joint.size * probability[0].size < 2e7:
            for index, first in enumerate(short):
                open_ = np.flatnonzero(after_s[first] > 1e-3 * usual_s)
                reach = joint[:, first, open_]
                second_s = left_s(reach[:, :, None, None] * probability[:, None]).sum(2)
                # The model does not know that the second view repeats the first if it is close by.
                second_s[:, cost_s[first] < 0.6 * usual_s] += 0.5 * after_s[first, open_, None]
                second_s[:, first] = np.inf
                by_way = []
                for way_s, speed_deg_s in zip(ways_s[:, views[first]], ways_deg_s, strict=True):
                    onward_s = layout.cost_from(attrs.evolve(layout.viewpoints[views[first]], speed_deg_s=speed_deg_s))
                    then_s = second_s + np.outer(reach.sum(0), onward_s[views] + view_s)
                    by_way.append(way_s + view_s + then_s.min(1).sum())
                totals[index], stops[index] = min(by_way), bool(layout.motion) and not ways_deg_s[np.argmin(by_way)]
        best = short[totals.argmin()]
        why = _why(track, model, leader, rival, apart[rival, best], views[best], state)
        goal = layout.viewpoints[views[best]]
        return Move(attrs.evolve(goal, still=True) if stops[totals.argmin()] else goal, why, track.id)


def _ways(state: State) -> tuple[Floats, list[float]]:
    """(W, V) the time to each viewpoint by each way of taking a view, and the table's speed in each."""
    layout, here = state.setup.layout, state.visited[-1]
    if layout.motion is None or here.angle_deg is None:
        return state.cost_s[None], [0.0]
    ways_s = layout.motion.after_view(here.angle_deg, here.speed_deg_s, layout.angles_deg)
    ways_s[ways_s[:2].argmax(0), np.arange(ways_s.shape[1])] = np.inf  # the rig passes by the quicker way
    return ways_s, [layout.motion.sweep_deg_s, -layout.motion.sweep_deg_s, 0.0]


def _answers(track: Track, rows: Ints, state: State) -> Floats:
    """(answers, K) 1 where a hypothesis gives that answer."""
    objects, tolerance = track.belief.hypotheses.objects[rows], state.yaw_tolerance_deg
    same = objects[:, None] == objects
    if tolerance is not None:
        same &= np.array([np.abs(track.belief.yaw_errors_deg(row, rows)) <= tolerance for row in rows])
    return np.unique(same, axis=0).astype(np.float64)


def _separation(probability: Floats, leader: int) -> Floats:
    """(K, V) the Bhattacharyya distance of each hypothesis's outcomes from the leader's."""
    return np.asarray(-np.log(np.sqrt(probability * probability[leader]).sum(2) + 1e-12))


def _drift(probability: Floats, mass: Floats, rivals: Bools) -> Floats:
    """(V,) the nats that a view is expected to add for the leading answer, if that is right: KL(leader || rivals)."""
    ours, theirs = (np.average(probability, 0, mass * each + 1e-30) + 1e-9 for each in (~rivals, rivals))
    return np.asarray((ours * np.log(ours / theirs)).sum(1))


def _name(track: Track, row: int, with_yaw: bool) -> str:
    verdict = track.belief.verdict(int(row))
    name = verdict.object or {"unknown": "a stranger", "empty": "an empty table"}[verdict.outcome]
    return f"{name} at {track.belief.hypotheses.yaw_deg[row]:.0f} degrees" if with_yaw else name


def _why(track: Track, model: ObservationModel, leader: int, rival: int, apart: float, view: int, state: State) -> str:
    rows = model.hypotheses[[leader, rival]]
    one, other = (_name(track, row, len(set(track.belief.hypotheses.objects[rows])) == 1) for row in rows)
    if model.mass is not None and track.belief.answers[:-2].max() < 0.2:
        why = "nothing taught has shown yet, so it looks from a new side"
    else:
        why = f"to tell {one} from {other}" if apart > 0.05 else f"on the way to telling {one} from {other}"
    if model.blocked is not None and model.blocked[state.visited[-1].index] > model.blocked[view] + 0.2:
        why += "; it is probably less hidden there"
    return why
