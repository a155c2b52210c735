"""Checks what a plugin returns. A breach of its contract becomes one line that names `who` and the cause."""

from collections.abc import Sequence
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Floats, Image
from nextview.base.errors import PluginError
from nextview.core.belief import EMPTY, UNKNOWN, Belief, Hypotheses
from nextview.core.contracts import Decide, Doubt, Estimate, Examination, Move, ObservationModel, State
from nextview.core.features import MAX_BINARY_BYTES, Cells, Keypoints
from nextview.core.matches import Match
from nextview.core.messages import Finding, Overlay
from nextview.core.views import Frame, Layout, Region, Viewpoint

T = TypeVar("T")
M = TypeVar("M", bound=Match)

_LONGEST_FRAME = 10  # in its own widths
_DTYPES = {"numbers": "biuf", "whole numbers": "iu", "booleans": "b"}


def instance(who: object, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise PluginError(f"{who} returned {type(value).__name__}, not {kind.__name__}")
    return value


def array(
    who: object, what: str, value: Any, *shape: int | None, of: str = "numbers", finite: bool = True
) -> NDArray[Any]:
    """`value` must be an array of this shape, in which None is any length; with no shape given, of any."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in _DTYPES[of]:
        found = getattr(value, "dtype", type(value).__name__)
        raise PluginError(f"{who} returned {what} as {found}, not as an array of {of}")
    if shape and (value.ndim != len(shape) or any(a not in (None, b) for a, b in zip(shape, value.shape, strict=True))):
        raise PluginError(f"{who} returned {what} of shape {value.shape}, not {str(shape).replace('None', 'any')}")
    if finite and not np.isfinite(value).all():
        raise PluginError(f"{who} returned NaN or infinity in {what}")
    return value


def frame(who: object, value: object) -> Frame:
    found, size = instance(who, value, Frame), list[int | None]((None, None))
    if found.colour is not None:
        channels = [3] * (np.ndim(found.colour) != 2)
        size[:] = array(who, "colour", found.colour, *size, *channels, finite=False).shape[:2]
        if found.colour.dtype != np.uint8 or not found.colour.size:
            raise PluginError(
                f"{who} returned colour as {found.colour.dtype} {found.colour.shape}, not as uint8 pixels"
            )
    if found.depth_m is not None:
        array(who, "depth_m", found.depth_m, *size, finite=False)  # many cameras give NaN for a hole
    if found.intrinsics is not None:
        array(who, "intrinsics", found.intrinsics, 3, 3)
    for name in ("time_s", "exposure_s"):
        if getattr(found, name) is not None:
            _number(who, name, getattr(found, name))
    return found


def picture(who: object, value: Any) -> Image:
    frame(who, Frame(array(who, "a picture", value)))
    return np.asarray(value)


def layout(who: object, value: object) -> Layout:
    found = instance(who, value, Layout)
    count = len(found.viewpoints)
    if [viewpoint(who, each).index for each in found.viewpoints] != list(range(count)) or not 0 <= found.start < count:
        raise PluginError(f"{who} returned a layout whose viewpoints do not count up from 0, or lack its start")
    if not (array(who, "cost_s", found.cost_s, count, count, finite=False) >= 0).all():
        raise PluginError(f"{who} returned NaN or a negative number in cost_s")
    return found


def viewpoint(who: object, value: object) -> Viewpoint:
    found = instance(who, value, Viewpoint)
    _number(who, "a viewpoint's index", found.index, "whole numbers")
    if found.angle_deg is not None:
        _number(who, "angle_deg", found.angle_deg)
    if found.world_from_camera is not None:
        array(who, "world_from_camera", found.world_from_camera, 4, 4)
    return found


def region(who: object, value: object, seen: Frame) -> Region:
    found, pixels = instance(who, value, Region), seen.depth_m if seen.colour is None else seen.colour
    if type(found.track) is not int:
        raise PluginError(f"{who} returned a track number as {type(found.track).__name__}, not as int")
    if found.mask is not None:
        array(who, "a mask", found.mask, *np.asarray(pixels).shape[:2], of="booleans", finite=False)
    if found.points_m is not None and not len(array(who, "points_m", found.points_m, None, 3)):
        raise PluginError(f"{who} returned empty points_m; a region without points has None")
    return found


def features(who: object, value: object, gives: type[T]) -> T:
    found: Any = instance(who, value, gives)
    for name, field in attrs.asdict(found).items():
        array(who, name, field)
    if isinstance(found, Cells):
        array(who, "descriptors", found.descriptors, None, None, None, finite=False)
    if isinstance(found, Keypoints):
        count = len(array(who, "xy", found.xy, None, 2))
        if (np.abs(found.xy) > _LONGEST_FRAME).any():
            raise PluginError(f"{who} returned xy in pixels; divide xy and size by the image's width")
        array(who, "size", found.size, count)
        array(who, "angle_deg", found.angle_deg, count)
        array(who, "descriptors", found.descriptors, count, None, finite=False)
        if not (found.size > 0).all():
            raise PluginError(f"{who} returned a keypoint whose size is not positive")
        if found.descriptors.dtype != np.float32:
            raise PluginError(
                f"{who} returned descriptors as {found.descriptors.dtype} {found.descriptors.shape}; "
                f"give floats, or binary ones as up to {MAX_BINARY_BYTES} bytes of uint8"
            )
    return instance(who, value, gives)


def match(who: object, value: object, gives: type[M], entries: int) -> M:
    found = instance(who, value, gives)
    _number(who, "a match's entry", found.entry, "whole numbers")
    if not (0 <= found.entry < entries or (found.entry == UNKNOWN and gives is not Match)):
        raise PluginError(f"{who} matched entry {found.entry}, which the library does not have")
    _number(who, "a match's score", found.score)
    if found.shows_deg is not None:
        _number(who, "shows_deg", found.shows_deg)
    if found.box is not None:
        _box(who, "a match's box", found.box)
    if found.world_from_object is not None:
        array(who, "world_from_object", found.world_from_object, 4, 4)
    if found.parts is not None or found.agreement is not None:
        array(who, "agreement", found.agreement, len(array(who, "parts", found.parts, None, 2)))
    return found


def hypotheses(who: object, value: object) -> Hypotheses:
    found = instance(who, value, Hypotheses)
    objects = array(who, "objects", found.objects, None, of="whole numbers")
    if not len(objects) or objects.min() < EMPTY or objects.max() >= len(found.names):
        raise PluginError(f"{who} returned no hypotheses, or objects that do not index their names")
    if not np.isfinite(array(who, "log_prior", found.log_prior, len(objects), finite=False).max()):
        raise PluginError(f"{who} returned NaN or infinity in log_prior")
    array(who, "yaw_deg", found.yaw_deg, len(objects), finite=False)
    for name, each in (("entries", ()), ("symmetry", ()), ("poses", (4, 4))):
        if (column := getattr(found, name)) is not None:
            array(who, name, column, len(objects), *each, finite=False)
    return found


def scores(who: object, value: object, before: Belief) -> Floats:
    """Minus infinity rules a hypothesis out, which is allowed for all but one."""
    value = np.array(value) if isinstance(value, list) and all(map(np.isscalar, value)) else value
    found = array(who, "scores", value, len(before.log_p), finite=False).astype(np.float64, copy=False)
    if not found.max() < np.inf:
        raise PluginError(f"{who} returned NaN or infinity in scores")
    if not np.isfinite((before.log_p + found).max()):
        raise PluginError(f"{who} ruled out every hypothesis")
    return found


def observation_model(who: object, value: object, belief: Belief, views: int) -> ObservationModel:
    found = instance(who, value, ObservationModel)
    rows = array(who, "an observation model's hypotheses", found.hypotheses, None, of="whole numbers")
    if not len(rows) or not -len(belief.log_p) <= rows.min() <= rows.max() < len(belief.log_p):
        raise PluginError(f"{who} returned an observation model for hypotheses that the track does not have")
    array(who, "an observation model's probability", found.probability, len(rows), views, None)
    for name, length in (("blocked", views), ("mass", len(rows))):
        if (column := getattr(found, name)) is not None:
            array(who, f"an observation model's {name}", column, length)
    return found


def overlay(who: object, value: object) -> Overlay | None:
    if value is None:
        return None
    found = instance(who, value, Overlay)
    for points in (*found.outline, found.agrees, found.differs):
        if len(points):
            array(who, "an overlay's points", np.array(points), None, 2)
    return found


def action(who: object, value: object, state: State) -> Move | Decide | None:
    """Whether a move's viewpoint is still allowed is left to the search."""
    if not isinstance(value, Move | Decide | None):
        raise PluginError(f"{who} returned {type(value).__name__}, not a Move, a Decide or None")
    if value is not None and not isinstance(value.why, str):
        raise PluginError(f"{who} returned its reason as {type(value.why).__name__}, not as text")
    if isinstance(value, Move) and not 0 <= viewpoint(who, value.viewpoint).index < len(state.setup.layout.viewpoints):
        raise PluginError(f"{who} chose viewpoint {value.viewpoint.index}, which the layout does not have")
    if isinstance(value, Decide):
        if all(track.id != value.track for track in state.undecided):
            raise PluginError(f"{who} decided track {value.track}, which is not open")
        if value.hypothesis is not None:
            _number(who, "a hypothesis", value.hypothesis, "whole numbers")
            if not -(count := len(state.tracks[value.track].belief.log_p)) <= value.hypothesis < count:
                raise PluginError(f"{who} chose hypothesis {value.hypothesis}, which the track does not have")
    return value


def estimate(who: object, value: object) -> Estimate:
    found = instance(who, value, Estimate)
    for name in ("yaw_deg", "yaw_sd_deg"):
        if (angle_deg := getattr(found, name)) is not None:
            _number(who, name, angle_deg)
    if found.world_from_object is not None:
        array(who, "world_from_object", found.world_from_object, 4, 4)
    return found


def examination(who: object, value: object, views: Sequence[float]) -> Examination:
    """With plain numbers in place of NumPy's, since its findings are published."""
    found = instance(who, value, Examination)
    clear = array(who, "clear", np.asarray(found.clear), len(views), of="booleans")
    for name in ("yaw_deg", "confidence"):
        if (number := getattr(found, name)) is not None:
            _number(who, name, number)
    if not isinstance(found.unsure, str | None):
        raise PluginError(f"{who} returned its reason as {type(found.unsure).__name__}, not as text")
    for doubt in found.doubts:
        _number(who, "best_deg", instance(who, doubt, Doubt).best_deg or 0)
    return attrs.evolve(
        found,
        clear=tuple(clear.tolist()),
        findings=tuple(_finding(who, each, views) for each in found.findings),
        doubts=tuple(Doubt(_finding(who, each.finding, views), each.best_deg) for each in found.doubts),
    )


def _finding(who: object, value: object, views: Sequence[float]) -> Finding:
    found = instance(who, value, Finding)
    if found.view not in views:
        raise PluginError(f"{who} returned a finding in view {found.view!r}; give the label of a sighting's viewpoint")
    _number(who, "a finding's strength", found.strength)
    if found.taught_deg is not None:
        _number(who, "taught_deg", found.taught_deg)
    return Finding(
        views[views.index(found.view)],
        _box(who, "a finding's box", found.box),
        instance(who, found.kind, str),
        round(float(found.strength), 2),
        found.entry and instance(who, found.entry, str),
        None if found.taught_deg is None else float(found.taught_deg),
        None if found.taught_box is None else _box(who, "taught_box", found.taught_box),
    )


def _box(who: object, what: str, value: object) -> tuple[float, float, float, float]:
    box = array(who, what, np.asarray(value), 4)
    if np.abs(box).min() > 1 and np.abs(box).max() > _LONGEST_FRAME:
        raise PluginError(f"{who} returned a box in pixels; give fractions of the frame's width and height")
    if (box[2:] <= box[:2]).any():
        raise PluginError(f"{who} returned a box with no area; give its left, top, right and bottom")
    left, top, right, bottom = box.astype(np.float64).round(4).tolist()
    return left, top, right, bottom


def _number(who: object, what: str, value: Any, of: str = "numbers") -> None:
    if np.ndim(value) or np.asarray(value).dtype.kind not in _DTYPES[of]:
        raise PluginError(f"{who} returned {what} as {type(value).__name__}, not as a {of[:-1]}")
    if not np.isfinite(value):
        raise PluginError(f"{who} returned NaN or infinity in {what}")
