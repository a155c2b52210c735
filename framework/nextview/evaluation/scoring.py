"""Pairs a run's decisions with the truth, and says how each came out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import attrs
import numpy as np
from scipy.optimize import linear_sum_assignment

from nextview import geometry
from nextview.base.arrays import Floats, wrap_deg
from nextview.core.messages import Decision
from nextview.evaluation.episodes import Truth

FOUND_M = 0.02  # a model's points must be nearer than this, on average, to where they belong
_SAME_PLACE_M = 0.12  # a decision further than this from an object is not about it
_STRANGERS_PLACE_M = 0.2  # a stranger has no model, so its place is only its origin, often at its foot
_OTHER_NAME_M = 0.05  # added to a distance when pairing, so that stacked objects go to their own names

Kind = Literal["taught", "stranger", "empty", "nothing", "good", "faulty"]  # `nothing`: a name where no object is
Result = Literal["right", "wrong name", "wrong pose", "no pose", "missed", "escape", "false alarm", "unsure"]
ShapeOf = Callable[[str], "geometry.Shape | None"]

# Labels for answers that are not names. A name never starts with a space, so these cannot clash with one.
UNKNOWN, EMPTY = " unknown", " empty"


@attrs.frozen
class Course:
    """How one track's belief went."""

    leaders: tuple[str | None, ...] = ()  # the likeliest answer after each of the run's views; None until first seen
    final: Mapping[str, float] = attrs.Factory(dict)  # the probability of each answer that has any to speak of


@attrs.frozen
class Score:
    """One object, or one decision that is about none."""

    kind: Kind
    truth: Truth | None
    decision: Decision | None
    result: Result
    leading: tuple[bool, ...]  # whether the likeliest answer was right after each view
    belief: Mapping[str, float]
    yaw_error_deg: float | None = None
    position_error_m: float | None = None
    rotation_error_deg: float | None = None
    centre_m: tuple[float, ...] | None = None

    @property
    def named(self) -> bool:
        return self.kind == "taught" and self.result in ("right", "wrong pose", "no pose")

    @property
    def inspected(self) -> bool:
        return self.kind in ("good", "faulty")

    @property
    def fault(self) -> str:
        """Why a faulty part must fail."""
        truth = self.truth
        return "bare table" if truth is None else truth.fault or ("other object" if truth.object else "stranger")

    @property
    def guessed(self) -> bool:
        """Whether it is named, or else is the guess."""
        guess = self.decision and self.decision.guess
        return self.named or bool(guess and self.truth and guess.object == self.truth.object)


def score(
    truths: Sequence[Truth],
    decisions: Sequence[Decision],
    courses: Mapping[int, Course],
    shape_of: ShapeOf,
    yaw_tolerance_deg: float | None = None,
) -> list[Score]:
    """One score for each true object, or for a bare table; then one for each name that is left over."""
    centres = [_centre(truth.object, truth.pose, shape_of) for truth in truths]
    if len(truths) > 1 or (truths and centres[0] is not None and any(each.position_m for each in decisions)):
        chosen = _pair_by_place(truths, centres, decisions, shape_of)
        chosen |= _pair_by_name(truths, [each for each in decisions if all(each is not own for own in chosen.values())])
    else:
        wanted = truths[0].object if truths else None
        chosen = {0: max(decisions, key=lambda each: _claim(each, wanted))}
    scores = []
    for index, truth in enumerate(truths or [None]):
        decision = chosen.get(index)
        course = courses.get(decision.track, Course()) if decision else Course()
        judged = _judge(truth, decision, course, shape_of, yaw_tolerance_deg)
        centre = centres[index] if truth else None
        if truth and truth.hidden and judged.result != "wrong name":
            continue
        scores.append(attrs.evolve(judged, centre_m=None if centre is None else tuple(centre.round(4).tolist())))
    return scores + [
        Score("nothing", None, decision, "wrong name", (), {}, centre_m=decision.position_m)
        for decision in decisions
        if decision.object is not None and all(decision is not each for each in chosen.values())
    ]


def score_inspection(truths: Sequence[Truth], decision: Decision, asked: str | None) -> Score:
    """A stranger, a bare table and another object than was asked for count as faulty, since they too must fail."""
    truth = truths[0] if truths else None
    good = bool(truth and truth.object and not truth.fault and asked in (None, truth.object))
    results: dict[str | None, Result] = {"pass": "right", "fail": "false alarm"} if good else {"fail": "right"}
    result = results.get(decision.verdict, "escape" if decision.verdict == "pass" else "unsure")
    return Score("good" if good else "faulty", truth, decision, result, (), {})


