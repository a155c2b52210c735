"""Turns an object once round, to teach it."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable

import attrs
import numpy as np

from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.base.images import encode_image
from nextview.core.views import Frame, Viewpoint
from nextview.library.sources import Source, checked_name
from nextview.library.store import Library
from nextview.rig.rig import Rig
from nextview.vision.frames import changed_share, picture, sketch

_STEP_DEG = 10.0  # finer steps make a library larger and no better
_CLEAR_CHANGE = 0.01  # of the frame: a step that changes this much shows that the table turned


@attrs.frozen
class Spin:
    source: Source
    start_deg: float  # the table angle at which the object shows the side that faced the camera when it was put down
    notes: tuple[str, ...]


def check_untaught(library: Library, name: str, pose: str | None, replace: bool, option: str) -> None:
    """Refuse before the spin what `teach` would refuse after it. `option` is how the user asks to replace."""
    wanted = checked_name(name), None if pose is None else checked_name(pose)
    if not replace and any((entry.name, entry.resting_pose) == wanted for entry in library.entries):
        raise NextviewError(f"{name!r} is already in the library; overwrite it with {option}, or name another pose")


async def spin(rig: Rig, name: str, on_view: Callable[[Frame, float], object] = lambda *_: None) -> Spin:
    """Photograph the object from every side. `on_view` gets each frame, and the share that is done."""
    setup = await rig.begin(same_scene=True)
    layout = setup.layout
    if np.isnan(layout.angles_deg).any():
        raise NextviewError("only a turntable can teach by spinning; for this rig, teach from a mesh")
    first = layout.viewpoints[layout.start]
    stops = _stops(layout.viewpoints, first)
    # Presenting a part leaves the table between two viewpoints.
    placed = rig.at if rig.at and rig.at.degrees_to(first) <= 180 / len(layout.viewpoints) else first
    frames: dict[float, Frame] = {}
    for count, stop in enumerate(stops, 1):
        with contextlib.suppress(Refused):
            reached = await rig.move(stop)
            frames[reached.label] = await rig.capture(reached)
            on_view(frames[reached.label], count / len(stops))
    if not frames:
        raise NextviewError("the positioner refused every angle")
    notes = await _checked(rig, first, frames, setup.empty_table) if rig.live and len(frames) > 3 else ()

    def source() -> Source:
        empty = None if setup.empty_table is None else encode_image(setup.empty_table)
        photos = {angle: encode_image(frame.colour) for angle, frame in frames.items() if frame.colour is not None}
        depth = frames if setup.has_depth else {}
        return Source(name, photos, empty, frames=depth, world_from_camera=setup.world_from_camera)

    return Spin(await asyncio.to_thread(source), placed.label if rig.live else 0.0, notes)


def _stops(viewpoints: tuple[Viewpoint, ...], first: Viewpoint) -> list[Viewpoint]:
    """Once round from `first`, in steps of about `_STEP_DEG` or more."""
    stops = [first]
    for viewpoint in sorted(viewpoints, key=lambda each: (each.label - first.label) % 360)[1:]:
        if viewpoint.degrees_to(stops[-1]) > 0.9 * _STEP_DEG:
            stops.append(viewpoint)
    return stops


async def _checked(rig: Rig, first: Viewpoint, frames: dict[float, Frame], empty: np.ndarray | None) -> tuple[str, ...]:
    """Raise if the pictures show a bare table, or one that stalled or slipped."""
    sketches = [sketch(picture(frame)) for frame in frames.values()]
    if empty is not None and max(changed_share(sketch(empty), each) for each in sketches) < _CLEAR_CHANGE / 5:
        raise NextviewError("the table looks empty; put the object on it, in view of the camera")
    closure = changed_share(sketches[0], sketch(picture(await rig.capture(await rig.move(first)))))
    steps = np.array([changed_share(*pair) for pair in itertools.pairwise(sketches)])
    if steps.max() < _CLEAR_CHANGE / 5:
        return ("it looked the same from every side: either it is round and plain, or the table did not turn",)
    if closure > max(_CLEAR_CHANGE / 2, 0.6 * steps[0]):
        raise DeviceError(
            "after a full turn the object does not look as it did at first, so the table stalled or slipped, "
            "or the object slid; check the belt and the speed, and run nextview calibrate"
        )
    return ()
