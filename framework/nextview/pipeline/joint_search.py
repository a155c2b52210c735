"""One run for a library with both kinds of object: a search by photos and a search by depth, over the same views."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from nextview.base.arrays import Floats, Image
from nextview.core.belief import EMPTY, UNKNOWN, Belief, Hypotheses, Track
from nextview.core.contracts import State
from nextview.core.messages import BeliefReport, Decision, Guess
from nextview.core.views import Frame, Viewpoint
from nextview.pipeline import reports
from nextview.pipeline.coverage import Unseen
from nextview.pipeline.search import Search, Step

# The chance that an object passes, with the sensor that was not taught it, for one that was. No data fit these.
SAME_SHAPE = 0.1  # a can among the photos may well have the shape of a can among the meshes
SAME_LOOKS = 0.01  # photos show the print too, so this is the usual `max_error` for naming a stranger
_RULED_OUT = 0.1  # a search that is still open is cut short only once its own objects are less likely


def joint_answers(photos: Floats, depth: Floats) -> Floats:
    """Two searches' `Belief.answers`, over the same names, as one. To each, the other's objects are strangers.

    With a for the photos, b for depth, and "none" for unknown or empty:

        P(o)       ~ a(o) (b(none) + SAME_SHAPE b(any object)) + b(o) (a(none) + SAME_LOOKS a(any object))
        P(unknown) ~ (a(unknown) b(none) + b(unknown) a(none)) / 2, and likewise P(empty)

    So a name is not sure while the other search leans to an object of its own.
    """
    joint = np.zeros(len(photos))
    for a, b, passes in ((photos, depth, SAME_SHAPE), (depth, photos, SAME_LOOKS)):
        joint[:EMPTY] += a[:EMPTY] * (b[EMPTY:].sum() + passes * b[:EMPTY].sum())
        joint[EMPTY:] += a[EMPTY:] * b[EMPTY:].sum() / 2
    return np.asarray(joint / joint.sum())


class JointSearch:
    """Each search takes views until its own planner stops. The one by photos chooses them while it lasts."""

    def __init__(
        self, by_photos: Search, by_depth: Search, names: Sequence[str], tell: Callable[[Unseen], None]
    ) -> None:
        self._tell = tell
        self._by_depth, self._searches = by_depth, [by_photos, by_depth]
        self._steps: dict[Search, Step] = {}  # each one's latest
        self._max_error = by_depth.state.max_error
        for search in self._searches:
            search.state.max_error /= 2  # the answer is wrong if either is
        objects = np.array([*range(len(names)), EMPTY, UNKNOWN])
        self._table = Hypotheses(tuple(names), objects, np.full(len(objects), np.nan), np.zeros(len(objects)))

    @property
    def state(self) -> State:
        """That of the search whose objects are likelier."""
        return self._leading.state

    def begin(self) -> Step:
        self._steps[self._by_depth] = step = self._by_depth.begin()  # its tracker may rule viewpoints out
        self._searches[0].state.refused += self._by_depth.state.refused
        self._steps[self._searches[0]] = step
        return step

    def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool = False) -> Step:
        if frame.colour is None and len(self._searches) > 1:
            names = self._searches.pop(0).library.names
            self._tell(Unseen(names, "objects taught from photos need colour frames"))
            self._by_depth.missing = "this rig cannot see"
        seen = self._open or self._searches
        self._steps |= {search: search.observe(frame, viewpoint, last) for search in seen}
        restarts = max(search.state.restarts for search in self._searches)
        for search in self._searches:
            if search.state.restarts < restarts:
                self._steps[search] = search.start_again(frame, viewpoint, last)
        return self._joined()

    def refuse(self, viewpoint: Viewpoint, last: bool = False) -> Step:
        for search in self._searches:
            if self._steps[search].move:
                self._steps[search] = search.refuse(viewpoint, last)
            else:
                search.state.refused.append(viewpoint)
        return self._joined()

    def draw(self) -> list[Image]:
        return max(self._searches, key=lambda search: (search.can_draw, search is self._leading)).draw()

    @property
    def _open(self) -> list[Search]:
        return [search for search in self._searches if self._steps[search].move]

    @property
    def _leading(self) -> Search:
        return max(self._searches, key=lambda search: self._answers(search)[:EMPTY].sum())

    def _answers(self, search: Search) -> Floats:
        """A turntable holds one object, which is a search's first track."""
        if not search.state.tracks:
            return np.asarray(self._table.objects == EMPTY, np.float64)
        belief = search.state.tracks[min(search.state.tracks)].belief
        own = dict(zip(belief.hypotheses.names, belief.answers, strict=False))
        return np.array([*(own.get(name, 0.0) for name in self._table.names), *belief.answers[EMPTY:]])

    def _joined(self) -> Step:
        steps = [self._steps[search] for search in self._searches]
        if len(steps) == 1 or not self._by_depth.state.visited:
            return steps[0]
        answers = joint_answers(*map(self._answers, self._searches))
        track = Track(0, Belief(self._table, np.log(np.maximum(answers, np.finfo(float).tiny))))
        decision, why = self._decision(track, [each for step in steps for each in step.decisions[:1]])
        if any(not decision.object or self._answers(each)[:EMPTY].sum() > _RULED_OUT for each in self._open):
            moving = self._steps[self._open[0]]
            why = next((each.why for each in moving.beliefs), "")
            return Step(moving.move, (self._report(track, moving.move, why),))
        track.state = "of interest" if decision.of_interest else "other"
        return Step(None, (self._report(track, None, why),), (decision,))

    def _decision(self, track: Track, decided: list[Decision]) -> tuple[Decision, str]:
        """The answer if the run ended now, and why. A name comes with the pose that its own search found."""
        verdict, missing = track.belief.verdict(), self._by_depth.missing
        undecided = reports.undecided(track, _guess(track, decided))
        if 1 - verdict.confidence >= self._max_error:
            return undecided, "the photos and the depth do not settle on one answer"
        sure = f"the chance of a wrong answer is under {self._max_error:g}"
        if verdict.outcome == "unknown" and missing:
            return undecided, reports.may_be_missing(missing)
        if verdict.object is None:
            return attrs.evolve(undecided, outcome=verdict.outcome, guess=None), sure
        for own in (each for each in decided if each.object == verdict.object):
            return attrs.evolve(own, confidence=undecided.confidence, candidates=undecided.candidates), sure
        return undecided, "no useful view is left"

    def _report(self, track: Track, following: Viewpoint | None, why: str) -> BeliefReport:
        state = max((search.state for search in self._searches), key=lambda state: len(state.visited))
        report = reports.belief_report(track, state, following, why, None)
        for own in self._steps[self._leading].beliefs[:1]:
            overlay = own.overlay if own.views == report.views else None  # or it belongs to an earlier frame
            report = attrs.evolve(
                report,
                yaw_deg=own.yaw_deg,
                yaw_probability=own.yaw_probability,
                position_m=own.position_m,
                overlay=overlay,
            )
        return attrs.evolve(report, state="current") if following else report


def _guess(track: Track, decided: list[Decision]) -> Guess | None:
    leader = track.belief.leader()
    if leader is None or leader.object is None:
        return None
    posed = [own for each in decided if (own := each.guess or each).object == leader.object]
    return Guess(
        leader.object,
        round(leader.confidence, 6),
        *((posed[0].yaw_deg, posed[0].pose, posed[0].pose_quality) if posed else ()),
    )