def _judge(
    truth: Truth | None, decision: Decision | None, course: Course, shape_of: ShapeOf, tolerance_deg: float | None
) -> Score:
    kind: Kind = "empty" if truth is None else "taught" if truth.object else "stranger"
    wanted = EMPTY if truth is None else truth.object or UNKNOWN
    missed = Score(kind, truth, decision, "missed", tuple(each == wanted for each in course.leaders), course.final)
    if decision is None:
        return missed
    if (decision.object or f" {decision.outcome}") != wanted:
        return attrs.evolve(missed, result="wrong name") if decision.object else missed
    right = attrs.evolve(missed, result="right")
    if truth is None or truth.object is None:
        return right
    if truth.pose and (shape := shape_of(truth.object)):
        if decision.pose is None:
            return attrs.evolve(right, result="no pose")
        mean_m, shift_m, turn_deg = shape.error(np.array(decision.pose), np.array(truth.pose))
        result: Result = "right" if mean_m < FOUND_M else "wrong pose"
        return attrs.evolve(right, result=result, position_error_m=shift_m, rotation_error_deg=turn_deg)
    if truth.resting_pose and decision.resting_pose not in (None, truth.resting_pose):
        return attrs.evolve(right, result="wrong pose")
    if truth.yaw_deg is None or truth.symmetry == 0 or decision.yaw_deg is None:
        return right
    # Only the truth's own symmetry excuses an error; the method's claim does not.
    error_deg = abs(float(wrap_deg(decision.yaw_deg - truth.yaw_deg, 360 / (truth.symmetry or 1))))
    result = "wrong pose" if tolerance_deg is not None and error_deg > tolerance_deg else "right"
    return attrs.evolve(right, result=result, yaw_error_deg=round(error_deg, 3))


def _centre(name: str | None, pose: Sequence[Sequence[float]] | None, shape_of: ShapeOf) -> Floats | None:
    if pose is None:
        return None
    shape = shape_of(name) if name else None
    return geometry.apply(np.array(pose), shape.centre if shape else np.zeros(3))


def _claim(decision: Decision, name: str | None) -> tuple[bool, float]:
    guess = decision.guess
    return decision.object == name, guess.confidence if guess and guess.object == name else 0.0


def _pair_by_name(truths: Sequence[Truth], decisions: list[Decision]) -> dict[int, Decision]:
    """Taught objects without a pose are only counted: each takes a decision with its name, or else with its guess."""
    chosen = {}
    for index, truth in enumerate(truths):
        if truth.object and not truth.pose and decisions:
            best = max(decisions, key=lambda each: _claim(each, truth.object))
            if any(_claim(best, truth.object)):
                chosen[index] = decisions.pop(decisions.index(best))
    return chosen


def _pair_by_place(
    truths: Sequence[Truth], centres: Sequence[Floats | None], decisions: Sequence[Decision], shape_of: ShapeOf
) -> dict[int, Decision]:
    """One to one, by the least total distance. A stranger whose place is not given takes any decision left."""
    apart = np.full((len(truths), len(decisions)), np.inf)
    for column, decision in enumerate(decisions):
        posed = decision.guess or decision
        place = _centre(posed.object, posed.pose, shape_of) if posed.pose else decision.position_m
        for row, centre in enumerate(centres):
            if place is not None and (centre is not None or not truths[row].object):
                apart[row, column] = _SAME_PLACE_M if centre is None else np.linalg.norm(centre - place)
    differ = np.array([[truth.object != decision.object for decision in decisions] for truth in truths])
    near = apart <= np.array([[_SAME_PLACE_M if truth.object else _STRANGERS_PLACE_M] for truth in truths])
    cost = np.where(near, apart + _OTHER_NAME_M * differ, _STRANGERS_PLACE_M + 2 * _OTHER_NAME_M)
    cost[~differ & (apart < FOUND_M)] -= 1  # such a pair is never broken up to make two looser ones
    counted = {truth.object for truth in truths if truth.object and not truth.pose}
    near &= ~(differ & np.array([decision.object in counted for decision in decisions]))  # those go by their names
    rows, columns = linear_sum_assignment(cost)
    return {int(row): decisions[column] for row, column in zip(rows, columns, strict=True) if near[row, column]}
