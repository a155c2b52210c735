"""The perception half of the loop: locate, score, update the belief, plan, decide. No I/O."""

import functools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from nextview.base.errors import NextviewError, PluginError, SceneChanged
from nextview.base.logs import get_logger
from nextview.core.belief import Belief, Hypotheses, Track, Verdict
from nextview.core.contracts import (
    YAW_TOLERANCE_DEG,
    Advice,
    Advising,
    Anticipating,
    Bounding,
    Cumulative,
    Decide,
    Estimate,
    Explaining,
    Likelihood,
    Move,
    ObservationModel,
    Planner,
    Predicting,
    Proposing,
    Refiner,
    State,
    Tracker,
)
from nextview.core.messages import BeliefReport, Decision, Request
from nextview.core.views import Frame, Setup, Sighting, Viewpoint
from nextview.library.damage import Damage
from nextview.library.store import Entry, Library
from nextview.pipeline import reports
from nextview.pipeline.observation_model import Judge, LearntModel
from nextview.plugin import checks
from nextview.plugin.context import Context, call, code_digest
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Kind, Registry

_MAX_RESTARTS = 3
_MAX_REFUSALS = 1000
_SEEING: tuple[Kind, ...] = ("tracker", "likelihood")
_CONTRACTS: dict[Kind, type] = {"tracker": Tracker, "likelihood": Likelihood, "planner": Planner, "refiner": Refiner}


@attrs.frozen
class Step:
    """What perception answers: a move, or else the run's decisions."""

    move: Viewpoint | None
    beliefs: tuple[BeliefReport, ...] = ()
    decisions: tuple[Decision, ...] = ()  # the loop adds the source, views and times


class Recogniser:
    """A method, built on one snapshot of a library. It serves any number of runs."""

    def __init__(
        self,
        library: Library,
        method: MethodChoice | str = "default",
        *,
        has_depth: bool = False,
        registry: Registry | None = None,
        ready: bool = True,
    ) -> None:
        choice = MethodChoice(method) if isinstance(method, str) else method
        registry = registry or Registry.installed()
        self.damage = Damage.of(library)
        library = self.damage.rest
        if self.damage and not library.entries:
            raise NextviewError(str(self.damage))
        if self.damage and ready:
            get_logger().warning(str(self.damage))
        surfaces = any(entry.surface for entry in library.entries)
        photos = any(entry.photos for entry in library.entries)
        self.method, parts = choice.resolve(registry, "depth" if surfaces and (has_depth or not photos) else "colour")
        if not library.entries:
            raise NextviewError(f"the library {library.path} is empty; add an object with: nextview teach")
        if not (surfaces if self.method.sensor == "depth" else photos):
            needed = "meshes" if self.method.sensor == "depth" else "photos"
            raise NextviewError(f"method {choice.name!r} needs objects taught from {needed}; {library.path} has none")
        self.library = library
        matcher = parts.pop("matcher", None)
        context = Context(library, registry, choice.changes.get("extractor", {}), choice.folder, ready, matcher)
        self.context = context
        self._context = context
        self.plugins = {kind: plugin for kind, (plugin, _) in parts.items()}
        built = {kind: plugin.build(settings, context) for kind, (plugin, settings) in parts.items()}
        for kind, part in built.items():
            if not isinstance(part, _CONTRACTS[kind]):
                raise PluginError(f"{self.plugins[kind]} lacks a method of the {_CONTRACTS[kind].__name__} protocol")
        self.tracker: Tracker = built["tracker"]
        self.likelihood: Likelihood = built["likelihood"]
        self.planner: Planner = built["planner"]
        self.refiner: Refiner | None = built.get("refiner")
        seeing = [(str(parts[kind][0]), parts[kind][1], code_digest(built[kind])) for kind in _SEEING]
        self._learn = functools.partial(
            LearntModel,
            library,
            (seeing, choice.changes.get("extractor"), matcher and (str(matcher[0]), matcher[1])),
            functools.partial(_judge, self.damage.library, choice, has_depth, registry),
            self.method.sensor == "depth",
        )
        if (
            ready
            and isinstance(self.planner, Anticipating)
            and self.planner.needs_observation_model
            and not isinstance(self.likelihood, Predicting)
        ):
            _ = self.learnt_model

    @property
    def extractors(self) -> tuple[str, ...]:
        """The extractors that the method has built. They differ from its settings where it had to fall back."""
        return self._context.extractors

    @functools.cached_property
    def learnt_model(self) -> LearntModel:
        """Learnt at the start for a planner that has `needs_observation_model`, and otherwise when first asked for."""
        return self._learn()

    def advise(self, entries: Iterable[Entry]) -> list[Advice]:
        """What the likelihood has to say about those of the entries that are whole."""
        likelihood, usable = self.likelihood, set(self.library.entries)
        if not isinstance(likelihood, Advising) or not (whole := [entry for entry in entries if entry in usable]):
            return []
        return call(self.plugins["likelihood"], lambda: list(likelihood.advise(whole)))

    def search(self, setup: Setup, request: Request) -> "Search":
        if self.method.sensor == "depth" and not setup.has_depth:
            raise NextviewError(f"objects taught from meshes need depth frames, with method {self.method.name!r}")
        request.check_objects(self.damage.library.names)
        return Search(self, setup, request)


