"""The perception half of the loop: locate, score, update the belief, plan, decide. No I/O."""

import contextlib
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from nextview.base.arrays import Image
from nextview.base.errors import NextviewError, PluginError, SceneChanged
from nextview.core.belief import Belief, Hypotheses, Track, Verdict
from nextview.core.contracts import (
    YAW_TOLERANCE_DEG,
    Bounding,
    Cumulative,
    Decide,
    Drawing,
    Estimate,
    Explaining,
    Move,
    ObservationModel,
    Predicting,
    Proposing,
    State,
)
from nextview.core.messages import BeliefReport, Decision, Request
from nextview.core.views import Frame, Setup, Sighting, Viewpoint
from nextview.pipeline import reports, sides
from nextview.plugin import checks
from nextview.plugin.context import call
from nextview.plugin.registry import Kind

_MAX_RESTARTS = 3
_MAX_REFUSALS = 1000

if TYPE_CHECKING:
    from nextview.pipeline.stages import Stages


@attrs.frozen
class Step:
    """What perception answers: a move, or else the run's decisions."""

    move: Viewpoint | None
    beliefs: tuple[BeliefReport, ...] = ()
    decisions: tuple[Decision, ...] = ()  # the loop adds the source, views and times


class Search:
    """One run's beliefs. `missing` says why some taught objects are not searched for; nothing is then unknown."""

    def __init__(self, stages: "Stages", setup: Setup, request: Request, missing: str | None = None) -> None:
        self._parts, self.library, self.missing = stages, stages.context.library, missing
        self.can_draw = isinstance(stages.likelihood, Drawing)
        self._decisions: dict[int, Decision] = {}
        self._cumulative = isinstance(stages.likelihood, Cumulative) and stages.likelihood.cumulative
        if request.present_yaw_deg is not None:
            request = request.over(Request(yaw_tolerance_deg=YAW_TOLERANCE_DEG))
        self.state = State(
            setup,
            request,
            request.max_error or stages.method.max_error,
            self._observation_model,
            yaw_tolerance_deg=request.yaw_tolerance_deg or stages.method.yaw_tolerance_deg,
            taught_sd_deg=tuple(entry.angle_sd_deg for entry in self.library.entries),
        )

    def begin(self) -> Step:
        layout = self.state.setup.layout
        self.state.refused += [viewpoint for viewpoint in layout.viewpoints if not self._permitted(viewpoint)]
        if not self.state.allowed.any():
            raise NextviewError(f"the settings of {self._parts.plugins['tracker']} rule out every viewpoint")
        return Step(layout.viewpoints[layout.start] if self.state.allowed[layout.start] else self._nearest())

    def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool = False) -> Step:
        """Take in one view. With `last`, there will be no other, so every track is decided."""
        viewpoint = attrs.evolve(viewpoint, world_from_camera=self.state.setup.camera_at(viewpoint))
        self.state.visited.append(viewpoint)
        with contextlib.suppress(SceneChanged):
            return self._step(self._update(frame, viewpoint), last)
        return self.start_again(frame, viewpoint, last)

    def start_again(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        """Forget every view before this one."""
        viewpoint = attrs.evolve(viewpoint, world_from_camera=self.state.setup.camera_at(viewpoint))
        if (restarts := self.state.restarts + 1) > _MAX_RESTARTS:
            raise NextviewError("the scene keeps changing")
        self.state = attrs.evolve(self.state, tracks={}, visited=[viewpoint], memory={}, restarts=restarts)
        self._decisions.clear()
        return self._step(self._update(frame, viewpoint), last, "the object changed, so the run started again; ")

    def glance(self, frame: Frame) -> Belief | None:
        """The first track's belief after one frame from the first viewpoint, with no planning."""
        self.state.visited.append(viewpoint := self.state.setup.layout.viewpoints[0])
        return next((track.belief for track in self._update(frame, viewpoint)), None)

    def refuse(self, viewpoint: Viewpoint, last: bool = False) -> Step:
        """Plan again, without a viewpoint that the positioner cannot reach."""
        state = self.state
        state.refused.append(viewpoint)
        if state.visited:
            return self._step([], last)
        if last or not state.allowed.any():
            raise NextviewError("the positioner refused every viewpoint that was tried")
        return Step(self._nearest())

    def conclude(self) -> Step:
        """Decide every track on the views so far."""
        return self._step([], True)

    def draw(self) -> list[Image]:
        """The likelihood's pictures of the run so far; none if it cannot draw."""
        likelihood, plugin = self._parts.likelihood, self._parts.plugins["likelihood"]
        if not isinstance(likelihood, Drawing):
            return []
        pictures = self._call("likelihood", lambda state: list(likelihood.draw(state)))
        return [checks.picture(plugin, each) for each in pictures]

    def _nearest(self) -> Viewpoint:
        return self.state.setup.layout.viewpoints[np.where(self.state.allowed, self.state.cost_s, np.inf).argmin()]

    def _permitted(self, viewpoint: Viewpoint) -> bool:
        tracker = self._parts.tracker
        return not isinstance(tracker, Bounding) or call(self._parts.plugins["tracker"], tracker.permits, viewpoint)

    def _call(self, kind: Kind, function: Any, *arguments: object) -> Any:
        return call(self._parts.plugins[kind], function, *arguments, self.state, passing=SceneChanged)

    def _update(self, frame: Frame, viewpoint: Viewpoint) -> list[Track]:
        likelihood, tracks, seen = self._parts.likelihood, self.state.tracks, []
        for region in self._call("tracker", lambda *all: list(self._parts.tracker.locate(*all)), frame, viewpoint):
            checks.region(self._parts.plugins["tracker"], region, frame)
            for absorbed in region.absorbs:
                if absorbed in tracks and not tracks[absorbed].decided:
                    del tracks[absorbed]
            if region.track not in tracks:
                tracks[region.track] = Track(region.track, self._prior(self._call("likelihood", likelihood.hypotheses)))
            track, sightings = tracks[region.track], [Sighting(frame, viewpoint, region)]
            if track.decided:
                continue
            if isinstance(likelihood, Proposing) and (
                (proposed := self._call("likelihood", likelihood.propose, sightings[0], track)) is not None
            ):
                track.prior = track.belief = self._prior(proposed)
                if not self._cumulative:
                    sightings, track.sightings, track.memory = track.sightings + sightings, [], {}
            for sighting in sightings:
                self._score(sighting, track)
            track.sure_views = track.sure_views + 1 if self.state.answered(track) else 0
            seen.append(track)
        return seen

    def _prior(self, hypotheses: Hypotheses) -> Belief:
        checks.hypotheses(self._parts.plugins["likelihood"], hypotheses)
        return Belief.start(hypotheses, self.state.request.chances, self.state.max_error)

    def _score(self, sighting: Sighting, track: Track) -> None:
        scores = self._call("likelihood", self._parts.likelihood.score, sighting, track)
        before = track.prior if self._cumulative else track.belief
        track.belief = before.updated(checks.scores(self._parts.plugins["likelihood"], scores, before))
        track.sightings.append(sighting)

    def _observation_model(self, track: Track) -> ObservationModel:
        likelihood = self._parts.likelihood
        if not isinstance(likelihood, Predicting):
            return self._parts.learnt_model(track, self.state)
        model = self._call("likelihood", likelihood.observation_model, track)
        return checks.observation_model(self._parts.plugins["likelihood"], model, track.belief, len(self.state.allowed))

    def _step(self, seen: list[Track], last: bool, news: str = "") -> Step:
        state, open_before, reasons = self.state, self.state.undecided, {}
        while isinstance(action := self._plan(), Decide):
            self._decide(action)
            reasons[action.track] = self._withheld(state.tracks[action.track], action.hypothesis) or action.why
        move = None if last else action
        for track in state.undecided:
            if move is None:
                self._decide(Decide(track.id, ""))
            else:
                track.state = "current" if move.track == track.id or len(state.tracks) == 1 else "seen"
        otherwise = move.why if move else "out of views" if last else "no useful view is left"
        beliefs = tuple(
            reports.belief_report(
                track,
                state,
                move.viewpoint if move else None,
                news + (reasons.get(track.id) or otherwise),
                self._explain(track) if track in seen else None,
            )
            for track in open_before
        )
        if move:
            return Step(move.viewpoint, beliefs)
        decisions = tuple(self._decisions[track] for track in sorted(self._decisions))
        return Step(None, beliefs, decisions or (Decision("", 0, "empty", None, 1.0),))

    def _plan(self) -> Move | Decide | None:
        state, plugin = self.state, self._parts.plugins["planner"]
        while len(state.refused) < len(state.allowed) + _MAX_REFUSALS:
            action = checks.action(plugin, self._call("planner", self._parts.planner.plan), state)
            if not isinstance(action, Move) or self._permitted(action.viewpoint):
                break
            state.refused.append(action.viewpoint)
        else:
            raise PluginError(f"{plugin} keeps choosing viewpoints that the tracker or the positioner refuses")
        if isinstance(action, Move) and not (state.setup.layout.free or state.allowed[action.viewpoint.index]):
            raise PluginError(f"{plugin} chose view {action.viewpoint.label}, which was already visited or refused")
        return action

    def _explain(self, track: Track) -> Any:
        likelihood = self._parts.likelihood
        overlay = self._call("likelihood", likelihood.explain, track) if isinstance(likelihood, Explaining) else None
        return checks.overlay(self._parts.plugins["likelihood"], overlay)

    def _decide(self, action: Decide) -> None:
        state, track = self.state, self.state.tracks[action.track]
        verdict, forced = track.belief.verdict(action.hypothesis), action.hypothesis is not None
        if self._withheld(track, action.hypothesis) or not (forced or state.answered(track)):
            leader = track.belief.leader()
            decision = reports.undecided(
                track, reports.guess(track, leader, self._estimate(track, leader)) if leader else None
            )
        else:
            posed = verdict.object is not None and (forced or state.posed(track))
            estimate = self._estimate(track, verdict) if posed else Estimate()
            if estimate.yaw_sd_deg is not None:
                estimate = attrs.evolve(estimate, yaw_sd_deg=np.hypot(estimate.yaw_sd_deg, state.angle_sd_deg(track)))
            decision = reports.decision(track, verdict, estimate, state.request, self.library)
        track.state = "of interest" if decision.of_interest else "other"
        self._decisions[track.id] = attrs.evolve(decision, seen=self._seen(track, decision))

    def _seen(self, track: Track, decision: Decision) -> float | None:
        angles_deg = [each.angle_deg for each in self.state.visited if each.angle_deg is not None]
        part = sides.part_of(track.belief, self.library, decision.object) if decision.object else None
        return sides.share_seen(sides.of(part), angles_deg) if angles_deg else None

    def _withheld(self, track: Track, hypothesis: int | None) -> str | None:
        """Why the answer `unknown` cannot be given."""
        unknown = track.belief.verdict(hypothesis).outcome == "unknown"
        return reports.may_be_missing(self.missing) if self.missing and unknown else None

    def _estimate(self, track: Track, verdict: Verdict) -> Estimate:
        """Without a refiner, the pose is the hypothesis's own."""
        if refiner := self._parts.refiner:
            estimate = self._call("refiner", refiner.refine, track, verdict.hypothesis)
            return checks.estimate(self._parts.plugins["refiner"], estimate)
        table, row = track.belief.hypotheses, verdict.hypothesis
        pose = None if table.poses is None or np.isnan(table.poses[row]).any() else table.poses[row]
        return Estimate(None if np.isnan(table.yaw_deg[row]) else table.yaw_deg[row], None, pose)
