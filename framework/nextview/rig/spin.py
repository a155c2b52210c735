"""Turns an object once round, to teach it."""

import asyncio
import contextlib
from collections.abc import Callable

import attrs
import numpy as np

from nextview.base.errors import NextviewError, Refused
from nextview.base.images import encode_image
from nextview.core.views import Frame, Viewpoint
from nextview.library.sources import Source, checked_name
from nextview.library.store import Library
from nextview.rig.rig import Rig
from nextview.vision.spins import check_spin

_STEP_DEG = 10.0  # finer steps make a library larger and no better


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
    notes: tuple[str, ...] = ()
    if rig.live and len(frames) > 3:
        notes = check_spin(frames.values(), await rig.capture(await rig.move(first)), setup.empty_table)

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
