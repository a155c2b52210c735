"""Puts a track's belief into the records that users see."""

import attrs
import numpy as np

from nextview.base.arrays import Floats
from nextview.core.belief import EMPTY, UNKNOWN, Track, Verdict
from nextview.core.contracts import Estimate, State
from nextview.core.messages import BeliefReport, Decision, Guess, Overlay, Request
from nextview.core.views import Viewpoint
from nextview.library.store import Library

_YAW_BIN_DEG = 5


def belief_report(
    track: Track, state: State, following: Viewpoint | None, why: str, overlay: Overlay | None
) -> BeliefReport:
    belief, table = track.belief, track.belief.hypotheses
    rows = np.flatnonzero(table.objects == belief.answers[:EMPTY].argmax())
    rows = rows[~np.isnan(table.yaw_deg[rows])]
    bins, which = np.unique(np.round(table.yaw_deg[rows] / _YAW_BIN_DEG) * _YAW_BIN_DEG % 360, return_inverse=True)
    mass = np.bincount(which, np.exp(belief.log_p[rows] - belief.log_p[rows].max(initial=-1e300)))
    camera = state.visited[-1].world_from_camera
    return BeliefReport(
        track=track.id,
        state=track.state,
        views=tuple(viewpoint.label for viewpoint in state.visited),
        objects=belief.top(),
        unknown=round(float(belief.answers[UNKNOWN]), 6),
        empty=round(float(belief.answers[EMPTY]), 6),
        yaw_deg=tuple(bins.tolist()),
        yaw_probability=tuple((mass / max(mass.sum(), 1)).round(4).tolist()),
        next=following.label if following else None,
        why=why,
        position_m=_metres(track.position_m),
        camera_m=_metres(None if camera is None else camera[:3, 3]),
        overlay=overlay,
    )


def decision(track: Track, verdict: Verdict, estimate: Estimate, request: Request, library: Library) -> Decision:
    table, row, answer = track.belief.hypotheses, verdict.hypothesis, _unposed(track, verdict)
    if verdict.object is None:
        return answer
    posed = guess(track, verdict, estimate)
    return attrs.evolve(
        answer,
        yaw_deg=posed.yaw_deg,
        yaw_sd_deg=None if estimate.yaw_sd_deg is None else round(float(estimate.yaw_sd_deg), 2),
        pose=posed.pose,
        pose_quality=posed.pose_quality,
        symmetry=None if table.symmetry is None else int(table.symmetry[row]),
        resting_pose=None if table.entries is None else library.entries[table.entries[row]].resting_pose,
        of_interest=request.interest is None or verdict.object in request.interest,
    )


def undecided(track: Track, likeliest: Guess | None) -> Decision:
    return attrs.evolve(_unposed(track, track.belief.verdict()), outcome="undecided", object=None, guess=likeliest)


def may_be_missing(missing: str) -> str:
    return f"it may be a stranger, or a taught object that {missing}"


def guess(track: Track, verdict: Verdict, estimate: Estimate) -> Guess:
    assert verdict.object is not None
    yaw_deg, pose = estimate.yaw_deg, estimate.world_from_object
    return Guess(
        verdict.object,
        round(verdict.confidence, 6),
        None if yaw_deg is None else round(float(yaw_deg) % 360, 2) % 360,
        None if pose is None else tuple(map(tuple, pose.round(6).tolist())),
        None if pose is None else (track.belief.hypotheses.qualities or {}).get(verdict.hypothesis),
    )


def _unposed(track: Track, verdict: Verdict) -> Decision:
    return Decision(
        source="",
        track=track.id,
        outcome=verdict.outcome,
        object=verdict.object,
        confidence=round(verdict.confidence, 6),
        candidates=track.belief.top(3),
        position_m=_metres(track.position_m),
    )


def _metres(point: Floats | None) -> tuple[float, ...] | None:
    return None if point is None else tuple(point.round(4).tolist())
