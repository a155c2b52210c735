"""A run that goes on after the name: it tours the part's sides, looks again at doubts, and gives a verdict. No I/O."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from nextview.base.arrays import Floats, Image
from nextview.base.errors import DeviceError, NextviewError
from nextview.core.belief import EMPTY, Track
from nextview.core.contracts import Examination, Part
from nextview.core.messages import BeliefReport, Decision, Guess, InspectionRequest, InspectionVerdict, Overlay
from nextview.core.views import Frame, Setup, Sighting, Viewpoint
from nextview.pipeline import sides
from nextview.pipeline.search import Search, Step
from nextview.plugin import checks
from nextview.plugin.context import call
from nextview.vision.drawing import findings_picture

if TYPE_CHECKING:
    from nextview.pipeline.stages import Stages

_PASSED = "every taught side looks as it should"
_RIVALS = 3  # objects that a part with no name is compared with, before it fails


@attrs.frozen
class _Examined:
    part: Part
    found: Examination
    views_deg: tuple[float, ...]

    @property
    def name(self) -> str:
        return self.part.samples[0].name

    @property
    def checked_deg(self) -> tuple[float, ...]:
        return tuple(angle_deg for angle_deg, clear in zip(self.views_deg, self.found.clear, strict=True) if clear)

    @property
    def sides_deg(self) -> Floats | None:
        return sides.of(self.part)

    @property
    def seen(self) -> float:
        return sides.share_seen(self.sides_deg, self.checked_deg)


class Inspection:
    """The tour chooses every view. The search for the name takes the same views, for as long as it needs them."""

    def __init__(self, stages: "Stages", setup: Setup, request: InspectionRequest, missing: str | None) -> None:
        if np.isnan(setup.layout.angles_deg).any():
            raise NextviewError("inspection needs a turntable, or a single photo")
        self._library, self._request, (self._plugin, self._inspector) = (
            stages.context.library,
            request,
            stages.inspector,
        )
        self._stages = stages
        if request.object is not None and request.object not in self._library.names:
            raise NextviewError(f"{request.object!r} has no readable photos to compare a part with")
        self._search = Search(stages, setup, request, missing)
        self.state = attrs.evolve(self._search.state, visited=[], refused=[], memory={})
        self._sightings: list[Sighting] = []
        self._naming = self._search.begin()  # the search's latest step
        self._examined: _Examined | None = None
        self._decision: Decision | None = None
        self._slipped: str | None = None

    def begin(self) -> Step:
        self.state.refused += self._search.state.refused
        return self._naming

    def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool = False) -> Step:
        if frame.colour is None:
            raise NextviewError("inspection needs colour or grey frames")
        sighting = Sighting(frame, viewpoint)
        if not self._sightings and (step := self._at_sight(sighting)):
            return step
        if self._naming.move:
            try:
                self._naming = self._search.observe(frame, viewpoint, last)
            except DeviceError as error:  # it blames the table, but a part that lacks a piece can look wrongly turned
                self._naming, self._slipped = self._search.conclude(), str(error)
            if self._search.state.restarts > self.state.restarts:
                self.state = attrs.evolve(self.state, visited=[], memory={}, restarts=self._search.state.restarts)
                self._sightings.clear()
            if self._track and self._track.sightings[-1].frame is frame:
                sighting = self._track.sightings[-1]  # with its features and matches
        self.state.visited.append(sighting.viewpoint)
        self._sightings.append(sighting)
        self._examined = None if self._ruled_out else self._examine(self._candidates()[0])
        return self._step(last)

    def refuse(self, viewpoint: Viewpoint, last: bool = False) -> Step:
        self.state.refused.append(viewpoint)
        if self._sightings:
            self._search.state.refused.append(viewpoint)
            return self._step(last)
        self._naming = self._search.refuse(viewpoint, last)
        return self._naming

    def draw(self) -> list[Image]:
        """Each view, with its findings boxed beside the taught view."""
        findings = self._decision.findings if self._decision else ()
        return [
            findings_picture(
                np.asarray(each.frame.colour),
                [finding for finding in findings if finding.view == each.viewpoint.label],
                self._library,
                self._overlay(each.viewpoint),
            )
            for each in self._sightings
        ]

    def _at_sight(self, sighting: Sighting) -> Step | None:
        """An object from single photos has no yaw to find. If it is the one expected, its inspector may name it too."""
        entries = [entry for entry in self._library.entries if self._request.object in (None, entry.name)]
        samples = self._library.samples(entries[0].name, entries[0].resting_pose)
        if len(samples) < len(entries) or len(samples[0].photos) > 1:
            return None
        examined = self._compare(Part(samples, 0.0), [sighting])
        if examined.found.confidence is None or (examined.found.findings and len(self._library.names) > 1):
            return None
        self._examined, chances = examined, {examined.name: round(examined.found.confidence, 6)}
        self._sightings.append(sighting)
        guess = Guess(examined.name, chances[examined.name])
        likeliest = max(guess.confidence, 1 - guess.confidence)
        self._decision = self._judged(Decision("", 0, "undecided", None, likeliest, candidates=chances, guess=guess))
        why, views = self._decision.reason or _PASSED, examined.views_deg
        report = BeliefReport(0, "other", views, chances, round(1 - guess.confidence, 6), 0.0, (), (), None, why)
        report = attrs.evolve(report, overlay=self._overlay(sighting.viewpoint), checked=examined.checked_deg)
        return Step(None, (report,), (self._decision,))

    @property
    def _track(self) -> Track | None:
        return next(iter(self._search.state.tracks.values()), None)

    @property
    def _ruled_out(self) -> bool:
        """Whether it is settled that there is nothing to compare: no part, or another than was asked for."""
        names = [each.object for each in self._naming.decisions if each.object]
        return self._track is None or any(self._request.object not in (None, name) for name in names)

    def _candidates(self) -> list[str]:
        assert self._track
        if self._request.object is not None:
            return [self._request.object]
        belief = self._track.belief
        return [belief.hypotheses.names[each] for each in np.argsort(-belief.answers[:EMPTY], kind="stable")[:_RIVALS]]

    def _examine(self, name: str) -> _Examined:
        assert self._track
        part = sides.part_of(self._track.belief, self._library, name)
        assert part
        return self._compare(part, self._sightings)

    def _compare(self, part: Part, sightings: list[Sighting]) -> _Examined:
        views_deg = tuple(each.viewpoint.label for each in sightings)
        found = call(self._plugin, self._inspector.examine, tuple(sightings), part, self.state)
        found = checks.examination(self._plugin, found, views_deg)
        return _Examined(part if found.yaw_deg is None else attrs.evolve(part, yaw_deg=found.yaw_deg), found, views_deg)

    def _step(self, last: bool) -> Step:
        move, why = (None, "") if last else self._plan()
        if move:
            return Step(move, self._reports(move, why))
        if self._naming.move:
            self._naming = self._search.conclude()
        self._decision = decision = self._decide(self._naming.decisions[0])
        return Step(None, self._reports(None, decision.reason or _PASSED), (decision,))

    def _plan(self) -> tuple[Viewpoint | None, str]:
        examined, track = self._examined, self._track
        if examined is None or track is None:
            return None, ""
        found, named = examined.found, not self._naming.move or self._search.state.answered(track)
        if named and track.belief.verdict().outcome == "empty":
            return None, ""
        settled = found.unsure or (found.findings and not self._request.all_faults)
        if settled and named:
            return None, ""
        onward, cost_s = sides.next_stop(examined.sides_deg, examined.checked_deg, self.state), self.state.cost_s
        for doubt in () if settled else found.doubts:
            # One that is out of the way waits for the tour's end, and the tour may settle it.
            stop = None if doubt.best_deg is None else sides.second_look(doubt.best_deg, self.state)
            if stop and (onward is None or cost_s[stop.index] <= cost_s[onward.index]):
                return stop, f"to look again at what may be a fault ({doubt.finding.kind})"
        if onward:
            return onward, f"{examined.seen:.0%} of the sides are checked"
        wanted = self._naming.move
        if wanted and not named and self.state.allowed[wanted.index]:
            return wanted, next((each.why for each in self._naming.beliefs), "")
        return None, ""

    def _reports(self, following: Viewpoint | None, why: str) -> tuple[BeliefReport, ...]:
        views_deg = tuple(each.viewpoint.label for each in self._sightings)
        return tuple(
            attrs.evolve(
                report,
                state="current" if following else report.state,
                views=views_deg,
                next=following.label if following else None,
                why=why,
                overlay=(report.views == views_deg and report.overlay) or self._overlay(self.state.visited[-1]),
                checked=self._examined.checked_deg if self._examined else (),
            )
            for report in self._naming.beliefs[:1]
        )

    def _overlay(self, viewpoint: Viewpoint) -> Overlay | None:
        if self._examined is None:
            return None
        part = self._examined.part
        return Overlay(entry=part.samples[0].id, shows_deg=round((part.yaw_deg + viewpoint.label) % 360, 1))

    def _decide(self, named: Decision) -> Decision:
        if self._ruled_out or self._examined is None:
            self._examined = None
            reason = f"it is {named.object}, not {self._request.object}" if named.object else "the table is bare"
            return attrs.evolve(named, verdict="fail", reason=reason, seen=0.0)
        if self._examined.found.findings and not named.object:
            rivals = (self._examine(name) for name in self._candidates() if name != self._examined.name)
            good = (each for each in rivals if not each.found.findings and each.seen == 1 and not each.found.unsure)
            self._examined = next(good, self._examined)
        return self._judged(named)

    def _judged(self, named: Decision) -> Decision:
        examined = self._examined
        assert examined
        verdict, reason = _verdict(named, examined, asked=self._request.object is not None, sure=self.state.max_error)
        if verdict == "pass" and self._slipped:
            verdict, reason = "unsure", self._slipped
        if named.outcome == "empty" and verdict == "fail":
            self._examined = None
            return attrs.evolve(named, verdict=verdict, reason="the table is bare", seen=0.0)
        found = examined.found
        if verdict == "pass" and not named.object:
            named = self._renamed(named, examined)
        findings = found.findings if verdict == "fail" else (*found.findings, *(each.finding for each in found.doubts))
        return attrs.evolve(
            named,
            verdict=verdict,
            reason=reason,
            seen=examined.seen,
            findings=tuple(sorted(findings, key=lambda finding: -finding.strength)),
            inspected=examined.name,
            checked=examined.checked_deg,
            smallest_fault_px=self._stages.smallest_fault_px(examined.part.samples),
        )

    def _renamed(self, named: Decision, passed: _Examined) -> Decision:
        """For a good part that the likelihood did not name."""
        name, interest = passed.name, self._request.interest
        confidence = round(passed.found.confidence or named.candidates.get(name, 0.0), 6)
        if confidence <= 1 - self.state.max_error:
            return attrs.evolve(named, outcome="undecided", guess=Guess(name, confidence))
        return attrs.evolve(
            named,
            outcome="identified",
            object=name,
            confidence=confidence,
            candidates={name: confidence},
            guess=None,
            resting_pose=passed.part.samples[0].resting_pose,
            of_interest=interest is None or name in interest,
        )


def _verdict(named: Decision, examined: _Examined, asked: bool, sure: float) -> tuple[InspectionVerdict, str | None]:
    found = examined.found
    if found.findings and not found.unsure:
        kinds = dict.fromkeys(each.kind for each in sorted(found.findings, key=lambda each: -each.strength))
        return "fail", f"it differs from the good {examined.name}: {', '.join(kinds)}"
    stranger = named.outcome in ("unknown", "empty") if found.confidence is None else found.confidence < sure
    if stranger:
        return "fail", "it is not like any taught object"
    if found.unsure:
        return "unsure", found.unsure
    if examined.seen < 1:
        why = "stayed hidden" if not all(found.clear) else "never faced the camera"
        return "unsure", f"{max(1 - examined.seen, 0.01):.0%} of the taught sides {why}"
    if found.doubts:
        return "unsure", f"what may be a fault ({found.doubts[0].finding.kind}) could not be settled"
    # Between taught objects that look the same, a part that is a good one of that asked for has passed.
    if not (named.object or found.confidence is not None or (asked and sum(named.candidates.values()) > 1 - sure)):
        return "unsure", f"no fault was found, but it is not sure to be {examined.name}"
    return "pass", None