def _judge(library: Library, choice: MethodChoice, has_depth: bool, registry: Registry) -> Judge:
    recogniser = Recogniser(library, choice, has_depth=has_depth, registry=registry, ready=False)
    return lambda setup, frame: recogniser.search(setup, Request()).glance(frame)


class Search:
    """One run's beliefs."""

    def __init__(self, recogniser: Recogniser, setup: Setup, request: Request) -> None:
        self._parts = recogniser
        self._decisions: dict[int, Decision] = {}
        self._cumulative = isinstance(recogniser.likelihood, Cumulative) and recogniser.likelihood.cumulative
        if request.present_yaw_deg is not None:
            request = request.over(Request(yaw_tolerance_deg=YAW_TOLERANCE_DEG))
        self.state = State(
            setup,
            request,
            request.max_error or recogniser.method.max_error,
            self._observation_model,
            yaw_tolerance_deg=request.yaw_tolerance_deg or recogniser.method.yaw_tolerance_deg,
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
        try:
            return self._step(self._update(frame, viewpoint), last)
        except SceneChanged:
            restarts = self.state.restarts + 1
        if restarts > _MAX_RESTARTS:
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
        return Belief.start(hypotheses, self.state.request.prior, self.state.max_error)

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
            reasons[action.track] = action.why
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
        may_be_taught = verdict.outcome == "unknown" and self._parts.damage
        if may_be_taught or not (forced or state.answered(track)):
            leader = track.belief.leader()
            decision = reports.undecided(
                track, reports.guess(leader, self._estimate(track, leader)) if leader else None
            )
        else:
            posed = verdict.object is not None and (forced or state.posed(track))
            estimate = self._estimate(track, verdict) if posed else Estimate()
            decision = reports.decision(track, verdict, estimate, state.request, self._parts.library)
        track.state = "of interest" if decision.of_interest else "other"
        self._decisions[track.id] = decision

    def _estimate(self, track: Track, verdict: Verdict) -> Estimate:
        """Without a refiner, the pose is the hypothesis's own."""
        if refiner := self._parts.refiner:
            estimate = self._call("refiner", refiner.refine, track, verdict.hypothesis)
            return checks.estimate(self._parts.plugins["refiner"], estimate)
        table, row = track.belief.hypotheses, verdict.hypothesis
        pose = None if table.poses is None or np.isnan(table.poses[row]).any() else table.poses[row]
        return Estimate(None if np.isnan(table.yaw_deg[row]) else table.yaw_deg[row], None, pose)
