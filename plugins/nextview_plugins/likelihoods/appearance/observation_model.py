"""Predicts what each viewpoint would tell about the hypotheses that still matter."""

import itertools

import numpy as np

from nextview import EMPTY, UNKNOWN, YAW_TOLERANCE_DEG, Belief, Floats, ObservationModel, State, wrap_deg
from nextview_plugins.likelihoods.appearance.candidates import Candidates
from nextview_plugins.likelihoods.appearance.evidence import Evidence
from nextview_plugins.likelihoods.appearance.yaws import GRID_DEG, least_sd_deg
from nextview_plugins.likelihoods.open_set import novelty
from nextview_plugins.matchers.templates.similarity import MOST_NATS, Similarity

MOST_MODES = 4
BLOCKED = 0.25  # the chance that a view is hidden, before any is seen
_BLOCKER_DEG = 35.0  # how far round the table one obstacle reaches
_BLOCKED_RANGE = 0.03, 0.85  # no view is sure to be clear, or hidden
_AHEAD_DEG = 60  # how much further round an obstacle stands that just reaches the object's side
_ALL_BUT_HIDDEN = 0.625  # the hidden share from which a view tells nothing
_ELSEWHERE = 0.35  # of what hid it so far, that is expected at any other angle
_NEGLIGIBLE = 0.05  # of `max_error`
_TWIN = 0.6  # of the leader's log ratio, which a look-alike reaches
_PLAIN = 6.0  # and the least that it needs
_SURE_SDS = 3.5  # that a tolerance must span before a yaw is sure
_VIEWS_IF_SPOILT, _ENOUGH_VIEWS = 5, 9  # after which a run gives up
_SEARCH_SPREAD = 2.0  # until something shows, views are spread this much wider, since obstacles are
_FOOLED = 0.02  # the chance that a stranger, or a bystander, looks like a candidate in one more view


