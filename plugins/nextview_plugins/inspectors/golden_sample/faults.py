"""Which of the spots in a run's views are faults. A fault turns with the part; an accident of one view does not."""

from collections.abc import Iterator, Sequence

import attrs
import cv2
import numpy as np

from nextview import Doubt, Finding, Floats, wrap_deg
from nextview_plugins.inspectors.golden_sample import looks, patches
from nextview_plugins.inspectors.golden_sample.reference import LIMIT
from nextview_plugins.inspectors.golden_sample.spots import Spot
from nextview_plugins.inspectors.golden_sample.views import View

_PLAIN = 3.0 * LIMIT  # of z: a fault, with no second look
_ALONE = 1.6 * LIMIT  # a fault, where there can be no second look
_FAINT, _FACING_DEG = 1.3 * LIMIT, 36.0  # such a spot is dropped if a view that faces it so well lacks it
_PATCH_DOUBT, _PATCH_FAULT, _PIXEL_FAULT = 1.9, 2.25, 3.5  # standard deviations of single photos' log scores
_ANOTHER_DEG, _AGAIN_DEG, _FURTHEST_DEG = 7.0, 50.0, 65.0  # from a view: another; a second look; one that may confirm
_CHANCE_DEG = 300.0
_BORDERLINE = 0.92  # of the limit: neither a fault nor none
_SPARE = 0.03  # of the object's size, round where a spot is expected
_ASKEW_DEG = 25.0  # from which a spot is better seen with the table turned one way than the other
_COMPACT = 0.3  # of the object's size: the widest highlight
_SAME_CHANGE = 0.3  # the cosine between two views' changes of colour


@attrs.frozen(eq=False)
class _Fault:
    view: View
    spot: Spot
    strength: float


def in_one_photo(view: View) -> Iterator[Finding | Doubt]:
    """Of an object whose samples are single photos."""
    limit = _ALONE
    if len(scores := view.reference.pixel_scores):
        mean, sd = patches.usual(scores)
        limit = max(LIMIT, float(np.exp(mean + _PIXEL_FAULT * sd)))
    plain = [view.finding_of(spot, spot.z / limit) for spot in view.spots if spot.z > limit]
    yield from plain
    for spot in () if plain else view.patch_spots(_PATCH_DOUBT):
        finding = view.finding_of(spot, spot.z / _PATCH_FAULT)
        yield finding if finding.strength >= 1 else Doubt(finding, None)


def in_a_spin(counted: Sequence[tuple[View, Sequence[Spot]]], alone: bool) -> Iterator[Finding | Doubt]:
    """From the clear views, each with the spots that count. `alone` says that the rig has no other viewpoint."""
    faults: list[_Fault] = []
    for view, spots in counted:
        others = [each for each, _ in counted if _ANOTHER_DEG < abs(_turn_deg(view, each)) < _FURTHEST_DEG]
        for spot in spots:
            if spot.bright and any(_stays(view, spot, *each) for each in counted):
                continue
            again = max((_z_again(view, spot, each) * _credit(view, each) for each in others), default=0.0)
            if spot.z > _ALONE:  # two such spots are no chance, wherever the motion is misjudged
                again = max([again, *(_z_alike(spot, spots) for each, spots in counted if each in others)])
            strength = 2 / (1 / spot.z + 1 / max(again, 1e-3)) / LIMIT
            if alone or not spot.bright:
                strength = max(strength, spot.z / (_ALONE if alone else _PLAIN))
            if strength >= 1:
                faults.append(_Fault(view, spot, strength))
            elif (best_deg := _wanted_deg(view, spot, others)) is not None:
                yield Doubt(view.finding_of(spot, max(strength, min(spot.z / _PLAIN, 0.99))), best_deg)
            elif strength > _BORDERLINE:
                looks_again = sum(abs(_turn_deg(view, each)) < _AGAIN_DEG for each in others)
                yield Doubt(view.finding_of(spot, strength), view.label if looks_again < 2 else None)
    told: list[_Fault] = []
    for fault in sorted(faults, key=lambda each: -each.spot.z):
        if not any(_same(fault, each) for each in told):
            told.append(fault)
            yield fault.view.finding_of(fault.spot, fault.strength)


def _turn_deg(view: View, other: View) -> float:
    return float(wrap_deg(other.label - view.label))


def _credit(view: View, other: View) -> float:
    """In a further view a spot is sought in a wider window, where chance finds more."""
    return 1 - abs(_turn_deg(view, other)) / _CHANCE_DEG


def _across(view: View, spot: Spot) -> tuple[float, float]:
    """How far a spot is to the right of the part's middle, and half the part's width."""
    left, right = view.outline[:2, 0]
    return float(spot.at[0] - (left + right) / 2), float(max(right - left, 1) / 2)