def predict(
    belief: Belief, evidence: Evidence, run: Candidates, similarity: Similarity, state: State
) -> ObservationModel:
    """Outcomes are: each mode seen best; another taught object; a bare table; nothing known; and nothing new."""
    angles_deg = state.setup.layout.angles_deg
    modes, masses, rest = _modes(belief, evidence, run, state)
    count = len(modes)
    nats = np.zeros((count, count, len(angles_deg)))
    for i, j in itertools.combinations(range(count), 2):
        (one, yaw), (other, other_yaw) = (
            (mode // len(GRID_DEG), GRID_DEG[mode % len(GRID_DEG)]) for mode in (modes[i], modes[j])
        )
        apart_deg = abs(float(run.templates.apart_deg(one, yaw, other_yaw)))
        if one == other and apart_deg < 2 * _near_deg(state):  # the flank of one peak, which any view may sharpen
            sd_deg = min(look.sd_deg for each in run.all if each.entry == one for look in each.looks.values())
            hopeful = _SURE_SDS * least_sd_deg(one, run, sd_deg) < _near_deg(state)
            nats[i, j] = hopeful * min(0.5 * (apart_deg / sd_deg) ** 2, MOST_NATS)
        else:
            pair = (one, yaw + angles_deg), (other, other_yaw + angles_deg)
            nats[i, j] = similarity.nats(*pair, fixed_camera=state.setup.fixed_camera, mono=run.mono)
    resembles = np.exp(-(nats + nats.swapaxes(0, 1))).transpose(0, 2, 1)

    blocked = _blocked(evidence, run, angles_deg)
    unseen, bare, nothing, stale = range(count, count + 4)
    probability = np.zeros((count + 3, len(angles_deg), count + 4))
    probability[:count, :, :count] = resembles / resembles.sum(2, keepdims=True) * (1 - blocked[:, None])
    probability[count, :, unseen] = 1 - blocked
    probability[: count + 1, :, nothing] = blocked
    probability[-2, :, bare] = 1
    probability[-1, :, :count] = _FOOLED / max(count, 1)
    probability[-1, :, nothing] = 1 - _FOOLED * bool(count)
    if count:
        twin = _like_a_twin(evidence, run, similarity, angles_deg)[:, None]
        probability[-1] += twin * (probability[0] - probability[-1])
    nearest_deg = np.abs(wrap_deg(angles_deg[:, None] - [view.angle_deg for view in run.views])).min(1, initial=180)
    fresh = novelty(nearest_deg if count else nearest_deg / _SEARCH_SPREAD)
    probability *= fresh[:, None]
    probability[..., stale] = 1 - fresh
    last = len(belief.log_p)
    rows = np.array([*modes, rest.argmax(), last + EMPTY, last + UNKNOWN])
    mass = np.array([*masses, rest.sum(), *belief.p[EMPTY:]])
    return ObservationModel(rows, probability, blocked, mass, _hopeless(belief, evidence, run, state))


def _hopeless(belief: Belief, evidence: Evidence, run: Candidates, state: State) -> str | None:
    patience = _ENOUGH_VIEWS if evidence.log_odds.max(initial=0) > 0 else _VIEWS_IF_SPOILT
    if run.flaw and (len(run.views) >= patience or not state.allowed.any()):
        return f"the frames are unlike the taught photos: {run.flaw}; mend that, or teach again"
    if not evidence.weighed:
        return None
    name = run.comparer.cache.entries[evidence.weighed[0].candidate.entry].name
    if (evidence.moved and len(run.views) >= _VIEWS_IF_SPOILT) or (evidence.may_have_moved and not state.allowed.any()):
        return f"this may be {name}, but the camera seems to have moved since teaching; put it back, or teach again"
    only_a_stranger = belief.answers[UNKNOWN] + belief.answers[:EMPTY].max() > 1 - state.max_error
    if only_a_stranger and belief.error() >= state.max_error and len(evidence.weighed[0].shown) >= _ENOUGH_VIEWS:
        return f"more views would not tell {name} from a look-alike that was never taught"
    return None


def _like_a_twin(evidence: Evidence, run: Candidates, similarity: Similarity, angles_deg: Floats) -> Floats:
    """(V,) the chance that a stranger would pass for the leader. It differs where the leader's look-alikes do."""
    leader, view = evidence.weighed[0], evidence.weighed[0].candidate.best
    for rival in evidence.weighed:
        look, ours = rival.candidate.looks.get(view), leader.candidate.looks[view]
        alike = rival.candidate.entry != leader.candidate.entry and rival.present.sum() > max(
            _TWIN * leader.present.sum(), _PLAIN
        )
        if alike and look and look.overlaps(ours):
            one, other = ((each.candidate.entry, run.yaw_deg(each.candidate) + angles_deg) for each in (leader, rival))
            return np.exp(-similarity.nats(one, other, mono=run.mono))
    return np.zeros(len(angles_deg))


def _modes(belief: Belief, evidence: Evidence, run: Candidates, state: State) -> tuple[list[int], list[float], Floats]:
    """The strongest peaks among the entries that were seen, their masses, and the belief that is left."""
    rest = belief.p[:EMPTY].reshape(-1, len(GRID_DEG)).copy()
    entries = np.unique([each.candidate.entry for each in evidence.weighed if each.shown]).astype(int)
    modes: list[int] = []
    masses: list[float] = []
    while len(entries) and len(modes) < MOST_MODES:
        which, step = np.unravel_index(rest[entries].argmax(), (len(entries), len(GRID_DEG)))
        entry = int(entries[which])
        apart = np.abs(run.templates.apart_deg(entry, GRID_DEG, float(GRID_DEG[step])))
        near = apart <= _near_deg(state)
        if rest[entry, near].sum() < _NEGLIGIBLE * state.max_error:
            break
        modes.append(entry * len(GRID_DEG) + int(step))
        masses.append(float(rest[entry, near].sum()))
        rest[entry, near] = 0
    return modes, masses, rest.ravel()


def _near_deg(state: State) -> float:
    """How much of a peak is one mode."""
    return state.yaw_tolerance_deg or YAW_TOLERANCE_DEG


def _blocked(evidence: Evidence, run: Candidates, angles_deg: Floats) -> Floats:
    """(V,) kernel regression on how hidden the leader was. What hides one side stands further round that way."""
    leader = next((each for each in evidence.weighed[:1] if each.shown), None)
    hidden, centres = [], []
    for number, view in enumerate(run.views):
        ahead_deg = 0.0
        if leader and number in leader.shown:
            look = leader.candidate.looks[number]
            covered = (look.laid.inside * (1 - look.laid.agrees)).sum(0)
            side = float(covered @ np.linspace(-1, 1, len(covered)) / (covered.sum() + 2))
            front_moves = np.sign((run.templates.flow[look.row][1, ..., 0] * look.laid.inside).sum())
            ahead_deg = -_AHEAD_DEG * side * front_moves
            hidden.append(min((1 - look.visible) / _ALL_BUT_HIDDEN, 1.0))
        else:
            hidden.append(1.0)
        centres.append(view.angle_deg + ahead_deg)
    usual = (BLOCKED + _ELSEWHERE * sum(hidden)) / (1 + len(hidden))
    near = np.exp(-0.5 * np.square(wrap_deg(angles_deg[:, None] - centres) / _BLOCKER_DEG))
    return np.asarray((usual + near @ (np.array(hidden) - usual) / np.maximum(near.sum(1), 1)).clip(*_BLOCKED_RANGE))