def _expected(view: View, spot: Spot, other: View) -> tuple[Floats, Floats]:
    """Where another view should show a spot, and how far from there it may be."""
    spin, (x, radius) = view.reference.spin, _across(view, spot)
    start = looks.from_frame(spin, view.pose, spot.at[None])
    end = spin.carried(start, view.pose.shows_deg, view.pose.shows_deg + _turn_deg(view, other))
    # On a plain surface the taught photos show no motion, though a fault moves as on a cylinder.
    travel = abs(np.radians(_turn_deg(view, other))) * np.sqrt(max(radius**2 - x**2, 0.1 * radius**2))
    unknown = max(travel - float(np.linalg.norm(end - start)), 0.25 * travel)
    return looks.to_frame(spin, other.pose, end)[0], _SPARE * spin.canvas.size + unknown * np.array([1, 0.4])


def _z_again(view: View, spot: Spot, other: View) -> float:
    middle, reach = _expected(view, spot, other)
    (left, top), (right, bottom) = np.maximum([middle - reach, middle + reach + 1], 0).astype(int)
    z = other.z[top:bottom, left:right] * (spot.by_a_thing | ~other.scene.things[top:bottom, left:right])
    if not z.size:
        return 0.0
    if spot.kind in ("missing", "extra") or np.linalg.norm(spot.change) < 0.1:  # these have no colour of their own
        return float(z.max())
    change = cv2.blur(other.compared.apart[-1][0][top:bottom, left:right], (3, 3))
    alike = change @ spot.change > _SAME_CHANGE * np.linalg.norm(change, axis=2) * np.linalg.norm(spot.change)
    return float((z * alike).max())


def _z_alike(spot: Spot, others: Sequence[Spot]) -> float:
    least = _SAME_CHANGE * np.linalg.norm(spot.change)
    alike = (each.z for each in others if each.change @ spot.change > least * np.linalg.norm(each.change))
    return max((z for z in alike if z > _ALONE), default=0.0)


def _stays(view: View, spot: Spot, other: View, others: Sequence[Spot]) -> bool:
    """Whether a bright spot stays with the lamp, where a mark would have moved."""
    spin, (x, radius) = view.reference.spin, _across(view, spot)
    travel = min(abs(np.radians(_turn_deg(view, other))), 1) * np.sqrt(max(radius**2 - x**2, 0))
    spare, here = _SPARE * spin.canvas.size, looks.from_frame(spin, view.pose, spot.box.mean(0))
    near = (
        np.linalg.norm(looks.from_frame(spin, other.pose, each.box.mean(0)) - here) for each in others if each.bright
    )
    compact = np.ptp(spot.box[:, 0]) < _COMPACT * spin.canvas.size
    on_top = abs(x) < radius / 3 and spot.at[1] - view.outline[0, 1] < 0.7 * radius
    if on_top or np.ptp(view.outline[:, 1]) < radius:  # there a mark may be on the axis, and stay put too
        return False
    return bool(compact and travel > 2 * spare and min(near, default=np.inf) < max(spare, 0.25 * travel))


def _wanted_deg(view: View, spot: Spot, others: Sequence[View]) -> float | None:
    """The table angle of the look that a spot still needs: one that brings it more to the front."""
    spin, (x, radius) = view.reference.spin, _across(view, spot)
    front = view.outline.mean(0)[None] + (0, np.ptp(view.outline[:, 1]) / 4)
    rightwards = 1 if spin.carried(front, view.pose.shows_deg, view.pose.shows_deg + 10)[0, 0] > front[0, 0] - 1 else -1
    askew_deg = -rightwards * float(np.degrees(np.arcsin(np.clip(x / radius, -1, 1))))
    way = np.sign(askew_deg) if abs(askew_deg) > _ASKEW_DEG else 0
    if spot.z < _FAINT and any(abs(_turn_deg(view, other) - askew_deg) < _FACING_DEG for other in others):
        return None
    turns_deg = [turn_deg for other in others if abs(turn_deg := _turn_deg(view, other)) < _AGAIN_DEG]
    if not any(way * turn_deg >= 0 for turn_deg in turns_deg):
        return float(view.label + way * _ASKEW_DEG)
    if spot.z > _ALONE and len(set(np.sign(turns_deg))) == 1:  # a strong one is sought on its other side too
        return float(view.label - np.sign(turns_deg[0]) * _ASKEW_DEG)
    return None


def _same(fault: _Fault, stronger: _Fault) -> bool:
    if fault.view is stronger.view or abs(_turn_deg(fault.view, stronger.view)) > 2 * _FURTHEST_DEG:
        return False
    middle, reach = _expected(fault.view, fault.spot, stronger.view)
    return bool((np.abs(middle - stronger.spot.box.mean(0)) < 2 * reach + np.ptp(stronger.spot.box, axis=0)).all())
